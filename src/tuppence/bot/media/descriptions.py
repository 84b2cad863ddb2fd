"""Makes one description or transcript for each file, however many chats want it."""

import asyncio
import logging
from typing import NamedTuple

from cachetools import LRUCache

from tuppence.archive import files
from tuppence.archive.database import Database
from tuppence.archive.ledger import Charge
from tuppence.bot.media.perception import MISHAPS, Perception
from tuppence.core.background import Background
from tuppence.core.chat import DAY, HOUR, MINUTE, Clock, Media
from tuppence.core.workers import working_for
from tuppence.services.caps import CapReached

log = logging.getLogger(__name__)

PAUSES = (0, 10 * MINUTE, 6 * HOUR, 7 * DAY)  # after a file's first failure, its second, and so on
FAILURES_REMEMBERED = 1000


class Job(NamedTuple):
    task: asyncio.Task[str | None]  # It returns what went wrong, if anything did.
    began: float  # by the event loop's clock


class Failures(NamedTuple):
    so_far: int = 0
    retry_at: float = 0


class Descriptions:
    """A file has at most one call in flight, and only successes are stored."""

    def __init__(
        self, db: Database, perception: Perception, background: Background, clock: Clock
    ) -> None:
        self._db = db
        self._perception = perception
        self._background = background
        self._clock = clock
        self._jobs: dict[str, Job] = {}
        self._failures = LRUCache[str, Failures](FAILURES_REMEMBERED)

    def get(self, media: Media) -> str | None:
        return files.description(self._db, media.key)

    def request(self, media: Media, charge: Charge) -> Job | None:
        """Starts describing a file. None if that is done, or has failed too often for now."""
        key = media.key
        if key is None:
            return None
        if key not in self._jobs:
            if self.get(media) or self._clock() < self._failures.get(key, Failures()).retry_at:
                return None
            task = self._background.spawn(self._make(key, media, charge))
            self._jobs[key] = Job(task, asyncio.get_running_loop().time())
        return self._jobs[key]

    async def _make(self, key: str, media: Media, charge: Charge) -> str | None:
        try:
            with working_for(charge.chat, charge.main_payer):
                text = await self._perception.put_into_words(media, charge)
        except MISHAPS as mishap:
            log.info("a %s stays a placeholder: %s", media.kind, mishap)
            if not isinstance(mishap, CapReached):
                count = min(self._failures.get(key, Failures()).so_far, len(PAUSES) - 1)
                self._failures[key] = Failures(count + 1, self._clock() + PAUSES[count])
            return str(mishap)
        finally:
            del self._jobs[key]
        if files.handles(self._db, key):  # Else it was erased meanwhile.
            files.describe(self._db, key, text)
        return None
