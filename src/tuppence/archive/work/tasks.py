"""Background tasks that have not finished."""

from enum import StrEnum
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.core.chat import ConversationId, IdRange


class CatchUpCause(StrEnum):
    COMMAND = "command"
    WORDS = "words"
    REMINDER = "reminder"
    REPORT = "report"
    SCHEDULE = "schedule"  # a regular report


class CatchUp(NamedTuple):
    cause: CatchUpCause
    ids: IdRange | None  # the messages to tell of; None: those that the asker has missed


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
    def cause(self) -> CatchUpCause | None:
        return self.catch_up.cause if self.catch_up else None

    @property
    def is_personal(self) -> bool:
        """Whether it tells the asker what they have missed."""
        return self.cause is CatchUpCause.COMMAND or self.catch_up == (CatchUpCause.WORDS, None)

    @property
    def is_report(self) -> bool:
        return self.cause in (CatchUpCause.REPORT, CatchUpCause.SCHEDULE)

    @property
    def only_for(self) -> int | None:
        """The one person who is to see its posts, if they are not for the whole chat."""
        return self.member if self.cause is CatchUpCause.COMMAND and self.member > 0 else None

    @property
    def owners_chat(self) -> int | None:
        """Where a report goes that was not asked for in its group, but by an owner in private."""
        is_private = self.is_report and self.message is None and self.member > 0 > self.chat
        return self.member if is_private else None


def add(db: Database, task: Task) -> None:
    cause, ids = task.catch_up or (None, None)
    db.insert("tasks", *task[:-1], cause, *(ids or (None, None)))


def unfinished(db: Database, chat: int | None = None) -> list[Task]:
    query = "SELECT * FROM tasks WHERE chat = coalesce(?, chat) ORDER BY turn"
    found = []
    for *fields, cause, first, last in db.rows(query, (chat,)):
        ids = None if first is None else IdRange(first, last)
        found.append(Task._make([*fields, cause and CatchUp(CatchUpCause(cause), ids)]))
    return found


def remove(db: Database, turn: int) -> None:
    db.run("DELETE FROM tasks WHERE turn = ?", (turn,))
