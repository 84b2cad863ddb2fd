"""Makes one description or transcript for each file, however many chats want it."""

import asyncio
import time
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import TTLCache

from tuppence.archive.database import Database
from tuppence.archive.ledger import Charge
from tuppence.archive.talk import files
from tuppence.bot.media.perception import MISHAPS, Perception
from tuppence.core.background import Background
from tuppence.core.chat import MINUTE, Clock, Media
from tuppence.core.log import log
from tuppence.core.workers import working_for
from tuppence.services.caps import CapReached

TRIES = 2  # for one file, and then there is a pause
PAUSE = 10 * MINUTE


class Describing(NamedTuple):
    task: asyncio.Task[str | None]  # It returns what went wrong, if anything did.
    began: float  # by the monotonic clock


@dataclass
class Descriptions:
    """A file has at most one call in flight, and only successes are stored."""

    db: Database
    perception: Perception
    background: Background
    clock: Clock

    def __post_init__(self) -> None:
        self._jobs: dict[str, Describing] = {}
        self._failures = TTLCache[str, int](1000, PAUSE, self.clock)

    def get(self, media: Media) -> str | None:
        return files.description(self.db, media.key)

    def request(self, media: Media, charge: Charge) -> Describing | None:
        """Starts describing a file. None if that is done, or has failed too often for now."""
        key = media.key
        if not key or self.get(media) or self._failures.get(key) == TRIES:
            return None
        if key not in self._jobs:
            task = self.background.spawn(self._make(key, media, charge))
            self._jobs[key] = Describing(task, time.monotonic())
        return self._jobs[key]

    async def _make(self, key: str, media: Media, charge: Charge) -> str | None:
        try:
            with working_for(charge.chat, charge.main_payer):
                text = await self.perception.put_into_words(media, charge)
        except MISHAPS as mishap:
            log.info("a %s stays a placeholder: %s", media.kind, mishap)
            if not isinstance(mishap, CapReached):
                self._failures[key] = self._failures.get(key, 0) + 1
            return str(mishap)
        finally:
            del self._jobs[key]
        if files.handles(self.db, key):  # Else it was erased meanwhile.
            files.describe(self.db, key, text)
        return None
