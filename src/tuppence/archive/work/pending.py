"""The `debts` table: messages and notes that wait for a reply. Only the `Inbox` uses it."""

from collections.abc import Collection, Iterable
from itertools import starmap
from math import inf
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.work.conversations import IN_CONVERSATION
from tuppence.archive.work.posts import WENT_OUT
from tuppence.core.chat import ConversationId


class PendingReply(NamedTuple):
    """A member's message that addressed the bot, or a note that woke it."""

    id: int
    member: int
    date: float
    message: int | None  # for a note: the message that asked for the reminder
    note: str | None
    epoch: int | None  # the epoch that has shown it to the model
    turn: int | None  # the last turn that took it up

    @property
    def question(self) -> int | None:
        """The id of the message that addressed the bot; None for a note."""
        return self.message if self.note is None else None


WAITING = f"{IN_CONVERSATION} AND NOT is_postponed"
SELECT = f"SELECT {', '.join(PendingReply._fields)} FROM debts WHERE"


def add(
    db: Database,
    conversation: ConversationId,
    member: int,
    date: float,
    message: int | None,
    note: str | None = None,
) -> None:
    db.insert(
        "debts", **conversation._asdict(), member=member, date=date, message=message, note=note
    )


def oldest(db: Database, conversation: ConversationId, members: int) -> list[PendingReply]:
    """The oldest rows, up to where more than so many members would be among them."""
    found = []
    seen = set()
    for reply in starmap(PendingReply, db.each(f"{SELECT} {WAITING} ORDER BY id", conversation)):
        seen.add(reply.member)
        if len(seen) > members:
            break
        found.append(reply)
    return found


def older_than(db: Database, conversation: ConversationId, date: float = inf) -> list[PendingReply]:
    """Without a date, all that wait."""
    query = f"{SELECT} {WAITING} AND date < ? ORDER BY id"
    return db.records(PendingReply, query, (*conversation, date))


def exists(db: Database, conversation: ConversationId) -> bool:
    return bool(db.row(f"{SELECT} {WAITING} LIMIT 1", conversation))


def postpone(db: Database, reply: PendingReply) -> None:
    db.update("debts", reply.id, is_postponed=True, turn=None)


def take_up_postponed(db: Database, chat: int, now: float) -> set[ConversationId]:
    query = "UPDATE debts SET is_postponed = 0, date = ? WHERE chat = ? AND is_postponed"
    return set(db.records(ConversationId, f"{query} RETURNING bot, chat, topic", (now, chat)))


def of_turn(db: Database, turn: int) -> list[PendingReply]:
    return db.records(PendingReply, f"{SELECT} turn = ? ORDER BY id", (turn,))


def questions_among(db: Database, conversation: ConversationId, ids: Collection[int]) -> set[int]:
    """Those of these messages that still wait for a reply."""
    query = f"SELECT message FROM debts WHERE {IN_CONVERSATION} AND note IS NULL"
    return set(db.column(query, conversation)).intersection(ids)


def conversations(db: Database) -> list[ConversationId]:
    return db.records(ConversationId, "SELECT DISTINCT bot, chat, topic FROM debts")


def assign(db: Database, replies: Iterable[PendingReply], epoch: int, turn: int) -> None:
    for reply in replies:
        db.update("debts", reply.id, epoch=epoch, turn=turn)


def link_to_post(db: Database, replies: Iterable[PendingReply], key: str) -> None:
    for reply in replies:
        db.update("debts", reply.id, answer=key)


def remove_answered(db: Database) -> None:
    """Removes the rows whose answer has gone out, or may have."""
    posted = f"SELECT 1 FROM outbox WHERE key = debts.answer AND settles AND {WENT_OUT}"
    answered = f"FROM debts WHERE answer IS NOT NULL AND EXISTS ({posted})"
    if db.value(f"SELECT 1 {answered}"):  # Reading needs no lock, and no room on the disk.
        db.run(f"DELETE {answered}")


def remove(db: Database, reply: PendingReply) -> None:
    db.run("DELETE FROM debts WHERE id = ?", (reply.id,))
