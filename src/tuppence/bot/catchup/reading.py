"""Reads the stretches of a period that have no digest yet, and keeps count of what it could not."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tuppence.archive.digests import Digest
from tuppence.bot.catchup.plan import Plan, Stretch
from tuppence.bot.catchup.writer import DigestWriter, SourcesChanged
from tuppence.models.types import Failure, ModelError
from tuppence.services.caps import CapReached

AT_ONCE = 4  # calls
MOST_HALVINGS = 12  # in one reading: enough to close in on two refused lines
SHORTEST_HALVED = 20  # messages

GapCause = Literal["member", "turn", "budget", "failed", "refused", "changed", "late", "cut off"]


class Gap(NamedTuple):
    """Messages that a catch-up does not tell of, or not in full."""

    cause: GapCause
    stretch: Stretch


@dataclass
class Reading:
    """One pass over a plan. The newest stretches come first, in case money or time runs out."""

    writer: DigestWriter
    plan: Plan
    digests: list[Digest] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    _obstacle: GapCause = "late"  # why what is still unread at the end was not read
    _halvings: int = 0

    async def run(self, deadline: float) -> None:
        """Reads until all is read, nothing more can be, or the loop's clock reaches `deadline`."""
        self.digests += self.plan.stored
        workers = [asyncio.create_task(self._work()) for _ in range(AT_ONCE)]
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.wait(workers)
        self.gaps += [Gap(self._obstacle, stretch) for stretch in self.plan.unread]
        self.digests.sort(key=lambda digest: digest.covers)

    async def _work(self) -> None:
        """Takes stretches until a call fails. The others go on, so a lasting fault stops all.

        A cap also counts the worst case of the others' calls, and may yet let them go on.
        """
        unread = self.plan.unread
        while unread:
            stretch = unread.pop()
            try:
                self.digests.append(await self.writer.write(stretch))
            except SourcesChanged:
                self.gaps.append(Gap("changed", stretch))
            except CapReached as cap:
                unread.append(stretch)
                self._obstacle = cap.kind if cap.kind in ("member", "turn") else "budget"
                return
            except ModelError as error:
                if error.kind not in (Failure.FILTER, Failure.OVERFLOW):
                    self.gaps.append(Gap("failed", stretch))
                    self._obstacle = "failed"
                    return
                self._halve(stretch)
            except asyncio.CancelledError:
                self.gaps.append(Gap("late", stretch))
                raise

    def _halve(self, stretch: Stretch) -> None:
        """Queues each half of a refused stretch, so that one bad line does not lose it all."""
        if len(stretch) < SHORTEST_HALVED or self._halvings == MOST_HALVINGS:
            self.gaps.append(Gap("refused", stretch))
        else:
            self._halvings += 1
            middle = len(stretch) // 2
            self.plan.unread.extend((stretch[:middle], stretch[middle:]))
