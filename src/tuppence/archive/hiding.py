"""Marking messages and members as hidden from every model. `services.forgetting` does the rest."""

from collections.abc import Collection
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.messages import AMONG_IDS, IN_CHAT


class Gone(NamedTuple):
    """A message that was visible until now."""

    topic: int
    id: int


def hide(db: Database, chat: int, ids: Collection[int]) -> list[Gone]:
    values = {"chat": chat, "ids": str(list(ids))}
    gone = db.rows(f"SELECT topic, id FROM visible WHERE {AMONG_IDS}", values)
    db.run(f"UPDATE messages SET hidden = 1 WHERE {AMONG_IDS}", values)
    return [Gone(*row) for row in gone]


def ignore(db: Database, chat: int, member: int, *, by_admin: bool) -> list[Gone]:
    """Hides all of a member's messages.

    A member's own choice and an admin's are kept apart, so that neither undoes the other.
    """
    values = {"chat": chat, "member": member}
    has_spoken = db.value("SELECT 1 FROM names WHERE chat = :chat AND member = :member", values)
    gone = []
    if has_spoken and not is_ignored(db, chat, member):
        query = (
            f"SELECT topic, id FROM messages WHERE {IN_CHAT} AND sender = :member AND NOT hidden"
        )
        gone = db.rows(query, values)
    db.run("INSERT OR IGNORE INTO ignored VALUES (?, ?, ?)", (chat, member, by_admin))
    return [Gone(*row) for row in gone]


def stop_ignoring(db: Database, chat: int, member: int, *, by_admin: bool) -> None:
    query = "DELETE FROM ignored WHERE chat = ? AND member = ? AND by_admin = ?"
    db.run(query, (chat, member, by_admin))


def is_ignored(db: Database, chat: int, member: int, *, by_admin: bool | None = None) -> bool:
    query = (
        "SELECT 1 FROM ignored WHERE chat = ? AND member = ? AND by_admin = coalesce(?, by_admin)"
    )
    return bool(db.value(query, (chat, member, by_admin)))
