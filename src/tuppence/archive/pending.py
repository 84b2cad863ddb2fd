"""The `debts` table: messages and notes that wait for a reply. Only the `Inbox` uses it."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from tuppence.archive.conversations import IN_CONVERSATION
from tuppence.archive.database import Database
from tuppence.archive.posts import WENT_OUT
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


SELECT = f"SELECT {', '.join(PendingReply._fields)} FROM debts"


def add(
    db: Database,
    conversation: ConversationId,
    member: int,
    date: float,
    message: int | None,
    note: str | None = None,
) -> None:
    db.run(
        "INSERT INTO debts (bot, chat, topic, member, date, message, note) "
        "VALUES (?, ?, ?, ?, ?, ?, ?)",
        (*conversation, member, date, message, note),
    )


def oldest(db: Database, conversation: ConversationId, members: int) -> list[PendingReply]:
    """The oldest rows, up to where more than so many members would be among them."""
    found = []
    seen = set()
    rows = db.each(
        f"{SELECT} WHERE {IN_CONVERSATION} AND NOT is_postponed ORDER BY id", conversation
    )
    for row in rows:
        seen.add(row["member"])
        if len(seen) > members:
            break
        found.append(PendingReply(*row))
    rows.close()
    return found


def older_than(db: Database, conversation: ConversationId, date: float) -> list[PendingReply]:
    query = f"{SELECT} WHERE {IN_CONVERSATION} AND NOT is_postponed AND date < ? ORDER BY id"
    return db.records(PendingReply, query, (*conversation, date))


def exists(db: Database, conversation: ConversationId) -> bool:
    query = f"SELECT 1 FROM debts WHERE {IN_CONVERSATION} AND NOT is_postponed LIMIT 1"
    return bool(db.value(query, conversation))


def postpone(db: Database, reply: PendingReply) -> None:
    db.run("UPDATE debts SET is_postponed = 1, turn = NULL WHERE id = ?", (reply.id,))


def take_up_postponed(db: Database, chat: int, now: float) -> set[ConversationId]:
    rows = db.rows(
        "UPDATE debts SET is_postponed = 0, date = ? WHERE chat = ? AND is_postponed "
        "RETURNING bot, chat, topic",
        (now, chat),
    )
    return {ConversationId(*row) for row in rows}


def of_turn(db: Database, turn: int) -> list[PendingReply]:
    query = f"{SELECT} WHERE turn = ? ORDER BY id"
    return db.records(PendingReply, query, (turn,))


def questions_among(db: Database, conversation: ConversationId, ids: Collection[int]) -> set[int]:
    """Those of these messages that still wait for a reply."""
    query = (
        f"SELECT message FROM debts WHERE {IN_CONVERSATION} AND note IS NULL "
        "AND message IN (SELECT value FROM json_each(?))"
    )
    return set(db.column(query, (*conversation, str(list(ids)))))


def conversations(db: Database) -> list[ConversationId]:
    rows = db.rows("SELECT DISTINCT bot, chat, topic FROM debts")
    return [ConversationId(*row) for row in rows]


def assign(db: Database, replies: Iterable[PendingReply], epoch: int, turn: int) -> None:
    for reply in replies:
        db.run("UPDATE debts SET epoch = ?, turn = ? WHERE id = ?", (epoch, turn, reply.id))


def link_to_post(db: Database, replies: Iterable[PendingReply], key: str) -> None:
    for reply in replies:
        db.run("UPDATE debts SET answer = ? WHERE id = ?", (key, reply.id))


def remove_answered(db: Database) -> None:
    """Removes the rows whose answer has gone out, or may have."""
    posted = f"SELECT 1 FROM outbox WHERE key = debts.answer AND settles AND {WENT_OUT}"
    answered = f"FROM debts WHERE answer IS NOT NULL AND EXISTS ({posted})"
    if db.value(f"SELECT 1 {answered}"):  # Reading needs no lock, and no room on the disk.
        db.run(f"DELETE {answered}")


def remove(db: Database, reply: PendingReply) -> None:
    db.run("DELETE FROM debts WHERE id = ?", (reply.id,))
