"""Tells whether the archive's file, or a copy of it, is whole, and whether it can be written."""

import sqlite3
from enum import Enum, auto
from pathlib import Path

from tuppence.archive.damage import DamagedArchive, first_damage, is_damage, noticing_damage
from tuppence.archive.database import FILE_NAME, LOCK_PATIENCE, Database, StorageError

ArchiveError = sqlite3.DatabaseError
"""Any error that SQLite gives, `StorageError` included."""

DISK_ERRORS = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
)


class Fault(Enum):
    STORAGE = auto()  # the disk is full, failing or closed to us
    DAMAGE = auto()


def fault_behind(error: BaseException) -> Fault | None:
    """What an error shows about the disk or the file. A lock or bad SQL shows nothing."""
    if not isinstance(error, ArchiveError):
        return None
    if is_damage(error):
        return Fault.DAMAGE
    # A `StorageError` without a code is our own, for a write that the disk did not confirm.
    unconfirmed = sqlite3.SQLITE_IOERR if isinstance(error, StorageError) else 0
    code = getattr(error, "sqlite_errorcode", unconfirmed) & 0xFF
    return Fault.STORAGE if code in DISK_ERRORS else None


def damage_in(folder: Path) -> str | None:
    """Reads the whole archive. Returns SQLite's words for the first damage, if there is any."""
    return first_damage(folder / FILE_NAME, LOCK_PATIENCE)


def write_checked_copy(db: Database, path: Path) -> None:
    """Copies the archive, then reads every table and index of the copy. Raises `DamagedArchive`."""
    with noticing_damage():
        db.copy_to(path)
    if damage := first_damage(path, LOCK_PATIENCE, with_indexes=True):
        raise DamagedArchive(damage)


def try_writing(db: Database) -> None:
    """Writes a page to the disk, and changes nothing. Raises `StorageError`."""
    with db.transaction():
        db.run(f"PRAGMA user_version = {db.value('PRAGMA user_version')}")
    db.sync_now()
