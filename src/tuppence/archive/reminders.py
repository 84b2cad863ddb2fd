"""Reminders that are still to come."""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.core.chat import ConversationId


class Reminder(NamedTuple):
    bot: int
    chat: int
    topic: int
    member: int
    message: int | None
    text: str
    due: float
    cron: str | None
    thinks: bool
    id: int | None = None

    @property
    def conversation(self) -> ConversationId:
        return ConversationId(self.bot, self.chat, self.topic)


COLUMNS = ", ".join(Reminder._fields)


def add(db: Database, reminder: Reminder) -> int:
    return int(
        db.value(
            f"INSERT INTO reminders ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            reminder,
        )
    )


def of(db: Database, chat: int, member: int) -> list[Reminder]:
    rows = db.rows(
        f"SELECT {COLUMNS} FROM reminders WHERE chat = ? AND member = ? ORDER BY due",
        (chat, member),
    )
    return [Reminder(*row) for row in rows]


def soonest(db: Database) -> Reminder | None:
    row = db.row(f"SELECT {COLUMNS} FROM reminders ORDER BY due LIMIT 1")
    return Reminder(*row) if row else None


def move(db: Database, reminder: Reminder, due: float | None) -> None:
    """None removes it."""
    if due is None:
        db.run("DELETE FROM reminders WHERE id = ?", (reminder.id,))
    else:
        db.run("UPDATE reminders SET due = ? WHERE id = ?", (due, reminder.id))
