"""Background tasks that have not finished."""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.core.chat import ConversationId


class Task(NamedTuple):
    turn: int  # also its id
    bot: int
    chat: int
    topic: int
    member: int
    started: float
    goal: str
    since: float | None  # it starts by reading the chat from this time on
    message: int | None  # the one that asked for it

    @property
    def conversation(self) -> ConversationId:
        return ConversationId(self.bot, self.chat, self.topic)


def add(db: Database, task: Task) -> None:
    db.run("INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", task)


def get(db: Database, turn: int) -> Task | None:
    row = db.row("SELECT * FROM tasks WHERE turn = ?", (turn,))
    return Task(*row) if row else None


def unfinished(db: Database, chat: int | None = None) -> list[Task]:
    return [
        Task(*row)
        for row in db.rows(
            "SELECT * FROM tasks WHERE chat = coalesce(?, chat) ORDER BY turn", (chat,)
        )
    ]


def remove(db: Database, turn: int) -> Task | None:
    """Deletes the task and returns it, or None if it was stopped or erased meanwhile."""
    row = db.row("DELETE FROM tasks WHERE turn = ? RETURNING *", (turn,))
    return Task(*row) if row else None
