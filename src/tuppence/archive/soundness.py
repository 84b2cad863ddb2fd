"""Tells whether an SQLite file is whole, and whether the archive can be written."""

from contextlib import closing
from pathlib import Path

from tuppence.archive.connection import ArchiveError as ArchiveError
from tuppence.archive.connection import Connection, DamagedArchive
from tuppence.archive.database import FILE_NAME, Database


def damage_in(folder: Path, name: str = FILE_NAME, *, with_indexes: bool = False) -> str | None:
    """Reads a whole file. Returns SQLite's words for the first damage, if there is any.

    `with_indexes` also compares each index with its table, which is much slower.
    """
    check = "integrity_check" if with_indexes else "quick_check"
    try:
        with closing(Connection(folder / name)) as file:
            verdict: str = file.value(f"PRAGMA {check}(1)")
    except DamagedArchive as error:
        return str(error)
    return None if verdict == "ok" else verdict.splitlines()[-1]


def try_writing(db: Database) -> None:
    """Writes a page to the disk, and changes nothing. Raises `StorageError`."""
    with db.transaction():
        db.run(f"PRAGMA user_version = {db.value('PRAGMA user_version')}")
    db.sync_now()
