"""Runs parsers of strangers' files in a worker process, which is bounded and can be killed."""

import asyncio
import resource
import signal
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from anyio import BrokenWorkerProcess, to_process

from tuppence.core.errors import ToolFailure
from tuppence.core.workers import WorkerShares

MEMORY_LIMIT = 1 << 30
WORKERS = 3
SHARES = WorkerShares(per_member=WORKERS - 1, per_chat=WORKERS - 1)
IDLE_SECONDS = 60

Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")


class Unreadable(ToolFailure):
    """A file or page could not be read. The message says why, in words fit for a member."""


async def run_isolated(
    function: Callable[[*Arguments], T], *arguments: *Arguments, seconds: float = 20
) -> T:
    """Calls `function` in a worker, within limits of time and memory. Raises only `Unreadable`.

    The function must be importable. It should import its heavy libraries itself, so that only the
    worker pays for them.
    """
    to_process.current_default_process_limiter().total_tokens = WORKERS
    try:
        async with SHARES.taken(), asyncio.timeout(seconds):
            return await to_process.run_sync(
                _confined, function, arguments, seconds, cancellable=True
            )
    except TimeoutError:
        raise Unreadable(f"reading it took over {seconds:g} s") from None
    except BrokenWorkerProcess:
        raise Unreadable("it crashed the reader") from None
    except OSError as error:
        raise Unreadable(f"the reader could not start ({error.strerror})") from None


def _confined(function: Callable[..., T], arguments: tuple[object, ...], seconds: float) -> T:
    """The worker's side: sets the limits, and calls the function."""
    # The alarm ends the worker unless more work comes first, so an idle bot has no workers.
    signal.alarm(int(seconds) + IDLE_SECONDS)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    try:
        return function(*arguments)
    except Unreadable:
        raise
    except MemoryError:
        raise Unreadable(f"reading it needs over {MEMORY_LIMIT >> 30} GB of memory") from None
    except Exception as error:  # Parsers raise anything at all on broken input.
        raise Unreadable(f"it is damaged or of an unknown kind ({type(error).__name__})") from None
