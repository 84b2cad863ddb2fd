"""What a running bot does once a day: retention, and pruning old bookkeeping."""

import asyncio
import logging

from tuppence.archive import erasure, ledger, outside, posts
from tuppence.archive.database import Database, StorageError
from tuppence.config.files import Config
from tuppence.core.chat import DAY, Clock
from tuppence.core.errors import OwnerError
from tuppence.services import forgetting

log = logging.getLogger(__name__)

POSTS_KEPT = 40 * DAY  # longer than a monthly cap's notice must be remembered


async def daily(config: Config, db: Database, clock: Clock) -> None:
    while True:
        try:
            if retention := config.settings.archive.retention_days:
                erasure.begin_before(db, clock() - retention * DAY)
            await forgetting.finish_erasures(db)
            ledger.prune_shares(db, clock() - DAY)
            outside.prune(db, clock() - POSTS_KEPT)
            while posts.prune(db, clock() - POSTS_KEPT):
                await asyncio.sleep(0.01)
        except (StorageError, OwnerError) as error:
            log.warning("housekeeping has to wait for tomorrow: %s", error)
        await asyncio.sleep(DAY)
