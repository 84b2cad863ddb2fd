"""Chats' auto-delete timers, and when each message is due to go."""

from tuppence.archive.database import Database
from tuppence.archive.keys import IN_CHAT
from tuppence.archive.talk import chats
from tuppence.core.chat import DAY

FADINGS_A_TIMER = 4  # how often, at most, a timer's messages end an epoch or a summary

NOT_FADING = "NOT EXISTS (SELECT 1 FROM expiries WHERE chat = :chat AND message = id AND is_fading)"
"""SQL for the messages that a new epoch may start with."""


def set_timer(db: Database, chat: int, seconds: int, after_arrival: int | None = None) -> None:
    """Sets the timer for messages from now on, and for those heard since `after_arrival`."""
    with db.transaction():
        if chats.state(db, chat).timer == seconds:
            return
        db.update("chats", chat, timer=seconds)
        db.run(
            "INSERT OR IGNORE INTO expiries SELECT chat, id, date + :seconds, 0 FROM messages "
            f"WHERE :seconds AND :after NOTNULL AND {IN_CHAT} AND arrival > :after AND NOT edited",
            chat=chat,
            seconds=seconds,
            after=after_arrival,
        )


def start_timer(db: Database, chat: int, message: int, date: int) -> None:
    """Lets a message that was not heard itself go as if it had been said at this date."""
    if timer := chats.state(db, chat).timer:
        db.insert("expiries", chat, message, date + timer, False, on_conflict="IGNORE")


def turn_off(db: Database) -> None:
    """Forgets every timer, so that no message goes."""
    db.run("UPDATE chats SET timer = 0 WHERE timer")
    db.run("DELETE FROM expiries")


def next_due(db: Database) -> float | None:
    due: float | None = db.value("SELECT min(due) FROM expiries")
    return due


def due_by(db: Database, time: float, most: int) -> tuple[int, list[int]] | None:
    """A chat in which messages are due to go, and some of them."""
    rows = db.rows("SELECT chat, message FROM expiries WHERE due <= ? LIMIT ?", (time, most))
    return (rows[0][0], [id for chat, id in rows if chat == rows[0][0]]) if rows else None


def fade(db: Database, chat: int, now: float) -> int | None:
    """Keeps the messages that will go soon out of new epochs. Returns the id of the newest."""
    timer = chats.state(db, chat).timer or DAY  # It may be off now.
    query = "UPDATE expiries SET is_fading = 1 WHERE chat = ? AND due <= ? RETURNING message"
    return max(db.column(query, (chat, now + timer / FADINGS_A_TIMER)), default=None)
