"""What a model read and did, kept for the panel after its epoch has ended. No model reads it."""

from typing import NamedTuple

from pydantic import TypeAdapter

from tuppence.archive.database import Database
from tuppence.archive.keys import LOWEST_ID
from tuppence.archive.talk import messages
from tuppence.archive.work.conversations import (
    HEAD,
    IN_CONVERSATION,
    PICTURES,
    FixedPrefix,
    load_steps,
)
from tuppence.core.chat import DAY, ConversationId
from tuppence.models.types import Step

KEPT = 3 * DAY


class EpochRecord(NamedTuple):
    head: FixedPrefix
    steps: list[Step]
    turns: list[int | None]  # that each step belongs to

    def steps_of(self, turn: int) -> list[Step]:
        return [step for step, own in zip(self.steps, self.turns, strict=True) if own == turn]


RECORD = TypeAdapter(EpochRecord, config=PICTURES)


def read(db: Database, conversation: ConversationId, epoch: int | None) -> EpochRecord | None:
    """An epoch that is open or kept, or else None."""
    where, values = f"WHERE {IN_CONVERSATION} AND epoch = ?", (*conversation, epoch)
    for id, head in db.rows(f"SELECT id, head FROM conversations {where} AND head NOTNULL", values):
        turns = db.column("SELECT turn FROM steps WHERE conversation = ? ORDER BY position", (id,))
        return EpochRecord(HEAD.validate_json(head), load_steps(db, id), turns)
    record = db.value(f"SELECT record FROM past_epochs {where}", values)
    return RECORD.validate_json(record) if record else None


def keep(db: Database, conversation: ConversationId) -> None:
    """Copies the open epoch, unless it is due to end because it holds words that were edited."""
    query = f"SELECT epoch FROM conversations WHERE {IN_CONVERSATION} AND ends_at IS NULL"
    epoch = db.value(query, conversation)
    if record := read(db, conversation, epoch):
        bot, chat, topic = conversation
        at = db.value("SELECT max(at) FROM turns WHERE chat = ?", (chat,)) or 0
        row = chat, topic, bot, epoch, at, messages.last_id(db, chat)
        db.insert("past_epochs", *row, RECORD.dump_json(record).decode(), on_conflict="REPLACE")


def discard(db: Database, chat: int, message: int = LOWEST_ID) -> None:
    """Deletes all that could hold something of this message or a later one. By default, all."""
    db.run("DELETE FROM past_epochs WHERE chat = ? AND last >= ?", (chat, message))


def prune(db: Database, now: float) -> None:
    db.run("DELETE FROM past_epochs WHERE at < ?", (now - KEPT,))
