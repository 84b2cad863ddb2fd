"""The changes of settings that owners have asked for."""

import json
from typing import Any, Literal, NamedTuple

from tuppence.archive.database import Database


class Change(NamedTuple):
    id: int
    cause: str
    owner: int
    scope: int
    key: str
    typed: str
    state: Literal["proposed", "applied", "undone"]
    is_busy: bool
    was_tried: bool
    old: Any
    edits: list[Any]  # each is a place, its value before and its value after


def add(db: Database, cause: str, owner: int, scope: int, key: str, typed: str) -> Change:
    """Stores a proposed change. The same cause gives the same one again."""
    insert = (
        "INSERT OR IGNORE INTO changes (cause, owner, scope, key, typed) VALUES (?, ?, ?, ?, ?)"
    )
    db.run(insert, (cause, owner, scope, key, typed))
    return _where(db, "cause = ?", cause)[0]


def get(db: Database, change: int) -> Change | None:
    return next(iter(_where(db, "id = ?", change)), None)


def busy(db: Database) -> list[Change]:
    return _where(db, "is_busy = ?", True)


def update(db: Database, change: Change, **values: Any) -> Change:
    """Stores these fields alone, and returns the change as it now is."""
    stored = {
        name: json.dumps(value) if name in ("old", "edits") else value
        for name, value in values.items()
    }
    columns = ", ".join(f"{name} = :{name}" for name in stored)
    db.run(f"UPDATE changes SET {columns} WHERE id = :id", stored | {"id": change.id})
    return _where(db, "id = ?", change.id)[0]


def _where(db: Database, condition: str, value: object) -> list[Change]:
    rows = db.rows(f"SELECT * FROM changes WHERE {condition}", (value,))
    return [
        Change(*row)._replace(old=json.loads(row["old"]), edits=json.loads(row["edits"]))
        for row in rows
    ]
