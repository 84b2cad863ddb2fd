"""Work on a whole SQLite file: checking it, emptying its log, and writing it anew."""

import asyncio
import shutil
import time
from contextlib import closing
from pathlib import Path

from tuppence.archive.connection import Connection, DamagedArchive, StorageError
from tuppence.core.errors import OwnerError

WAIT_FOR_READERS = 120  # seconds
PAUSE = 0.05  # seconds


def damage_in(path: Path, *, with_indexes: bool = False) -> str | None:
    """Reads a whole file. Returns SQLite's words for the first damage, if there is any.

    `with_indexes` also compares each index with its table, which is much slower.
    """
    check = "integrity_check" if with_indexes else "quick_check"
    try:
        with closing(Connection(path)) as file:
            verdict: str = file.value(f"PRAGMA {check}(1)")
    except DamagedArchive as error:
        return str(error)
    return None if verdict == "ok" else verdict.splitlines()[-1]


def checkpoint(path: Path, mode: str) -> bool:
    """Moves a file's write-ahead log into it, without waiting. False if someone is in the way."""
    with closing(Connection(path)) as file:
        return not file.value(f"PRAGMA wal_checkpoint({mode})")


def require_room(path: Path) -> None:
    """Raises `StorageError` unless a file can be written anew: that takes a copy and a log."""
    needed = 2 * path.stat().st_size
    free = shutil.disk_usage(path.parent).free
    if free < needed:
        raise StorageError(
            f"rewriting {path.name} needs {needed / 1e6:,.0f} MB of free disk space, "
            f"and there are {free / 1e6:,.0f} MB"
        )


async def rewrite(path: Path, script: str = "") -> None:
    """Runs a script and VACUUM, while writers wait, so that no byte of a deleted row stays.

    `secure_delete` is not enough: SQLite leaves copies behind when it moves rows between pages.
    """
    await _empty_log(path)  # Or each try behind a lasting reader would add a whole copy to the log.
    file = Connection(path)
    # VACUUM's copy would go to the system's folder, which may be small, or in memory.
    file.connection.pragma("temp_store_directory", str(path.parent))
    try:
        await asyncio.to_thread(_vacuum, file, script)
    except asyncio.CancelledError:
        file.interrupt()
        raise
    await _empty_log(path)


def _vacuum(file: Connection, script: str) -> None:
    with closing(file):
        file.run(f"{script} VACUUM")


async def _empty_log(path: Path) -> None:
    deadline = time.monotonic() + WAIT_FOR_READERS
    while True:
        await asyncio.to_thread(checkpoint, path, "PASSIVE")  # The bulk, while writers go on.
        if await asyncio.to_thread(checkpoint, path, "TRUNCATE"):
            return
        if time.monotonic() > deadline:
            raise OwnerError(
                f"Another program keeps reading {path.name}, so erased words are still on the "
                "disk; close it. A running bot then wipes them by itself, as does the next "
                "`tuppence forget`."
            )
        await asyncio.sleep(PAUSE)
