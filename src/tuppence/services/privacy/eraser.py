"""Finishes erasures in the background of a running bot, and carries out those that fall due."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from tuppence.archive.database import Database, StorageError
from tuppence.archive.erasing import erasure, expiry, hiding, purging
from tuppence.core.background import wait_for_event
from tuppence.core.chat import DAY, MINUTE, Clock
from tuppence.core.errors import OwnerError
from tuppence.services.alerts import Alerts
from tuppence.services.privacy import forgetting

log = logging.getLogger(__name__)

PURGE_INTERVAL = 10 * MINUTE  # A purge reads the whole archive, so nobody may cause them at will.
RETRY_PAUSE = 10  # seconds
SHORTEST_SLEEP = 1
LONGEST_SLEEP = MINUTE  # while something is to come: timers do not notice the clock being set

OnDone = Callable[[bool], None]
"""Is told when the rows are deleted, and whether their bytes are wiped already."""


@dataclass
class Holdup:
    """Why erasures cannot go on, and since when."""

    cause: str
    since: float


class Eraser:
    def __init__(self, db: Database, alerts: Alerts, clock: Clock, sure_time: Clock) -> None:
        """`sure_time` is never ahead of the true time, whatever this machine's clock says."""
        self._db = db
        self._alerts = alerts
        self._clock = clock
        self._sure_time = sure_time
        self._woken = asyncio.Event()
        self._waiting: list[OnDone] = []
        self._holdup: Holdup | None = None
        # In the event loop's time. A purge that nobody asked for holds up none that somebody does.
        self._next_purge = 0.0
        self._next_purge_on_request = 0.0

    def wake(self) -> None:
        """Makes the eraser look in the archive for new work."""
        self._woken.set()

    def when_done(self, tell: OnDone) -> None:
        """Calls `tell` once the erasures that are written down so far are finished."""
        self._waiting.append(tell)
        self.wake()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            try:
                await self._work()
                self._report_holdup()
                self._holdup = None
                pause = self._pause()
            except (StorageError, OwnerError) as error:
                log.warning("an erasure has to wait: %s", error)
                self._holdup = self._holdup or Holdup(str(error), self._clock())
                with suppress(StorageError):
                    self._report_holdup()
                await asyncio.sleep(RETRY_PAUSE)
                continue
            await wait_for_event(self._woken, pause)

    async def _work(self) -> None:
        db = self._db
        now = self._clock()
        waiting = list(self._waiting)
        if (until := hiding.next_end(db)) and until <= now:
            hiding.end_what_is_over(db, now)
        forgetting.end_outdated_epochs(db, now)
        if (due := expiry.next_due(db)) and due <= now and due <= (sure := self._sure_time()):
            await forgetting.erase_expired(db, sure)
        if erasure.is_under_way(db):
            await forgetting.delete_erased_rows(db)
        is_wiped = await self._purge_if_allowed(on_request=bool(waiting))
        for tell in waiting:
            tell(is_wiped)
            self._waiting.remove(tell)

    async def _purge_if_allowed(self, *, on_request: bool) -> bool:
        """Wipes deleted bytes, unless it did so lately. Returns whether all are wiped now."""
        if not purging.is_wanted(self._db):
            return True
        loop = asyncio.get_running_loop()
        if loop.time() < (self._next_purge_on_request if on_request else self._next_purge):
            return False
        await purging.purge(self._db)
        self._next_purge = loop.time() + PURGE_INTERVAL
        if on_request:
            self._next_purge_on_request = self._next_purge
        return True

    def _pause(self) -> float | None:
        """How long nothing is due, in seconds. None if nothing is to come."""
        db = self._db
        times = (hiding.next_end(db), expiry.next_due(db), forgetting.next_end_of_epoch(db))
        pauses = [min(time - self._clock(), LONGEST_SLEEP) for time in times if time]
        if purging.is_wanted(db):
            pauses.append(self._next_purge - asyncio.get_running_loop().time())
        return max(min(pauses), SHORTEST_SLEEP) if pauses else None

    def _report_holdup(self) -> None:
        """Tells the owners of a holdup. On a full disk that works only once there is room again."""
        if holdup := self._holdup:
            once = f"erasure {holdup.since // DAY}"
            self._alerts.tell(once, "alert-erasure", cause=holdup.cause)
