"""Chats' auto-delete timers, and when each message is due to go."""

from tuppence.archive.database import Database
from tuppence.archive.erasing import erasure, purging
from tuppence.archive.erasing.erasure import OnErased, Steps
from tuppence.archive.messages import IN_CHAT


def arrivals(db: Database, chat: int) -> int:
    """The arrival number of the last message that was heard in a chat."""
    return int(db.value("SELECT arrivals FROM chats WHERE id = ?", (chat,)) or 0)


def timer(db: Database, chat: int) -> int:
    """The chat's auto-delete timer in seconds, or 0 if it has none."""
    return int(db.value("SELECT timer FROM chats WHERE id = ?", (chat,)) or 0)


def set_timer(db: Database, chat: int, seconds: int, after_arrival: int | None = None) -> None:
    """Sets the timer for messages from now on, and for those heard since `after_arrival`."""
    values = {"chat": chat, "seconds": seconds, "arrival": after_arrival}
    with db.transaction():
        db.run(
            "INSERT INTO chats (id, timer) VALUES (:chat, :seconds) "
            "ON CONFLICT DO UPDATE SET timer = :seconds",
            values,
        )
        if seconds and after_arrival is not None:
            db.run(
                "INSERT OR IGNORE INTO expiries SELECT chat, id, date + :seconds FROM messages "
                f"WHERE {IN_CHAT} AND arrival > :arrival AND NOT edited",
                values,
            )


def start_timer(db: Database, chat: int, message: int, date: int) -> None:
    """Lets a message that was not heard itself go as if it had been said at this date."""
    query = (
        "INSERT OR IGNORE INTO expiries SELECT id, ?, ? + timer FROM chats WHERE id = ? AND timer"
    )
    db.run(query, (message, date, chat))


def turn_off(db: Database) -> None:
    """Forgets every timer, so that no message goes."""
    if db.value("SELECT 1 FROM chats WHERE timer UNION ALL SELECT 1 FROM expiries LIMIT 1"):
        with db.transaction():
            db.run("UPDATE chats SET timer = 0")
            db.run("DELETE FROM expiries")


def next_due(db: Database) -> float | None:
    due: float | None = db.value("SELECT min(due) FROM expiries")
    return due


def newest_due_by(db: Database, chat: int, time: float) -> int | None:
    """The id of the chat's newest message that will have gone by then."""
    query = "SELECT max(message) FROM expiries WHERE chat = ? AND due <= ?"
    id: int | None = db.value(query, (chat, time))
    return id


def erase_what_is_due(db: Database, now: float, on_erased: OnErased) -> Steps:
    first = "SELECT chat, message FROM expiries WHERE due <= ? ORDER BY due LIMIT ?"
    while rows := db.rows(first, (now, erasure.STEP_MESSAGES)):
        for chat in {chat for chat, _ in rows}:
            ids = [message for each, message in rows if each == chat]
            on_erased(chat, erasure.delete_for_good(db, chat, ids, has_expired=True))
        purging.request(db, purging.AFTER_ANY_COPY)
        yield len(rows)
