"""`tuppence run`: the pipeline between the real Telegram and the real providers."""

import asyncio
import fcntl
import gc
import logging
import signal
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from tuppence.archive import search_index
from tuppence.archive.database import Database
from tuppence.bot.app import Pipeline, running
from tuppence.bot.jobs import housekeeping
from tuppence.config.files import Config
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Unavailable
from tuppence.models.roster import build_roster
from tuppence.services.deployment import Deployment
from tuppence.telegram.client import Telegram
from tuppence.telegram.polling import poll

log = logging.getLogger(__name__)

LONGEST_PAUSE = 30


async def serve(config: Config) -> None:
    """Until SIGTERM or SIGINT. Raises `OwnerError` for what only the owner can mend."""
    work = asyncio.create_task(_serve(config))
    for signum in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signum, work.cancel)
    with suppress(asyncio.CancelledError):
        await work
    log.info("stopped")


async def _serve(config: Config) -> None:
    settings, secrets = config.settings, config.secrets
    tokens = [
        secrets.require(bot.token_env, f"{bot.name}'s token from @BotFather")
        for bot in settings.bots
    ]
    if len(set(tokens)) < len(tokens):
        raise OwnerError(
            "Two bots have the same token; make one for each with @BotFather and put them in .env."
        )
    roster = build_roster(settings, secrets)
    async with AsyncExitStack() as stack:
        stack.enter_context(only_copy(config.data))
        db = stack.enter_context(closing(Database(config.data)))
        accounts = []
        for token in tokens:
            accounts.append(await _connect(config, token))
            stack.push_async_callback(accounts[-1].close)
        deployment = Deployment(config, db, roster, accounts, time.time)
        pipeline = await stack.enter_async_context(running(deployment))
        deployment.background.spawn(housekeeping.daily(deployment))
        deployment.background.spawn(search_index.keep_up(db))
        gc.freeze()  # The libraries' objects never die, and walking them would stall a reply.
        gc.set_threshold(3_000)  # A turn makes thousands of objects, nearly all gone by its end.
        listeners = [asyncio.create_task(_listen(pipeline, account)) for account in accounts]
        try:
            await asyncio.gather(*listeners)
        finally:
            for listener in listeners:
                listener.cancel()


@contextmanager
def only_copy(data: Path) -> Iterator[None]:
    """The kernel lets go of the lock however the process ends."""
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data / "lock").open("a")
    except OSError as error:
        raise OwnerError(
            f"{data} cannot be written ({error.strerror}); check its owner and the disk space."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OwnerError(
                f"Another tuppence is already running on {data}; stop that one first."
            ) from None
        yield


async def _connect(config: Config, token: str) -> Telegram:
    """A server may well boot before its network does."""
    settings, pause = config.settings.telegram, 1
    while True:
        try:
            return await Telegram.connect(token, api_url=settings.api_url, proxy=settings.proxy)
        except Unavailable as error:
            log.warning(
                "Telegram cannot be reached (%s); check telegram.api_url or proxy. Trying again.",
                error,
            )
        await asyncio.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)


async def _listen(pipeline: Pipeline, account: Telegram) -> None:
    deployment, handle = pipeline.deployment, f"@{account.me.username}"
    log.info(
        "%s is listening, with %s, in %s chats",
        handle,
        deployment.roster.main.name,
        len(deployment.served),
    )
    if not account.reads_all_messages:
        log.warning(
            "%s has privacy mode on: turn it off in @BotFather and re-add the bot, or make it an admin",
            handle,
        )
    deployment.background.spawn(_register_commands(pipeline, account))
    await poll(account, partial(pipeline.intake.receive, deployment.bots[account.me.id]))


async def _register_commands(pipeline: Pipeline, account: Telegram) -> None:
    served, usual = pipeline.deployment.served, pipeline.deployment.settings.defaults.language
    menus = {None: usual} | {
        chat: served[chat].language for chat in served if served[chat].language != usual
    }
    for chat, language in menus.items():
        try:
            await account.set_commands(pipeline.commands.menu(language), chat)
        except Unavailable as error:
            log.warning("the command menu was not registered: %s", error)
