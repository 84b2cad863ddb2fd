"""Alerts that must reach the owners when the archive, and so the outbox, may not work.

Each trouble leaves an empty file in the data folder, which a full disk usually still has room for.
It keeps a restart from telling the trouble again, and lets `doctor` see it.
"""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from tuppence.config.files import Config
from tuppence.config.phrases import phrase
from tuppence.config.settings import Language
from tuppence.core.chat import DAY, HOUR, Place, is_private
from tuppence.core.log import log
from tuppence.core.messenger import Messenger, Refused, TryLater

OVER_AFTER = HOUR  # without a sign of it. If it then comes back, it is told again.
LONGEST_CAUSE = 600  # characters


class Trouble(StrEnum):
    """Each has a phrase, `trouble-` and its value."""

    STORAGE = "storage"
    DAMAGE = "damage"
    CLOCK = "clock"
    RIVAL = "rival"
    DEAF = "deaf"
    JOB = "job"
    STOPPED = "stopped"


class Marker:
    """When a trouble was last met. It is kept in memory too, in case no file can be made."""

    def __init__(self, data: Path, trouble: Trouble) -> None:
        self._file = data / f"trouble-{trouble}"
        self.seen = 0.0
        with suppress(OSError):
            self.seen = self._file.stat().st_mtime

    @property
    def is_known(self) -> bool:
        """Whether the trouble was told today, and has not been over since."""
        now = time.time()
        return abs(now - self.seen) < OVER_AFTER and now // DAY == self.seen // DAY

    def renew(self) -> None:
        """Records that the trouble is told and still there."""
        self.seen = time.time()
        self.store()

    def store(self) -> bool:
        with suppress(OSError):
            self._file.touch()
            os.utime(self._file, (self.seen, self.seen))
            return True
        return False


async def tell_owners(
    config: Config,
    messengers: Sequence[Messenger],
    language_of: Callable[[int], Language],
    trouble: Trouble,
    cause: str = "",
    **blanks: object,
) -> bool:
    """Posts straight to each owner, through any bot. False if Telegram was out of reach."""
    cause = config.secrets.redact(cause)[:LONGEST_CAUSE]

    def words(language: Language) -> str:
        return phrase(language, f"trouble-{trouble}", cause=cause, folder=config.data, **blanks)

    log.warning("%s", words(config.settings.defaults.language))
    outcomes = set()
    for owner in filter(is_private, config.settings.telegram.owners):
        for messenger in messengers:
            [part, *_] = messenger.compose(words(language_of(owner)), markdown=False)
            outcome = await messenger.post(Place(owner), part, None)
            outcomes.add(type(outcome))
            if not isinstance(outcome, TryLater | Refused):
                break
    return outcomes - {Refused} != {TryLater}
