"""Work on the archive that is too long for the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar, TypeVarTuple

from tuppence.archive.database import Database

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# One thread each: more would only take turns at Python's lock, and each keeps memory of its own.
SEARCHES = ThreadPoolExecutor(1, "searches")
UPKEEP = ThreadPoolExecutor(1, "upkeep")


async def in_thread(
    thread: ThreadPoolExecutor,
    db: Database,
    work: Callable[[Database, *Arguments], T],
    *arguments: *Arguments,
) -> T:
    """Calls `work` with a connection of its own. An archive in memory has only the one."""
    if not db.folder:
        return work(db, *arguments)

    def with_own_connection() -> T:
        with closing(Database(db.folder)) as own:
            return work(own, *arguments)

    return await asyncio.get_running_loop().run_in_executor(thread, with_own_connection)
