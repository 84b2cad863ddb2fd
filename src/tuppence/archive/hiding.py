"""The one way in which text leaves a context: it is hidden, epochs start anew, and what was made of it is discarded."""

from collections.abc import Collection

from tuppence.archive import conversations
from tuppence.archive.database import Database
from tuppence.archive.messages import HIGHEST_ID, KEY_OF_ID_ZERO, LOWEST_ID
from tuppence.context.prompts import TASK_ENDED, TASK_VOID


def hide(db: Database, chat: int, ids: Collection[int], reason: str) -> None:
    with db.transaction():
        for message in ids:
            db.run(
                f"UPDATE messages SET hidden = 1 WHERE key = {KEY_OF_ID_ZERO} + :id",
                {"chat": chat, "id": message},
            )
        start_afresh(db, chat, reason, oldest=min(ids, default=HIGHEST_ID))


def ignore(db: Database, chat: int, member: int, *, by_admin: bool, on: bool) -> None:
    """A member's own choice and an admin's are kept apart, so that neither undoes the other."""
    change = "INSERT OR IGNORE INTO ignored VALUES (?, ?, ?)"
    if not on:
        change = "DELETE FROM ignored WHERE chat = ? AND member = ? AND by_admin = ?"
    with db.transaction():
        if db.run(change, (chat, member, by_admin)).rowcount and on:
            start_afresh(db, chat, "a member is ignored")


def is_ignored(db: Database, chat: int, member: int, *, by_admin: bool | None = None) -> bool:
    query = (
        "SELECT 1 FROM ignored WHERE chat = ? AND member = ? AND by_admin = coalesce(?, by_admin)"
    )
    return bool(db.value(query, (chat, member, by_admin)))


def start_afresh(db: Database, chat: int, reason: str, *, oldest: int = LOWEST_ID) -> None:
    """After messages from id `oldest` on were hidden or erased. The next summary is made from what is left."""
    with db.transaction():
        db.run("DELETE FROM summaries WHERE chat = ? AND through >= ?", (chat, oldest))
        db.run(
            "UPDATE debts SET note = ? WHERE chat = ? AND instr(note, ?) = 1",
            (TASK_VOID, chat, TASK_ENDED),
        )
        conversations.end_epochs(db, chat, reason)
