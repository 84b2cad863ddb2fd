"""One description or transcript for each file, whoever wants it: one call in flight, and only successes stored."""

import asyncio
import logging
from typing import NamedTuple

from cachetools import LRUCache

from tuppence.archive import files
from tuppence.archive.ledger import Charge
from tuppence.bot.media.perception import MISHAPS, Perception
from tuppence.core.chat import Media
from tuppence.services.caps import CapReached
from tuppence.services.deployment import Deployment

log = logging.getLogger(__name__)

PAUSES = (0, 600, 6 * 3600, 7 * 24 * 3600)  # after a file's first failure, its second, and so on
FAILURES_REMEMBERED = 1000


class Job(NamedTuple):
    task: asyncio.Task[str | None]  # It returns what went wrong, if anything did.
    awaited_until: (
        float  # by the event loop's clock. One slow file must not hold up turn after turn.
    )


class Failures(NamedTuple):
    so_far: int = 0
    retry_at: float = 0


class Descriptions:
    def __init__(self, deployment: Deployment, perception: Perception) -> None:
        self._deployment, self._db, self._perception = deployment, deployment.db, perception
        self._jobs: dict[str, Job] = {}
        self._failures = LRUCache[str, Failures](FAILURES_REMEMBERED)

    def request(self, media: Media, charge: Charge) -> Job | None:
        """None if it is described already, or has failed too often for now."""
        deployment, key = self._deployment, media.key
        if key is None or key in self._jobs:
            return self._jobs.get(key or "")
        if (
            files.description(self._db, key)
            or deployment.clock() < self._failures.get(key, Failures()).retry_at
        ):
            return None
        task = deployment.background.spawn(self._make(key, media, charge))
        self._jobs[key] = Job(
            task, asyncio.get_running_loop().time() + deployment.settings.media.wait
        )
        return self._jobs[key]

    async def _make(self, key: str, media: Media, charge: Charge) -> str | None:
        try:
            text = await self._perception.put_into_words(media, charge)
        except MISHAPS as mishap:
            log.info("a %s stays a placeholder: %s", media.kind, mishap)
            if not isinstance(mishap, CapReached):
                count = min(self._failures.get(key, Failures()).so_far, len(PAUSES) - 1)
                self._failures[key] = Failures(count + 1, self._deployment.clock() + PAUSES[count])
            return str(mishap)
        finally:
            del self._jobs[key]
        if files.handles(self._db, key):  # Else it was erased meanwhile.
            files.describe(self._db, key, text)
        return None
