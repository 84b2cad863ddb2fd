"""Builds the parts of the bot, in the order in which they need each other. `app.py` starts them."""

from collections.abc import Sequence
from functools import partial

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
from tuppence.bot.catchup.digester import Digester
from tuppence.bot.catchup.reports import Reports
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
from tuppence.bot.desk.briefing import Briefing
from tuppence.bot.desk.library import Library
from tuppence.bot.desk.modes import ModeCommand
from tuppence.bot.desk.unanswered import UnansweredCommand
from tuppence.bot.health.clock import CheckedClock
from tuppence.bot.intake import Intake
from tuppence.bot.jobs.embeddings import Embeddings
from tuppence.bot.jobs.housekeeping import sure_time
from tuppence.bot.media.service import MediaService
from tuppence.bot.reminders.command import reminders_rule
from tuppence.bot.reminders.scheduler import ReminderScheduler
from tuppence.bot.reminders.tool import remind_tool
from tuppence.bot.setups import Setups
from tuppence.bot.storing import Storing
from tuppence.bot.tasks.posts import TaskPosts
from tuppence.bot.tasks.queue import Tasks
from tuppence.bot.tasks.runner import TaskRunner
from tuppence.bot.tools.built_in import BuiltInTools
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.bot.tools.history import history_tool
from tuppence.bot.tools.mcp import McpServers
from tuppence.bot.tools.outside import OutsideText
from tuppence.bot.tools.remember import remember_tool
from tuppence.config.files import Config
from tuppence.core.background import Background
from tuppence.core.messenger import Messenger
from tuppence.models.types import Roster
from tuppence.services import numbering
from tuppence.services.alerts import Alerts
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


class App:
    """The parts that are started, fed or looked at from outside. No part is given this."""

    def __init__(
        self,
        config: Config,
        db: Database,
        roster: Roster,
        messengers: Sequence[Messenger],
        clock: CheckedClock,
        web: WebAccess | None,
        workspaces: Workspaces | None,
        servers: McpServers | None,
    ) -> None:
        settings = config.settings
        self.db = db

        # Services
        self.background = background = Background()
        self.chats = chats = Chats(db, settings)
        self.bots = bots = Bots(config, db, chats, messengers, clock)
        numbering.follow_all(db, chats, bots)
        pace = settings.telegram.sends_per_minute
        self.outbox = outbox = Outbox(db, chats, bots, background, clock, pace)
        self.alerts = alerts = Alerts(config, chats, bots, outbox)
        outbox.tell_owners = alerts.tell
        caps = Caps(db, settings, chats)
        budget = Budget(db, chats, caps, clock)
        self.models = models = Models(roster, db, chats, caps, budget, alerts, clock, bots)
        self.inbox = inbox = Inbox(db, chats, caps, outbox, clock)
        sure = partial(sure_time, db, clock)
        self.eraser = eraser = Eraser(db, chats, bots, outbox, alerts, clock, sure)
        disruptions = Disruptions(db, chats, outbox, caps, budget, clock)

        # Tools, and the jobs behind them. They go by the time that members' own clocks show.
        self.media = media = MediaService(config, db, bots, models, background, clock)
        tasks = Tasks(db, budget, clock)
        catch_up = CatchUpRequests(db, chats, tasks)
        reminders = ReminderScheduler(db, chats, bots, inbox, outbox, clock.wall_time)
        config.on_change(reminders.follow_zones)
        embeddings = Embeddings(db, chats, bots, models, alerts, clock) if roster.embedder else None
        briefing = Briefing(db, chats, embeddings)
        self.library = Library(config, db, chats, bots, outbox, alerts, background, clock)
        fixed = {
            "history": [history_tool(embeddings, briefing)],
            "task": [tasks.tool(), catch_up.tool()],
            "remind": [remind_tool(reminders)],
            "remember": [remember_tool(db, chats, outbox)],
        }
        hushing = Hushing(db, chats, clock)
        tools = BuiltInTools(
            config, models, media, workspaces, hushing, OutsideText(db), web, fixed
        )
        catalog = ToolCatalog(db, chats, bots, tools, servers, config.secrets, clock.wall_time)
        self.task_posts = TaskPosts(db, chats, bots, outbox, workspaces, background, clock)
        digester = Digester(db, bots, inbox, models, config.secrets)
        catch_ups = CatchUps(config, db, chats, caps, digester)
        runner = TaskRunner(
            config, db, chats, bots, caps, self.task_posts, models, tasks, catalog, catch_ups,
            disruptions, background,
        )  # fmt: skip

        # Answering
        summariser = Summariser(db, chats, caps, digester, background, clock)
        self.summariser = summariser
        prefixes = Prefixes(config, chats, bots, catalog, media, briefing)
        epochs = Epochs(config, db, bots, inbox, models, prefixes, summariser, clock)
        batches = Batches(db, bots, inbox, media, briefing, clock)
        recovery = Recovery(db, inbox, models, alerts, disruptions, clock)
        warmer = CacheWarmer(config, db, inbox, models, epochs, background, clock)
        setups = Setups(config, db, eraser, background, clock)
        agent = Agent(
            config, db, bots, setups, inbox, outbox, models, catalog, media, epochs, batches,
            recovery, warmer, background, clock,
        )  # fmt: skip

        # Commands
        self.live = live = LiveSettings(config, chats, bots, caps, models, inbox, alerts)
        rules = [
            catch_up.rule(),
            Reports(db, chats, bots, catch_up, reminders).rule(),
            *PinCommands(db, disruptions, self.library).rules(),
            *MemberCommands(db, chats, caps, tasks, clock).rules(),
            reminders_rule(db, chats),
            tasks.rule(),
            *PrivacyCommands(db, outbox, tasks, eraser, disruptions).rules(),
            ModeCommand(live).rule(),
            UnansweredCommand(db, chats, bots, outbox, reminders, clock.wall_time).rule(),
            *ModerationCommands(db, bots, summariser, reminders, background, clock).rules(),
        ]
        controls = Controls(
            config, db, chats, bots, caps, models, outbox, catalog, reminders, rules, live,
            background, clock,
        )  # fmt: skip
        self.console = Console(controls)
        pairing = Pairing(live, outbox)
        self.commands = Commands(
            db, chats, bots, inbox, outbox, pairing, self.console, rules, clock
        )

        # Listening
        manners = Manners(config, db, chats, budget, clock)
        judge = Judge(config, bots, models, clock)
        self.gates = Gates(config, db, chats, bots, inbox, manners, judge, background, clock)
        storing = Storing(db, eraser, disruptions, clock)
        self.intake = Intake(
            db, chats, bots, storing, setups, inbox, self.gates, self.commands, reminders,
            config.secrets, clock,
        )  # fmt: skip

        self.jobs = [job.run for job in (embeddings, agent, runner, reminders) if job]

    @property
    def is_idle(self) -> bool:
        """Whether no turn and no summary is under way."""
        return not self.inbox.awake and not self.summariser.at_work
