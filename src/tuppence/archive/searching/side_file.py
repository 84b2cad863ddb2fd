"""An SQLite file beside the archive, which holds only what can be made again from the messages.

The archive gives each stretch of 256 keys a new version when it changes. Such a file compares the
versions, and updates each stretch that differs. That one rule covers new messages, edits, imports,
erasures, an upgrade and a lost file. Whatever happens to the file, messages are still stored: one
that is damaged is simply deleted.
"""

import asyncio
import time
import zlib
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tuppence.archive.connection import ArchiveError, Connection, DamagedArchive, StorageError
from tuppence.archive.database import UPKEEP, Database, in_thread
from tuppence.archive.keys import KeyRange
from tuppence.archive.upkeep import damage_in, rewrite
from tuppence.core.chat import DAY, HOUR, MINUTE
from tuppence.core.log import log

T = TypeVar("T")

STRETCH = 256  # keys
STRETCHES_A_STEP = 8  # in one transaction
PAUSE = MINUTE  # between looks at the archive, so that new messages are dealt with together

FOLLOWED = "CREATE TABLE IF NOT EXISTS followed (stretch INTEGER PRIMARY KEY, version, mark);"


class Discarded(StorageError):
    """The file was damaged and has been deleted. Trying again starts a new one."""


def keys_of(stretch: int) -> KeyRange:
    return KeyRange(stretch * STRETCH, (stretch + 1) * STRETCH - 1)


def versions(db: Database, keys: KeyRange) -> dict[int, int]:
    """The version of each stretch among these keys."""
    query = "SELECT * FROM stretches WHERE stretch BETWEEN ? AND ?"
    return dict(db.rows(query, [key // STRETCH for key in keys]))


@dataclass(frozen=True)
class SideFile:
    """Each use opens the file anew, so any thread or process sees that it has been replaced."""

    name: str
    schema: str
    """A script that is run on a new file, and again on an old one whenever the script changes."""
    update: Callable[[Database, Connection, int], int]
    """Makes a stretch's rows agree with the archive. What it returns is kept as its `mark`."""
    compaction: str = ""
    """A script that makes the file let go of what was deleted from it."""

    def path(self, db: Database) -> Path | None:
        """Where the file is, if there is one."""
        return path if db.folder and (path := db.folder / self.name).exists() else None

    def read(self, db: Database, work: Callable[[Connection], T]) -> T:
        """Calls `work` with one snapshot of the file, or with an empty one if that fails."""
        try:
            with self.opened(self.path(db)) as file, file.snapshot():
                return work(file)
        except ArchiveError as error:
            log.warning("doing without %s: %s", self.name, error)
        with self.opened(None) as empty:
            return work(empty)

    @contextmanager
    def writing(self, db: Database, stretches: Iterable[int] = ()) -> Iterator[Connection]:
        """One transaction, which begins by updating these stretches.

        Read the archive inside it, so that nothing erased is written back.
        """
        path = db.folder and db.folder / self.name
        with self.opened(path) as file, file.transaction(), db.snapshot():
            for stretch in sorted(stretches):  # FTS5 is quicker when keys rise.
                mark = self.update(db, file, stretch)
                version = versions(db, keys_of(stretch)).get(stretch)
                file.insert("followed", stretch, version, mark, on_conflict="REPLACE")
            yield file

    def follow(self, db: Database, stretches: Iterable[int]) -> None:
        with self.writing(db, stretches):
            pass

    def steps(self, db: Database) -> list[list[int]]:
        """The stretches that have changed, newest first and a few at a time."""
        with self.writing(db) as file:  # It waits for a step that another process is writing.
            followed: dict[int, int] = dict(file.rows("SELECT stretch, version FROM followed"))
            current: dict[int, int] = dict(db.rows("SELECT * FROM stretches"))
        stretches = sorted(current | followed, reverse=True)
        changed = [each for each in stretches if followed.get(each) != current.get(each)]
        starts = range(0, len(changed), STRETCHES_A_STEP)
        return [changed[start : start + STRETCHES_A_STEP] for start in starts]

    async def catch_up(self, db: Database) -> None:
        for stretches in await in_thread(UPKEEP, db, self.steps):
            await in_thread(UPKEEP, db, self.follow, stretches)

    async def keep_up(
        self, db: Database, then: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        """For as long as the bot runs, follows the archive and calls `then`. It checks daily."""
        next_check = 0.0
        pause = PAUSE
        while db.folder:
            try:
                if time.monotonic() >= next_check:
                    await in_thread(UPKEEP, db, self.check)
                    next_check = time.monotonic() + DAY
                await self.catch_up(db)
                if then:
                    await then()
                pause = PAUSE
            except Exception as error:  # Searches go on meanwhile.
                log.warning("%s has to wait: %s", self.name, error)
                pause = min(2 * pause, HOUR)
            await asyncio.sleep(pause)

    async def purge(self, db: Database) -> None:
        """Leaves no byte of what has been deleted or edited out."""
        if path := self.path(db):
            try:
                await self.catch_up(db)
                await rewrite(path, self.compaction)
            except (Discarded, DamagedArchive):
                _discard(path)

    def check(self, db: Database) -> bool:
        """Reads the whole file, and says whether it is sound. If not, it is deleted."""
        if (path := self.path(db)) and damage_in(path):
            _discard(path)
            return False
        return True

    @contextmanager
    def opened(self, path: Path | None) -> Iterator[Connection]:
        """The file at this path, or an empty one in memory."""
        format = zlib.crc32(self.schema.encode()) >> 1
        with closing(Connection(path)) as file:
            try:
                file.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
                if file.value("PRAGMA user_version") != format:
                    with file.transaction():
                        file.run(f"{FOLLOWED} {self.schema} PRAGMA user_version = {format}")
                yield file
            except DamagedArchive as error:
                if path and file.take_failure():  # If not, the caller met it in the archive.
                    _discard(path)
                    raise Discarded(str(error)) from None
                raise


def _discard(path: Path) -> None:
    log.warning("%s was damaged; it is made again from the archive", path.name)
    for suffix in "-wal", "-shm", "":
        Path(f"{path}{suffix}").unlink(missing_ok=True)
