"""An SQLite file beside the archive, which holds only what can be made again from the messages.

It follows the archive by comparing the versions of stretches, and updates each one that differs.
That one rule covers new messages, edits, imports, erasures, an upgrade and a lost file. Whatever
happens to such a file, messages are still stored: one that is damaged is simply deleted.
"""

import asyncio
import logging
import time
import zlib
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from tuppence.archive.connection import ArchiveError, Connection, DamagedArchive, StorageError
from tuppence.archive.database import Database
from tuppence.archive.rewriting import rewrite
from tuppence.archive.searching.stretches import EVERY_KEY, keys_of, versions
from tuppence.archive.soundness import damage_in
from tuppence.archive.threads import UPKEEP, in_thread
from tuppence.core.chat import DAY, HOUR, MINUTE

log = logging.getLogger(__name__)

T = TypeVar("T")
Step = Callable[[Database], None]

STRETCHES_A_STEP = 8  # in one transaction
IDLE_PAUSE = 5  # seconds between looks at the archive
BUSY_PAUSE = MINUTE  # after any work, so that new messages are dealt with together

FOLLOWED = "CREATE TABLE IF NOT EXISTS followed (stretch INTEGER PRIMARY KEY, version, mark);"


class Discarded(StorageError):
    """The file was damaged and has been deleted. Trying again starts a new one."""


@dataclass(frozen=True)
class SideFile:
    """Each use opens the file anew, so any thread or process sees that it has been replaced."""

    name: str
    schema: str
    """A script that is run on a new file, and again on an old one whenever the script changes."""
    update: Callable[[Database, Connection, int], int]
    """Makes a stretch's rows agree with the archive. What it returns is kept as its `mark`."""

    def read(self, db: Database, work: Callable[[Connection], T]) -> T:
        """Calls `work` with one snapshot of the file, or with an empty one if that fails."""
        if db.folder and (db.folder / self.name).exists():
            try:
                with self.opened(db.folder) as file, file.snapshot():
                    return work(file)
            except ArchiveError as error:
                log.warning("doing without %s: %s", self.name, error)
        with self.opened(None) as empty:
            return work(empty)

    @contextmanager
    def writing(self, db: Database) -> Iterator[Connection]:
        """One transaction. Read the archive inside it, so that nothing erased is written back."""
        with self.opened(db.folder) as file, file.transaction(), db.snapshot():
            yield file

    def follow(self, db: Database, file: Connection, stretch: int) -> int:
        """Brings a stretch up to date, and returns its mark."""
        mark = self.update(db, file, stretch)
        version = versions(db, keys_of(stretch)).get(stretch)
        file.run("REPLACE INTO followed VALUES (?, ?, ?)", (stretch, version, mark))
        return mark

    def steps(self, db: Database, *, with_new: bool) -> list[Step]:
        """The work that updates the stretches which have changed, newest first."""
        with self.writing(db) as file:  # It waits for a step that another process is writing.
            followed: dict[int, int] = dict(file.rows("SELECT stretch, version FROM followed"))
            current = versions(db, EVERY_KEY)
        stretches = sorted(current | followed if with_new else followed, reverse=True)
        changed = [each for each in stretches if followed.get(each) != current.get(each)]
        return [
            partial(self.step, changed[start : start + STRETCHES_A_STEP])
            for start in range(0, len(changed), STRETCHES_A_STEP)
        ]

    def step(self, stretches: Iterable[int], db: Database) -> None:
        with self.writing(db) as file:
            for stretch in sorted(stretches):  # FTS5 is quicker when keys rise.
                self.follow(db, file, stretch)

    async def catch_up(self, db: Database, *, with_new: bool = False) -> bool:
        """Takes those steps in a thread. Returns whether there were any."""
        steps = await in_thread(UPKEEP, db, partial(self.steps, with_new=with_new))
        for step in steps:
            await in_thread(UPKEEP, db, step)
        return bool(steps)

    async def keep_up(self, db: Database, work: Callable[[], Awaitable[bool]]) -> None:
        """For as long as the bot runs, checks the file daily and calls `work` after each change.

        `work` returns whether it found anything to do.
        """
        next_check = 0.0
        caught_up_with = None
        pause: float = 0
        while db.folder:
            await asyncio.sleep(pause)
            try:
                if time.monotonic() >= next_check:
                    await in_thread(UPKEEP, db, self.check)
                    next_check = time.monotonic() + DAY
                state = db.changes, (db.folder / self.name).exists()
                if state != caught_up_with and await work():
                    pause = BUSY_PAUSE
                else:
                    caught_up_with, pause = state, IDLE_PAUSE
            except Exception as error:  # Searches go on meanwhile.
                log.warning("%s has to wait: %s", self.name, error)
                pause = min(max(2 * pause, BUSY_PAUSE), HOUR)

    async def purge(self, db: Database, script: str = "") -> None:
        """Leaves no byte of what has been deleted or edited out. `script` follows the deleting."""
        if db.folder and (db.folder / self.name).exists():
            try:
                await self.catch_up(db)
                await rewrite(db.folder / self.name, script)
            except (Discarded, DamagedArchive):
                self._discard(db.folder)

    def check(self, db: Database) -> bool:
        """Reads the whole file, and says whether it is sound. If not, it is deleted."""
        if db.folder and (db.folder / self.name).exists() and damage_in(db.folder, self.name):
            self._discard(db.folder)
            return False
        return True

    def _discard(self, folder: Path) -> None:
        log.warning("%s was damaged; it is made again from the archive", self.name)
        for suffix in "-wal", "-shm", "":
            (folder / f"{self.name}{suffix}").unlink(missing_ok=True)

    @contextmanager
    def opened(self, folder: Path | None) -> Iterator[Connection]:
        """The file in this folder, or an empty one in memory."""
        format = zlib.crc32(self.schema.encode()) >> 1
        with closing(Connection(folder and folder / self.name)) as file:
            try:
                file.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
                if file.value("PRAGMA user_version") != format:
                    with file.transaction():
                        file.run(f"{FOLLOWED} {self.schema} PRAGMA user_version = {format}")
                yield file
            except DamagedArchive as error:
                if folder and file.take_failure():  # If not, the caller met it in the archive.
                    self._discard(folder)
                    raise Discarded(str(error)) from None
                raise
