"""The connection, its transactions and its migrations."""

import asyncio
import logging
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from tuppence.archive.searching import old_index
from tuppence.archive.searching.words import searchable
from tuppence.core.errors import OwnerError

log = logging.getLogger(__name__)

FILE_NAME = "tuppence.db"
SYNCS_A_CHECKPOINT = 20
LOCK_PATIENCE = 10  # seconds
COURTESY = 0.004  # seconds for which long work frees the lock between steps, for other writers
PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = NORMAL",
    "wal_autocheckpoint = 8000",  # Seldom reached, since `sync` makes checkpoints in a thread.
    "foreign_keys = ON",
    "secure_delete = ON",
)

Parameters = Sequence[object] | Mapping[str, object]
StorageError = sqlite3.OperationalError
"""The disk is full or failing, or another process holds the lock for too long."""


class Database:
    """A connection to the archive, for the thread that opened it. Calls block: keep them short."""

    def __init__(self, folder: Path | None, *, is_read_only: bool = False) -> None:
        """Opens the archive in a data folder, or one in memory, and migrates it if it is old.

        Read-only, it is taken as it is: `opening.read_only` checks that it can be used.
        """
        self.folder = folder
        self.is_read_only = is_read_only
        self._syncs = 0
        self._failure: sqlite3.DatabaseError | None = None
        if is_read_only:
            self.connection = _connect(folder, "ro")
            return
        try:
            if folder:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.connection = _connect(folder, "rwc")
            for pragma in PRAGMAS:
                self.run(f"PRAGMA {pragma}")
            self._migrate()
            # Only now, or a migration would hold in memory every page that it changes.
            self.run("PRAGMA temp_store = MEMORY")
            self.run("PRAGMA busy_timeout = 1")
        except (OSError, sqlite3.DatabaseError) as error:
            raise OwnerError(
                f"The archive in {folder} cannot be opened ({error}); "
                "check disk space and permissions, or restore a backup."
            ) from None

    def run(self, sql: str, parameters: Parameters = ()) -> sqlite3.Cursor:
        """Runs one statement, and tries again while another process holds the lock.

        SQLite's own waiting backs off, and so would miss the short gaps that an import leaves.
        """
        began = time.monotonic()
        while True:
            try:
                return self.connection.execute(sql, parameters)
            except sqlite3.DatabaseError as error:
                if not _is_busy(error) or time.monotonic() - began > LOCK_PATIENCE:
                    self._failure = error
                    raise

    def rows(self, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
        cursor = self.run(sql, parameters)
        try:
            return cursor.fetchall()
        except sqlite3.DatabaseError as error:
            self._failure = error
            raise

    def take_failure(self) -> sqlite3.DatabaseError | None:
        """The last error since this was last asked, whoever has dealt with it."""
        failure = self._failure
        self._failure = None
        return failure

    def row(self, sql: str, parameters: Parameters = ()) -> sqlite3.Row | None:
        # Reads to the end: a statement that is left open would hold its transaction open.
        return next(iter(self.rows(sql, parameters)), None)

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        return row[0] if (row := self.row(sql, parameters)) else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Makes the writes inside it all or nothing. Never await inside one.

        A commit survives a crash, and after `sync` also a power cut.
        """
        if self.connection.in_transaction:
            yield
            return
        try:
            self.run("BEGIN IMMEDIATE")
            yield
            self.run("COMMIT")
        finally:
            self.connection.rollback()

    @property
    def changes(self) -> object:
        """Differs from its last value if this connection or another has written since."""
        return self.connection.total_changes, self.value("PRAGMA data_version")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads inside it see the archive as it was at the first of them. It takes no lock."""
        self.run("SAVEPOINT snapshot")
        try:
            yield
        finally:
            self.run("RELEASE snapshot")

    async def sync(self, *, with_checkpoint: bool = False) -> None:
        """Writes all commits to the disk, in a thread so that a slow disk holds up no chat."""
        if self.folder:
            self._syncs += 1
            await asyncio.to_thread(self.sync_now)
            if with_checkpoint or self._syncs % SYNCS_A_CHECKPOINT == 0:
                await asyncio.to_thread(_checkpoint, self.folder)

    def sync_now(self) -> None:
        if not self.folder:
            return
        try:
            # Closing a file drops this process's locks on it, but SQLite holds none on the log.
            with (self.folder / f"{FILE_NAME}-wal").open("rb", 0) as file:
                getattr(os, "fdatasync", os.fsync)(file)
        except OSError as error:
            self._failure = failure = StorageError(error.strerror)
            raise failure from None

    def copy_to(self, path: Path) -> None:
        """Writes a consistent copy of the archive, even while another process writes."""
        with closing(sqlite3.connect(path)) as copy:
            self.connection.backup(copy)

    def close(self) -> None:
        self.connection.close()

    def _migrate(self) -> None:
        scripts = migrations()
        version = self.value("PRAGMA user_version")
        if version > len(scripts):
            raise OwnerError(
                f"The archive in {self.folder} was written by a newer tuppence; upgrade this one."
            )
        if version == len(scripts):
            return
        if version and self.folder:
            log.info("upgrading the archive; a large one takes some seconds")
            self.copy_to(self.folder / f"before-migration-{version + 1}.db")
        if version:
            old_index.empty_if_damaged(self.connection)
        pending = "\n".join(scripts[version:])
        try:
            self.connection.executescript(
                f"BEGIN IMMEDIATE; {pending} PRAGMA user_version = {len(scripts)}; COMMIT;"
            )
        except sqlite3.OperationalError:
            self.connection.rollback()
            # It is no failure if another process has just migrated the archive.
            if self.value("PRAGMA user_version") != len(scripts):
                raise


def sql_list(words: Iterable[str]) -> str:
    """The program's own fixed words as SQL, such as `('ok', 'pending')`. Never a member's."""
    return f"({', '.join(repr(str(word)) for word in words)})"


def _connect(folder: Path | None, mode: str) -> sqlite3.Connection:
    address = f"{(folder / FILE_NAME).absolute().as_uri()}?mode={mode}" if folder else ":memory:"
    connection = sqlite3.connect(
        address, LOCK_PATIENCE, isolation_level=None, cached_statements=256, uri=True
    )
    connection.row_factory = sqlite3.Row
    connection.create_function("searchable", 1, searchable, deterministic=True)
    return connection


def _checkpoint(folder: Path) -> None:
    """Moves as much of the write-ahead log into the file as it can now, from any thread."""
    # No timeout, since a checkpoint that waits blocks writers.
    with closing(sqlite3.connect(folder / FILE_NAME, timeout=0)) as connection:
        try:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        except sqlite3.OperationalError as error:
            if not _is_busy(error):
                raise


def _is_busy(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorname", "") in ("SQLITE_BUSY", "SQLITE_BUSY_RECOVERY")


@cache  # A running bot keeps its format, even if a newer version is installed meanwhile.
def migrations() -> list[str]:
    """The migration scripts, in order. A released one never changes: add a new file instead."""
    files = resources.files(__package__).joinpath("migrations").iterdir()
    return [file.read_text("utf-8") for file in sorted(files, key=lambda file: file.name)]
