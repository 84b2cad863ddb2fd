"""Polls. Their votes are written after their message's words, so models read them as an edit."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.erasing.lineage import Gone
from tuppence.archive.keys import WITH_ID, key_of
from tuppence.archive.talk import chats
from tuppence.context.names import plain_name
from tuppence.core.messenger import Voted

MOST_NAMES = 100  # that a poll's line shows. Its counts are of all.


class PollMessage(NamedTuple):
    key: int
    sender: int
    is_forwarded: bool


def link(db: Database, chat: int, message: int, poll: str, options: Sequence[str] = ()) -> bool:
    """Records which poll a stored message holds. Returns whether that is news."""
    added = db.run(
        "INSERT OR IGNORE INTO polls (message, id, words, options) "
        f"SELECT key, :poll, length(text), :options FROM messages WHERE {WITH_ID}",
        chat=chat,
        id=message,
        poll=poll,
        options=options,
    )
    return added > 0


def is_poll(db: Database, chat: int, message: int) -> bool:
    query = f"SELECT 1 FROM polls WHERE message = {key_of(':id')}"
    return bool(db.value(query, chat=chat, id=message))


def holding(db: Database, poll: str) -> list[PollMessage]:
    """The messages that hold a poll."""
    query = (
        "SELECT key, sender, forwarded_from IS NOT NULL "
        "FROM polls JOIN messages ON key = message WHERE polls.id = ? AND NOT hidden"
    )
    return db.records(PollMessage, query, (poll,))


def set_counts(db: Database, key: int, counts: str, now: float) -> None:
    db.run("UPDATE polls SET counts = ? WHERE message = ?", (counts, key))
    _show(db, key, now)


def vote(db: Database, voted: Voted, now: float) -> None:
    query = (
        "INSERT OR REPLACE INTO votes SELECT message, ?, ?, ? FROM polls "
        "WHERE id = ? AND options != '[]' RETURNING poll"
    )
    ballot = voted.voter.id, plain_name(voted.voter.name), voted.options
    for key in db.column(query, (*ballot, voted.poll)):
        _show(db, key, now)


def follow_voter(db: Database, chat: int, member: int, *, is_erased: bool = False) -> list[Gone]:
    """Rewrites the polls of a voter who is hidden, erased or shown again, and returns them."""
    query = "SELECT key, topic, id FROM votes CROSS JOIN messages ON key = poll"
    rows = db.rows(f"{query} WHERE member = ? AND chat = ?", (member, chat))
    for key, *_ in rows:
        if is_erased:
            db.run("DELETE FROM votes WHERE poll = ? AND member = ?", (key, member))
        _show(db, key)
    return [Gone(*row[1:]) for row in rows]


def _show(db: Database, key: int, now: float = 0) -> None:
    """Replaces what follows the poll's own words. A change arrives like an edit."""
    query = "SELECT chat, text, words, options, counts FROM polls JOIN messages ON key = message"
    [(chat, old, words, options, counts)] = db.rows(f"{query} WHERE key = ?", (key,))
    query = "SELECT name, chosen FROM visible_votes WHERE poll = ? LIMIT ?"
    ballots = [(name, json.loads(chosen)) for name, chosen in db.rows(query, (key, MOST_NAMES))]
    for number, option in enumerate(json.loads(options)):
        if voters := ", ".join(name for name, chosen in ballots if number in chosen):
            counts += f" [for {option}: {voters}]"
    text = f"{old[:words]} {counts.strip()}"
    if text != old:
        query = "UPDATE messages SET text = ?, edited = max(edited, ?), arrival = ? WHERE key = ?"
        db.run(query, (text, int(now), chats.next_arrival(db, chat), key))
