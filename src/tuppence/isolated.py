"""Parsing strangers' files, in a worker process: it cannot stall the event loop, and it can be killed."""

import asyncio
import resource
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from anyio import BrokenWorkerProcess, to_process

MEMORY_LIMIT = 1 << 30

Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")


class Unreadable(Exception):
    """A file or page could not be read. The message says why, in words fit for a model or a member."""


async def run_isolated(function: Callable[[*Arguments], T], *arguments: *Arguments, seconds: float) -> T:
    """`function` is importable and imports its heavy libraries itself, so that only the worker pays for them."""
    try:
        async with asyncio.timeout(seconds):
            return await to_process.run_sync(_confined, function, arguments, cancellable=True)
    except TimeoutError:
        raise Unreadable(f"reading it took over {seconds:g} s") from None
    except BrokenWorkerProcess:
        raise Unreadable("it crashed the reader") from None


def _confined(function: Callable[..., T], arguments: tuple[object, ...]) -> T:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    try:
        return function(*arguments)
    except Unreadable:
        raise
    except Exception as error:  # Parsers raise anything at all on broken input.
        raise Unreadable(f"it is damaged or of an unknown kind ({type(error).__name__})") from None
