"""Marking messages and members as hidden from every model. `forgetting.py` does the rest."""

from collections.abc import Collection
from enum import IntEnum

from tuppence.archive.database import Database
from tuppence.archive.erasing import borrowings
from tuppence.archive.erasing.borrowings import QUOTING
from tuppence.archive.erasing.lineage import Gone
from tuppence.archive.keys import AMONG_IDS, HIGHEST_ID, LOWEST_ID, among, between, key_of


class Cause(IntEnum):
    """Why a member is hidden. Each is kept apart, so that none undoes another."""

    OWN_WISH = 0
    ADMIN = 1
    ERASING = 2  # until their rows are deleted
    DISRUPTING = 3  # until their hourly share recovers


def showing(db: Database, chat: int, ids: Collection[int], quoting: str = "") -> list[Gone]:
    """The visible messages that are among these, or that quote one of them.

    `quoting` is SQL that adds the ids of more messages whose quotes count.
    """
    query = (
        f"SELECT topic, id FROM visible WHERE {AMONG_IDS} UNION SELECT topic, id FROM visible "
        f"WHERE key IN (SELECT {key_of('quoting.id')} FROM ({QUOTING} {quoting}) quoting) "
        "AND quote NOTNULL"
    )
    return db.records(Gone, query, among(chat, ids))


def showing_member(db: Database, chat: int, member: int, last: int = HIGHEST_ID) -> list[Gone]:
    """The visible messages that hold what a member said up to an id."""
    borrowed = (
        f"UNION ALL SELECT message FROM borrowings WHERE chat = :chat AND member = {member:d} "
        f"AND coalesce(original, message) <= {last:d}"
    )
    own = f"SELECT id FROM messages WHERE sender = {member:d} AND {between(LOWEST_ID, last)}"
    whole = db.rows(f"{own} {borrowed} AND NOT is_quote", chat=chat)
    return showing(db, chat, [id for (id,) in whole], quoting=borrowed)


def hide(db: Database, chat: int, ids: Collection[int]) -> list[Gone]:
    gone = showing(db, chat, ids)
    db.run(f"UPDATE messages SET hidden = 1 WHERE {AMONG_IDS}", among(chat, ids))
    return gone


def ignore(db: Database, chat: int, member: int, cause: Cause, last: int) -> list[Gone]:
    """Hides a member's messages up to an id, and whatever holds their words."""
    gone = []
    if not is_ignored(db, chat, member):
        borrowings.claim(db, chat, member)
        gone = showing_member(db, chat, member, last)
    db.insert("ignored", chat, member, cause, last, on_conflict="REPLACE")
    return gone


def stop_ignoring(db: Database, chat: int, member: int, cause: Cause) -> bool:
    """Returns whether they were hidden for this cause."""
    query = "DELETE FROM ignored WHERE chat = ? AND member = ? AND cause = ?"
    return db.run(query, (chat, member, cause)) > 0


def is_ignored(db: Database, chat: int, member: int, cause: Cause | None = None) -> bool:
    """Whether what the member says from now on is hidden, for this cause or for any."""
    query = (
        "SELECT 1 FROM ignored WHERE chat = ? AND member = ? AND cause = coalesce(?, cause) "
        "AND cause != ?"
    )
    return bool(db.value(query, (chat, member, cause, Cause.ERASING)))


def members_ignored(db: Database, chat: int, cause: Cause) -> list[int]:
    query = "SELECT member FROM ignored WHERE chat = ? AND cause = ?"
    return db.column(query, (chat, cause))
