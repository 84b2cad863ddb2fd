"""Wires the bot together. The caller supplies its ends: messengers, models, archive and clock."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cache, partial

from tuppence.archive.database import Database
from tuppence.archive.searching import search_index
from tuppence.bot.agent.agent import Agent
from tuppence.bot.agent.batch import Batches
from tuppence.bot.agent.epochs import Epochs
from tuppence.bot.agent.prefix import Prefixes
from tuppence.bot.agent.recovery import Recovery
from tuppence.bot.agent.shrinking import Shrinker
from tuppence.bot.agent.summariser import Summariser
from tuppence.bot.agent.turn_taker import TurnTaker
from tuppence.bot.agent.warming import CacheWarmer
from tuppence.bot.attention.decider import Judge
from tuppence.bot.attention.gates import Gates
from tuppence.bot.attention.manners import Manners
from tuppence.bot.catchup.catch_ups import CatchUps
from tuppence.bot.catchup.requests import CatchUpRequests
from tuppence.bot.commands.dispatch import Commands
from tuppence.bot.commands.lore import lore_rule
from tuppence.bot.commands.members import MemberCommands
from tuppence.bot.commands.moderation import ModerationCommands
from tuppence.bot.commands.pairing import Pairing
from tuppence.bot.commands.privacy import PrivacyCommands
from tuppence.bot.console.live import LiveSettings
from tuppence.bot.console.wiring import open_console
from tuppence.bot.intake import Intake
from tuppence.bot.jobs.embeddings import Embeddings
from tuppence.bot.jobs.housekeeping import Housekeeping, sure_time
from tuppence.bot.jobs.reminders import ReminderScheduler
from tuppence.bot.jobs.task_posts import TaskPosts
from tuppence.bot.jobs.task_runner import TaskRunner
from tuppence.bot.jobs.tasks import Tasks
from tuppence.bot.media.service import MediaService
from tuppence.bot.storing import Storing
from tuppence.bot.tools.built_in import built_in_tools
from tuppence.bot.tools.catalog import ToolCatalog, ToolMaker
from tuppence.bot.tools.mcp import McpServers
from tuppence.bot.tools.outside import OutsideText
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
from tuppence.services.disruptions import Disruptions
from tuppence.services.eraser import Eraser
from tuppence.services.inbox import Inbox
from tuppence.services.models import Models
from tuppence.services.outbox import Outbox
from tuppence.web.client import WebAccess
from tuppence.workspace import Workspaces

GRACE = 5  # seconds that a post on its way may delay a stop


@dataclass(frozen=True)
class App:
    """A running bot, for whoever feeds it events or looks on. No part of the bot is given this."""

    db: Database
    chats: Chats
    bots: Bots
    inbox: Inbox
    outbox: Outbox
    alerts: OwnerAlerts
    models: Models
    summariser: Summariser
    commands: Commands
    intake: Intake
    background: Background
    live: LiveSettings

    @property
    def is_idle(self) -> bool:
        """Whether no turn and no summary is under way."""
        return not self.inbox.awake and not self.summariser.at_work


@asynccontextmanager
async def running(
    config: Config,
    db: Database,
    roster: Roster,
    messengers: Sequence[Messenger],
    clock: Clock,
    web: WebAccess | None = None,
    confirmed_time: Clock | None = None,
    wall_time: Clock | None = None,
    *,
    upkeep: bool = True,
) -> AsyncIterator[App]:
    """Runs the bot, and takes up what the last run left unfinished. It starts no model call.

    `web` replaces the real web.
    `confirmed_time` is the latest time that the messenger has shown, if `clock` may be wrong.
    `wall_time` is then what the members' own clocks show. Reminders and tools go by it.
    A replay goes without the archive's `upkeep`, which would take most of its time.
    """
    settings = config.settings
    secrets = config.secrets
    background = Background()
    wall_time = wall_time or clock

    # Services
    chats = Chats(db, settings)
    bots = Bots(config, db, chats, messengers, clock)
    numbering.follow_all(db, chats, bots)
    outbox = Outbox(db, chats, bots, background, clock, settings.telegram.sends_per_minute)
    alerts = OwnerAlerts(config, chats, bots, outbox)
    caps = Caps(db, settings, chats)
    budget = Budget(db, chats, caps, clock)
    models = Models(roster, db, chats, caps, budget, alerts, clock, bots)
    inbox = Inbox(db, chats, caps, outbox, clock)
    eraser = Eraser(db, alerts, clock, partial(sure_time, db, clock, confirmed_time or clock))
    disruptions = Disruptions(db, caps, models, eraser, clock)

    async with AsyncExitStack() as stack:
        # Tools, and the jobs behind them
        workspaces = await _open_workspaces(config, stack)
        servers = _open_mcp_servers(config, stack)
        stack.push_async_callback(background.close)
        stack.push_async_callback(outbox.close, GRACE)
        media = MediaService(config, db, bots, models, background, clock)
        tasks = Tasks(db, budget, clock)
        catch_up = CatchUpRequests(db, chats, tasks)
        reminders = ReminderScheduler(db, chats, bots, inbox, outbox, wall_time)
        embeddings = None
        if roster.embedder:
            embeddings = Embeddings(db, chats, bots, models, alerts, clock)
            background.keep(embeddings.run)

        def make_tools(config: Config) -> ToolMaker:
            return built_in_tools(
                config,
                models,
                media,
                tasks,
                catch_up.tool(),
                reminders,
                workspaces,
                embeddings,
                OutsideText(db),
                web,
            )

        tools = _following(config, make_tools)
        catalog = ToolCatalog(db, chats, bots, tools, servers, secrets, wall_time)
        task_posts = TaskPosts(db, chats, bots, outbox, workspaces, background, clock)
        catch_ups = CatchUps(config, db, chats, bots, caps, models)
        task_runner = TaskRunner(
            config, db, chats, bots, caps, task_posts, models, tasks, catalog, catch_ups, background
        )

        # Answering
        summariser = Summariser(db, bots, inbox, models, secrets, background, clock)
        prefixes = Prefixes(config, chats, bots, catalog, media, clock)
        epochs = Epochs(config, db, bots, inbox, models, prefixes, summariser, clock)
        batches = Batches(db, bots, inbox, media, clock)
        recovery = Recovery(db, inbox, models, prefixes, catalog, alerts, Shrinker(db, clock))
        warmer = CacheWarmer(config, db, inbox, models, epochs, background, clock)
        turn_taker = TurnTaker(
            config,
            db,
            bots,
            inbox,
            models,
            catalog,
            media,
            epochs,
            batches,
            recovery,
            warmer,
            clock,
        )
        agent = Agent(inbox, outbox, turn_taker, recovery, background, clock)

        # Listening
        live = LiveSettings(config, chats, bots, caps, models, inbox, alerts, make_tools)
        manners = Manners(config, db, chats, budget, clock)
        judge = Judge(config, models, clock)
        gates = Gates(config, db, chats, bots, inbox, manners, judge, background, clock)
        privacy = PrivacyCommands(db, chats, bots, outbox, tasks, eraser, disruptions)
        rules = [
            catch_up.rule(),
            lore_rule(db),
            *MemberCommands(db, chats, caps, tasks, clock).rules(),
            *privacy.rules(),
            *ModerationCommands(db, bots, summariser, reminders, background).rules(),
        ]
        pairing = Pairing(config, chats, outbox)
        console = open_console(live, db, outbox, catalog, reminders, background, clock)
        commands = Commands(config, db, chats, bots, outbox, pairing, console, rules, clock)
        storing = Storing(config, db, eraser, disruptions, background, clock)
        intake = Intake(db, chats, bots, storing, inbox, gates, commands, secrets, clock)

        outbox.resume()
        console.resume()
        privacy.resume()
        media.resume()
        config.on_change(media.resume)
        live.wake_the_waiting()
        for job in (agent, task_runner, reminders):
            background.keep(job.run)
        if upkeep:
            background.keep(Housekeeping(config, db, chats, clock, confirmed_time or clock).run)
            background.keep(eraser.run)
            background.keep(partial(search_index.keep_up, db))
        del settings, roster  # They go out of date. `config` and `models` have the current ones.
        yield App(
            db,
            chats,
            bots,
            inbox,
            outbox,
            alerts,
            models,
            summariser,
            commands,
            intake,
            background,
            live,
        )


def _following(config: Config, make_tools: Callable[[Config], ToolMaker]) -> ToolMaker:
    """Built-in tools that are made anew whenever the settings change."""
    current = cache(lambda: make_tools(config))
    config.on_change(current.cache_clear)
    current()  # Tools that cannot work stop the start.
    return lambda wanted: current()(wanted)


async def _open_workspaces(config: Config, stack: AsyncExitStack) -> Workspaces | None:
    if not config.settings.workspace.enabled:
        return None
    workspaces = await Workspaces.open(config.settings.workspace, config.data / "workspaces")
    stack.push_async_callback(workspaces.close)
    return workspaces


def _open_mcp_servers(config: Config, stack: AsyncExitStack) -> McpServers | None:
    if not config.settings.mcp:
        return None
    servers = McpServers(config.settings.mcp, config.secrets)
    stack.push_async_callback(servers.close)
    return servers
