"""Each conversation's current epoch, step by step. What is stored here is what counts."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter
from pydantic_core import from_json

from tuppence.archive.database import Database
from tuppence.context.line_index import Page
from tuppence.context.window import Meter
from tuppence.core.chat import Seat
from tuppence.models.types import Answer, Image, Prompt, Result, Step, ToolCall, ToolSpec

AT_SEAT = "bot = ? AND chat = ? AND topic = ?"


class EpochEnded(Exception):
    """Something was hidden or erased meanwhile, so what is in hand must not be used."""


@dataclass(frozen=True)
class Head:
    """The fixed prefix, frozen for the epoch."""

    fingerprint: str
    system: str
    tools: tuple[ToolSpec, ...]


@dataclass
class Epoch:
    conversation: int
    seat: Seat
    number: int
    reason: str  # why it began
    cursor: int
    meter: Meter
    page: Page
    head: Head | None  # None until it is opened
    steps: list[Step]


HEAD, PAGE, METER = TypeAdapter(Head), TypeAdapter(Page), TypeAdapter(Meter)


def load(db: Database, seat: Seat) -> Epoch:
    with db.transaction():
        if not (row := db.row(f"SELECT * FROM conversations WHERE {AT_SEAT}", seat)):
            row = db.rows("INSERT INTO conversations (bot, chat, topic) VALUES (?, ?, ?) RETURNING *", seat)[0]
        return Epoch(
            conversation=row["id"],
            seat=seat,
            number=row["epoch"],
            reason=row["reason"],
            cursor=row["cursor"],
            meter=METER.validate_json(row["meter"]),
            page=PAGE.validate_json(row["page"] or "{}"),
            head=HEAD.validate_json(row["head"]) if row["head"] else None,
            steps=load_steps(db, row["id"]),
        )


def load_steps(db: Database, conversation: int) -> list[Step]:
    images = defaultdict(list)
    where = "WHERE conversation = ? ORDER BY position"
    query = f"SELECT position, jpeg, width, height FROM step_images {where}, rowid"
    for position, *image in db.rows(query, (conversation,)):
        images[position].append(Image(*image))
    steps: list[Step] = []
    query = f"SELECT position, role, text, detail FROM steps {where}"
    for position, role, text, detail in db.rows(query, (conversation,)):
        if role == "prompt":
            steps.append(Prompt(text, tuple(images.get(position, ()))))
        elif role == "answer":
            calls, raw = from_json(detail)
            steps.append(Answer(text, tuple(ToolCall(*call) for call in calls), raw))
        else:
            call_id, name = from_json(detail)
            steps.append(Result(call_id, name, text))
    return steps


def begin(db: Database, epoch: Epoch, head: Head, opening: Prompt) -> None:
    with db.transaction():
        append(db, epoch, None, [opening])
        db.run("UPDATE conversations SET head = ? WHERE id = ?", (HEAD.dump_json(head).decode(), epoch.conversation))
    epoch.head = head


def append(db: Database, epoch: Epoch, turn: int | None, steps: Sequence[Step]) -> None:
    """Stores the steps together with the page, meter and cursor that go with them."""
    with db.transaction():
        state = epoch.cursor, METER.dump_json(epoch.meter).decode(), PAGE.dump_json(epoch.page).decode()
        query = "UPDATE conversations SET cursor = ?, meter = ?, page = ? WHERE id = ? AND epoch = ?"
        if not db.run(query, (*state, epoch.conversation, epoch.number)).rowcount:
            raise EpochEnded
        for position, step in enumerate(steps, len(epoch.steps)):
            _insert(db, epoch.conversation, position, turn, step)
    epoch.steps += steps


def _insert(db: Database, conversation: int, position: int, turn: int | None, step: Step) -> None:
    match step:
        case Prompt():
            role, detail = "prompt", None
        case Answer():
            role, detail = "answer", json.dumps([[[c.id, c.name, c.arguments] for c in step.calls], step.raw])
        case Result():
            role, detail = "result", json.dumps([step.call_id, step.name])
    db.run("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?)", (conversation, position, turn, role, step.text, detail))
    for image in step.images if isinstance(step, Prompt) else ():
        row = conversation, position, image.width, image.height, image.jpeg
        db.run("INSERT INTO step_images VALUES (?, ?, ?, ?, ?)", row)


def is_current(db: Database, seat: Seat, epoch: int) -> bool:
    return bool(db.value(f"SELECT 1 FROM conversations WHERE {AT_SEAT} AND epoch = ?", (*seat, epoch)))


def check_current(db: Database, seat: Seat, epoch: int) -> None:
    if not is_current(db, seat, epoch):
        raise EpochEnded


def end_epoch(db: Database, seat: Seat, reason: str) -> None:
    _end(db, AT_SEAT, seat, reason)


def end_epochs(db: Database, chat: int, reason: str) -> None:
    """In every conversation of the chat. Their stored requests go with them."""
    _end(db, "chat = ?", (chat,), reason)


def _end(db: Database, where: str, values: Sequence[int], reason: str) -> None:
    with db.transaction():
        db.run(f"DELETE FROM steps WHERE conversation IN (SELECT id FROM conversations WHERE {where})", values)
        db.run(
            f"UPDATE conversations SET epoch = epoch + 1, reason = ?, head = NULL, page = NULL WHERE {where}",
            (reason, *values),
        )
