"""An event loop whose time jumps ahead whenever it would wait, so that sleeps take no real time."""

import asyncio
import selectors
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from tuppence.core.chat import Clock

T = TypeVar("T")


class _JumpingSelector(selectors.DefaultSelector):
    now = 0.0
    # Time stands still while a thread works for the loop, or its timeout would always come first.
    threads = 0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is None or (timeout and self.threads):
            return super().select(None)
        if not (events := super().select(0)):
            self.now += timeout
        return events


class VirtualLoop(asyncio.SelectorEventLoop):
    """It does not wait for sockets or child processes while any timer is set."""

    def __init__(self) -> None:
        self._jumper = _JumpingSelector()
        super().__init__(self._jumper)
        # After half a year a float cannot hold the usual nanosecond, and timers hang.
        self._clock_resolution = 1e-6

    def time(self) -> float:
        return self._jumper.now

    def run_in_executor(  # type: ignore[override]
        self, executor: Any, func: Callable[..., T], *args: Any
    ) -> asyncio.Future[T]:
        def finished(_: object) -> None:
            self._jumper.threads -= 1

        future = super().run_in_executor(executor, func, *args)
        self._jumper.threads += 1
        future.add_done_callback(finished)
        return future


def run(work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, in virtual time."""
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(work)


def clock_from(start: float) -> Clock:
    """A clock that reads `start` now, and moves with the running loop.

    The loop's own time stays small, and so precise.
    """
    time = asyncio.get_running_loop().time
    began = time()
    return lambda: start + (time() - began)
