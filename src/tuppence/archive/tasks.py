"""Background tasks that have not finished."""

from enum import StrEnum
from typing import NamedTuple

from tuppence.archive.database import Database, Row
from tuppence.core.chat import ConversationId, IdRange


class CatchUpCause(StrEnum):
    COMMAND = "command"
    WORDS = "words"
    REMINDER = "reminder"


class CatchUp(NamedTuple):
    cause: CatchUpCause
    ids: IdRange | None  # the messages to tell of; None: those since the asker last spoke


class Task(NamedTuple):
    turn: int  # also its id
    bot: int
    chat: int
    topic: int
    member: int
    started: float
    goal: str
    message: int | None  # the one that asked for it
    catch_up: CatchUp | None = None  # if set, that is its work, and the goal only names it

    @property
    def conversation(self) -> ConversationId:
        return ConversationId(self.bot, self.chat, self.topic)

    @property
    def is_personal(self) -> bool:
        """Whether its result is meant for the asker alone."""
        return self.catch_up is not None and self.catch_up.cause is not CatchUpCause.REMINDER


def add(db: Database, task: Task) -> None:
    cause, ids = task.catch_up or (None, None)
    row = (*task[:-1], cause, *(ids or (None, None)))
    db.run("INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def get(db: Database, turn: int) -> Task | None:
    row = db.row("SELECT * FROM tasks WHERE turn = ?", (turn,))
    return _to_task(row) if row else None


def unfinished(db: Database, chat: int | None = None) -> list[Task]:
    return [
        _to_task(row)
        for row in db.rows(
            "SELECT * FROM tasks WHERE chat = coalesce(?, chat) ORDER BY turn", (chat,)
        )
    ]


def remove(db: Database, turn: int) -> Task | None:
    """Deletes the task and returns it, or None if it was stopped or erased meanwhile."""
    row = db.row("DELETE FROM tasks WHERE turn = ? RETURNING *", (turn,))
    return _to_task(row) if row else None


def _to_task(row: Row) -> Task:
    task = Task(*row[:-3])
    cause, first, last = row[-3:]
    ids = None if first is None else IdRange(first, last)
    return task._replace(catch_up=cause and CatchUp(CatchUpCause(cause), ids))
