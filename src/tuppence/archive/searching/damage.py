"""Recognises a damaged SQLite file: the archive, a copy of it, or a file beside it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DamagedArchive(Exception):
    """The archive's file is damaged. The message is SQLite's own."""


def is_damage(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in DAMAGE


def first_damage(path: Path, lock_patience: float, *, with_indexes: bool = False) -> str | None:
    """Reads a whole file. Returns SQLite's words for the first damage, if there is any.

    `with_indexes` also compares each index with its table, which is much slower.
    """
    check = "integrity_check" if with_indexes else "quick_check"
    try:
        with closing(sqlite3.connect(path, lock_patience)) as file:
            (verdict,) = file.execute(f"PRAGMA {check}(1)").fetchone()
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return str(error)
        raise
    return None if verdict == "ok" else str(verdict.splitlines()[-1])


@contextmanager
def noticing_damage() -> Iterator[None]:
    """Turns SQLite's errors about a damaged file into `DamagedArchive`."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            raise DamagedArchive(str(error)) from None
        raise
