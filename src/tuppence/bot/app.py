"""Starts and stops the bot. The caller supplies its messengers, models, archive and clock."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from tuppence.archive.database import Database
from tuppence.archive.searching import search_index
from tuppence.bot.health.clock import CheckedClock
from tuppence.bot.jobs.housekeeping import Housekeeping
from tuppence.bot.tools.mcp import McpServers
from tuppence.bot.wiring import App
from tuppence.config.files import Config
from tuppence.core.messenger import Messenger
from tuppence.models.types import Roster
from tuppence.web.client import WebAccess
from tuppence.workspace import Workspaces

GRACE = 5  # seconds that a post on its way may delay a stop


@asynccontextmanager
async def running(
    config: Config,
    db: Database,
    roster: Roster,
    messengers: Sequence[Messenger],
    clock: CheckedClock,
    web: WebAccess | None = None,
    *,
    upkeep: bool = True,
) -> AsyncIterator[App]:
    """Runs the bot, and takes up what the last run left unfinished.

    `web` replaces the real web. A replay goes without the archive's `upkeep`, which would take most
    of its time.
    """
    async with AsyncExitStack() as stack:
        workspaces = servers = None
        if config.settings.workspace.enabled:
            workspaces = await Workspaces.open(
                config.settings.workspace, config.data / "workspaces"
            )
            stack.push_async_callback(workspaces.close)
        if config.settings.mcp:
            servers = McpServers(config.settings.mcp, config.secrets)
            stack.push_async_callback(servers.close)
        app = App(config, db, roster, messengers, clock, web, workspaces, servers)
        del roster  # It goes out of date. `app.models` has the current one.
        stack.push_async_callback(app.background.close)
        stack.push_async_callback(app.outbox.close, GRACE)

        await app.task_posts.restore_files()  # before the outbox misses them
        app.outbox.resume()
        app.console.resume()
        app.media.stickers.fetch()
        config.on_change(app.media.stickers.fetch)
        await app.library.open()
        app.live.wake_the_waiting()
        app.background.spawn(app.intake.resume())
        for job in app.jobs:
            app.background.keep(job)
        if upkeep:
            app.background.keep(Housekeeping(config, db, clock).run)
            app.background.keep(app.eraser.run)
            app.background.keep(partial(search_index.keep_up, db))
        yield app
