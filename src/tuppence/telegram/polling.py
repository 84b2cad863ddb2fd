"""Long polling. Asking for the next batch acknowledges the last, so that waits until the last has been handled."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Event, TryLater, Unknown
from tuppence.telegram.api import BadToken, Conflict, RequestFailed
from tuppence.telegram.client import Telegram, rejected_token
from tuppence.telegram.updates import UPDATE_KINDS, read_updates
from tuppence.telegram.words import Json

log = logging.getLogger(__name__)

POLL_SECONDS = 25  # Proxies tend to cut a connection that is silent for 30.
SHORTEST_PAUSE = 0.25
LONGEST_PAUSE = 30.0


async def poll(telegram: Telegram, handle: Callable[[list[Event]], Awaitable[None]]) -> NoReturn:
    """Raises only `OwnerError`. After a restart, or if it raised, `handle` gets the same events again."""
    bot = f"@{telegram.me.username}"
    offset, pause, reported = None, SHORTEST_PAUSE, ""
    while True:
        began, asked_to_wait = time.monotonic(), 0.0
        try:
            updates = await _fetch(telegram, offset)
            if events := read_updates(updates):
                await handle(events)
        except BadToken:
            raise rejected_token(bot) from None
        except Conflict as conflict:
            if "webhook" in str(conflict).lower():
                raise OwnerError(
                    f"A webhook takes the messages of {bot}; stop the program that set it and call Telegram's "
                    "deleteWebhook, or use another bot's token."
                ) from None
            trouble = "another program is polling with this token; if this goes on, stop it or use another token"
        except RequestFailed as failure:
            trouble = str(failure)
            if isinstance(failure.outcome, TryLater):
                asked_to_wait = failure.outcome.seconds or 0.0
        except Exception as problem:
            trouble = f"its messages could not be stored, and wait at Telegram ({type(problem).__name__}: {problem})"
        else:
            if reported:
                log.info("%s is receiving again", bot)
            # Not the highest id so far: after a quiet week Telegram starts again from a random one.
            previous, offset = offset, updates[-1]["update_id"] + 1 if updates else offset
            pause, reported = SHORTEST_PAUSE, ""
            if (
                offset == previous
            ):  # A server that answers at once with nothing new must not make us spin.
                await asyncio.sleep(began + SHORTEST_PAUSE - time.monotonic())
            continue
        if trouble != reported:
            log.warning("%s is not receiving: %s", bot, trouble)
        await asyncio.sleep(max(pause, asked_to_wait))
        pause, reported = min(2 * pause, LONGEST_PAUSE), trouble


async def _fetch(telegram: Telegram, offset: int | None) -> list[Json]:
    batch = await telegram.api.long_poll(
        {"offset": offset, "timeout": POLL_SECONDS, "allowed_updates": UPDATE_KINDS}
    )
    if not isinstance(batch, list):
        raise RequestFailed(Unknown("Telegram's answer could not be read"))
    return [
        update
        for update in batch
        if isinstance(update, dict) and isinstance(update.get("update_id"), int)
    ]
