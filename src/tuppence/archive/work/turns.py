"""The record of turns: one row for each time that a bot woke."""

from enum import StrEnum

from tuppence.archive.database import Database
from tuppence.core.chat import ConversationId


class TurnCause(StrEnum):
    ADDRESSED = "addressed"
    UNPROMPTED = "unprompted"
    NOTE = "note"
    TASK = "task"


class TurnEnding(StrEnum):
    ANSWERED = "answered"
    SILENT = "silent"
    NOT_POSTED = "not posted"
    CAPPED = "capped"
    FAILED = "failed"


def begin(
    db: Database, conversation: ConversationId, at: float, cause: TurnCause, member: int | None
) -> int:
    """Records the start of a turn, and returns its id."""
    return int(db.insert("turns", **conversation._asdict(), at=at, cause=cause, member=member))


def end(db: Database, turn: int, ending: TurnEnding) -> None:
    db.update("turns", turn, outcome=ending)


def note_cap(db: Database, turn: int, cap: str, dollars: float) -> None:
    db.update("turns", turn, cap=cap, cap_dollars=dollars)


def count_post(db: Database, turn: int) -> None:
    db.run("UPDATE turns SET posts = posts + 1 WHERE id = ?", (turn,))


def has_posted(db: Database, turn: int) -> bool:
    return bool(db.value("SELECT posts FROM turns WHERE id = ?", (turn,)))


def ended_silently(db: Database, turn: int) -> bool:
    query = "SELECT outcome IS NOT NULL AND NOT posts FROM turns WHERE id = ?"
    return bool(db.value(query, (turn,)))
