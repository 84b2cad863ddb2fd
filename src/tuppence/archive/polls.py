"""Polls. Their votes are written after their message's words, so models read them as an edit."""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.keys import WITH_ID, key_of


class PollMessage(NamedTuple):
    key: int
    chat: int
    sender: int
    is_forwarded: bool


def link(db: Database, chat: int, message: int, poll: str) -> bool:
    """Records which poll a stored message holds. Returns whether that is news."""
    added = db.run(
        "INSERT OR IGNORE INTO polls SELECT key, :poll, length(text) FROM messages "
        f"WHERE {WITH_ID}",
        {"chat": chat, "id": message, "poll": poll},
    )
    return added.rowcount > 0


def is_poll(db: Database, chat: int, message: int) -> bool:
    query = f"SELECT 1 FROM polls WHERE message = {key_of(':id')}"
    return bool(db.value(query, {"chat": chat, "id": message}))


def holding(db: Database, poll: str) -> list[PollMessage]:
    """The messages that hold a poll."""
    query = (
        "SELECT key, chat, sender, forwarded_from IS NOT NULL "
        "FROM polls JOIN messages ON key = message WHERE polls.id = ? AND NOT hidden"
    )
    return [PollMessage(*row) for row in db.rows(query, (poll,))]


def show(db: Database, message: PollMessage, votes: str, now: float) -> None:
    """Replaces what follows the poll's own words. A change arrives like an edit."""
    values = {**message._asdict(), "votes": votes, "now": int(now)}
    text = "substr(text, 1, (SELECT words FROM polls WHERE message = :key)) || ' ' || :votes"
    with db.transaction():
        changed = db.run(
            f"UPDATE messages SET text = {text}, edited = :now, "
            "arrival = (SELECT arrivals + 1 FROM chats WHERE id = :chat) "
            f"WHERE key = :key AND text != {text}",
            values,
        )
        if changed.rowcount:
            db.run("UPDATE chats SET arrivals = arrivals + 1 WHERE id = :chat", values)
