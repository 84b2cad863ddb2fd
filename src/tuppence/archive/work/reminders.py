"""Reminders that are still to come."""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.core.chat import ConversationId

NOBODY = 0  # the member of a regular report


class Reminder(NamedTuple):
    bot: int
    chat: int
    topic: int
    member: int
    message: int | None  # the one that asked for it
    text: str
    due: float
    rule: str | None  # if it repeats: an RRULE or a cron line
    thinks: bool  # it wakes the bot with its text, and does not post it
    local: str | None = None  # if it comes once, and not after a delay: its local date and time
    id: int | None = None

    @property
    def conversation(self) -> ConversationId:
        return ConversationId(*self[:3])


COLUMNS = ", ".join(Reminder._fields)


def save(db: Database, reminder: Reminder) -> Reminder:
    """Stores a reminder, in place of the one with its id. A new one is given an id."""
    return reminder._replace(id=db.insert("reminders", on_conflict="REPLACE", **reminder._asdict()))


def remove(db: Database, reminder: Reminder) -> None:
    db.run("DELETE FROM reminders WHERE id = ?", (reminder.id,))


def of(db: Database, chat: int | None = None, member: int | None = None) -> list[Reminder]:
    """All reminders, or a chat's, or a member's there, soonest first."""
    return _select(db, "chat = coalesce(?, chat) AND member = coalesce(?, member)", chat, member)


def soonest(db: Database) -> Reminder | None:
    """The next to fall due. One that does not repeat waits while its chat is paused."""
    may_fire = "rule NOTNULL OR chat NOT IN (SELECT id FROM chats WHERE paused)"
    return next(iter(_select(db, may_fire, limit=1)), None)


def _select(db: Database, condition: str, *values: int | None, limit: int = -1) -> list[Reminder]:
    query = f"SELECT {COLUMNS} FROM reminders WHERE {condition} ORDER BY due LIMIT {limit}"
    return db.records(Reminder, query, values)
