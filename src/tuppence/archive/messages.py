"""Storing what is said, and reading back what a model may see of it."""

from collections.abc import Collection, Sequence
from enum import Enum, auto

from pydantic import TypeAdapter

from tuppence.archive.database import Database, Row
from tuppence.archive.expiries import NOT_FADING
from tuppence.archive.keys import (
    AMONG_IDS,
    HIGHEST_ID,
    IDS,
    IN_CHAT,
    LOWEST_ID,
    WITH_ID,
    among,
    between,
    key_of,
)
from tuppence.context.line_index import LineIndex
from tuppence.core.chat import Media, Message, Place, Sender

FIELDS = (
    "chat, topic, id, date, sender, name, username, kind, text, reply_to, quote, forwarded_from, "
    "media, description, album, edited"
)
HERE = "chat = :chat AND topic = :topic"
INSERT = (
    f"INSERT INTO messages (key, {FIELDS}, media_key, arrival, hidden) "
    f"VALUES ({key_of(':id')}, :chat, :topic, :id, :date, :sender, :name, :username, "
    ":kind, :text, :reply_to, :quote, :forwarded_from, :media, "
    "(SELECT text FROM descriptions WHERE media_key = :media_key), :album, :edited, "
    ":media_key, :arrival, :hidden) ON CONFLICT DO"
)
EDITS = "topic username kind text reply_to quote media media_key description album edited arrival"

MEDIA = TypeAdapter(Media)


class Stored(Enum):
    NEW = auto()
    EDITED = auto()
    KNOWN = auto()  # a replay, another bot's copy, or an edit that is late or changes nothing


def to_message(row: Row) -> Message:
    """Reads a row that starts with FIELDS. It goes by position, which is quicker than by name."""
    chat, topic, id, date = row[:4]
    sender = Sender(*row[4:8])
    text, reply_to, quote, forwarded_from, media_json = row[8:13]
    media = MEDIA.validate_json(media_json) if media_json else None
    return Message(
        chat, topic, id, date, sender, text, reply_to, quote, forwarded_from, media, *row[13:16]
    )


def to_row(message: Message) -> dict[str, object]:
    """A message's columns by name: FIELDS and `media_key`."""
    sender = message.sender
    media = message.media
    return {
        **{name: getattr(message, name) for name in Message.__slots__},
        "sender": sender.id,
        "name": sender.name,
        "username": sender.username,
        "kind": sender.kind,
        "media": media and MEDIA.dump_json(media, exclude_defaults=True).decode(),
        "media_key": media and media.key,
    }


def is_edit(old: Message, new: Message) -> bool:
    """Whether `new` is a later form of `old`, with other words or another file."""
    files = [message.media and message.media.key for message in (old, new)]
    return new.edited >= max(old.edited, 1) and (old.text != new.text or files[0] != files[1])


def store(db: Database, message: Message, *, hidden: bool = False) -> Stored:
    """Stores a message that was heard live. It replaces an imported copy, or an older edit."""
    row = to_row(message)
    with db.transaction():
        old = db.row(f"SELECT {FIELDS}, arrival FROM messages WHERE {WITH_ID}", row)
        if old and (old["arrival"] or message.edited) and not is_edit(to_message(old), message):
            return Stored.KNOWN
        row["arrival"] = db.value(
            "INSERT INTO chats (id, arrivals) VALUES (:chat, 1) "
            "ON CONFLICT DO UPDATE SET arrivals = arrivals + 1 RETURNING arrivals",
            row,
        )
        changes = ", ".join(f"{column} = excluded.{column}" for column in EDITS.split())
        if not db.run(f"{INSERT} UPDATE SET {changes}", row | {"hidden": hidden}):
            return Stored.KNOWN
    return Stored.EDITED if message.edited else Stored.NEW


def store_parent(db: Database, message: Message, *, hidden: bool = False) -> None:
    """Stores the copy that came with a reply, in case the bot never heard the original."""
    db.run(f"{INSERT} NOTHING", to_row(message) | {"arrival": None, "hidden": hidden})


def get(db: Database, chat: int, ids: Collection[int]) -> dict[int, Message]:
    """Those of these messages that a model may see, by id and in order."""
    rows = db.rows(
        f"SELECT {FIELDS} FROM visible WHERE {AMONG_IDS} ORDER BY key",
        among(chat, ids),
    )
    return {row["id"]: to_message(row) for row in rows}


def as_stored(db: Database, chat: int, id: int) -> Message | None:
    """A message, even if it is hidden. It must not reach a model."""
    query = f"SELECT {FIELDS} FROM messages WHERE {WITH_ID}"
    row = db.row(query, chat=chat, id=id)
    return to_message(row) if row else None


def all_visible(db: Database, chat: int, ids: Collection[int]) -> bool:
    found: int = db.value(f"SELECT count(*) FROM visible WHERE {AMONG_IDS}", among(chat, ids))
    return found == len(ids)


def newest(
    db: Database, place: Place, limit: int, *, after: int = LOWEST_ID, before: int = HIGHEST_ID
) -> list[Message]:
    """The newest visible messages between two ids, oldest first."""
    rows = db.rows(
        f"SELECT {FIELDS} FROM visible WHERE {HERE} AND {between(':after + 1', ':before - 1')} "
        "ORDER BY key DESC LIMIT :limit",
        **place._asdict(),
        after=after,
        before=before,
        limit=limit,
    )
    return [to_message(row) for row in reversed(rows)]


def recent(
    db: Database, place: Place, cursor: int, members: int, bots: Collection[int]
) -> list[Message]:
    """The latest messages that a conversation has read, oldest first.

    It counts back so many messages by members, unread ones included; the bots' posts between
    them come free. It returns at least one, if the conversation has read any.
    """
    since = {**place._asdict(), "cursor": cursor, "limit": members - 1}
    unread = (
        f"SELECT sender, id, edited FROM visible WHERE {HERE} AND arrival > :cursor "
        "ORDER BY arrival LIMIT :limit"
    )
    waiting = db.rows(unread, since)
    # Weeks more may be unread, and need not be walked through.
    new = [id for _, id, edited in waiting if not edited] if len(waiting) == members - 1 else []
    last = max(new, default=HIGHEST_ID)
    members -= sum(sender not in bots for sender, *_ in waiting)
    rows = db.each(
        f"SELECT {FIELDS} FROM visible WHERE {HERE} AND key <= {key_of(':last')} "
        f"AND (arrival IS NULL OR arrival <= :cursor) AND {NOT_FADING} ORDER BY key DESC",
        {**since, "last": last},
    )
    found = []
    for row in rows:
        message = to_message(row)
        found.append(message)
        members -= message.sender.id not in bots
        if not members:
            break
    rows.close()
    return found[::-1]


def arrived(db: Database, place: Place, cursor: int, limit: int) -> tuple[list[Message], int]:
    """The newest messages and edits since the cursor, in order, and how many more there are."""
    since = {**place._asdict(), "cursor": cursor, "limit": limit}
    where = f"WHERE {HERE} AND arrival > :cursor"
    rows = db.rows(
        f"SELECT {FIELDS} FROM visible {where} ORDER BY arrival DESC LIMIT :limit", since
    )
    more = 0
    if len(rows) == limit:  # Hidden ones are counted too, so that the index alone is read.
        more = db.value(f"SELECT count(*) FROM messages {where}", since) - limit
    return sorted(map(to_message, rows), key=lambda message: message.id), more


def last_answer(db: Database, before: Message, bots: Collection[int], reach: int) -> Message | None:
    """One of these bots' last reply to this message's sender, within so many ids before it."""
    asker = f"SELECT sender FROM messages WHERE key = {key_of('post.reply_to')}"
    row = db.row(
        f"SELECT {FIELDS} FROM visible post WHERE {HERE} AND {between(':id - :reach', ':id')} "
        f"AND sender IN {IDS} AND ({asker}) = :sender ORDER BY key DESC LIMIT 1",
        **to_row(before),
        **among(before.chat, bots),
        reach=reach,
    )
    return to_message(row) if row else None


def latest_name(db: Database, chat: int, sender: int, among: int) -> str:
    """A member's name, if one of the chat's newest `among` messages is theirs. Else ""."""
    name: str | None = db.value(
        f"SELECT name FROM (SELECT sender, name FROM messages WHERE {between(0, HIGHEST_ID)} "
        "ORDER BY key DESC LIMIT :among) WHERE sender = :sender LIMIT 1",
        chat=chat,
        sender=sender,
        among=among,
    )
    return name or ""


def last_arrival(db: Database, place: Place) -> int:
    """The arrival number of the last message or edit that was heard in a place, or 0."""
    last = db.value(
        f"SELECT max(arrival) FROM messages WHERE {HERE} AND arrival IS NOT NULL", place._asdict()
    )
    return int(last or 0)


def parents(db: Database, replies: Sequence[Message], line_index: LineIndex) -> dict[int, Message]:
    """The messages that these reply to, except those among them or already shown in the epoch."""
    if not replies:
        return {}
    targets = {
        m.reply_to for m in replies if m.reply_to is not None and not line_index.shows(m.reply_to)
    }
    return get(db, replies[0].chat, targets - {message.id for message in replies})


def latest_date(db: Database) -> int:
    """The date of the newest message in any chat, or 0."""
    return int(db.value("SELECT max(last_used) FROM names") or 0)


def last_id_by(db: Database, chat: int, date: int) -> int:
    """The id of the last stored message that is no newer than a date, hidden or not."""
    query = f"SELECT id FROM messages WHERE {IN_CHAT} AND date <= :date ORDER BY key DESC LIMIT 1"
    return int(db.value(query, chat=chat, date=date) or 0)


def id_before(db: Database, chat: int, message: int) -> int | None:
    """The id of the stored message before this one, hidden or not."""
    query = f"SELECT id FROM messages WHERE {between(1, ':id - 1')} ORDER BY key DESC LIMIT 1"
    before: int | None = db.value(query, chat=chat, id=message)
    return before
