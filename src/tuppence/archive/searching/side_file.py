"""An SQLite file beside the archive, which holds only what can be made again from the messages.

Whatever happens to such a file, messages are still stored: one that is damaged is simply deleted.
"""

import logging
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tuppence.archive.searching.damage import first_damage, is_damage
from tuppence.core.errors import OwnerError

log = logging.getLogger(__name__)

LOCK_PATIENCE = 60  # seconds; only background work ever waits
WAIT_FOR_READERS = 120  # seconds
SEAL = "seal INTEGER NOT NULL DEFAULT 127 CHECK (seal = 127)"
"""The last column of a table with long rows. Without it SQLite misses a zeroed last page of one."""


class Damaged(sqlite3.OperationalError):
    """The file was damaged and has been deleted. Trying again starts a new one."""


@dataclass(frozen=True)
class SideFile:
    """Each use opens the file anew, so any thread or process sees that it has been replaced."""

    name: str
    tables: tuple[str, ...]  # the statements that create them
    rules: str = ""  # a file that was made under other rules, or with other tables, starts anew

    def exists(self, folder: Path | None) -> bool:
        return folder is not None and (folder / self.name).exists()

    @contextmanager
    def reading(self, folder: Path | None) -> Iterator[sqlite3.Connection]:
        """One snapshot of the file, or of an empty one if there is none. It waits for no writer."""
        if folder and self.exists(folder):
            with self._opened(folder) as file:
                file.execute("BEGIN")
                if self._format_of(file) == self._format:
                    yield file
                    return
        with closing(sqlite3.connect(":memory:")) as empty:
            self._create_tables(empty)
            yield empty

    @contextmanager
    def writing(self, folder: Path) -> Iterator[sqlite3.Connection]:
        """One transaction. Read the archive inside it, so that nothing erased is written back."""
        with self._opened(folder) as file:
            is_outdated = self._format_of(file) not in (0, self._format)
        if is_outdated:
            self.delete(folder)
        with self._opened(folder) as file:
            file.execute("PRAGMA journal_mode = WAL")
            file.execute("PRAGMA synchronous = NORMAL")
            file.execute("PRAGMA secure_delete = ON")
            file.execute("BEGIN IMMEDIATE")
            if not self._format_of(file):
                self._create_tables(file)
            yield file
            file.execute("COMMIT")

    def check(self, folder: Path) -> bool:
        """Reads the whole file, and says whether it is sound. If not, it is deleted."""
        if not self.exists(folder) or not first_damage(folder / self.name, LOCK_PATIENCE):
            return True
        log.warning("%s was damaged; it is made again from the archive", self.name)
        self.delete(folder)
        return False

    def rewrite(self, folder: Path) -> None:
        """Clears the copies that SQLite leaves behind when it moves rows between pages."""
        with self._opened(folder) as file:
            file.execute("VACUUM")

    def empty_log(self, folder: Path) -> None:
        """Clears the earlier pages that the write-ahead log still holds."""
        deadline = time.monotonic() + WAIT_FOR_READERS
        with self._opened(folder) as file:
            file.execute("PRAGMA busy_timeout = 1000")
            while file.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise OwnerError(
                        f"Another program keeps reading {self.name}; close it, "
                        "and erase again to leave no trace."
                    )
                time.sleep(0.05)

    def delete(self, folder: Path) -> None:
        for suffix in ("-wal", "-shm", ""):
            (folder / f"{self.name}{suffix}").unlink(missing_ok=True)

    @contextmanager
    def _opened(self, folder: Path) -> Iterator[sqlite3.Connection]:
        try:
            file = sqlite3.connect(folder / self.name, LOCK_PATIENCE, isolation_level=None)
            with closing(file):
                yield file
        except sqlite3.DatabaseError as error:
            # The check tells damage here from damage that the caller met in the archive.
            if is_damage(error) and not self.check(folder):
                raise Damaged(f"{self.name} was damaged") from None
            raise

    def _create_tables(self, file: sqlite3.Connection) -> None:
        for statement in self.tables:
            file.execute(statement)
        file.execute(f"PRAGMA user_version = {self._format}")

    @property
    def _format(self) -> int:
        return zlib.crc32(repr((self.tables, self.rules)).encode()) >> 1 or 1

    @staticmethod
    def _format_of(file: sqlite3.Connection) -> int:
        return int(file.execute("PRAGMA user_version").fetchone()[0])
