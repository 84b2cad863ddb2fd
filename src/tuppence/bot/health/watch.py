"""Looks for whatever silences a running bot, other than its provider."""

import asyncio
import shutil
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from tuppence.archive import upkeep
from tuppence.archive.connection import ArchiveError, DamagedArchive, Locked, StorageError
from tuppence.archive.database import FILE_NAME
from tuppence.archive.talk import chats
from tuppence.bot.health.clock import CheckedClock, offset_in_words
from tuppence.bot.health.troubles import Marker, Trouble, tell_owners
from tuppence.bot.wiring import App
from tuppence.config.files import Config
from tuppence.core.background import wait_for_event
from tuppence.core.chat import DAY, MINUTE, is_private
from tuppence.core.messenger import Event, PostingRightChanged
from tuppence.telegram.polling import Observer

PAUSE = 30  # seconds between looks
FIRST_FULL_CHECK = 3 * MINUTE  # after the start
DEAF_AFTER = 3 * MINUTE  # With a failing poll's pause and deadline, that is under five.
RIVAL_POLLS = 3  # A restart can overlap one poll.
RIVAL_WITHIN = 4 * MINUTE


@dataclass
class Watch:
    """Gathers signs of trouble, and tells the owners the cause and the fix."""

    config: Config
    app: App
    clock: CheckedClock

    def __post_init__(self) -> None:
        self.news = asyncio.Event()  # Set it to have the next look come at once.
        self._markers = {trouble: Marker(self.config.data, trouble) for trouble in Trouble}
        self._untold: dict[Trouble, dict[str, str]] = {}  # with the blanks of each one's phrase

    def report(self, trouble: Trouble, **blanks: str) -> None:
        """Call it whenever the trouble shows, so that it does not count as over."""
        self._untold[trouble] = blanks
        self.news.set()

    def job_failed(self, name: str, error: BaseException) -> None:
        if not self.archive_failed(error):
            # The error's own words may quote a member.
            self.report(Trouble.JOB, cause=f"{name}: {type(error).__name__}")

    def archive_failed(self, error: BaseException | None) -> bool:
        """Reports an error of the disk or of the archive's file. False if it is neither."""
        if not isinstance(error, DamagedArchive | StorageError) or isinstance(error, Locked):
            return False
        free = "?"
        with suppress(OSError):
            free = f"{shutil.disk_usage(self.config.data).free >> 20:,}"
        trouble = Trouble.DAMAGE if isinstance(error, DamagedArchive) else Trouble.STORAGE
        self.report(trouble, cause=str(error), free=free)
        return True

    async def run(self) -> NoReturn:
        was_wrong = 0.0
        while True:
            with suppress(ArchiveError):  # It is reported, and the next look tries again.
                self._tell_of_mutes()
            # The clock must be wrong twice running, since it is often set just after a boot.
            if was_wrong and self.clock.error:
                self.report(Trouble.CLOCK, cause=offset_in_words(self.clock.error))
            was_wrong = self.clock.error
            self.archive_failed(self.app.db.take_failure())
            self.news.clear()
            await self._tell()
            await wait_for_event(self.news, PAUSE)

    async def check_archive_daily(self) -> NoReturn:
        """Reads the whole file, to find damage where nobody has looked yet."""
        await asyncio.sleep(FIRST_FULL_CHECK)
        while True:
            if damage := await asyncio.to_thread(upkeep.damage_in, self.config.data / FILE_NAME):
                self.report(Trouble.DAMAGE, cause=damage)
            await asyncio.sleep(DAY)

    async def _tell(self) -> None:
        accounts = [bot.messenger for bot in self.app.bots]
        for trouble, blanks in list(self._untold.items()):
            marker = self._markers[trouble]
            if marker.is_known or await tell_owners(
                self.config, accounts, lambda one: self.app.chats[one].language, trouble, **blanks
            ):
                marker.renew()
                del self._untold[trouble]

    def _tell_of_mutes(self) -> None:
        app = self.app
        for chat, id, since in chats.mutes(app.db):
            is_served = chat in app.chats and not is_private(chat)
            if is_served and id in app.bots and app.bots[id] in app.bots.in_chat(chat):
                app.alerts.tell(
                    f"muted {chat} {id} {since}",
                    "alert-muted",
                    bot=app.bots[id].messenger.me.username,
                    title=app.chats.title(chat),
                    chat=chat,
                )


@dataclass
class PollWatch(Observer):
    """Follows one bot's polling."""

    watch: Watch
    username: str
    _failing_since: float | None = None

    def __post_init__(self) -> None:
        self._conflicts = deque[float](maxlen=RIVAL_POLLS)
        self.has_polled = asyncio.Event()  # with whatever result

    def fetched(self, events: list[Event], oldest: float | None) -> list[Event]:
        self.has_polled.set()
        return self.watch.clock.stamped(events, oldest)

    def handled(self, events: Sequence[Event]) -> None:
        self._failing_since = None
        if any(isinstance(event, PostingRightChanged) for event in events):
            self.watch.news.set()

    def lost_to_rival(self) -> None:
        self.has_polled.set()
        now = time.monotonic()
        self._conflicts.append(now)
        if len(self._conflicts) == RIVAL_POLLS and now - self._conflicts[0] < RIVAL_WITHIN:
            self.watch.report(Trouble.RIVAL, bot=self.username)

    def failed(self, problem: Exception, cause: str) -> None:
        self.has_polled.set()
        if not self.watch.archive_failed(problem):
            now = time.monotonic()
            self._failing_since = self._failing_since or now
            if now - self._failing_since >= DEAF_AFTER:
                self.watch.report(Trouble.DEAF, bot=self.username, cause=cause)
