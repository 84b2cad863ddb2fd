"""Starts and stops the bot. The caller supplies its messengers, models, archive and clock."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from tuppence.archive.database import Database
from tuppence.archive.searching import search_index
from tuppence.bot import wiring
from tuppence.bot.agent.agent import Agent
from tuppence.bot.agent.summariser import Summariser
from tuppence.bot.commands.dispatch import Commands
from tuppence.bot.console.live import LiveSettings
from tuppence.bot.intake import Intake
from tuppence.bot.jobs.housekeeping import Housekeeping
from tuppence.bot.wiring import Listening, Services, Tooling
from tuppence.config.files import Config
from tuppence.core.background import Background
from tuppence.core.chat import Clock
from tuppence.core.messenger import Messenger
from tuppence.models.types import Roster
from tuppence.services.alerts import OwnerAlerts
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.inbox import Inbox
from tuppence.services.models import Models
from tuppence.services.outbox import Outbox
from tuppence.web.client import WebAccess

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
    confirmed_time = confirmed_time or clock
    services = wiring.build_services(config, db, roster, messengers, clock, confirmed_time)
    del roster  # It goes out of date. `services.models` has the current one.

    async with AsyncExitStack() as stack:
        workspaces = await wiring.open_workspaces(config, stack)
        servers = wiring.open_mcp_servers(config, stack)
        stack.push_async_callback(services.background.close)
        stack.push_async_callback(services.outbox.close, GRACE)

        tooling = wiring.build_tooling(services, workspaces, servers, web, wall_time or clock)
        answering = wiring.build_answering(services, tooling.catalog, tooling.media)
        listening = wiring.build_listening(services, tooling, answering.summariser)

        await tooling.task_runner.posts.restore_files()  # before the outbox misses them
        _resume(services, tooling, listening)
        _start_jobs(services.background, tooling, answering.agent)
        if upkeep:
            _start_upkeep(services, confirmed_time)
        yield App(
            db=db,
            chats=services.chats,
            bots=services.bots,
            inbox=services.inbox,
            outbox=services.outbox,
            alerts=services.alerts,
            models=services.models,
            summariser=answering.summariser,
            commands=listening.commands,
            intake=listening.intake,
            background=services.background,
            live=listening.live,
        )


def _resume(services: Services, tooling: Tooling, listening: Listening) -> None:
    """Takes up what the last run left unfinished."""
    services.outbox.resume()
    listening.console.resume()
    tooling.media.stickers.fetch()
    services.config.on_change(tooling.media.stickers.fetch)
    services.config.on_change(tooling.reminders.follow_zones)
    listening.live.wake_the_waiting()


def _start_jobs(background: Background, tooling: Tooling, agent: Agent) -> None:
    for job in (tooling.embeddings, agent, tooling.task_runner, tooling.reminders):
        if job:
            background.keep(job.run)


def _start_upkeep(services: Services, confirmed_time: Clock) -> None:
    """Starts the jobs that look after the archive."""
    db = services.db
    housekeeping = Housekeeping(services.config, db, services.clock, confirmed_time)
    for job in (housekeeping.run, services.eraser.run, partial(search_index.keep_up, db)):
        services.background.keep(job)
