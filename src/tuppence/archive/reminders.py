"""Reminders that are still to come."""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.core.chat import ConversationId


class Reminder(NamedTuple):
    bot: int
    chat: int
    topic: int
    member: int
    message: int | None  # the one that asked for it
    text: str
    due: float
    cron: str | None  # set if it repeats
    thinks: bool  # it wakes the bot with its text, and does not post it
    id: int | None = None

    @property
    def conversation(self) -> ConversationId:
        return ConversationId(self.bot, self.chat, self.topic)


COLUMNS = ", ".join(Reminder._fields)


def add(db: Database, reminder: Reminder) -> int:
    """Stores a reminder, and returns its id."""
    query = f"INSERT INTO reminders ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id"
    return int(db.value(query, reminder))


def of(db: Database, chat: int, member: int) -> list[Reminder]:
    """A member's reminders in a chat, soonest first."""
    query = f"SELECT {COLUMNS} FROM reminders WHERE chat = ? AND member = ? ORDER BY due"
    return [Reminder(*row) for row in db.rows(query, (chat, member))]


def everyones(db: Database, chat: int | None = None) -> list[Reminder]:
    """All reminders, or one chat's, soonest first."""
    query = f"SELECT {COLUMNS} FROM reminders WHERE chat = coalesce(?, chat) ORDER BY due"
    return [Reminder(*row) for row in db.rows(query, (chat,))]


def get(db: Database, id: int | None) -> Reminder | None:
    row = db.row(f"SELECT {COLUMNS} FROM reminders WHERE id = ?", (id,))
    return Reminder(*row) if row else None


def remove_all(db: Database, chat: int, member: int) -> None:
    db.run("DELETE FROM reminders WHERE chat = ? AND member = ?", (chat, member))


def soonest(db: Database) -> Reminder | None:
    """The next to fall due. One that does not repeat waits while its chat is paused."""
    row = db.row(
        f"SELECT {COLUMNS} FROM reminders WHERE cron IS NOT NULL "
        "OR chat NOT IN (SELECT id FROM chats WHERE paused) ORDER BY due LIMIT 1"
    )
    return Reminder(*row) if row else None


def move(db: Database, reminder: Reminder, due: float | None) -> None:
    """Sets when a reminder is next due. None removes it."""
    if due is None:
        db.run("DELETE FROM reminders WHERE id = ?", (reminder.id,))
    else:
        db.run("UPDATE reminders SET due = ? WHERE id = ?", (due, reminder.id))
