"""What a chat holds in a period: which messages those are, and which of them call a member."""

import re
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.messages import HERE, KEY_OF_ID_ZERO
from tuppence.archive.search import key_range
from tuppence.core.chat import IdRange, Place

IN_RANGE = f"key BETWEEN {KEY_OF_ID_ZERO} + :first AND {KEY_OF_ID_ZERO} + :last"
NO_MESSAGES = IdRange(0, -1)


class Entry(NamedTuple):
    """A message without its words."""

    id: int
    date: int
    bytes: int


class Counts(NamedTuple):
    here: int
    in_other_topics: int
    unheard: int  # voice messages here that have no transcript


def ids_between(db: Database, chat: int, since: int, until: int) -> IdRange:
    """From the chat's first message of a time to its last."""
    values = (*key_range(db, chat, since, until), since, until)
    query = "SELECT id FROM messages WHERE key BETWEEN ? AND ? AND date >= ? AND date < ?"
    first = db.value(f"{query} ORDER BY key LIMIT 1", values)
    last = db.value(f"{query} ORDER BY key DESC LIMIT 1", values)
    return NO_MESSAGES if first is None else IdRange(first, last)


def last_said(db: Database, place: Place, member: int, before: int, until: int) -> Entry | None:
    """The member's last message before an id and a date. Commands are hidden, and do not count."""
    row = db.row(
        f"SELECT id, date, 0 FROM messages WHERE {HERE} AND key < {KEY_OF_ID_ZERO} + :before "
        "AND date <= :until AND sender = :member AND NOT hidden ORDER BY key DESC LIMIT 1",
        place._asdict() | {"member": member, "before": before, "until": until},
    )
    return Entry(*row) if row else None


def outline(db: Database, place: Place, ids: IdRange, limit: int) -> list[Entry]:
    """The newest visible messages of a range, oldest first."""
    size = "length(CAST(text || coalesce(description, '') AS BLOB))"
    rows = db.run(
        f"SELECT id, date, {size} FROM visible WHERE {HERE} AND {IN_RANGE} "
        "ORDER BY key DESC LIMIT :limit",
        place._asdict() | ids._asdict() | {"limit": limit},
    )
    return [Entry(*row) for row in rows][::-1]


def counts(db: Database, place: Place, ids: IdRange) -> Counts:
    unheard = "description IS NULL AND json_extract(media, '$.kind') IN ('voice', 'video_note')"
    [row] = db.rows(
        "SELECT count(*) FILTER (WHERE topic = :topic), count(*) FILTER (WHERE topic != :topic), "
        f"count(*) FILTER (WHERE topic = :topic AND {unheard}) FROM visible WHERE {IN_RANGE}",
        place._asdict() | ids._asdict(),
    )
    return Counts(*row)


def calling(db: Database, place: Place, ids: IdRange, member: int) -> list[int]:
    """The ids of people's messages that reply to the member, or hold their name or @username."""
    values = place._asdict() | ids._asdict() | {"member": member}
    newest = db.row(
        "SELECT name, username FROM names WHERE chat = :chat AND member = :member "
        "ORDER BY last_used DESC LIMIT 1",
        values,
    )
    name, username = newest or ("", "")
    forms = [re.escape(name)] if len(name) > 1 else []
    forms += [f"(?i:@{re.escape(username)})"] if username else []
    call = re.compile(rf"(?<!\w)(?:{'|'.join(forms) or '(?!)'})(?!\w)", re.ASCII)
    parent = "SELECT sender FROM messages WHERE key = visible.key - visible.id + visible.reply_to"
    rows = db.run(
        f"SELECT id, text, ({parent}) FROM visible WHERE {HERE} AND {IN_RANGE} "
        "AND sender != :member AND kind != 'bot' ORDER BY key",
        values,
    )
    return [id for id, text, answered in rows if answered == member or call.search(text)]
