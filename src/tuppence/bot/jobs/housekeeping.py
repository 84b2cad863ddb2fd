"""What a running bot does once a day: retention, and pruning old bookkeeping."""

import asyncio
from dataclasses import dataclass

from tuppence.archive import ledger
from tuppence.archive.database import Database, StorageError
from tuppence.archive.erasing import erasure
from tuppence.archive.talk import messages
from tuppence.archive.work import outside, past_epochs, posts
from tuppence.bot.health.clock import CheckedClock
from tuppence.config.files import Config
from tuppence.core.chat import DAY, MINUTE
from tuppence.core.errors import OwnerError
from tuppence.core.log import log
from tuppence.services.privacy import forgetting

KEPT = 40 * DAY  # longer than a monthly cap's notice must be remembered
RETRY = 5 * MINUTE


def sure_time(db: Database, clock: CheckedClock) -> float:
    """The time by which things may be deleted: never on the word of this machine's clock alone."""
    return min(clock(), max(clock.confirmed(), messages.latest_date(db)))


@dataclass(frozen=True)
class Housekeeping:
    config: Config
    db: Database
    clock: CheckedClock

    async def run(self) -> None:
        while True:
            try:
                await self._clear_out()
            except (StorageError, OwnerError) as error:
                log.warning("housekeeping has to wait: %s", error)
                await asyncio.sleep(RETRY)
            else:
                await asyncio.sleep(DAY)

    async def _clear_out(self) -> None:
        db = self.db
        now = sure_time(db, self.clock)
        if retention := self.config.settings.archive.retention_days:
            erasure.begin_before(db, now - retention * DAY)
        await forgetting.finish_erasures(db)
        ledger.prune_shares(db, now - DAY)
        past_epochs.prune(db, now)
        outside.prune(db, now - KEPT)
        while posts.prune(db, now - KEPT):
            await asyncio.sleep(0.01)
