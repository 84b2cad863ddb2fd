"""An event loop whose time jumps ahead whenever it would wait, so that sleeps take no real time."""

import asyncio
import selectors
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class _JumpingSelector(selectors.DefaultSelector):
    now = 0.0
    # Time stands still while a thread works for the loop, or its timeout would always come first.
    threads = 0
    must_wait: Callable[[], object] = bool

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is None or (timeout and self.threads):
            return super().select(None)
        began = time.monotonic()
        is_real = timeout and self.must_wait()
        if not (events := super().select(timeout if is_real else 0)):
            self.now += timeout
        elif is_real:
            self.now += time.monotonic() - began
        return events


class VirtualLoop(asyncio.SelectorEventLoop):
    """It outruns sockets and child processes, except while `jumper.must_wait()` holds."""

    def __init__(self) -> None:
        self.jumper = _JumpingSelector()
        super().__init__(self.jumper)
        # After half a year a float cannot hold the usual nanosecond, and timers hang.
        self._clock_resolution = 1e-6

    def time(self) -> float:
        return self.jumper.now

    def run_in_executor(self, *arguments: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        def finished(_: object) -> None:
            self.jumper.threads -= 1

        future = super().run_in_executor(*arguments)
        self.jumper.threads += 1
        future.add_done_callback(finished)
        return future


def run(work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, in virtual time. Ctrl-C interrupts it even while it waits for typed input."""
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.get_loop().run_until_complete(work)
