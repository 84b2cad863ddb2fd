"""What the bots owe an answer to."""

from collections.abc import Iterable
from typing import NamedTuple

from tuppence.archive.conversations import IN_CONVERSATION
from tuppence.archive.database import Database
from tuppence.core.chat import HOUR, ConversationId

LIFETIME = HOUR


class PendingReply(NamedTuple):
    id: int
    member: int
    date: float
    message: int | None
    note: str | None  # in place of a message: a reminder or a task's result
    epoch: int | None  # the epoch that has shown it to the model
    turn: int | None  # the last turn that took it up


def add(
    db: Database,
    conversation: ConversationId,
    member: int,
    date: float,
    *,
    message: int | None = None,
    note: str | None = None,
) -> None:
    db.run(
        "INSERT INTO debts (bot, chat, topic, member, date, message, note) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (*conversation, member, date, message, note),
    )


def owed(db: Database, conversation: ConversationId) -> list[PendingReply]:
    rows = db.rows(
        f"SELECT id, member, date, message, note, epoch, turn FROM debts WHERE {IN_CONVERSATION} ORDER BY id",
        conversation,
    )
    return [PendingReply(*row) for row in rows]


def seats(db: Database) -> list[ConversationId]:
    return [ConversationId(*row) for row in db.rows("SELECT DISTINCT bot, chat, topic FROM debts")]


def assign(db: Database, debts: Iterable[PendingReply], epoch: int, turn: int) -> None:
    for debt in debts:
        db.run("UPDATE debts SET epoch = ?, turn = ? WHERE id = ?", (epoch, turn, debt.id))


def settle(db: Database, turn: int) -> None:
    db.run("DELETE FROM debts WHERE turn = ?", (turn,))


def write_off(db: Database, debt: PendingReply) -> None:
    db.run("DELETE FROM debts WHERE id = ?", (debt.id,))
