"""What a chat holds in a period: its messages, their figures, and the stretches still unread."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tuppence.archive.database import Database, Row
from tuppence.archive.keys import END_OF_TIME, LOWEST_ID, between, key_range
from tuppence.archive.talk.messages import HERE
from tuppence.core.chat import DAY, MINUTE, IdRange, Place

IN_RANGE = between(":first", ":last")
NO_MESSAGES = IdRange(0, -1)
FIRST_PERIOD = 7 * DAY  # for a member who has never spoken
# Words that are this recent, with this little said since, are a greeting on coming back.
GREETING_AGE = 10 * MINUTE
GREETING_ANSWERS = 10
MOST_LINES = 999  # of a stretch, so that a line's number is one token
BYTES_A_TOKEN = 3
FRAMING = 5  # tokens of a line


class Stretch(NamedTuple):
    """Neighbouring messages of one place that fit one request."""

    place: Place
    ids: IdRange
    messages: int
    tokens: int  # a guess
    since: int  # the dates of the first and the last
    until: int


class Talk(NamedTuple):
    """The figures of a period, in all of a chat's topics."""

    messages: int
    since: int
    until: int
    unheard: int  # voice messages that have no transcript
    topics: list[int]  # the busiest first
    speakers: list[tuple[str, int]]  # each member's name and their messages, the most first


def ids_between(db: Database, chat: int, since: int, until: int) -> IdRange:
    """From the chat's first message of a time to its last."""
    values = (*key_range(db, chat, since, until), since, until)
    query = "SELECT id FROM messages WHERE key BETWEEN ? AND ? AND date >= ? AND date < ?"
    first = db.value(f"{query} ORDER BY key LIMIT 1", values)
    last = db.value(f"{query} ORDER BY key DESC LIMIT 1", values)
    return NO_MESSAGES if first is None else IdRange(first, last)


def missed_by(db: Database, chat: int, member: int, request: int, task: int) -> IdRange:
    """The messages since a member last spoke or was caught up. It may scan a whole chat."""
    values = {"chat": chat, "member": member, "request": request, "task": task}
    earlier = f"FROM messages WHERE {between(LOWEST_ID, ':request')}"
    now = db.value(f"SELECT date {earlier} ORDER BY key DESC LIMIT 1", values) or 0
    # Commands are hidden, and do not count.
    last_said = (
        f"SELECT id {earlier} AND id != :request AND date <= :until AND sender = :member "
        "AND NOT hidden ORDER BY key DESC LIMIT 1"
    )
    last = db.value(last_said, values | {"until": END_OF_TIME})
    answers = f"SELECT 1 FROM visible WHERE {between(':last + 1', ':request - 1')} LIMIT :most"
    if len(db.rows(answers, values | {"last": last, "most": GREETING_ANSWERS})) < GREETING_ANSWERS:
        last = db.value(last_said, values | {"until": now - GREETING_AGE}) or last
    query = "SELECT last FROM caught_up WHERE (chat, member) = (:chat, :member) AND task != :task"
    if seen := {last, db.value(query, values)} - {None}:
        return IdRange(max(seen) + 1, request - 1)
    return before(request, ids_between(db, chat, now - FIRST_PERIOD, END_OF_TIME))


def note_caught_up(db: Database, chat: int, member: int, last: int, task: int) -> None:
    query = "INSERT INTO caught_up VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE"
    db.run(f"{query} SET last = ?3, task = ?4 WHERE last < ?3", (chat, member, last, task))


def before(request: int, ids: IdRange) -> IdRange:
    return IdRange(ids.first, min(ids.last, request - 1))


def unread(
    db: Database, place: Place, ids: IdRange, tokens: int, read: Iterable[IdRange] = ()
) -> Iterator[Stretch]:
    """Cuts up the messages of a range that lie in none of those that were `read`, newest first."""
    size = f"length(CAST(text || coalesce(description, '') AS BLOB)) / {BYTES_A_TOKEN} + {FRAMING}"
    query = (
        f"WITH newest AS (SELECT id, date, {size} AS size FROM visible WHERE {HERE} AND {IN_RANGE} "
        f"ORDER BY key DESC LIMIT {MOST_LINES}) "
        "SELECT min(id), max(id), count(*), sum(size), min(date), max(date) FROM "
        "(SELECT *, sum(size) OVER (ORDER BY id DESC) - size AS used FROM newest) "
        "WHERE used < :tokens HAVING count(*)"
    )
    values = place._asdict() | {"last": ids.last, "tokens": tokens}
    newest_first = sorted(read, key=lambda covered: -covered.last)
    for covered in [*newest_first, IdRange(LOWEST_ID, ids.first - 1)]:
        while row := db.row(query, values | {"first": covered.last + 1}):
            yield Stretch(place, IdRange(*row[:2]), *row[2:])
            values["last"] = row[0] - 1
        values["last"] = min(values["last"], covered.first - 1)


def talk(db: Database, chat: int, ids: IdRange) -> Talk:
    def select(columns: str, rest: str = "") -> list[Row]:
        query = f"SELECT {columns} FROM visible WHERE {IN_RANGE} {rest}"
        return db.rows(query, chat=chat, **ids._asdict())

    unheard = "description IS NULL AND media ->> 'kind' IN ('voice', 'video_note')"
    [totals] = select(f"count(*), min(date), max(date), count(*) FILTER (WHERE {unheard})")
    topics = select("topic", "GROUP BY topic ORDER BY count(*) DESC")
    # Beside max(), SQLite takes the name from the newest message.
    speakers = select(
        "name, count(*), max(key)", "AND kind != 'bot' GROUP BY sender ORDER BY 2 DESC"
    )
    return Talk._make([*totals, [row[0] for row in topics], [row[:2] for row in speakers]])


def calling(db: Database, chat: int, ids: IdRange, member: int) -> list[int]:
    """The ids of people's messages that reply to the member, or hold their name or @username."""
    values = {"chat": chat, "member": member, **ids._asdict()}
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
        f"SELECT id, text, ({parent}) FROM visible WHERE {IN_RANGE} "
        "AND sender != :member AND kind != 'bot' ORDER BY key",
        values,
    )
    return [id for id, text, answered in rows if answered == member or call.search(text)]
