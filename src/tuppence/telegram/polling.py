"""Receives updates by long polling.

Asking for the next batch acknowledges the last one, so it waits until that has been handled.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NoReturn

from tuppence.core.errors import OwnerError
from tuppence.core.log import log
from tuppence.core.messenger import Event, TryLater, Unavailable
from tuppence.telegram.api import BadToken, Conflict, RequestFailed
from tuppence.telegram.client import REJECTED_TOKEN, Telegram
from tuppence.telegram.updates import UPDATE_KINDS, read_updates

POLL_SECONDS = 25  # Proxies tend to cut a connection that is silent for 30.
SHORTEST_PAUSE = 0.25
LONGEST_PAUSE = 30.0
FULL_BATCH = 100
RIVAL = "another program is polling with this token; if this goes on, stop it or use another token"
WEBHOOK = (
    "A webhook takes the messages of {bot}; stop the program that set it and call "
    "Telegram's deleteWebhook, or use another bot's token."
)


class Observer:
    """Is told how polling goes. This one does nothing about it."""

    def fetched(self, events: list[Event], oldest: float | None) -> list[Event]:
        """Returns the events to handle. `oldest` is the most seconds that they can have waited."""
        return events

    def handled(self, events: Sequence[Event]) -> None:
        """The batch is stored."""

    def lost_to_rival(self) -> None:
        """Another program polls with this token."""

    def failed(self, problem: Exception, cause: str) -> None:
        """A poll, or the handling of its batch, has failed in any other way."""


UNOBSERVED = Observer()


async def poll(
    telegram: Telegram,
    handle: Callable[[list[Event]], Awaitable[None]],
    observer: Observer = UNOBSERVED,
) -> NoReturn:
    """Passes each batch of events to `handle`, for ever. Raises only `OwnerError`.

    If `handle` raises, or the process ends before it returns, it gets the same events again.
    """
    bot = f"@{telegram.me.username}"
    offset = None
    pause = SHORTEST_PAUSE
    last_trouble = ""
    emptied: float | None = None  # when a poll last left nothing waiting
    while True:
        began = time.monotonic()
        try:
            # The first poll does not wait, so that whatever comes after it is known to be new.
            seconds = POLL_SECONDS if emptied else 0
            updates = await telegram.api.call(
                "getUpdates", offset=offset, timeout=seconds, allowed_updates=UPDATE_KINDS
            )
            fetched = time.monotonic()
            # Not the highest id so far: after a quiet week Telegram starts again from a random one.
            next_offset = updates[-1].update_id + 1 if updates else offset
            if events := observer.fetched(read_updates(updates), emptied and fetched - emptied):
                await handle(events)
        except Exception as problem:
            if (trouble := _report(problem, bot, observer)) != last_trouble:
                log.warning("%s is not receiving: %s", bot, trouble)
            last_trouble = trouble
            match problem:
                case RequestFailed(outcome=TryLater(seconds=int(asked))):
                    pause = max(pause, asked)
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
            continue
        observer.handled(events)
        if last_trouble:
            log.info("%s is receiving again", bot)
        last_trouble = ""
        pause = SHORTEST_PAUSE
        if next_offset == offset and emptied:
            # A server that answers at once with nothing new must not make us spin.
            await asyncio.sleep(began + SHORTEST_PAUSE - time.monotonic())
        offset = next_offset
        if len(updates) < FULL_BATCH:
            emptied = fetched


def _report(problem: Exception, bot: str, observer: Observer) -> str:
    """Tells why polling failed, and returns that. Raises `OwnerError` if waiting cannot help."""
    cause = str(problem)
    if isinstance(problem, BadToken):
        raise OwnerError(REJECTED_TOKEN.format(bot=bot)) from None
    if isinstance(problem, Conflict):
        if "webhook" in cause:
            raise OwnerError(WEBHOOK.format(bot=bot)) from None
        observer.lost_to_rival()
        return RIVAL
    if not isinstance(problem, Unavailable):
        cause = f"{type(problem).__name__}: {cause}"
        cause = f"its messages could not be stored, and wait at Telegram ({cause})"
    observer.failed(problem, cause)
    return cause
