"""Work that runs beside its caller."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from tuppence.core.log import log

T = TypeVar("T")

FIRST_PAUSE = 1  # seconds before a job that failed is started again
LONGEST_PAUSE = 60


async def wait_for_event(event: asyncio.Event, seconds: float | None) -> None:
    """Returns when the event is set, or when the time is up. None sets no limit."""
    # Not `asyncio.wait_for`, which in Python 3.11 can swallow a cancellation.
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


class Background:
    """A set of running tasks. One that fails is logged; unlike in a TaskGroup, the rest go on."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self.on_failure: Callable[[str, BaseException], None] = lambda name, error: None

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work, name=getattr(work, "__qualname__", None))
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def keep(self, job: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """Runs a job that should never end, and starts it again whenever it fails."""

        async def restarting() -> None:
            pause = FIRST_PAUSE
            while True:
                try:
                    await job()
                    return
                except Exception as error:
                    self.failed(getattr(job, "func", job).__qualname__, error)
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE)

        self.spawn(restarting())

    async def close(self) -> None:
        """Cancels every task, also those that are started meanwhile, and waits for them."""
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.failed(task.get_name(), error)

    def failed(self, name: str, error: BaseException) -> None:
        """Logs a fault, and has the owners told."""
        log.error("%s failed", name, exc_info=error)
        self.on_failure(name, error)
