"""Storing what is said, and reading back what a model may see of it."""

from collections.abc import Collection, Sequence
from enum import Enum, auto

from pydantic import TypeAdapter

from tuppence.archive.database import Database, Row
from tuppence.context.line_index import LineIndex
from tuppence.core.chat import Media, Message, Place, Sender

FIELDS = (
    "chat, topic, id, date, sender, name, username, kind, text, reply_to, quote, forwarded_from, "
    "media, description, album, edited"
)
# A message's key is this plus its id, so each chat is one range of keys.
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


def store(db: Database, message: Message, *, hidden: bool = False) -> Stored:
    """Stores a message that was heard live. It replaces an imported copy, or an older edit."""
    row = to_row(message)
    with db.transaction():
        old = db.row(
            "SELECT arrival, edited, text, media_key FROM messages "
            f"WHERE key = {KEY_OF_ID_ZERO} + :id",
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
            "UPDATE SET (topic, username, kind, text, reply_to, quote, media, media_key, "
            "description, album, edited, arrival) = (:topic, :username, :kind, :text, :reply_to, "
            ":quote, :media, :media_key, excluded.description, :album, :edited, :arrival)",
        )
    if not written:
        return Stored.KNOWN
    return Stored.EDITED if message.edited else Stored.NEW


def store_parent(db: Database, message: Message, *, hidden: bool = False) -> None:
    """Stores the copy that came with a reply, in case the bot never heard the original."""
    _insert(db, {**to_row(message), "arrival": None, "hidden": hidden}, "NOTHING")


def _insert(db: Database, row: dict[str, object], on_conflict: str) -> bool:
    written = db.run(
        f"INSERT INTO messages (key, {FIELDS}, media_key, arrival, hidden) "
        f"VALUES ({KEY_OF_ID_ZERO} + :id, :chat, :topic, :id, :date, :sender, :name, :username, "
        ":kind, :text, :reply_to, :quote, :forwarded_from, :media, "
        "(SELECT text FROM descriptions WHERE media_key = :media_key), :album, :edited, "
        f":media_key, :arrival, :hidden) ON CONFLICT DO {on_conflict}",
        row,
    )
    return written.rowcount > 0


def get(db: Database, chat: int, ids: Collection[int]) -> dict[int, Message]:
    """Those of these messages that a model may see, by id and in order."""
    if not ids:
        return {}
    rows = db.rows(
        f"SELECT {FIELDS} FROM visible WHERE {AMONG_IDS} ORDER BY key",
        {"chat": chat, "ids": str(list(ids))},
    )
    return {row["id"]: to_message(row) for row in rows}


def as_stored(db: Database, chat: int, id: int) -> Message | None:
    """A message, even if it is hidden. It must not reach a model."""
    query = f"SELECT {FIELDS} FROM messages WHERE key = {KEY_OF_ID_ZERO} + :id"
    row = db.row(query, {"chat": chat, "id": id})
    return to_message(row) if row else None


def size_of_newest(db: Database, place: Place, limit: int) -> float:
    """The bytes of text in a place's newest messages."""
    newest = f"SELECT text FROM messages WHERE {HERE} ORDER BY key DESC LIMIT :limit"
    query = f"SELECT total(length(CAST(text AS BLOB))) FROM ({newest})"
    return float(db.value(query, {**place._asdict(), "limit": limit}))


def all_visible(db: Database, chat: int, ids: Collection[int]) -> bool:
    found: int = db.value(
        f"SELECT count(*) FROM visible WHERE {AMONG_IDS}", {"chat": chat, "ids": str(list(ids))}
    )
    return found == len(ids)


def newest(
    db: Database, place: Place, limit: int, *, after: int = LOWEST_ID, before: int = HIGHEST_ID
) -> list[Message]:
    """The newest visible messages between two ids, oldest first."""
    rows = db.rows(
        f"SELECT {FIELDS} FROM visible WHERE {HERE} AND key > {KEY_OF_ID_ZERO} + :after "
        f"AND key < {KEY_OF_ID_ZERO} + :before ORDER BY key DESC LIMIT :limit",
        {**place._asdict(), "after": after, "before": before, "limit": limit},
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
        f"SELECT {FIELDS} FROM visible WHERE {HERE} AND key <= {KEY_OF_ID_ZERO} + :last "
        "AND (arrival IS NULL OR arrival <= :cursor) ORDER BY key DESC",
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


def latest_name(db: Database, chat: int, sender: int, among: int) -> str:
    """A member's name, if one of the chat's newest `among` messages is theirs. Else ""."""
    name: str | None = db.value(
        "SELECT name FROM (SELECT sender, name FROM messages "
        f"WHERE key BETWEEN {KEY_OF_ID_ZERO} AND {KEY_OF_ID_ZERO} + {HIGHEST_ID} "
        "ORDER BY key DESC LIMIT :among) WHERE sender = :sender LIMIT 1",
        {"chat": chat, "sender": sender, "among": among},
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


def id_before(db: Database, chat: int, message: int) -> int | None:
    """The id of the stored message before this one, hidden or not."""
    query = (
        f"SELECT id FROM messages WHERE key > {KEY_OF_ID_ZERO} AND key < {KEY_OF_ID_ZERO} + :id "
        "ORDER BY key DESC LIMIT 1"
    )
    before: int | None = db.value(query, {"chat": chat, "id": message})
    return before
