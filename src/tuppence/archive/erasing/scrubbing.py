"""Zeroes the unused space in the archive's pages, while the bot goes on.

`secure_delete` zeroes a row where it is. But when SQLite moves rows between pages, it leaves copies
in the gap between a page's pointers and its rows. VACUUM clears those by writing the whole file
anew, which locks out the bot for seconds and needs as much free space again. This reads the file
with no lock, and writes only to gaps that hold something. Their content means nothing to SQLite, so
a crash at any moment does no harm. See sqlite.org/fileformat.html, "B-tree Pages" and
"The Write-Ahead Log".

It runs as a process of its own: closing the file drops all of a process's locks on it.
"""

import os
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

# By the first byte of a page of a table or an index. Any other page starts with a page number,
# whose first byte is lower than these in a file of up to MOST_PAGES.
HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}
MOST_PAGES = 2**25
FILE_HEADER = 100  # bytes, before the first page's own
LOG_HEADER = 32
FRAME_HEADER = 24
PAGES_A_STEP = 256
QUICK_TRIES = 5
PAUSE = 0.01  # seconds
KEPT_BUSY = 75  # the exit status when readers never let go


class Scrubber:
    def __init__(self, path: str, patience: float) -> None:
        self._path = path
        self._patience = patience
        self._file = os.open(path, os.O_RDWR)
        self._writer = sqlite3.connect(path, patience, isolation_level=None)
        self._reader = sqlite3.connect(path, patience, isolation_level=None)
        self._mover = sqlite3.connect(path, 0, isolation_level=None)
        self._writer.execute("PRAGMA synchronous = NORMAL")
        self._size: int = self._writer.execute("PRAGMA page_size").fetchone()[0]

    def run(self) -> None:
        """Wipes every gap. Raises `TimeoutError` if a reader keeps an old state for too long."""
        if self._writer.execute("PRAGMA page_count").fetchone()[0] >= MOST_PAGES:
            self._writer.execute("VACUUM")
        else:
            self._wipe_most()
            self._wipe_the_rest()
        for _ in _tries(self._patience):
            if _move_log(self._mover, "PASSIVE") and _move_log(self._mover, "TRUNCATE"):
                break

    def _wipe_most(self) -> None:
        """Wipes in short steps. It can miss a page: SQLite swaps neighbours as it writes."""
        _move_log(self._mover, "PASSIVE")
        soiled = self._soiled_pages()
        for first in range(0, len(soiled), PAGES_A_STEP):
            self._lock()
            self._wipe_and_unlock(soiled[first : first + PAGES_A_STEP])
            time.sleep(PAUSE)

    def _wipe_the_rest(self) -> None:
        """Wipes, in one step, what a second look finds and every page that changed during it."""
        for _ in _tries(self._patience):
            self._lock()
            # While this reads, the file stays as it is, and the log keeps every change.
            self._reader.execute("BEGIN")
            self._reader.execute("SELECT count(*) FROM sqlite_master").fetchall()
            self._writer.execute("ROLLBACK")
            soiled = self._soiled_pages()
            self._writer.execute("BEGIN IMMEDIATE")
            changed = set(self._logged_pages())
            self._reader.execute("ROLLBACK")
            for _ in range(QUICK_TRIES):  # Someone may be moving the log, or in a short read.
                if _move_log(self._mover, "PASSIVE"):
                    self._wipe_and_unlock(changed.union(soiled))
                    return
                time.sleep(PAUSE)
            self._writer.execute("ROLLBACK")

    def _lock(self) -> None:
        """Takes the write lock, with the whole log in the file: so the file is all there is."""
        for _ in _tries(self._patience):
            _move_log(self._mover, "PASSIVE")  # The bulk of it, before anyone has to wait.
            self._writer.execute("BEGIN IMMEDIATE")
            if _move_log(self._mover, "PASSIVE"):
                return
            self._writer.execute("ROLLBACK")

    def _wipe_and_unlock(self, pages: Iterable[int]) -> None:
        for page in pages:
            if gap := self._soiled_gap(page):
                os.pwrite(self._file, bytes(len(gap)), gap.start)
        # A commit makes other connections forget their copies of pages, which they may write back.
        version = self._writer.execute("PRAGMA user_version").fetchone()[0]
        self._writer.execute(f"PRAGMA user_version = {version}")
        self._writer.execute("COMMIT")
        os.fsync(self._file)

    def _soiled_pages(self) -> list[int]:
        """The pages whose gap holds something, counted from 0."""
        pages = range(os.fstat(self._file).st_size // self._size)
        return [page for page in pages if self._soiled_gap(page)]

    def _soiled_gap(self, page: int) -> range | None:
        """Where in the file the page's gap is, unless it has none or that is all zeros."""
        offset = page * self._size
        content = os.pread(self._file, self._size, offset)
        before_header = 0 if page else FILE_HEADER
        header = content[before_header : before_header + 7]
        if not header or header[0] not in HEADER_SIZES:
            return None
        rows = int.from_bytes(header[3:5])
        start = before_header + HEADER_SIZES[header[0]] + 2 * rows
        end = min(int.from_bytes(header[5:7]) or 65536, self._size)
        if start >= end or content.count(0, start, end) == end - start:
            return None
        return range(offset + start, offset + end)

    def _logged_pages(self) -> Iterator[int]:
        """The pages in the write-ahead log. Frames with another salt are of an earlier round."""
        with Path(f"{self._path}-wal").open("rb", buffering=0) as log:
            salt = log.read(LOG_HEADER)[16:24]
            while len(frame := log.read(FRAME_HEADER)) == FRAME_HEADER and frame[8:16] == salt:
                yield int.from_bytes(frame[:4]) - 1
                log.seek(self._size, os.SEEK_CUR)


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
        Scrubber(sys.argv[1], float(sys.argv[2])).run()
    except TimeoutError:
        sys.exit(KEPT_BUSY)
    except (OSError, sqlite3.Error) as error:
        sys.exit(str(error))
