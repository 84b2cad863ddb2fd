"""What a model read and did, as the panel shows it. No model ever reads this again."""

from typing import NamedTuple

from tuppence.archive.conversations import HEAD, IN_CONVERSATION, FixedPrefix, load_steps
from tuppence.archive.database import Database
from tuppence.core.chat import ConversationId
from tuppence.models.types import Step


class EpochRecord(NamedTuple):
    head: FixedPrefix
    steps: list[Step]
    turns: list[int | None]  # that each step belongs to

    def steps_of(self, turn: int) -> list[Step]:
        return [step for step, own in zip(self.steps, self.turns, strict=True) if own == turn]


def read(db: Database, conversation: ConversationId, epoch: int | None) -> EpochRecord | None:
    """None if the epoch is not kept."""
    query = f"SELECT id, head FROM conversations WHERE {IN_CONVERSATION} AND epoch = ?"
    row_id, head = db.row(query, (*conversation, epoch)) or (0, None)
    if not head:
        return None
    turns = db.rows("SELECT turn FROM steps WHERE conversation = ? ORDER BY position", (row_id,))
    return EpochRecord(HEAD.validate_json(head), load_steps(db, row_id), [id for (id,) in turns])
