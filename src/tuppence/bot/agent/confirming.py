"""Tells a refusal that has a cause from one that came by chance.

A relay may share requests among several servers, of which one is broken. A single refusal then
says nothing about what was sent.
"""

from collections.abc import Awaitable, Callable

from tuppence.models.types import Failure, ModelError

Probe = Callable[[], Awaitable[None]]

ROUNDS = 2
# Several in a row, or servers that take turns would pass for a cause.
HARMLESS_IN_A_ROW = 2
SUSPECT_IN_A_ROW = 3


async def is_refused(probe: Probe, refusal: Failure) -> bool:
    """Raises `CapReached`, and `ModelError` for a failure of another class."""
    try:
        await probe()
    except ModelError as error:
        if error.kind is not refusal:
            raise
        return True
    return False


async def is_always_refused(suspect: Probe, harmless: Probe, refusal: Failure) -> bool:
    """Tries both by turns. Raises `ModelError` if the harmless request fails too."""
    is_retried = refusal is Failure.TRANSIENT  # Then each probe is several tries already.
    for _ in range(1 if is_retried else ROUNDS):
        for _ in range(HARMLESS_IN_A_ROW):
            await harmless()
        for _ in range(1 if is_retried else SUSPECT_IN_A_ROW):
            if not await is_refused(suspect, refusal):
                return False
    await harmless()  # or the provider has gone down meanwhile
    return True
