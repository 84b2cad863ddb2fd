"""What a chat holds in a period: which messages those are, and which of them call a member."""

import re
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.keys import between, key_of
from tuppence.archive.messages import HERE, newest
from tuppence.archive.searching.search import END_OF_TIME, key_range
from tuppence.core.chat import DAY, MINUTE, IdRange, Place

IN_RANGE = between(":first", ":last")
NO_MESSAGES = IdRange(0, -1)
FIRST_PERIOD = 7 * DAY  # for a member who has never spoken
# Words that are this recent, with this little said since, are a greeting on coming back.
GREETING_AGE = 10 * MINUTE
GREETING_ANSWERS = 10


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


def since_they_spoke(db: Database, place: Place, member: int, request: int) -> IdRange:
    """The messages between a member's last words and their request. It may scan a whole chat."""
    values = place._asdict() | {"member": member, "request": request}
    earlier = f"FROM messages WHERE {HERE} AND key <= {key_of(':request')}"
    now = db.value(f"SELECT date {earlier} ORDER BY key DESC LIMIT 1", values) or 0
    # Commands are hidden, and do not count.
    last_said = (
        f"SELECT id {earlier} AND id != :request AND date <= :until AND sender = :member "
        "AND NOT hidden ORDER BY key DESC LIMIT 1"
    )
    last = db.value(last_said, values | {"until": END_OF_TIME})
    if last is None:
        return before(request, ids_between(db, place.chat, now - FIRST_PERIOD, END_OF_TIME))
    if len(newest(db, place, GREETING_ANSWERS, after=last, before=request)) < GREETING_ANSWERS:
        last = db.value(last_said, values | {"until": now - GREETING_AGE}) or last
    return IdRange(last + 1, request - 1)


def before(request: int, ids: IdRange) -> IdRange:
    return IdRange(ids.first, min(ids.last, request - 1))


def outline(db: Database, place: Place, ids: IdRange, limit: int) -> list[Entry]:
    """The newest visible messages of a range, oldest first."""
    size = "length(CAST(text || coalesce(description, '') AS BLOB))"
    rows = db.each(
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
    names = db.row(
        "SELECT name, username FROM names WHERE chat = :chat AND member = :member "
        "ORDER BY last_used DESC LIMIT 1",
        values,
    )
    name, username = names or ("", "")
    forms = [re.escape(name)] if len(name) > 1 else []
    forms += [f"(?i:@{re.escape(username)})"] if username else []
    call = re.compile(rf"(?<!\w)(?:{'|'.join(forms) or '(?!)'})(?!\w)", re.ASCII)
    parent = "SELECT sender FROM messages WHERE key = visible.key - visible.id + visible.reply_to"
    rows = db.each(
        f"SELECT id, text, ({parent}) FROM visible WHERE {HERE} AND {IN_RANGE} "
        "AND sender != :member AND kind != 'bot' ORDER BY key",
        values,
    )
    return [id for id, text, answered in rows if answered == member or call.search(text)]
