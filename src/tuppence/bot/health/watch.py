"""Looks for whatever silences a running bot, other than its provider."""

import asyncio
import shutil
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from tuppence.archive import chats, soundness
from tuppence.archive.connection import ArchiveError, DamagedArchive, Locked, StorageError
from tuppence.archive.database import Database
from tuppence.bot.health.clock import CheckedClock
from tuppence.config.files import Config
from tuppence.core.background import wait_for_event
from tuppence.core.chat import DAY, HOUR, MINUTE, is_private
from tuppence.core.messenger import Event, PostingRightChanged
from tuppence.services.alerts import Alerts
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.troubles import DirectAlerts, Trouble
from tuppence.telegram.polling import Observer

PAUSE = 30  # seconds between looks
FIRST_FULL_CHECK = 3 * MINUTE  # after the start
DEAF_AFTER = 3 * MINUTE  # With a failing poll's pause and deadline, that is under five.
RIVAL_POLLS = 3  # A restart can overlap one poll.
RIVAL_WITHIN = 4 * MINUTE


class Watch:
    """Gathers signs of trouble, and tells the owners the cause and the fix."""

    def __init__(
        self,
        config: Config,
        db: Database,
        served: Chats,
        bots: Bots,
        alerts: Alerts,
        clock: CheckedClock,
    ) -> None:
        self._config = config
        self._db = db
        self._served = served
        self._bots = bots
        self._alerts = alerts
        self._clock = clock
        messengers = [bot.messenger for bot in bots]
        self._direct = DirectAlerts(config, messengers, lambda owner: served[owner].language)
        self._untold: dict[Trouble, dict[str, str]] = {}  # with the blanks of each one's phrase
        self._muted: set[tuple[int, int]] = set()  # chat and bot
        self._was_clock_wrong = False
        self._news = asyncio.Event()

    def report(self, trouble: Trouble, **blanks: str) -> None:
        self._untold[trouble] = blanks
        self._news.set()

    def look_soon(self) -> None:
        self._news.set()

    def job_failed(self, name: str, error: BaseException) -> None:
        if not self.archive_failed(error):
            # The error's own words may quote a member.
            self.report(Trouble.JOB, cause=f"{name}: {type(error).__name__}")

    def archive_failed(self, error: BaseException) -> bool:
        """Reports an error of the disk or of the archive's file. False if it is neither."""
        folder = self._config.data
        match error:
            case DamagedArchive():
                self.report(Trouble.DAMAGE, cause=str(error), folder=str(folder))
            case StorageError() if not isinstance(error, Locked):
                free = "?"
                with suppress(OSError):
                    free = f"{shutil.disk_usage(folder).free >> 20:,}"
                self.report(Trouble.STORAGE, cause=str(error), folder=str(folder), free=free)
            case _:
                return False
        return True

    async def run(self) -> NoReturn:
        while True:
            self._look_at_mutes()
            self._look_at_clock()
            if failure := self._db.take_failure():
                self.archive_failed(failure)
            self._news.clear()
            for trouble, blanks in list(self._untold.items()):
                if await self._direct.tell(trouble, **blanks):
                    del self._untold[trouble]
            await wait_for_event(self._news, PAUSE)

    async def check_archive_daily(self) -> NoReturn:
        """Reads the whole file, to find damage where nobody has looked yet."""
        await asyncio.sleep(FIRST_FULL_CHECK)
        folder = self._config.data
        while True:
            if damage := await asyncio.to_thread(soundness.damage_in, folder):
                self.report(Trouble.DAMAGE, cause=damage, folder=str(folder))
            await asyncio.sleep(DAY)

    def _look_at_clock(self) -> None:
        """Reports a clock that is wrong twice running. It is often set just after a boot."""
        error = self._clock.error
        if error and self._was_clock_wrong:
            self._untold[Trouble.CLOCK] = {"cause": offset_in_words(error)}
        self._was_clock_wrong = bool(error)

    def _look_at_mutes(self) -> None:
        with suppress(ArchiveError):  # It is reported, and the next look tries again.
            muted = {
                (chat, bot): since
                for chat, bot, since in chats.mutes(self._db)
                if not is_private(chat) and chat in self._served
                if bot in [each.id for each in self._bots.in_chat(chat)]
            }
            for chat, bot in muted.keys() - self._muted:
                self._alerts.tell(
                    f"muted {chat} {bot} {muted[chat, bot]}",
                    "alert-muted",
                    bot=self._bots[bot].messenger.me.username,
                    title=chats.state(self._db, chat).title,
                    chat=chat,
                )
            self._muted = set(muted)


class PollWatch(Observer):
    """Follows one bot's polling."""

    def __init__(self, watch: Watch, clock: CheckedClock, username: str) -> None:
        self._watch = watch
        self._clock = clock
        self._username = username
        self._failing_since: float | None = None
        self._conflicts = deque[float](maxlen=RIVAL_POLLS)
        self.has_polled = asyncio.Event()  # with whatever result

    def fetched(self, events: list[Event], oldest: float | None) -> list[Event]:
        self.has_polled.set()
        return self._clock.stamped(events, oldest)

    def handled(self, events: Sequence[Event]) -> None:
        self._failing_since = None
        if any(isinstance(event, PostingRightChanged) for event in events):
            self._watch.look_soon()

    def lost_to_rival(self) -> None:
        self.has_polled.set()
        now = time.monotonic()
        self._conflicts.append(now)
        if len(self._conflicts) == RIVAL_POLLS and now - self._conflicts[0] < RIVAL_WITHIN:
            self._watch.report(Trouble.RIVAL, bot=self._username)

    def failed(self, problem: Exception, cause: str) -> None:
        self.has_polled.set()
        if self._watch.archive_failed(problem):
            return
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        if now - self._failing_since >= DEAF_AFTER:
            self._watch.report(Trouble.DEAF, bot=self._username, cause=cause)


def offset_in_words(seconds: float) -> str:
    """Such as "+2.0 h" for a clock that is fast. It reads the same in every language."""
    size = abs(seconds)
    unit, name = (DAY, "d") if size >= 2 * DAY else (HOUR, "h") if size >= HOUR else (MINUTE, "min")
    return f"{seconds / unit:+.1f} {name}"
