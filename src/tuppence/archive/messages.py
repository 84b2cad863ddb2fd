"""Storing what is said, and reading back what a model may see of it."""

import sqlite3
from collections.abc import Collection, Sequence
from enum import Enum, auto

from pydantic import TypeAdapter

from tuppence.archive.database import Database
from tuppence.context.line_index import LineIndex
from tuppence.core.chat import Media, Message, Place, Sender

FIELDS = (
    "chat, topic, id, date, sender, name, username, kind, text, reply_to, quote, forwarded_from, media, "
    "description, album, edited"
)
KEY_OF_ID_ZERO = "(((SELECT slot FROM chats WHERE id = :chat) << 32) + 2147483648)"
AMONG_IDS = f"key IN (SELECT {KEY_OF_ID_ZERO} + value FROM json_each(:ids))"
IN_CHAT = f"key BETWEEN {KEY_OF_ID_ZERO} - 2147483648 AND {KEY_OF_ID_ZERO} + 2147483647"
HERE = "chat = :chat AND topic = :topic"
LOWEST_ID = -(2**31)
HIGHEST_ID = 2**31 - 1

MEDIA = TypeAdapter(Media)


class Stored(Enum):
    NEW = auto()
    EDITED = auto()
    KNOWN = auto()  # a replay, another bot's copy, or an edit that is late or changes nothing


def to_message(row: sqlite3.Row) -> Message:
    """From a row that starts with FIELDS."""
    media = MEDIA.validate_json(row[12]) if row[12] else None
    return Message(row[0], row[1], row[2], row[3], Sender(*row[4:8]), row[8], row[9], row[10], row[11], media,
                   row[13], row[14], row[15])  # fmt: skip


def to_row(message: Message) -> dict[str, object]:
    """FIELDS and `media_key`, by name."""
    sender, media = message.sender, message.media
    return {
        **{name: getattr(message, name) for name in Message.__slots__},
        "sender": sender.id,
        "name": sender.name,
        "username": sender.username,
        "kind": sender.kind,
        "media": media and MEDIA.dump_json(media, exclude_defaults=True).decode(),
        "media_key": media and media.key,
    }


def store(db: Database, message: Message, *, hidden: bool = False) -> Stored:
    """A message heard live. It replaces an imported copy, and edits only move forward."""
    row = to_row(message)
    with db.transaction():
        old = db.row(
            f"SELECT arrival, edited, text, media_key FROM messages WHERE key = {KEY_OF_ID_ZERO} + :id",
            row,
        )
        heard_before = old is not None and old["arrival"] is not None
        if old is not None and (heard_before or message.edited):
            unchanged = (old["text"], old["media_key"]) == (row["text"], row["media_key"])
            if unchanged or message.edited < max(old["edited"], 1):
                return Stored.KNOWN
        arrival = db.value(
            "INSERT INTO chats (id, arrivals) VALUES (:chat, 1) "
            "ON CONFLICT DO UPDATE SET arrivals = arrivals + 1 RETURNING arrivals",
            row,
        )
        written = _insert(
            db,
            {**row, "arrival": arrival, "hidden": hidden},
            "UPDATE SET (topic, username, kind, text, reply_to, quote, media, media_key, description, album, edited, "
            "arrival) = (:topic, :username, :kind, :text, :reply_to, :quote, :media, :media_key, "
            "excluded.description, :album, :edited, :arrival)",
        )
    return Stored.KNOWN if not written else Stored.EDITED if message.edited else Stored.NEW


def store_parent(db: Database, message: Message, *, hidden: bool = False) -> None:
    """The copy that came with a reply, in case the original is from before the bot's time."""
    _insert(db, {**to_row(message), "arrival": None, "hidden": hidden}, "NOTHING")


def _insert(db: Database, row: dict[str, object], on_conflict: str) -> bool:
    written = db.run(
        f"INSERT INTO messages (key, {FIELDS}, media_key, arrival, hidden) VALUES ({KEY_OF_ID_ZERO} + :id, "
        ":chat, :topic, :id, :date, :sender, :name, :username, :kind, :text, :reply_to, :quote, :forwarded_from, "
        ":media, (SELECT text FROM descriptions WHERE media_key = :media_key), :album, :edited, "
        f":media_key, :arrival, :hidden) ON CONFLICT DO {on_conflict}",
        row,
    )
    return written.rowcount > 0


def get(db: Database, chat: int, ids: Collection[int]) -> dict[int, Message]:
    """Those of them that are visible, in order."""
    if not ids:
        return {}
    rows = db.rows(
        f"SELECT {FIELDS} FROM visible WHERE {AMONG_IDS} ORDER BY key",
        {"chat": chat, "ids": str(list(ids))},
    )
    return {row["id"]: to_message(row) for row in rows}


def all_visible(db: Database, chat: int, ids: Collection[int]) -> bool:
    found: int = db.value(
        f"SELECT count(*) FROM visible WHERE {AMONG_IDS}", {"chat": chat, "ids": str(list(ids))}
    )
    return found == len(ids)


def newest(
    db: Database, place: Place, limit: int, *, after: int = LOWEST_ID, before: int = HIGHEST_ID
) -> list[Message]:
    """The newest between two ids, oldest first."""
    rows = db.rows(
        f"SELECT {FIELDS} FROM visible WHERE {HERE} AND key > {KEY_OF_ID_ZERO} + :after "
        f"AND key < {KEY_OF_ID_ZERO} + :before ORDER BY key DESC LIMIT :limit",
        {**place._asdict(), "after": after, "before": before, "limit": limit},
    )
    return [to_message(row) for row in reversed(rows)]


def recent(
    db: Database, place: Place, cursor: int, members: int, bots: Collection[int]
) -> list[Message]:
    """Of the last so many member messages and its bots' among them, those that a conversation has dealt with.

    There is at least one, if it has dealt with any.
    """
    since = {**place._asdict(), "cursor": cursor, "limit": members - 1}
    unread = f"SELECT sender, id, edited FROM visible WHERE {HERE} AND arrival > :cursor ORDER BY arrival LIMIT :limit"
    waiting = db.rows(unread, since)
    # Weeks more may be unread, and need not be walked through.
    new = [id for _, id, edited in waiting if not edited] if len(waiting) == members - 1 else []
    last = max(new, default=HIGHEST_ID)
    members -= sum(sender not in bots for sender, *_ in waiting)
    rows = db.run(
        f"SELECT {FIELDS} FROM visible WHERE {HERE} AND key <= {KEY_OF_ID_ZERO} + :last "
        "AND (arrival IS NULL OR arrival <= :cursor) ORDER BY key DESC",
        {**since, "last": last},
    )
    found = []
    for row in rows:
        found.append(message := to_message(row))
        members -= message.sender.id not in bots
        if not members:
            break
    rows.close()
    return found[::-1]


def arrived(db: Database, place: Place, cursor: int, limit: int) -> tuple[list[Message], int]:
    """The newest of what was said or edited since the cursor, in order, and how many more there were."""
    since = {**place._asdict(), "cursor": cursor, "limit": limit}
    where = f"WHERE {HERE} AND arrival > :cursor"
    rows = db.rows(
        f"SELECT {FIELDS} FROM visible {where} ORDER BY arrival DESC LIMIT :limit", since
    )
    # Hidden ones are counted too, so that the index alone is read.
    more = (
        db.value(f"SELECT count(*) FROM messages {where}", since) - limit
        if len(rows) == limit
        else 0
    )
    return sorted(map(to_message, rows), key=lambda message: message.id), more


def last_arrival(db: Database, place: Place) -> int:
    last = db.value(
        f"SELECT max(arrival) FROM messages WHERE {HERE} AND arrival IS NOT NULL", place._asdict()
    )
    return int(last or 0)


def parents(db: Database, replies: Sequence[Message], line_index: LineIndex) -> dict[int, Message]:
    """What these messages reply to, where neither they nor the page hold it."""
    if not replies:
        return {}
    targets = {
        m.reply_to for m in replies if m.reply_to is not None and not line_index.shows(m.reply_to)
    }
    return get(db, replies[0].chat, targets - {message.id for message in replies})
