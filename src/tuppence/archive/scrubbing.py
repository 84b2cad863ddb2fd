"""Zeroes the unused space in the archive's pages, while the bot goes on.

`secure_delete` zeroes a row where it is. But when SQLite moves rows between pages, it leaves copies
in the gap between a page's pointers and its rows. VACUUM clears those by writing the whole file
anew, which locks out the bot for seconds and needs as much free space again. This reads the file
with no lock, and writes only to gaps that hold something. Their content means nothing to SQLite, so
a crash at any moment does no harm. See sqlite.org/fileformat.html, "B-tree Pages".

It runs as a process of its own: closing the file drops all of a process's locks on it.
"""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

# By the first byte of a page of a table or an index. Any other page starts with a page number,
# whose first byte is lower than these in a file of up to MOST_PAGES.
HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}
MOST_PAGES = 2**25
FILE_HEADER = 100  # bytes, before the first page's own
PAGES_A_STEP = 256
PAUSE = 0.01  # seconds
KEPT_BUSY = 75  # the exit status when readers never let go


def scrub(path: str, patience: float) -> None:
    """Raises `TimeoutError` if another program reads an old state for `patience` seconds."""
    with (
        Path(path).open("r+b", buffering=0) as file,
        closing(sqlite3.connect(path, patience, isolation_level=None)) as writer,
        closing(sqlite3.connect(path, 0, isolation_level=None)) as mover,
    ):
        size = writer.execute("PRAGMA page_size").fetchone()[0]
        writer.execute("PRAGMA synchronous = NORMAL")
        with _file_to_ourselves(writer, mover, patience):
            pages = writer.execute("PRAGMA page_count").fetchone()[0]
        if pages >= MOST_PAGES:
            writer.execute("VACUUM")
            pages = 0
        handle = file.fileno()
        soiled = [page for page in range(pages) if _soiled_gap(handle, page, size)]
        for first in range(0, len(soiled), PAGES_A_STEP):
            with _file_to_ourselves(writer, mover, patience):
                for page in soiled[first : first + PAGES_A_STEP]:
                    if gap := _soiled_gap(handle, page, size):  # It may have changed since.
                        os.pwrite(handle, bytes(len(gap)), gap.start)
            os.fsync(handle)
            time.sleep(PAUSE)
        for _ in _tries(patience):
            if _move_log(mover, "PASSIVE") and _move_log(mover, "TRUNCATE"):
                break


def _soiled_gap(handle: int, page: int, size: int) -> range | None:
    """Where in the file the page's gap is, unless it has none or that is all zeros."""
    content = os.pread(handle, size, page * size)
    header = content[0 if page else FILE_HEADER :][:7]
    if not header or header[0] not in HEADER_SIZES:
        return None
    rows = int.from_bytes(header[3:5])
    start = (0 if page else FILE_HEADER) + HEADER_SIZES[header[0]] + 2 * rows
    end = min(int.from_bytes(header[5:7]) or 65536, size)
    if start >= end or content.count(0, start, end) == end - start:
        return None
    return range(page * size + start, page * size + end)


@contextmanager
def _file_to_ourselves(
    writer: sqlite3.Connection, mover: sqlite3.Connection, patience: float
) -> Iterator[None]:
    """Holds the write lock, with the whole log in the file: so the file is all there is."""
    for _ in _tries(patience):
        _move_log(mover, "PASSIVE")  # The bulk of it, before anyone has to wait.
        writer.execute("BEGIN IMMEDIATE")
        if _move_log(mover, "PASSIVE"):
            break
        writer.execute("ROLLBACK")
    # A commit makes other connections forget their copies of pages, which they could write back.
    version = writer.execute("PRAGMA user_version").fetchone()[0]
    writer.execute(f"PRAGMA user_version = {version}")
    yield
    writer.execute("COMMIT")


def _move_log(connection: sqlite3.Connection, mode: str) -> bool:
    """Moves the write-ahead log into the file. Returns whether all of it went."""
    is_busy, logged, moved = connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
    return not is_busy and logged == moved


def _tries(patience: float) -> Iterator[None]:
    deadline = time.monotonic() + patience
    yield
    while time.monotonic() < deadline:
        time.sleep(PAUSE)
        yield
    raise TimeoutError


if __name__ == "__main__":
    try:
        scrub(sys.argv[1], float(sys.argv[2]))
    except TimeoutError:
        sys.exit(KEPT_BUSY)
    except (OSError, sqlite3.Error) as error:
        sys.exit(str(error))
