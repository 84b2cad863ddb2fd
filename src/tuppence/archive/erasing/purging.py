"""Wiping the bytes of deleted rows from the whole data folder."""

import asyncio
from contextlib import suppress
from pathlib import Path

from tuppence.archive.database import FILE_NAME, Database
from tuppence.archive.searching import search_index, vectors
from tuppence.archive.upkeep import require_room, rewrite
from tuppence.core.chat import HOUR
from tuppence.core.log import log
from tuppence.core.scratch import remove_unfinished_backups

AFTER_ANY_COPY = 2**62  # as the date of messages that were stored after the last upgrade


def request(db: Database, oldest: int = 0) -> None:
    """Notes that there are bytes to wipe, of messages no older than this date."""
    db.insert("purges", oldest=oldest)


def is_wanted(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM purges LIMIT 1"))


async def purge(db: Database) -> None:
    """Wipes what was requested so far. It is safe to repeat."""
    [(newest_request, oldest)] = db.rows("SELECT max(id), min(oldest) FROM purges")
    if newest_request is None:
        return
    if db.folder:
        await asyncio.to_thread(_remove_copies, db.folder, oldest)
        for path in db.folder.glob("*.db"):  # First, or each new try would redo the others.
            require_room(path)
        await rewrite(db.folder / FILE_NAME)
        await search_index.FILE.purge(db)
        await vectors.FILE.purge(db)
    db.run("DELETE FROM purges WHERE id <= ?", (newest_request,))


def _remove_copies(folder: Path, oldest: int) -> None:
    remove_unfinished_backups(folder)
    for copy in folder.glob("before-migration-*"):
        with suppress(FileNotFoundError):  # Another purge got there first.
            if copy.stat().st_mtime > oldest - HOUR:  # One that is older holds none of it.
                copy.unlink()
                log.warning("deleted %s, since it held what has been erased or edited", copy.name)
