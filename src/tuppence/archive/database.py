"""The archive's file: opening it, migrating it, syncing it, and using it from threads."""

import asyncio
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from importlib import resources
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from tuppence.archive.connection import ArchiveError, Connection
from tuppence.archive.connection import Row as Row
from tuppence.archive.connection import StorageError as StorageError
from tuppence.archive.searching.words import searchable
from tuppence.archive.upkeep import checkpoint, damage_in, require_room
from tuppence.core.errors import OwnerError
from tuppence.core.log import log

FILE_NAME = "tuppence.db"
SYNCS_A_CHECKPOINT = 20
COURTESY = 0.004  # seconds for which long work frees the lock between steps, for other writers
PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA wal_autocheckpoint = 8000;  -- seldom reached: `sync` makes checkpoints in a thread
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
"""
# These formats kept the search index in the archive. A damaged one can be neither copied nor
# dropped, so it is first swapped for an empty one. VACUUM frees the pages that it leaves.
WITH_OLD_INDEX = range(3, 9)
EMPTY_OLD_INDEX = """
    BEGIN IMMEDIATE;
    PRAGMA writable_schema = ON;
    DELETE FROM sqlite_schema WHERE tbl_name GLOB 'search_[01]*';
    PRAGMA writable_schema = RESET;
    CREATE VIRTUAL TABLE search_0 USING fts5(words, sender, content='');
    CREATE VIRTUAL TABLE search_1 USING fts5(words, sender, content='');
    COMMIT;
    VACUUM;
"""

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# One thread each: more would only take turns at Python's lock, and each keeps memory of its own.
SEARCHES = ThreadPoolExecutor(1, "searches")
UPKEEP = ThreadPoolExecutor(1, "upkeep")


class Database(Connection):
    """A connection to the archive. A commit survives a crash, and after `sync` a power cut."""

    def __init__(self, folder: Path | None, *, is_read_only: bool = False) -> None:
        """Opens the archive in a data folder, or one in memory, and migrates it if it is old.

        Read-only, it is taken as it is: `opening.read_only` checks that it can be used.
        """
        self.folder = folder
        self.is_read_only = is_read_only
        self._syncs = 0
        path = folder and folder / FILE_NAME
        if is_read_only:
            super().__init__(path, is_read_only=True)
            return
        try:
            if folder:
                _make_private(folder)
            super().__init__(path)
            self.connection.create_scalar_function(
                "searchable", lambda *text: searchable(str(*text)), 1, deterministic=True
            )
            self.run(PRAGMAS)
            self._migrate()
            # Only now, or a migration would hold in memory every page that it changes.
            self.run("PRAGMA temp_store = MEMORY")
        except (OSError, ArchiveError) as error:
            raise OwnerError(
                f"The archive in {folder} cannot be opened ({error}); "
                "check disk space and permissions, or restore a backup."
            ) from None

    @property
    def format(self) -> int:
        """How many of the migrations it has had."""
        return int(self.value("PRAGMA user_version"))

    async def sync(self, *, with_checkpoint: bool = False) -> None:
        """Writes all commits to the disk, in a thread so that a slow disk holds up no chat."""
        if self.folder:
            self._syncs += 1
            await asyncio.to_thread(self.sync_now)
            if with_checkpoint or self._syncs % SYNCS_A_CHECKPOINT == 0:
                await asyncio.to_thread(checkpoint, self.folder / FILE_NAME, "PASSIVE")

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

    def try_writing(self) -> None:
        """Writes a page to the disk, and changes nothing. Raises `StorageError`."""
        with self.transaction():
            self.run(f"PRAGMA user_version = {self.format}")
        self.sync_now()

    def copy_to(self, path: Path) -> None:
        """Writes a consistent copy, even while another process writes. It is whole or absent."""
        draft = path.with_name(f"{path.name}.part")
        try:
            draft.unlink(missing_ok=True)
            draft.touch(0o600)
            self.run("VACUUM INTO ?", (str(draft),))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def _migrate(self) -> None:
        scripts = migrations()
        if self.format == len(scripts):
            return
        if self.folder and self.format in WITH_OLD_INDEX and damage_in(self.folder / FILE_NAME):
            self.run(EMPTY_OLD_INDEX)
        with self.transaction():
            version = self.format  # Another process may have been quicker.
            if version > len(scripts):
                raise OwnerError(
                    f"The archive in {self.folder} was written by a newer tuppence; "
                    "upgrade this one."
                )
            if self.folder and 0 < version < len(scripts):
                log.info("upgrading the archive; a large one takes some seconds")
                require_room(self.folder / FILE_NAME)
                with closing(Database(self.folder, is_read_only=True)) as old:
                    old.copy_to(self.folder / f"before-migration-{version + 1}.db")
            for script in scripts[version:]:
                self.run(script)
            self.run(f"PRAGMA user_version = {len(scripts)}")


async def in_thread(
    thread: ThreadPoolExecutor,
    db: Database,
    work: Callable[[Database, *Arguments], T],
    *arguments: *Arguments,
) -> T:
    """Does long work with a connection of its own. An archive in memory has only the one."""
    if not db.folder:
        return work(db, *arguments)

    def with_own_connection() -> T:
        with closing(Database(db.folder)) as own:
            return work(own, *arguments)

    return await asyncio.get_running_loop().run_in_executor(thread, with_own_connection)


def sql_list(words: Iterable[str]) -> str:
    """The program's own fixed words as SQL, such as `('ok', 'pending')`. Never a member's."""
    return f"({', '.join(repr(str(word)) for word in words)})"


def _make_private(folder: Path) -> None:
    """Makes the data folder, and closes it to other users: some tools unpack it without modes."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(OSError):  # It is another user's, such as a mounted volume.
        if folder.stat().st_mode & 0o077:
            # Folders in it keep their modes: under root, a sandbox reads one as another user.
            for path in (folder, *filter(Path.is_file, folder.iterdir())):
                path.chmod(path.stat().st_mode & 0o700)


@cache  # A running bot keeps its format, even if a newer version is installed meanwhile.
def migrations() -> list[str]:
    """The migration scripts, in order. A released one never changes: add a new file instead."""
    files = resources.files(__package__).joinpath("migrations").iterdir()
    return [file.read_text("utf-8") for file in sorted(files, key=lambda file: file.name)]
