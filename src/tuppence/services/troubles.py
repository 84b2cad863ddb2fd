"""Alerts that must reach the owners when the archive, and so the outbox, may not work.

Each trouble leaves an empty file in the data folder, which a full disk usually still has room for.
It keeps a restart from telling the trouble again, and lets `doctor` see it.
"""

import logging
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from tuppence.config.files import Config
from tuppence.config.phrases import phrase
from tuppence.config.settings import Language
from tuppence.core.chat import DAY, HOUR, Place, is_private
from tuppence.core.messenger import Messenger, Refused, TryLater

log = logging.getLogger(__name__)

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


class DirectAlerts:
    """Posts straight to the owners, once a day for as long as a trouble lasts."""

    def __init__(
        self,
        config: Config,
        messengers: Sequence[Messenger],
        language_of: Callable[[int], Language],
    ) -> None:
        self._config = config
        self._messengers = messengers
        self._language_of = language_of
        self._told: dict[Path, float] = {}  # when each was last seen, in case no file can be made

    async def tell(self, trouble: Trouble, /, cause: str = "", **blanks: object) -> bool:
        """Tells the owners, unless they know. False if Telegram was out of reach: call again.

        Call it whenever the trouble shows, so that it does not count as over.
        """
        config = self._config
        marker = _marker(config.data, trouble)
        if not is_told(config.data, trouble) and not _is_recent(self._told.get(marker)):
            cause = config.secrets.redact(cause)[:LONGEST_CAUSE]

            def words(language: Language) -> str:
                return phrase(language, f"trouble-{trouble}", cause=cause, **blanks)

            log.warning("%s", words(config.settings.defaults.language))
            owners = filter(is_private, config.settings.telegram.owners)
            reached = [await self._post(one, words(self._language_of(one))) for one in owners]
            if reached and not any(reached):
                return False
        self._told[marker] = time.time()
        note(config.data, trouble)
        return True

    async def _post(self, owner: int, text: str) -> bool:
        """Tries each bot until one gets through. False if another try may do better."""
        is_hopeless = True
        for messenger in self._messengers:
            [part, *_] = messenger.compose(text, markdown=False)
            outcome = await messenger.post(Place(owner), part, None)
            if not isinstance(outcome, TryLater | Refused):
                return True
            is_hopeless = is_hopeless and isinstance(outcome, Refused)
        return is_hopeless


def is_told(data: Path, trouble: Trouble) -> bool:
    """Whether the trouble was told today, and has not been over since."""
    return _is_recent(_touched(_marker(data, trouble)))


def note(data: Path, trouble: Trouble) -> None:
    """Records that the trouble is told and still there, if a file can be made."""
    marker = _marker(data, trouble)
    with suppress(OSError):
        for older in set(data.glob(f"trouble-{trouble}-*")) - {marker}:
            older.unlink()
        marker.touch()
        os.utime(marker, (time.time(), time.time()))


def can_remember(data: Path) -> bool:
    """Whether `note` would work."""
    try:
        tempfile.NamedTemporaryFile(dir=data).close()
    except OSError:
        return False
    return True


def seconds_since(data: Path, trouble: Trouble) -> float | None:
    """How long ago a bot last met the trouble, or None if it is over."""
    seen = [_touched(marker) for marker in data.glob(f"trouble-{trouble}-*")]
    return min((abs(time.time() - at) for at in seen if at and _is_recent(at)), default=None)


def _marker(data: Path, trouble: Trouble) -> Path:
    return data / f"trouble-{trouble}-{int(time.time() // DAY)}"


def _touched(marker: Path) -> float | None:
    try:
        return marker.stat().st_mtime
    except OSError:
        return None


def _is_recent(at: float | None) -> bool:
    return at is not None and abs(time.time() - at) < OVER_AFTER
