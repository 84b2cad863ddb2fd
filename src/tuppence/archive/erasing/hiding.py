"""Marking messages and members as hidden from every model. `services.forgetting` does the rest."""

from collections.abc import Collection
from enum import IntEnum
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.erasing import borrowings
from tuppence.archive.messages import AMONG_IDS, HIGHEST_ID, IN_CHAT, KEY_OF_ID_ZERO

QUOTING = (
    "SELECT id FROM messages WHERE chat = :chat AND quote IS NOT NULL "
    "AND reply_to IN (SELECT value FROM json_each(:ids)) "
    "UNION ALL SELECT message FROM borrowings WHERE chat = :chat AND is_quote "
    "AND original IN (SELECT value FROM json_each(:ids))"
)
"""SQL for the ids of the messages that quote any of `:ids`."""


class Cause(IntEnum):
    """Why a member is hidden. Each is kept apart, so that none undoes another."""

    OWN_WISH = 0
    ADMIN = 1
    ERASING = 2  # until their rows are deleted
    DISRUPTING = 3  # for a while: their commands kept interrupting others


class Gone(NamedTuple):
    """A message that was visible until now, or whose quote was."""

    topic: int
    id: int


def showing(db: Database, chat: int, ids: Collection[int]) -> list[Gone]:
    """The visible messages that are among these, or that quote one of them."""
    query = (
        f"SELECT topic, id FROM visible WHERE {AMONG_IDS} UNION SELECT topic, id FROM visible "
        f"WHERE key IN (SELECT {KEY_OF_ID_ZERO} + id FROM ({QUOTING})) AND quote IS NOT NULL"
    )
    return [Gone(*row) for row in db.rows(query, {"chat": chat, "ids": str(list(ids))})]


def hide(db: Database, chat: int, ids: Collection[int]) -> list[Gone]:
    gone = showing(db, chat, ids)
    query = f"UPDATE messages SET hidden = 1 WHERE {AMONG_IDS}"
    db.run(query, {"chat": chat, "ids": str(list(ids))})
    return gone


def ignore(
    db: Database,
    chat: int,
    member: int,
    cause: Cause,
    *,
    last: int = HIGHEST_ID,
    until: float | None = None,
) -> list[Gone]:
    """Hides a member's messages up to an id, and whatever holds their words."""
    gone = []
    if not is_ignored(db, chat, member):
        borrowings.claim_by_name(db, chat, member)
        gone = _holding_words_of(db, chat, member, last)
    db.run(
        "INSERT OR REPLACE INTO ignored VALUES (?, ?, ?, ?, ?)", (chat, member, cause, last, until)
    )
    return gone


def stop_ignoring(db: Database, chat: int, member: int, cause: Cause) -> None:
    db.run("DELETE FROM ignored WHERE chat = ? AND member = ? AND cause = ?", (chat, member, cause))


def is_ignored(db: Database, chat: int, member: int, cause: Cause | None = None) -> bool:
    """Whether what the member says from now on is hidden, for this cause or for any."""
    query = (
        "SELECT 1 FROM ignored WHERE chat = ? AND member = ? AND cause = coalesce(?, cause) "
        "AND cause != ?"
    )
    return bool(db.value(query, (chat, member, cause, Cause.ERASING)))


def next_end(db: Database) -> float | None:
    """When the next member who is hidden for a while comes back."""
    until: float | None = db.value("SELECT min(until) FROM ignored")
    return until


def end_what_is_over(db: Database, now: float) -> None:
    db.run("DELETE FROM ignored WHERE until <= ?", (now,))


def _holding_words_of(db: Database, chat: int, member: int, last: int) -> list[Gone]:
    values = {"chat": chat, "member": member, "last": last}
    borrowed = (
        "SELECT message FROM borrowings WHERE chat = :chat AND member = :member "
        "AND coalesce(original, message) <= :last"
    )
    whole = db.rows(
        f"SELECT id FROM messages WHERE sender = :member AND {IN_CHAT} AND id <= :last "
        f"UNION ALL {borrowed} AND NOT is_quote",
        values,
    )
    quoting = db.rows(
        f"SELECT topic, id FROM visible WHERE key IN (SELECT {KEY_OF_ID_ZERO} + message "
        f"FROM ({borrowed} AND is_quote)) AND quote IS NOT NULL",
        values,
    )
    return [*showing(db, chat, [id for (id,) in whole]), *(Gone(*row) for row in quoting)]
