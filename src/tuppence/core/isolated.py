"""Parsing strangers' files, in a worker process: it cannot stall the event loop, and it can be killed."""

import asyncio
import resource
import signal
import tempfile
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from anyio import BrokenWorkerProcess, to_process

from tuppence.core.errors import ToolFailure

MEMORY_LIMIT = 1 << 30
WORKERS = 3
IDLE_SECONDS = 60
LARGE = 4 << 20  # bytes

Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")


class Unreadable(ToolFailure):
    """A file or page could not be read. The message says why, in words fit for a model or a member."""


async def run_isolated(
    function: Callable[[*Arguments], T], *arguments: *Arguments, seconds: float
) -> T:
    """`function` is importable and imports its heavy libraries itself, so that only the worker pays for them."""
    to_process.current_default_process_limiter().total_tokens = WORKERS
    try:
        async with asyncio.timeout(seconds), AsyncExitStack() as files:
            handed = [await _handed(argument, files) for argument in arguments]
            return await to_process.run_sync(_confined, function, handed, seconds, cancellable=True)
    except TimeoutError:
        raise Unreadable(f"reading it took over {seconds:g} s") from None
    except BrokenWorkerProcess:
        raise Unreadable("it crashed the reader") from None
    except OSError as error:
        raise Unreadable(f"the reader could not start ({error.strerror})") from None


async def _handed(argument: object, files: AsyncExitStack) -> object:
    """Large content goes by way of a file: copying it into the worker's pipe would stall the event loop."""
    if not isinstance(argument, bytes) or len(argument) < LARGE:
        return argument
    path = Path(files.enter_context(tempfile.NamedTemporaryFile()).name)  # noqa: SIM115
    await asyncio.to_thread(path.write_bytes, argument)
    return path


def _confined(function: Callable[..., T], arguments: list[object], seconds: float) -> T:
    signal.alarm(
        int(seconds) + IDLE_SECONDS
    )  # Ends the worker, unless more work comes first: idle costs no memory.
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    try:
        return function(
            *(each.read_bytes() if isinstance(each, Path) else each for each in arguments)
        )
    except Unreadable:
        raise
    except Exception as error:  # Parsers raise anything at all on broken input.
        raise Unreadable(f"it is damaged or of an unknown kind ({type(error).__name__})") from None
