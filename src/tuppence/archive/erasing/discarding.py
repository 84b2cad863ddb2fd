"""Deleting what was made from messages: epochs and summaries.

Only `services.forgetting` uses it.
"""

from typing import NamedTuple

from tuppence.archive.conversations import IN_CONVERSATION, LINE_INDEX, METER
from tuppence.archive.database import Database
from tuppence.context.line_index import LineIndex
from tuppence.context.window import ContextMeter
from tuppence.core.chat import ConversationId, Place


class EndedEpoch(NamedTuple):
    conversation: ConversationId
    meter: ContextMeter
    askers: set[int]  # the members whom it was answering just then


def chats_of(db: Database, member: int) -> list[int]:
    """The chats that hold something of a member."""
    query = (
        "SELECT id FROM chats WHERE id IN (SELECT chat FROM names WHERE member = :member) "
        "OR EXISTS (SELECT 1 FROM borrowings WHERE chat = chats.id AND member = :member)"
    )
    return [id for (id,) in db.rows(query, {"member": member})]


def conversations_in(db: Database, chat: int) -> list[ConversationId]:
    rows = db.rows("SELECT bot, chat, topic FROM conversations WHERE chat = ?", (chat,))
    return [ConversationId(*row) for row in rows]


def open_epochs(db: Database, chat: int) -> dict[ConversationId, LineIndex]:
    """What each conversation of the chat has shown its model."""
    query = "SELECT bot, chat, topic, page FROM conversations WHERE chat = ? AND page IS NOT NULL"
    return {
        ConversationId(*row[:3]): LINE_INDEX.validate_json(row["page"])
        for row in db.rows(query, (chat,))
    }


def end_epoch(db: Database, conversation: ConversationId, reason: str) -> EndedEpoch:
    """Deletes the epoch's stored requests. The next turn opens a new one."""
    row = f"FROM conversations WHERE {IN_CONVERSATION}"
    with db.transaction():
        askers = db.rows(
            f"SELECT member FROM debts WHERE {IN_CONVERSATION} AND epoch = (SELECT epoch {row})",
            conversation * 2,
        )
        db.run(f"DELETE FROM steps WHERE conversation IN (SELECT id {row})", conversation)
        meter = db.value(
            "UPDATE conversations SET epoch = epoch + 1, reason = ?, head = NULL, page = NULL, "
            f"ends_at = NULL WHERE {IN_CONVERSATION} RETURNING meter",
            (reason, *conversation),
        )
    return EndedEpoch(conversation, METER.validate_json(meter or "{}"), {id for (id,) in askers})


def end_epoch_later(db: Database, conversation: ConversationId, time: float) -> None:
    query = f"UPDATE conversations SET ends_at = coalesce(ends_at, ?) WHERE {IN_CONVERSATION}"
    db.run(query, (time, *conversation))


def due_to_end(db: Database, now: float) -> list[ConversationId]:
    rows = db.rows("SELECT bot, chat, topic FROM conversations WHERE ends_at <= ?", (now,))
    return [ConversationId(*row) for row in rows]


def next_end(db: Database) -> float | None:
    time: float | None = db.value("SELECT min(ends_at) FROM conversations WHERE ends_at NOTNULL")
    return time


def delete_summaries(db: Database, chat: int) -> None:
    """Deletes all of a chat's summaries and digests."""
    db.run("DELETE FROM summaries WHERE chat = ?", (chat,))
    db.run("DELETE FROM digests WHERE chat = ?", (chat,))


def delete_summary(db: Database, place: Place) -> None:
    db.run("DELETE FROM summaries WHERE chat = ? AND topic = ?", place)
