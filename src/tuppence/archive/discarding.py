"""Deleting what was made from messages: epochs and summaries.

Only `services.forgetting` uses it.
"""

from tuppence.archive.conversations import IN_CONVERSATION, LINE_INDEX
from tuppence.archive.database import Database
from tuppence.context.line_index import LineIndex
from tuppence.core.chat import ConversationId, Place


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


def end_epoch(db: Database, conversation: ConversationId, reason: str) -> None:
    """Deletes the epoch's stored requests. The next turn opens a new one."""
    with db.transaction():
        db.run(
            "DELETE FROM steps WHERE conversation IN "
            f"(SELECT id FROM conversations WHERE {IN_CONVERSATION})",
            conversation,
        )
        db.run(
            "UPDATE conversations SET epoch = epoch + 1, reason = ?, head = NULL, page = NULL "
            f"WHERE {IN_CONVERSATION}",
            (reason, *conversation),
        )


def delete_summary(db: Database, place: Place) -> None:
    db.run("DELETE FROM summaries WHERE chat = ? AND topic = ?", place)
