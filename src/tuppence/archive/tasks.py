"""Background tasks that have not finished."""

from enum import StrEnum
from typing import NamedTuple

from tuppence.archive.database import Database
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
        return ConversationId(*self[1:4])

    @property
    def is_personal(self) -> bool:
        """Whether its result is meant for the asker alone."""
        return self.catch_up is not None and self.catch_up.cause is not CatchUpCause.REMINDER

    @property
    def only_for(self) -> int | None:
        """The one person who is to see its posts, if they are not for the whole chat."""
        return self.member if self.is_personal and self.member > 0 else None


def add(db: Database, task: Task) -> None:
    cause, ids = task.catch_up or (None, None)
    row = (*task[:-1], cause, *(ids or (None, None)))
    db.run("INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def get(db: Database, turn: int) -> Task | None:
    return next((task for task in unfinished(db) if task.turn == turn), None)


def unfinished(db: Database, chat: int | None = None) -> list[Task]:
    query = "SELECT * FROM tasks WHERE chat = coalesce(?, chat) ORDER BY turn"
    found = []
    for *fields, cause, first, last in db.rows(query, (chat,)):
        ids = None if first is None else IdRange(first, last)
        found.append(Task._make([*fields, cause and CatchUp(CatchUpCause(cause), ids)]))
    return found


def remove(db: Database, turn: int) -> None:
    db.run("DELETE FROM tasks WHERE turn = ?", (turn,))
