"""The changes of settings that owners have asked for."""

import json
from typing import Any, Literal, NamedTuple

from tuppence.archive.database import Database
from tuppence.config.settings import ModelSettings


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
    edits: list[Any]  # each is a place, its value before and its value after

    @property
    def before(self) -> dict[tuple[Any, ...], Any]:
        return {tuple(place): value for place, value, _ in self.edits}

    @property
    def after(self) -> dict[tuple[Any, ...], Any]:
        return {tuple(place): value for place, _, value in self.edits}


def add(db: Database, cause: str, owner: int, scope: int, key: str, typed: str) -> Change:
    """Stores a proposed change. The same cause gives the same one again."""
    db.insert(
        "changes", cause=cause, owner=owner, scope=scope, key=key, typed=typed, on_conflict="IGNORE"
    )
    return _where(db, "cause", cause)[0]


def get(db: Database, change: int) -> Change | None:
    return next(iter(_where(db, "id", change)), None)


def busy(db: Database) -> list[Change]:
    return _where(db, "is_busy", True)


def former_models(db: Database) -> list[ModelSettings]:
    """Those that a change has replaced. Their keys may still be in `.env`."""
    replaced = (value for change in _where(db, "key", "model") for value in change.before.values())
    return [ModelSettings(**table) for table in replaced if isinstance(table, dict)]


def update(db: Database, change: Change, **values: Any) -> Change:
    """Stores these fields alone, and returns the change as it now is."""
    stored = {name: json.dumps(each) if name == "edits" else each for name, each in values.items()}
    db.update("changes", change.id, **stored)
    return change._replace(**values)


def _where(db: Database, column: str, value: object) -> list[Change]:
    query = f"SELECT {', '.join(Change._fields)} FROM changes WHERE {column} = ?"
    return [Change._make([*row, json.loads(edits)]) for *row, edits in db.rows(query, (value,))]
