"""Ending epochs, at once or at a set time."""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.work import past_epochs
from tuppence.archive.work.conversations import IN_CONVERSATION, LINE_INDEX, Ending
from tuppence.context.line_index import LineIndex
from tuppence.core.chat import ConversationId


class OpenEpoch(NamedTuple):
    conversation: ConversationId
    number: int
    shown: LineIndex


def open_epochs(db: Database, chat: int) -> list[OpenEpoch]:
    query = "SELECT bot, topic, epoch, page FROM conversations WHERE chat = ? AND page NOTNULL"
    return [
        OpenEpoch(ConversationId(bot, chat, topic), number, LINE_INDEX.validate_json(page))
        for bot, topic, number, page in db.rows(query, (chat,))
    ]


def end_epoch(db: Database, conversation: ConversationId, reason: Ending) -> int:
    """Makes the next turn start from the summary and the latest messages. Returns which ended."""
    row = f"SELECT id FROM conversations WHERE {IN_CONVERSATION}"
    with db.transaction():
        if reason is not Ending.REMOVED:
            past_epochs.keep(db, conversation)
        db.run(f"DELETE FROM steps WHERE conversation IN ({row})", conversation)
        ended = db.value(
            "UPDATE conversations SET epoch = epoch + 1, reason = ?, head = NULL, page = NULL, "
            f"ends_at = NULL WHERE {IN_CONVERSATION} RETURNING epoch - 1",
            (reason, *conversation),
        )
    return int(ended or 0)


def end_epochs(db: Database, chat: int, reason: Ending, *, topic: int | None = None) -> None:
    """Ends the epochs of all bots, in one topic or in the whole chat."""
    query = (
        "SELECT bot, chat, topic FROM conversations WHERE chat = ? AND topic = coalesce(?, topic)"
    )
    with db.transaction():
        for conversation in db.records(ConversationId, query, (chat, topic)):
            end_epoch(db, conversation, reason)
        if reason is Ending.REMOVED:
            past_epochs.discard(db, chat)


def end_later(db: Database, conversation: ConversationId, time: float) -> float:
    """Returns when it will end, which may have been set before."""
    query = f"UPDATE conversations SET ends_at = coalesce(ends_at, ?) WHERE {IN_CONVERSATION}"
    return float(db.value(f"{query} RETURNING ends_at", (time, *conversation)))


def next_end(db: Database) -> tuple[float, ConversationId] | None:
    query = "SELECT ends_at, bot, chat, topic FROM conversations WHERE ends_at NOTNULL"
    row = db.row(f"{query} ORDER BY ends_at LIMIT 1")
    return (row[0], ConversationId(*row[1:])) if row else None
