"""Builds the parts of the bot, one group at a time, for `app.py` to start.

The groups exist only here and there. Each part is given just the services that it uses.
"""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cache, partial

from tuppence.archive.database import Database
from tuppence.bot.agent.agent import Agent
from tuppence.bot.agent.batch import Batches
from tuppence.bot.agent.epochs import Epochs
from tuppence.bot.agent.prefix import Prefixes
from tuppence.bot.agent.recovery import Recovery
from tuppence.bot.agent.summariser import Summariser
from tuppence.bot.agent.warming import CacheWarmer
from tuppence.bot.attention.decider import Judge
from tuppence.bot.attention.gates import Gates
from tuppence.bot.attention.hushing import Hushing
from tuppence.bot.attention.manners import Manners
from tuppence.bot.catchup.catch_ups import CatchUps
from tuppence.bot.catchup.requests import CatchUpRequests
from tuppence.bot.commands.dispatch import Commands
from tuppence.bot.commands.members import MemberCommands
from tuppence.bot.commands.moderation import ModerationCommands
from tuppence.bot.commands.pairing import Pairing
from tuppence.bot.commands.pins import PinCommands
from tuppence.bot.commands.privacy import PrivacyCommands
from tuppence.bot.console.console import Console
from tuppence.bot.console.dialog import Controls
from tuppence.bot.console.live import LiveSettings
from tuppence.bot.intake import Intake
from tuppence.bot.jobs.embeddings import Embeddings
from tuppence.bot.jobs.housekeeping import sure_time
from tuppence.bot.media.service import MediaService
from tuppence.bot.reminders.command import reminders_rule
from tuppence.bot.reminders.scheduler import ReminderScheduler
from tuppence.bot.storing import Storing
from tuppence.bot.tasks.command import stop_rule
from tuppence.bot.tasks.posts import TaskPosts
from tuppence.bot.tasks.queue import Tasks
from tuppence.bot.tasks.runner import TaskRunner
from tuppence.bot.tools.built_in import built_in_tools
from tuppence.bot.tools.catalog import ToolCatalog, ToolMaker
from tuppence.bot.tools.mcp import McpServers
from tuppence.bot.tools.outside import OutsideText
from tuppence.bot.tools.remember import remember_tool
from tuppence.config.files import Config
from tuppence.core.background import Background
from tuppence.core.chat import Clock
from tuppence.core.messenger import Messenger
from tuppence.models.types import Roster
from tuppence.services import numbering
from tuppence.services.alerts import OwnerAlerts
from tuppence.services.bots import Bots
from tuppence.services.budget import Budget
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.inbox import Inbox
from tuppence.services.models import Models
from tuppence.services.outbox import Outbox
from tuppence.services.privacy.disruptions import Disruptions
from tuppence.services.privacy.eraser import Eraser
from tuppence.web.client import WebAccess
from tuppence.workspace import Workspaces


@dataclass(frozen=True)
class Services:
    """What the other groups are built on."""

    config: Config
    db: Database
    clock: Clock
    background: Background
    chats: Chats
    bots: Bots
    outbox: Outbox
    alerts: OwnerAlerts
    caps: Caps
    budget: Budget
    models: Models
    inbox: Inbox
    eraser: Eraser
    disruptions: Disruptions


@dataclass(frozen=True)
class Tooling:
    """The tools, and the jobs behind them."""

    catalog: ToolCatalog
    make_tools: Callable[[Config], ToolMaker]
    media: MediaService
    tasks: Tasks
    task_runner: TaskRunner
    catch_up: CatchUpRequests
    reminders: ReminderScheduler
    embeddings: Embeddings | None


@dataclass(frozen=True)
class Answering:
    agent: Agent
    summariser: Summariser


@dataclass(frozen=True)
class Listening:
    intake: Intake
    commands: Commands
    console: Console
    live: LiveSettings


def build_services(
    config: Config,
    db: Database,
    roster: Roster,
    messengers: Sequence[Messenger],
    clock: Clock,
    confirmed_time: Clock,
) -> Services:
    settings = config.settings
    background = Background()
    chats = Chats(db, settings)
    bots = Bots(config, db, chats, messengers, clock)
    numbering.follow_all(db, chats, bots)
    outbox = Outbox(db, chats, bots, background, clock, settings.telegram.sends_per_minute)
    alerts = OwnerAlerts(config, chats, bots, outbox)
    outbox.tell_owners = alerts.tell
    caps = Caps(db, settings, chats)
    budget = Budget(db, chats, caps, clock)
    sure = partial(sure_time, db, clock, confirmed_time)
    return Services(
        config=config,
        db=db,
        clock=clock,
        background=background,
        chats=chats,
        bots=bots,
        outbox=outbox,
        alerts=alerts,
        caps=caps,
        budget=budget,
        models=Models(roster, db, chats, caps, budget, alerts, clock, bots),
        inbox=Inbox(db, chats, caps, outbox, clock),
        eraser=Eraser(db, chats, bots, outbox, alerts, clock, sure),
        disruptions=Disruptions(db, chats, outbox, caps, budget, clock),
    )


def build_tooling(
    services: Services,
    workspaces: Workspaces | None,
    servers: McpServers | None,
    web: WebAccess | None,
    wall_time: Clock,
) -> Tooling:
    config = services.config
    db = services.db
    chats = services.chats
    bots = services.bots
    models = services.models
    background = services.background
    clock = services.clock

    media = MediaService(config, db, bots, models, background, clock)
    tasks = Tasks(db, services.budget, clock)
    catch_up = CatchUpRequests(db, chats, tasks)
    reminders = ReminderScheduler(db, chats, bots, services.inbox, services.outbox, wall_time)
    embeddings = None
    if models.roster.embedder:
        embeddings = Embeddings(db, chats, bots, models, services.alerts, clock)
    make_tools = partial(
        built_in_tools,
        models=models,
        media=media,
        tasks=tasks,
        catch_up=catch_up.tool(),
        remember=remember_tool(db, chats, services.outbox),
        hushing=Hushing(db, chats, clock),
        reminders=reminders,
        workspaces=workspaces,
        embeddings=embeddings,
        outside=OutsideText(db),
        web=web,
    )
    tools = _remade_on_change(config, make_tools)
    catalog = ToolCatalog(db, chats, bots, tools, servers, config.secrets, wall_time)
    posts = TaskPosts(db, chats, bots, services.outbox, workspaces, background, clock)
    catch_ups = CatchUps(config, db, chats, bots, services.caps, models)
    runner = TaskRunner(
        config,
        db,
        chats,
        bots,
        services.caps,
        posts,
        models,
        tasks,
        catalog,
        catch_ups,
        services.disruptions,
        background,
    )
    return Tooling(catalog, make_tools, media, tasks, runner, catch_up, reminders, embeddings)


def build_answering(services: Services, catalog: ToolCatalog, media: MediaService) -> Answering:
    config = services.config
    db = services.db
    bots = services.bots
    inbox = services.inbox
    models = services.models
    background = services.background
    clock = services.clock

    summariser = Summariser(db, bots, inbox, models, config.secrets, background, clock)
    prefixes = Prefixes(config, services.chats, bots, catalog, media)
    epochs = Epochs(config, db, bots, inbox, models, prefixes, summariser, clock)
    agent = Agent(
        config=config,
        db=db,
        bots=bots,
        inbox=inbox,
        outbox=services.outbox,
        models=models,
        catalog=catalog,
        media=media,
        epochs=epochs,
        batches=Batches(db, bots, inbox, media, clock),
        recovery=Recovery(db, inbox, models, services.alerts, services.disruptions, clock),
        warmer=CacheWarmer(config, db, inbox, models, epochs, background, clock),
        background=background,
        clock=clock,
    )
    return Answering(agent, summariser)


def build_listening(services: Services, tooling: Tooling, summariser: Summariser) -> Listening:
    config = services.config
    db = services.db
    chats = services.chats
    bots = services.bots
    caps = services.caps
    inbox = services.inbox
    outbox = services.outbox
    models = services.models
    background = services.background
    clock = services.clock

    manners = Manners(config, db, chats, services.budget, clock)
    judge = Judge(config, bots, models, clock)
    gates = Gates(config, db, chats, bots, inbox, manners, judge, background, clock)

    disruptions = services.disruptions
    rules = [
        tooling.catch_up.rule(),
        *PinCommands(db, disruptions).rules(),
        *MemberCommands(db, chats, caps, tooling.tasks, clock).rules(),
        reminders_rule(db, chats),
        stop_rule(tooling.tasks),
        *PrivacyCommands(db, tooling.tasks, services.eraser, disruptions).rules(),
        *ModerationCommands(db, bots, summariser, tooling.reminders, background, clock).rules(),
    ]
    live = LiveSettings(
        config, chats, bots, caps, models, inbox, services.alerts, tooling.make_tools
    )
    pairing = Pairing(live, outbox)
    controls = Controls(
        config, db, chats, bots, caps, models, outbox, tooling.catalog, tooling.reminders, rules,
        live, background, clock,
    )  # fmt: skip
    console = Console(controls)
    commands = Commands(config, db, chats, bots, inbox, outbox, pairing, console, rules, clock)

    storing = Storing(config, db, services.eraser, disruptions, background, clock)
    intake = Intake(
        db, chats, bots, storing, inbox, gates, commands, tooling.reminders, config.secrets, clock
    )
    return Listening(intake, commands, console, live)


async def open_workspaces(config: Config, stack: AsyncExitStack) -> Workspaces | None:
    if not config.settings.workspace.enabled:
        return None
    workspaces = await Workspaces.open(config.settings.workspace, config.data / "workspaces")
    stack.push_async_callback(workspaces.close)
    return workspaces


def open_mcp_servers(config: Config, stack: AsyncExitStack) -> McpServers | None:
    if not config.settings.mcp:
        return None
    servers = McpServers(config.settings.mcp, config.secrets)
    stack.push_async_callback(servers.close)
    return servers


def _remade_on_change(config: Config, make_tools: Callable[[Config], ToolMaker]) -> ToolMaker:
    """Built-in tools that are made anew whenever the settings change."""
    current = cache(lambda: make_tools(config))
    config.on_change(current.cache_clear)
    current()  # Tools that cannot work stop the start.
    return lambda wanted: current()(wanted)
