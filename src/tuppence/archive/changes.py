"""The changes of settings that owners have asked for, and the questions that were put to them."""

import json
from typing import Any, Literal, NamedTuple

from tuppence.archive.conversations import IN_CONVERSATION
from tuppence.archive.database import Database
from tuppence.archive.messages import KEY_OF_ID_ZERO
from tuppence.core.chat import ConversationId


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


def message_before(db: Database, chat: int, message: int) -> int | None:
    """The id of the stored message before this one, hidden or not."""
    query = (
        f"SELECT id FROM messages WHERE key > {KEY_OF_ID_ZERO} AND key < {KEY_OF_ID_ZERO} + :id "
        "ORDER BY key DESC LIMIT 1"
    )
    before: int | None = db.value(query, {"chat": chat, "id": message})
    return before


def post_behind(db: Database, conversation: ConversationId, message: int) -> tuple[str, float]:
    """The outbox's key and time for a message that the bot posted, or blanks."""
    query = (
        f"SELECT key, at FROM outbox WHERE {IN_CONVERSATION} AND message = ? "
        "ORDER BY id DESC LIMIT 1"
    )
    row = db.row(query, (*conversation, message))
    return (row["key"], row["at"]) if row else ("", 0)
