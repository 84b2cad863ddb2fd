"""The outbox's rows: each part of each post, from intent to outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, TypeAdapter

from tuppence.archive.database import Database
from tuppence.archive.keys import key_of
from tuppence.archive.work.conversations import IN_CONVERSATION
from tuppence.core.chat import ConversationId
from tuppence.core.messenger import Part, Text, Upload, is_whisper

State = Literal["queued", "held", "sending", "delivered", "unknown", "dropped"]
UNFINISHED = "state IN ('queued', 'sending')"
UNSENT = "state IN ('queued', 'sending', 'held')"  # A held post waits for the end of a pause.
WENT_OUT = "state IN ('delivered', 'unknown')"

COMMAND = "command "
"""It begins the key of an answer to a command. Those have a queue of their own, beside the talk."""

PART: TypeAdapter[Part] = TypeAdapter(Annotated[Part, Field(discriminator="kind")])


@dataclass(frozen=True)
class Post:
    key: str  # the same key is only ever posted once
    conversation: ConversationId
    parts: Sequence[Part]
    expires: float
    reply_to: int | None = None
    turn: int | None = None
    settles: bool = False  # whether it is an answer, and not just a "one moment"
    notice: bool = False  # the program's own words: no model sees them, and no pause stops them
    digest: str | None = None  # of its text, to notice a repeat
    member: int | None = None  # whom it is for; else whoever asked, or wrote `reply_to`
    outlasts_pause: bool = False  # it is posted late, and not dropped
    links_every_part: bool = False  # else only the first is a reply


class Entry(NamedTuple):
    """One part of a post, waiting in the outbox."""

    conversation: ConversationId
    part: Part | None  # None for an upload: files are too big to store, so a restart drops it
    id: int
    key: str
    state: State
    expires: float
    reply_to: int | None
    turn: int | None
    notice: bool
    outlasts_pause: bool
    member: int | None  # whom it answers, and their message
    request: int | None


class Receipt(NamedTuple):
    """What became of a post."""

    went_out: bool  # some part did, or may have
    messages: list[int]
    problem: str | None  # why some part did not
    turn: int | None


def enqueue(db: Database, post: Post, at: float) -> dict[int, Upload]:
    """Stores a post unless its key is known. Returns its uploads by entry, which are not stored."""
    insert = (
        "INSERT INTO outbox (key, at, expires, bot, chat, topic, turn, settles, notice, digest, "
        f"outlasts_pause, member, request, reply_to, part) VALUES (?{', ?' * 14}) RETURNING id"
    )
    member, request = _asker(db, post)
    terms = post.turn, post.settles, post.notice, post.digest, post.outlasts_pause
    shared = (post.key, at, post.expires, *post.conversation, *terms, member, request)
    uploads = {}
    with db.transaction():
        if exists(db, post.key):
            return {}
        for position, part in enumerate(post.parts):
            if isinstance(part, Text) and is_whisper(request):
                part = replace(part, only_for=part.only_for or member)
            reply_to = post.reply_to if post.links_every_part or not position else None
            if isinstance(part, Upload):
                uploads[db.value(insert, (*shared, reply_to, None))] = part
            else:
                db.value(insert, (*shared, reply_to, PART.dump_json(part).decode()))
    return uploads


def _asker(db: Database, post: Post) -> tuple[int | None, int | None]:
    """The member whom a post answers, and their message. Erasing either erases the post."""
    if post.member is not None:
        return post.member, post.reply_to
    row = db.row(
        "SELECT member, message FROM debts WHERE answer = :key UNION ALL "
        f"SELECT sender, id FROM messages WHERE key = {key_of(':reply_to')} LIMIT 1",
        key=post.key,
        chat=post.conversation.chat,
        reply_to=post.reply_to,
    )
    return (row[0], row[1]) if row else (None, post.reply_to)


def release(db: Database, chat: int, expires: float) -> None:
    """Queues the posts that a pause has held."""
    db.run(
        f"UPDATE outbox SET state = 'queued', expires = ? WHERE chat = ? AND {UNSENT} "
        "AND state = 'held'",
        (expires, chat),
    )


def exists(db: Database, key: str) -> bool:
    return bool(entries(db, key))


def entries(db: Database, key: str) -> list[int]:
    return db.column("SELECT id FROM outbox WHERE key = ? ORDER BY id", (key,))


def is_queued(db: Database, entry: int) -> bool:
    return bool(db.value("SELECT 1 FROM outbox WHERE id = ? AND state = 'queued'", (entry,)))


def next_entry(
    db: Database, conversation: ConversationId, of_commands: bool = False
) -> Entry | None:
    query = (
        f"SELECT {', '.join(Entry._fields[1:])} FROM outbox INDEXED BY outbox_unfinished "
        f"WHERE {IN_CONVERSATION} AND {UNFINISHED} AND (key GLOB '{COMMAND}*') = ? "
        "ORDER BY id LIMIT 1"
    )
    if not (row := db.row(query, (*conversation, of_commands))):
        return None
    part, *others = row
    return Entry(conversation, part and PART.validate_json(part), *others)


def waiting_for(db: Database, chat: int, reader: int | None) -> int:
    """How many of the chat's unsent parts are only for this member."""
    query = f"SELECT count(*) FROM outbox WHERE chat = ? AND {UNSENT} AND part ->> 'only_for' IS ?"
    return int(db.value(query, (chat, reader)))


def queue_of(db: Database, conversation: ConversationId) -> ConversationId:
    """A name for the conversation's queue that stays the same when its group gets a new id."""
    former_id = db.value("SELECT former_id FROM chats WHERE id = ?", (conversation.chat,))
    return conversation._replace(chat=former_id or conversation.chat)


def unfinished_conversations(db: Database) -> list[ConversationId]:
    rows = db.rows(f"SELECT DISTINCT bot, chat, topic FROM outbox WHERE {UNFINISHED}")
    return [ConversationId(*row) for row in rows]


def mark(
    db: Database, entry: int, state: State, reason: str | None = None, message: int | None = None
) -> None:
    db.run(
        "UPDATE outbox SET state = :state, reason = :reason, message = :message, "
        "part = CASE WHEN :state IN ('queued', 'sending', 'held') THEN part END WHERE id = :id",
        id=entry,
        state=state,
        reason=reason,
        message=message,
    )


def receipt(db: Database, key: str) -> Receipt | None:
    query = (
        f"SELECT {WENT_OUT}, message, iif({WENT_OUT}, NULL, coalesce(reason, 'not yet sent')), "
        "turn FROM outbox WHERE key = ? ORDER BY id"
    )
    if not (rows := db.rows(query, (key,))):
        return None
    went_out, ids, problems, turns = zip(*rows, strict=True)
    problem = next(filter(None, problems), None)
    return Receipt(any(went_out), list(filter(None, ids)), problem, turns[0])


class Origin(NamedTuple):
    """The post that a message of the bot's came from. It is blank if none is known."""

    key: str = ""
    at: float = 0
    turn: int | None = None


def origin_of(db: Database, conversation: ConversationId, message: int) -> Origin:
    query = (
        f"SELECT key, at, turn FROM outbox WHERE {IN_CONVERSATION} AND message = ? "
        "ORDER BY id DESC LIMIT 1"
    )
    return Origin(*db.row(query, (*conversation, message)) or ())


class SaidWords(NamedTuple):
    digest: str
    turn: int | None
    reply_to: int | None


def latest_words(db: Database, conversation: ConversationId, limit: int) -> list[SaidWords]:
    """What the conversation's latest text posts said, newest first."""
    link = "SELECT max(reply_to) FROM outbox WHERE key = post.key"
    rows = db.rows(
        f"SELECT digest, turn, ({link}) FROM outbox post WHERE {IN_CONVERSATION} "
        "AND state != 'dropped' AND digest IS NOT NULL ORDER BY id DESC LIMIT ?",
        (*conversation, limit),
    )
    return [SaidWords(*row) for row in rows]


def prune(db: Database, before: float) -> bool:
    """Deletes some old rows, in one short step. Returns whether there may be more."""
    oldest = "SELECT id FROM outbox WHERE state != 'held' ORDER BY id LIMIT 1000"
    query = f"DELETE FROM outbox WHERE id IN ({oldest}) AND at < ? AND NOT {UNFINISHED}"
    return db.run(query, (before,)) > 0
