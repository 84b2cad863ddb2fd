"""A connection to one SQLite file, and the errors that mean trouble with the disk or the file.

SQLite comes in APSW's wheel. Never open the same file with Python's own `sqlite3` in this process:
two copies of SQLite drop each other's locks.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

import apsw

LOCK_PATIENCE = 10  # seconds
LOCK_POLL = 0.001  # SQLite's own waiting backs off, and would miss the gaps that an import leaves.

T = TypeVar("T")
Values = Sequence[Any] | Mapping[str, Any]
Row = tuple[Any, ...]
Conflict = Literal["ABORT", "IGNORE", "REPLACE"]


class ArchiveError(Exception):
    """Trouble that is no fault of the program's. A mistake in our SQL is not one of these."""


class StorageError(ArchiveError):
    """The disk is full, failing or closed to us, or the file is locked. Waiting may help."""


class Locked(StorageError):
    """Another connection has held the lock for too long."""


class DamagedArchive(ArchiveError):
    """The file is damaged. The message is SQLite's own."""


TROUBLES: dict[type[apsw.Error], type[ArchiveError]] = {
    apsw.BusyError: Locked,
    apsw.FullError: StorageError,
    apsw.IOError: StorageError,
    apsw.ReadOnlyError: StorageError,
    apsw.CantOpenError: StorageError,
    apsw.CorruptError: DamagedArchive,
    apsw.NotADBError: DamagedArchive,
}


class Connection:
    """Use it in one thread at a time. Calls block: on the event loop, keep them short.

    A statement's parameters are given as one tuple or mapping, or else by name.
    """

    def __init__(self, path: Path | None, *, is_read_only: bool = False) -> None:
        """Opens a file, or a database in memory."""
        self._failure: ArchiveError | None = None
        writable = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE
        with self._naming_trouble():
            self.connection = apsw.Connection(
                str(path or ":memory:"),
                apsw.SQLITE_OPEN_READONLY if is_read_only else writable,
                statementcachesize=256,
            )
        # A collection is bound as a JSON array, for `json_each`.
        self.connection.convert_binding = lambda cursor, place, values: json.dumps(list(values))

    def run(self, sql: str, values: Values = (), /, **named: object) -> int:
        """Runs a statement. Returns how many rows it inserted, updated or deleted."""
        self.rows(sql, values or named)
        return self.connection.changes()

    def insert(
        self, table: str, /, *row: object, on_conflict: Conflict = "ABORT", **columns: object
    ) -> Any:
        """Adds a whole row, or one with these columns. Returns its first value; None if ignored."""
        target = f"{table} ({', '.join(columns)})" if columns else table
        blanks = ", ".join("?" * len(row or columns))
        sql = f"INSERT OR {on_conflict} INTO {target} VALUES ({blanks}) RETURNING *"
        return self.value(sql, [*row, *columns.values()])

    def update(self, table: str, id: int, /, **columns: object) -> None:
        """Sets columns of the row with this `id`."""
        changes = ", ".join(f"{name} = :{name}" for name in columns)
        self.run(f"UPDATE {table} SET {changes} WHERE id = :id", id=id, **columns)

    def rows(self, sql: str, values: Values = (), /, **named: object) -> list[Row]:
        return list(self.each(sql, values or named))

    def records(
        self, make: Callable[..., T], sql: str, values: Values = (), /, **named: object
    ) -> list[T]:
        """What `make` makes of each row's columns."""
        return [make(*row) for row in self.each(sql, values or named)]

    def column(self, sql: str, values: Values = (), /, **named: object) -> list[Any]:
        """The first value of each row."""
        return [row[0] for row in self.each(sql, values or named)]

    def row(self, sql: str, values: Values = (), /, **named: object) -> Row | None:
        return next(iter(self.rows(sql, values or named)), None)

    def value(self, sql: str, values: Values = (), /, **named: object) -> Any:
        return next(iter(self.column(sql, values or named)), None)

    def each(self, sql: str, values: Values = ()) -> Iterator[Row]:
        """Rows as they are read. Until it ends or is dropped, it holds its transaction open."""
        with self._naming_trouble():
            yield from self._start(sql, values)

    def run_many(self, sql: str, rows: Iterable[Values]) -> int:
        """Runs a statement for each of the rows, inside a transaction. Counts what it returns."""
        with self._naming_trouble():
            return len(self.connection.executemany(sql, rows).fetchall())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Makes the writes inside it all or nothing. Never await inside one."""
        if self.connection.in_transaction:
            yield
            return
        try:
            self.run("BEGIN IMMEDIATE")
            yield
            self.run("COMMIT")
        finally:
            if self.connection.in_transaction:
                self.run("ROLLBACK")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads inside it see the file as it was at the first of them. It takes no lock."""
        self.run("SAVEPOINT snapshot")
        try:
            yield
        finally:
            if self.connection.in_transaction:  # Some errors end it.
                self.run("RELEASE snapshot")

    def take_failure(self) -> ArchiveError | None:
        """The last trouble since this was last asked, whoever has dealt with it."""
        failure, self._failure = self._failure, None
        return failure

    def interrupt(self) -> None:
        """Ends a long statement from another thread, so that a bot which stops need not wait."""
        with suppress(apsw.ConnectionClosedError):
            self.connection.interrupt()

    def close(self) -> None:
        self.connection.close()

    def _start(self, sql: str, values: Values) -> apsw.Cursor:
        deadline = time.monotonic() + LOCK_PATIENCE
        while True:
            try:
                return self.connection.execute(sql, values)
            except apsw.BusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(LOCK_POLL)

    @contextmanager
    def _naming_trouble(self) -> Iterator[None]:
        try:
            yield
        except apsw.Error as error:
            if type(error) not in TROUBLES:
                raise
            self._failure = failure = TROUBLES[type(error)](str(error))
            raise failure from None
