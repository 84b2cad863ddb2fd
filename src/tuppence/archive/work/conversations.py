"""Each conversation's current epoch, stored step by step so that a restart loses nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from pydantic import ConfigDict, TypeAdapter

from tuppence.archive.database import Database
from tuppence.context.line_index import LineIndex
from tuppence.context.window import ContextMeter
from tuppence.core.chat import ConversationId
from tuppence.models.types import Image, Prompt, Step, ToolSpec

IN_CONVERSATION = "bot = ? AND chat = ? AND topic = ?"


class Ending(StrEnum):
    """Why an epoch ended, or why a call missed the cache."""

    FIRST = "first"  # There was none before.
    QUIET = "quiet"  # for longer than the cache lasts
    PROVIDER = "provider"  # It missed a request that came in time. That ends no epoch.
    CHEAPER = "cheaper"
    FULL = "full"
    SETTINGS = "settings"
    OWNER = "owner"  # /compact or /reset
    CAP = "cap"
    REFUSED = "refused"
    REMOVED = "removed"  # Something that it showed was hidden, edited out or erased.
    OTHER = "other"


class EpochEnded(Exception):
    """The epoch in hand was discarded meanwhile, so its text must not be sent or stored."""


@dataclass(frozen=True)
class FixedPrefix:
    """The system prompt and the tools, which stay the same for a whole epoch."""

    fingerprint: str
    system: str
    tools: tuple[ToolSpec, ...]


@dataclass
class Epoch:
    row_id: int
    conversation: ConversationId
    number: int
    reason: Ending  # of the one before
    cursor: int  # the last `messages.arrival` that it has dealt with
    meter: ContextMeter
    line_index: LineIndex
    head: FixedPrefix | None  # None until it is opened
    steps: list[Step]

    @property
    def prefix(self) -> FixedPrefix:
        """The head of an epoch that is open."""
        assert self.head
        return self.head

    @property
    def cache_key(self) -> str:
        return f"c{self.row_id}"

    def holds(self, image: Image) -> bool:
        return any(isinstance(step, Prompt) and image in step.images for step in self.steps)


HEAD = TypeAdapter(FixedPrefix)
LINE_INDEX = TypeAdapter(LineIndex)
METER = TypeAdapter(ContextMeter)
PICTURES = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")
STEP: TypeAdapter[Step] = TypeAdapter(Step, config=PICTURES)


def load(db: Database, conversation: ConversationId) -> Epoch:
    """The conversation's current epoch. A new conversation gets an empty one."""
    columns = "id, epoch, reason, cursor, meter, page, head"
    query = f"SELECT {columns} FROM conversations WHERE {IN_CONVERSATION}"
    with db.transaction():
        db.insert("conversations", **conversation._asdict(), on_conflict="IGNORE")
        [(id, number, reason, cursor, meter, page, head)] = db.rows(query, conversation)
        return Epoch(
            id,
            conversation,
            number,
            Ending(reason),
            cursor,
            METER.validate_json(meter),
            LINE_INDEX.validate_json(page or "{}"),
            head and HEAD.validate_json(head),
            load_steps(db, id),
        )


def load_steps(db: Database, row_id: int) -> list[Step]:
    query = "SELECT step FROM steps WHERE conversation = ? ORDER BY position"
    return db.records(STEP.validate_json, query, (row_id,))


def begin(db: Database, epoch: Epoch, head: FixedPrefix, opening: Prompt) -> None:
    with db.transaction():
        append(db, epoch, None, [opening])
        db.update("conversations", epoch.row_id, head=HEAD.dump_json(head).decode())
    epoch.head = head


def append(db: Database, epoch: Epoch, turn: int | None, steps: Sequence[Step]) -> None:
    """Stores the steps together with the line index, meter and cursor that go with them."""
    with db.transaction():
        check_current(db, epoch)
        meter = METER.dump_json(epoch.meter).decode()
        page = LINE_INDEX.dump_json(epoch.line_index).decode()
        db.update("conversations", epoch.row_id, cursor=epoch.cursor, meter=meter, page=page)
        for position, step in enumerate(steps, len(epoch.steps)):
            stored = STEP.dump_json(step, exclude={"translations", "is_cut_off"}).decode()
            db.insert("steps", epoch.row_id, position, turn, stored)
    epoch.steps += steps


def is_current(db: Database, epoch: Epoch) -> bool:
    """Whether the stored epoch is still this one."""
    query = f"SELECT 1 FROM conversations WHERE {IN_CONVERSATION} AND epoch = ?"
    return bool(db.value(query, (*epoch.conversation, epoch.number)))


def check_current(db: Database, epoch: Epoch) -> None:
    if not is_current(db, epoch):
        raise EpochEnded
