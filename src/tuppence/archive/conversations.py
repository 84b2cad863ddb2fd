"""Each conversation's current epoch, stored step by step so that a restart loses nothing."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from pydantic import TypeAdapter
from pydantic_core import from_json

from tuppence.archive.database import Database
from tuppence.context.line_index import LineIndex
from tuppence.context.window import ContextMeter
from tuppence.core.chat import ConversationId
from tuppence.models.types import Answer, Image, Prompt, Result, Step, ToolCall, ToolSpec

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


HEAD = TypeAdapter(FixedPrefix)
LINE_INDEX = TypeAdapter(LineIndex)
METER = TypeAdapter(ContextMeter)


def load(db: Database, conversation: ConversationId) -> Epoch:
    """The conversation's current epoch. A new conversation gets an empty one."""
    with db.transaction():
        row = db.row(f"SELECT * FROM conversations WHERE {IN_CONVERSATION}", conversation)
        if row is None:
            insert = "INSERT INTO conversations (bot, chat, topic) VALUES (?, ?, ?) RETURNING *"
            [row] = db.rows(insert, conversation)
        return Epoch(
            row_id=row["id"],
            conversation=conversation,
            number=row["epoch"],
            reason=Ending(row["reason"]),
            cursor=row["cursor"],
            meter=METER.validate_json(row["meter"]),
            line_index=LINE_INDEX.validate_json(row["page"] or "{}"),
            head=HEAD.validate_json(row["head"]) if row["head"] else None,
            steps=load_steps(db, row["id"]),
        )


def load_steps(db: Database, row_id: int) -> list[Step]:
    images = defaultdict(list)
    where = "WHERE conversation = ? ORDER BY position"
    query = f"SELECT position, jpeg, width, height FROM step_images {where}, rowid"
    for position, *image in db.rows(query, (row_id,)):
        images[position].append(Image(*image))
    steps: list[Step] = []
    query = f"SELECT position, role, text, detail FROM steps {where}"
    for position, role, text, detail in db.rows(query, (row_id,)):
        if role == "prompt":
            steps.append(Prompt(text, tuple(images.get(position, ()))))
        elif role == "answer":
            calls, raw = from_json(detail)
            steps.append(Answer(text, tuple(ToolCall(*call) for call in calls), raw))
        else:
            call_id, name = from_json(detail)
            steps.append(Result(call_id, name, text))
    return steps


def begin(db: Database, epoch: Epoch, head: FixedPrefix, opening: Prompt) -> None:
    with db.transaction():
        append(db, epoch, None, [opening])
        db.run(
            "UPDATE conversations SET head = ? WHERE id = ?",
            (HEAD.dump_json(head).decode(), epoch.row_id),
        )
    epoch.head = head


def append(db: Database, epoch: Epoch, turn: int | None, steps: Sequence[Step]) -> None:
    """Stores the steps together with the line index, meter and cursor that go with them."""
    with db.transaction():
        state = (
            epoch.cursor,
            METER.dump_json(epoch.meter).decode(),
            LINE_INDEX.dump_json(epoch.line_index).decode(),
        )
        query = (
            "UPDATE conversations SET cursor = ?, meter = ?, page = ? WHERE id = ? AND epoch = ?"
        )
        if not db.run(query, (*state, epoch.row_id, epoch.number)):
            raise EpochEnded
        for position, step in enumerate(steps, len(epoch.steps)):
            _insert(db, epoch.row_id, position, turn, step)
    epoch.steps += steps


def _insert(db: Database, row_id: int, position: int, turn: int | None, step: Step) -> None:
    match step:
        case Prompt():
            role = "prompt"
            detail = None
        case Answer():
            role = "answer"
            calls = [[call.id, call.name, call.arguments] for call in step.calls]
            detail = json.dumps([calls, step.raw])
        case Result():
            role = "result"
            detail = json.dumps([step.call_id, step.name])
    db.insert("steps", row_id, position, turn, role, step.text, detail)
    for image in step.images if isinstance(step, Prompt) else ():
        row = row_id, position, image.width, image.height, image.jpeg
        db.insert("step_images", *row)


def is_current(db: Database, epoch: Epoch) -> bool:
    """Whether the stored epoch is still this one."""
    query = f"SELECT 1 FROM conversations WHERE {IN_CONVERSATION} AND epoch = ?"
    return bool(db.value(query, (*epoch.conversation, epoch.number)))


def check_current(db: Database, epoch: Epoch) -> None:
    if not is_current(db, epoch):
        raise EpochEnded
