"""Writing an SQLite file anew, so that no byte of a deleted row stays in it or in its log.

`secure_delete` is not enough: SQLite leaves copies behind when it moves rows between pages.
"""

import asyncio
import time
from contextlib import closing
from pathlib import Path

from tuppence.archive.connection import Connection
from tuppence.archive.database import checkpoint
from tuppence.core.errors import OwnerError

WAIT_FOR_READERS = 120  # seconds
PAUSE = 0.05  # seconds


async def rewrite(path: Path, script: str = "") -> None:
    """Runs a script, then VACUUM, while writers wait. See `require_room`."""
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
