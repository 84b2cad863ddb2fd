"""Makes a copy of the archive that is known to be sound."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tuppence.archive.database import Database
from tuppence.archive.searching.side_file import is_damage


class DamagedArchive(Exception):
    """The archive's file is damaged. The message is SQLite's own."""


@contextmanager
def noticing_damage() -> Iterator[None]:
    """Turns SQLite's errors about a damaged file into `DamagedArchive`."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            raise DamagedArchive(str(error)) from None
        raise


def write_checked_copy(db: Database, path: Path) -> None:
    """Copies the archive, then reads every table and index of the copy. Raises `DamagedArchive`."""
    with noticing_damage():
        db.copy_to(path)
        with closing(sqlite3.connect(path)) as copy:
            (verdict,) = copy.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise DamagedArchive(verdict.splitlines()[-1])
