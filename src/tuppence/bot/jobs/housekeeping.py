"""What a running bot does once a day."""

import asyncio
import logging

from tuppence.archive import erasure, posts
from tuppence.archive.database import StorageError
from tuppence.core.chat import DAY
from tuppence.core.errors import OwnerError
from tuppence.services.deployment import Deployment

log = logging.getLogger(__name__)

POSTS_KEPT = 40 * DAY  # longer than a monthly cap's notice must be remembered


async def daily(deployment: Deployment) -> None:
    db, retention = deployment.db, deployment.settings.archive.retention_days
    while True:
        try:
            await erasure.finish(db)
            if retention:
                await erasure.erase_before(db, deployment.clock() - retention * DAY)
            while posts.prune(db, deployment.clock() - POSTS_KEPT):
                await asyncio.sleep(0.01)
        except (StorageError, OwnerError) as error:
            log.warning("housekeeping has to wait for tomorrow: %s", error)
        await asyncio.sleep(DAY)
