"""Opens the archive beside a bot that may be running, and may be of another version."""

import fcntl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tuppence.archive.connection import ArchiveError, DamagedArchive
from tuppence.archive.database import FILE_NAME, Database, migrations
from tuppence.core.errors import OwnerError

LOCK_NAME = "lock"
"""The file in the data folder that a running bot keeps locked."""


@dataclass
class ArchiveUnreadable(Exception):
    """The archive cannot be read as it is. `said` is the cause in SQLite's own words."""

    state: Literal["missing", "older", "newer", "damaged", "closed"]
    said: str = ""


@contextmanager
def read_only(folder: Path) -> Iterator[Database]:
    """The archive as it is at this moment. No writer waits for it. Raises `ArchiveUnreadable`."""
    try:
        if not (folder / FILE_NAME).exists():
            raise ArchiveUnreadable("missing")
        with closing(Database(folder, is_read_only=True)) as db, db.snapshot():
            version = db.format
            if not version:
                raise ArchiveUnreadable("missing")
            if version != len(migrations()):
                raise ArchiveUnreadable("older" if version < len(migrations()) else "newer")
            yield db
    except OSError as error:
        raise ArchiveUnreadable("closed", error.strerror or "") from None
    except DamagedArchive as error:
        raise ArchiveUnreadable("damaged", str(error)) from None
    except ArchiveError as error:
        raise ArchiveUnreadable("closed", str(error)) from None


def for_a_command(folder: Path) -> Database:
    """Opens the archive for a shell command. An old one is upgraded only if no bot is using it."""
    if is_in_use(folder):
        with closing(Database(folder, is_read_only=True)) as db:
            if 0 < db.format < len(migrations()):
                raise OwnerError(
                    "The bot that is running has not upgraded the archive yet, so nothing was "
                    "done. Restart the bot, so that it runs this version, and then run this again."
                )
    return Database(folder)


def is_in_use(folder: Path) -> bool:
    """Whether a bot is running."""
    try:
        with (folder / LOCK_NAME).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
