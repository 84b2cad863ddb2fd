"""`tuppence run`: the bot between the real Telegram and the real providers."""

import asyncio
import fcntl
import gc
import signal
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from tuppence.archive.connection import ArchiveError
from tuppence.archive.database import Database
from tuppence.archive.opening import LOCK_NAME
from tuppence.bot.accounts import connected
from tuppence.bot.app import running
from tuppence.bot.commands.menus import keep_menus
from tuppence.bot.health.clock import CheckedClock
from tuppence.bot.health.last_words import remember_owners, tell_why_stopped
from tuppence.bot.health.watch import PollWatch, Watch
from tuppence.bot.wiring import App
from tuppence.config.files import Config
from tuppence.core import imports
from tuppence.core.chat import Clock
from tuppence.core.errors import OwnerError
from tuppence.core.log import log
from tuppence.models.roster import build_roster, load_libraries
from tuppence.telegram.client import Telegram
from tuppence.telegram.polling import poll


class AlreadyRunning(OwnerError):
    """Another copy has the data folder, so the chats are being served."""


async def serve(config: Config) -> None:
    """Runs until SIGTERM or SIGINT. Raises `OwnerError` for what only the owner can mend."""

    async def until_stopped() -> None:
        async with _explaining(config), serving(config, time.time) as (_, listeners, loading):
            with imports.for_good():
                await asyncio.wait([loading, *listeners], return_when=asyncio.FIRST_COMPLETED)
            # Requests end up in cycles, which hold megabytes until a full collection.
            gc.set_threshold(1_000, 2, 2)
            await asyncio.gather(loading, *listeners)

    work = asyncio.create_task(until_stopped())
    for signum in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signum, work.cancel)
    with suppress(asyncio.CancelledError):
        await work
    log.info("stopped")


@asynccontextmanager
async def _explaining(config: Config) -> AsyncIterator[None]:
    """Tells the owners of an error that ends the bot, unless someone sees it on a terminal."""
    try:
        try:
            yield
        except ArchiveError as error:
            raise OwnerError(
                f"The archive in {config.data} cannot be used ({error}); "
                "make room on the disk, or restore a backup if it is damaged."
            ) from None
    except AlreadyRunning:
        raise
    except Exception as error:
        if not sys.stderr.isatty():
            cause = str(error) if isinstance(error, OwnerError) else type(error).__name__
            await tell_why_stopped(config, cause)
        raise


@asynccontextmanager
async def serving(
    config: Config, machine_clock: Clock
) -> AsyncIterator[tuple[App, list[asyncio.Task[None]], asyncio.Task[None]]]:
    """Connects and starts the bot. Each account's listener ends only if it fails for good.

    The last task loads the providers' libraries, which polling and storing do not wait for.
    """
    config.check_tokens()
    roster = build_roster(config.settings, config.secrets)
    async with AsyncExitStack() as stack:
        stack.enter_context(only_copy(config.data))
        remember_owners(config)
        config.on_change(lambda: remember_owners(config))
        db = stack.enter_context(closing(Database(config.data)))
        accounts = []
        for bot in config.settings.bots:
            hint = config.secrets.hint(bot.token_env)
            login = connected(config.token(bot), config.settings.telegram, hint, patiently=True)
            accounts.append(await stack.enter_async_context(login))
        clock = CheckedClock(machine_clock, accounts[0].last_response)
        app = await stack.enter_async_context(running(config, db, roster, accounts, clock))
        del roster  # Another may take its place.
        watch = Watch(config, app, clock)
        app.background.on_failure = watch.job_failed
        for job in (app.live.watch, watch.run, watch.check_archive_daily):
            app.background.keep(job)
        observers = [PollWatch(watch, each.me.username or each.me.name) for each in accounts]
        listen = partial(_listen, config, app)
        listeners = [asyncio.create_task(work) for work in map(listen, accounts, observers)]
        app.models.ready.clear()  # before any job has had a turn
        loading = asyncio.create_task(_load_models(app, observers[0].has_polled))
        for task in (*listeners, loading):
            stack.callback(task.cancel)
        yield app, listeners, loading


async def _load_models(app: App, has_polled: asyncio.Event) -> None:
    await has_polled.wait()  # The thread would compete with the first poll for the interpreter.
    await asyncio.to_thread(load_libraries, app.models.roster)
    app.models.ready.set()


@contextmanager
def only_copy(data: Path) -> Iterator[None]:
    """Locks the data folder. The kernel lets go of the lock however the process ends."""
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data / LOCK_NAME).open("a")
    except OSError as error:
        raise OwnerError(
            f"{data} cannot be written ({error.strerror}); check its owner and the disk space."
        ) from None
    with lock:
        for _ in range(3):  # The panel takes it for an instant, to see whether a bot is running.
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.1)
        else:
            raise AlreadyRunning(
                f"Another tuppence is already running on {data}; stop that one first."
            )
        yield


async def _listen(config: Config, app: App, account: Telegram, observer: PollWatch) -> None:
    handle = f"@{account.me.username}"
    model = app.models.roster.main.name
    log.info("%s is listening, with %s, in %s chats", handle, model, len(app.chats))
    if not account.reads_all_messages:
        log.info("%s has privacy mode on, so it hears only groups where it is an admin", handle)
    app.background.spawn(keep_menus(config, app.chats, app.commands, account))
    await poll(account, partial(app.intake.receive, app.bots[account.me.id]), observer)
