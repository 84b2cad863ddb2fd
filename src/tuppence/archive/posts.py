"""The outbox's rows: each part of each post, from intent to outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, TypeAdapter

from tuppence.archive.conversations import IN_CONVERSATION
from tuppence.archive.database import Database
from tuppence.core.chat import ConversationId
from tuppence.core.messenger import Part, Reaction, Sticker, Text, Upload

State = Literal["queued", "sending", "delivered", "unknown", "dropped"]
UNFINISHED = "state IN ('queued', 'sending')"
WENT_OUT = "state IN ('delivered', 'unknown')"

StoredPart = Text | Sticker | Reaction
PART: TypeAdapter[StoredPart] = TypeAdapter(Annotated[StoredPart, Field(discriminator="kind")])


@dataclass(frozen=True)
class Post:
    key: str  # the same key is only ever posted once
    conversation: ConversationId
    parts: Sequence[Part]
    expires: float
    reply_to: int | None = None
    turn: int | None = None
    settles: bool = False  # whether it is the answer to the turn's debts
    notice: bool = (
        False  # the program's own words: no model sees them, and a pause does not stop them
    )
    digest: str | None = None


class Entry(NamedTuple):
    id: int
    key: str
    conversation: ConversationId
    state: State
    part: StoredPart | None  # None for an upload: files are too big to store, so a restart drops it
    expires: float
    reply_to: int | None
    turn: int | None
    settles: bool
    notice: bool


class Receipt(NamedTuple):
    went_out: bool  # some part did, or may have
    messages: list[int]
    problem: str | None  # why some part did not
    turn: int | None


def enqueue(db: Database, post: Post, at: float) -> dict[int, Upload]:
    """Returns the uploads by entry, for the caller to hold on to."""
    uploads = {}
    with db.transaction():
        for position, part in enumerate(() if exists(db, post.key) else post.parts):
            stored = None if isinstance(part, Upload) else PART.dump_json(part).decode()
            reply_to = None if position else post.reply_to
            entry = db.value(
                "INSERT INTO outbox (key, at, expires, bot, chat, topic, turn, settles, notice, reply_to, digest, "
                "part) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                (post.key, at, post.expires, *post.conversation, post.turn, post.settles, post.notice, reply_to, post.digest,
                 stored),
            )  # fmt: skip
            if isinstance(part, Upload):
                uploads[entry] = part
    return uploads


def exists(db: Database, key: str) -> bool:
    return bool(db.value("SELECT 1 FROM outbox WHERE key = ? LIMIT 1", (key,)))


def next_entry(db: Database, conversation: ConversationId) -> Entry | None:
    query = f"SELECT * FROM outbox INDEXED BY outbox_unfinished WHERE {IN_CONVERSATION} AND {UNFINISHED} ORDER BY id LIMIT 1"
    if not (row := db.row(query, conversation)):
        return None
    part = PART.validate_json(row["part"]) if row["part"] else None
    terms = row["expires"], row["reply_to"], row["turn"], bool(row["settles"]), bool(row["notice"])
    return Entry(row["id"], row["key"], conversation, row["state"], part, *terms)


def queue_of(db: Database, conversation: ConversationId) -> ConversationId:
    """A name for the seat's queue that stays the same when a group becomes a supergroup."""
    return conversation._replace(
        chat=db.value("SELECT former_id FROM chats WHERE id = ?", (conversation.chat,))
        or conversation.chat
    )


def unfinished_conversations(db: Database) -> list[ConversationId]:
    return [
        ConversationId(*row)
        for row in db.rows(f"SELECT DISTINCT bot, chat, topic FROM outbox WHERE {UNFINISHED}")
    ]


def mark(
    db: Database, entry: int, state: State, reason: str | None = None, message: int | None = None
) -> None:
    db.run(
        "UPDATE outbox SET state = :state, reason = :reason, message = :message, "
        "part = CASE WHEN :state IN ('queued', 'sending') THEN part END WHERE id = :id",
        {"id": entry, "state": state, "reason": reason, "message": message},
    )


def receipt(db: Database, key: str) -> Receipt | None:
    if not (
        rows := db.rows(
            f"SELECT *, {WENT_OUT} AS went_out FROM outbox WHERE key = ? ORDER BY id", (key,)
        )
    ):
        return None
    return Receipt(
        went_out=any(row["went_out"] for row in rows),
        messages=[row["message"] for row in rows if row["message"] is not None],
        problem=next(
            (row["reason"] or "not yet sent" for row in rows if not row["went_out"]), None
        ),
        turn=rows[0]["turn"],
    )


class LastWords(NamedTuple):
    digest: str
    turn: int | None
    reply_to: int | None


def last_words(db: Database, conversation: ConversationId) -> LastWords | None:
    row = db.row(
        f"SELECT digest, turn, (SELECT max(reply_to) FROM outbox WHERE key = last.key) FROM outbox last "
        f"WHERE {IN_CONVERSATION} AND state != 'dropped' AND digest IS NOT NULL ORDER BY id DESC LIMIT 1",
        conversation,
    )
    return LastWords(*row) if row else None


def prune(db: Database, before: float) -> bool:
    """One short step. Whether there may be more."""
    oldest = "SELECT id FROM outbox ORDER BY id LIMIT 1000"
    return db.run(f"DELETE FROM outbox WHERE id IN ({oldest}) AND at < ?", (before,)).rowcount > 0
