"""Storing what is said, and reading back what a model may see of it."""

from collections.abc import Collection, Sequence
from enum import Enum, auto
from typing import Any

from pydantic import TypeAdapter

from tuppence.archive.database import Database
from tuppence.archive.erasing.expiries import NOT_FADING
from tuppence.archive.keys import (
    AMONG_IDS,
    END_OF_TIME,
    HIGHEST_ID,
    IDS,
    ITS_KEY,
    LOWEST_ID,
    WITH_ID,
    between,
    key_of,
)
from tuppence.archive.talk import chats
from tuppence.context.line_index import LineIndex
from tuppence.core.chat import Media, Message, Place, Sender

FIELDS = (
    "chat, topic, id, date, sender, name, username, kind, text, reply_to, quote, forwarded_from, "
    "media, description, album, edited"
)
HERE = "chat = :chat AND topic = :topic"
STORED = f"{FIELDS}, media_key, arrival, hidden"
INSERT = f"INSERT INTO messages (key, {STORED}) VALUES ({ITS_KEY}, :{STORED.replace(', ', ', :')})"
EDITS = "topic username kind text reply_to quote media media_key description album edited arrival"

MEDIA = TypeAdapter(Media)


class Stored(Enum):
    NEW = auto()
    EDITED = auto()
    KNOWN = auto()  # a replay, another bot's copy, or an edit that is late or changes nothing


def to_message(*row: Any) -> Message:
    """Reads a row of FIELDS."""
    chat, topic, id, date = row[:4]
    text, reply_to, quote, forwarded_from, media_json = row[8:13]
    media = MEDIA.validate_json(media_json) if media_json else None
    sender = Sender(*row[4:8])
    return Message(
        chat, topic, id, date, sender, text, reply_to, quote, forwarded_from, media, *row[13:]
    )


def select(db: Database, condition: str, /, **values: object) -> list[Message]:
    """The messages that a model may see, and that some SQL is true of."""
    return db.records(to_message, f"SELECT {FIELDS} FROM visible WHERE {condition}", values)


def stored_form(media: Media | None) -> str | None:
    return MEDIA.dump_json(media, exclude_defaults=True).decode() if media else None


def is_edit(old: Message, new: Message) -> bool:
    """Whether `new` is a later form of `old`, with other words or another file."""
    files = [message.media and message.media.key for message in (old, new)]
    return new.edited >= max(old.edited, 1) and (old.text != new.text or files[0] != files[1])


def store(db: Database, message: Message, *, hidden: bool = False) -> Stored:
    """Stores a message that was heard live. It replaces an imported copy, or an older edit."""
    with db.transaction():
        old = as_stored(db, message.chat, message.id)
        query = f"SELECT arrival FROM messages WHERE {WITH_ID}"
        was_heard = db.value(query, chat=message.chat, id=message.id)
        if old and (was_heard or message.edited) and not is_edit(old, message):
            return Stored.KNOWN
        changes = ", ".join(f"{column} = excluded.{column}" for column in EDITS.split())
        row = _columns(db, message, chats.next_arrival(db, message.chat), hidden)
        if not db.run(f"{INSERT} ON CONFLICT DO UPDATE SET {changes}", row):
            return Stored.KNOWN
    return Stored.EDITED if message.edited else Stored.NEW


def store_parent(db: Database, message: Message, *, hidden: bool = False) -> None:
    """Stores the copy that came with a reply, in case the bot never heard the original."""
    db.run(f"{INSERT} ON CONFLICT DO NOTHING", _columns(db, message, None, hidden))


def _columns(
    db: Database, message: Message, arrival: int | None, hidden: bool
) -> dict[str, object]:
    key = message.media and message.media.key
    return {
        **{name: getattr(message.sender, name) for name in Sender.__slots__},
        **{name: getattr(message, name) for name in Message.__slots__},
        "sender": message.sender.id,
        "media": stored_form(message.media),
        "media_key": key,
        "description": db.value("SELECT text FROM descriptions WHERE media_key = ?", (key,)),
        "arrival": arrival,
        "hidden": hidden,
    }


def get(db: Database, chat: int, ids: Collection[int]) -> dict[int, Message]:
    """Those of these messages that a model may see, by id and in order."""
    return {each.id: each for each in select(db, f"{AMONG_IDS} ORDER BY key", chat=chat, ids=ids)}


def as_stored(db: Database, chat: int, id: int) -> Message | None:
    """A message, even if it is hidden. It must not reach a model."""
    row = db.row(f"SELECT {FIELDS} FROM messages WHERE {WITH_ID}", chat=chat, id=id)
    return to_message(*row) if row else None


def all_visible(db: Database, chat: int, ids: Collection[int]) -> bool:
    return len(db.rows(f"SELECT 1 FROM visible WHERE {AMONG_IDS}", chat=chat, ids=ids)) == len(ids)


def newest(
    db: Database, place: Place, limit: int, *, after: int = LOWEST_ID, before: int = HIGHEST_ID
) -> list[Message]:
    """The newest visible messages between two ids, oldest first."""
    condition = f"{HERE} AND {between(':after + 1', ':before - 1')} ORDER BY key DESC LIMIT :limit"
    return select(db, condition, **place._asdict(), after=after, before=before, limit=limit)[::-1]


def recent(
    db: Database, place: Place, cursor: int, members: int, bots: Collection[int]
) -> list[Message]:
    """The latest messages that a conversation has read, oldest first.

    It counts back so many messages by members, unread ones included; the bots' posts between
    them come free. It returns at least one, if the conversation has read any.
    """
    values = {**place._asdict(), "cursor": cursor, "ids": bots, "members": members}
    oldest = (
        f"SELECT key FROM visible WHERE {HERE} AND sender NOT IN {IDS} "
        "ORDER BY key DESC LIMIT 1 OFFSET :members - 1"
    )
    read = f"{HERE} AND (arrival IS NULL OR arrival <= :cursor) AND {NOT_FADING}"
    found = select(db, f"{read} AND key >= coalesce(({oldest}), 0) ORDER BY key", **values)
    return found or select(db, f"{read} ORDER BY key DESC LIMIT 1", **values)


def arrived(db: Database, place: Place, cursor: int, limit: int) -> tuple[list[Message], int]:
    """The newest messages and edits since the cursor, in order, and how many more there are."""
    since = {**place._asdict(), "cursor": cursor}
    unread = f"{HERE} AND arrival > :cursor"
    found = select(db, f"{unread} ORDER BY arrival DESC LIMIT :limit", **since, limit=limit)
    more = 0
    if len(found) == limit:  # Hidden ones are counted too, so that the index alone is read.
        more = db.value(f"SELECT count(*) FROM messages WHERE {unread}", since) - limit
    return sorted(found, key=lambda message: message.id), more


def last_answer(db: Database, before: Message, bots: Collection[int], reach: int) -> Message | None:
    """One of these bots' last reply to this message's sender, within so many ids before it."""
    asker = f"SELECT sender FROM messages WHERE key = {key_of('visible.reply_to')}"
    condition = (
        f"{HERE} AND {between(':id - :reach', ':id')} AND sender IN {IDS} AND ({asker}) = :sender "
        "ORDER BY key DESC LIMIT 1"
    )
    place, sender = before.place._asdict(), before.sender.id
    found = select(db, condition, **place, id=before.id, sender=sender, ids=bots, reach=reach)
    return found[0] if found else None


def latest_name(db: Database, chat: int, member: int) -> str:
    """The name under which a member last wrote in a chat, or ""."""
    query = "SELECT name FROM names WHERE chat = ? AND member = ? ORDER BY last_used DESC LIMIT 1"
    return db.value(query, (chat, member)) or ""


def last_arrival(db: Database, place: Place) -> int:
    """The arrival number of the last message or edit that was heard in a place, or 0."""
    query = f"SELECT max(arrival) FROM messages WHERE {HERE} AND arrival IS NOT NULL"
    return db.value(query, place._asdict()) or 0


def parents(db: Database, replies: Sequence[Message], line_index: LineIndex) -> dict[int, Message]:
    """The messages that these reply to, except those among them or already shown in the epoch."""
    targets = {each.reply_to for each in replies} - {each.id for each in replies}
    unseen = [id for id in targets if id and not line_index.shows(id)]
    return get(db, replies[0].chat, unseen) if unseen else {}


def latest_date(db: Database) -> int:
    """The date of the newest message in any chat, or 0."""
    return int(db.value("SELECT max(last_used) FROM names") or 0)


def last_id(db: Database, chat: int, *, before: int = HIGHEST_ID, date: int = END_OF_TIME) -> int:
    """The id of the last stored message before an id and no newer than a date, hidden or not."""
    where = f"{between(LOWEST_ID, ':before - 1')} AND date <= :date"
    query = f"SELECT id FROM messages WHERE {where} ORDER BY key DESC LIMIT 1"
    return db.value(query, chat=chat, before=before, date=date) or 0
