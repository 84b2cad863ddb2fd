"""Exact look-ups in one chat: the messages that fit a query, a message's neighbours, a thread."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from itertools import islice, starmap
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.keys import (
    END_OF_TIME,
    HIGHEST_ID,
    ITS_KEY,
    LOWEST_ID,
    WITH_ID,
    KeyRange,
    key_of,
    key_range,
)
from tuppence.archive.searching.search_index import any_of, look_up, sent_by
from tuppence.archive.searching.words import SEARCHED_TEXT, searchable, spaced, stems, terms
from tuppence.archive.talk import messages
from tuppence.core.chat import MediaKind, Message
from tuppence.core.errors import ToolFailure

COUNTED = 200
"""Matches beyond those returned are counted up to this many."""
LONGEST_QUERY = 500  # characters
MOST_NAMESAKES = 50
READ_AT_ONCE = 500  # messages

QUOTED = re.compile(r'["“„«「『]([^"“”„«»「」『』]+)["“”»」』]')

# The parameters of these are the fields of a `Query`.
READABLE = f"""
    SELECT key, id, date, sender, coalesce(key - id + reply_to, 0), {SEARCHED_TEXT} FROM visible
    WHERE id >= :earliest AND id NOT IN (SELECT value FROM json_each(:without))
"""
FITS_THE_FILTERS = """
    date >= :since AND date < :until AND id < :before
    AND (:senders IS NULL OR sender IN (SELECT value FROM json_each(:senders)))
    AND (:attachment IS NULL OR media ->> 'kind' = :attachment)
"""
AMONG_KEYS = "key IN (SELECT value FROM json_each(:keys))"


class BadQuery(ToolFailure):
    """The message says what to write instead."""


@dataclass(frozen=True)
class Query:
    """A message must fit every part that is given."""

    chat: int
    words: str = ""
    senders: tuple[int, ...] | None = None
    since: int = 0
    until: int = END_OF_TIME  # exclusive
    attachment: MediaKind | None = None
    before: int = HIGHEST_ID  # a message's id, exclusive
    without: frozenset[int] = frozenset()  # the ids of messages to leave out
    earliest: int = LOWEST_ID  # the id below which all are left out

    def __post_init__(self) -> None:
        if len(self.words) > LONGEST_QUERY:
            raise BadQuery(
                f"A search may have at most {LONGEST_QUERY} characters; use a few telling words."
            )

    def span(self, db: Database) -> KeyRange:
        return key_range(db, self.chat, self.since, self.until, self.before, self.earliest)

    @property
    def is_exact(self) -> bool:
        """Whether it has no words outside quotation marks."""
        return not QUOTED.sub("", self.words).strip()

    @property
    def conditions(self) -> list[str]:
        """What the index can tell of the filters."""
        conditions = [] if self.senders is None else [sent_by(self.senders)]
        return [*conditions, any_of(f":{self.attachment}")] if self.attachment else conditions


class Match(NamedTuple):
    """What a search needs to know of a visible message."""

    key: int
    id: int
    date: int
    sender: int
    parent: int  # the key of what it replies to, or 0
    text: str


class Found(NamedTuple):
    messages: list[Message]  # oldest first; from `recall`, the best first
    left_out: int = 0  # COUNTED means at least that many
    complete: bool = True  # False: older messages were passed over, since the index is being built


def search(db: Database, query: Query, limit: int) -> Found:
    """The newest messages that hold all the words. Punctuation is no syntax, except for quotes."""
    hits, complete = matches(db, query)
    return _found(db, query, [hit.id for hit in islice(hits, limit + COUNTED)], limit, complete)


def count(
    db: Database, query: Query, group_of: Callable[[Match], object]
) -> tuple[Counter[int], bool]:
    """Does `matches`, and counts each group. The id of a group's newest message stands for it."""
    hits, complete = matches(db, query)
    newest: dict[object, int] = {}
    return Counter(newest.setdefault(group_of(hit), hit.id) for hit in hits), complete


def matches(db: Database, query: Query) -> tuple[Iterator[Match], bool]:
    """The hits, newest first and read as they are asked for, and whether they are complete."""
    keys = query.span(db)
    pieces = [*QUOTED.findall(query.words), *QUOTED.sub(" ", query.words).split()]
    conditions = [any_of(term) for piece in pieces for term in terms(piece)]
    if pieces and not conditions:  # Punctuation alone matches nothing.
        return iter(()), True
    if not (condition := " AND ".join(conditions + query.conditions)):
        in_range = f"{FITS_THE_FILTERS} AND key BETWEEN :first AND :last ORDER BY key DESC"
        return read(db, query, in_range, **keys._asdict()), True
    postings = look_up(db, keys, [condition])
    # The index does not know the order of words.
    phrases = [spaced(stems(piece)) for piece in pieces if len(stems(piece)) > 1]
    hits = (
        hit
        for hit in fitting(db, query, postings.keys[condition][::-1])
        if all(phrase in spaced(stems(hit.text)) for phrase in phrases)
    )
    return hits, postings.complete


def fitting(db: Database, query: Query, keys: Sequence[int]) -> Iterator[Match]:
    """The messages with these keys that fit the query's filters."""
    condition = f"{FITS_THE_FILTERS} AND {AMONG_KEYS} ORDER BY key DESC"
    for start in range(0, len(keys), READ_AT_ONCE):
        yield from read(db, query, condition, keys=list(keys[start : start + READ_AT_ONCE]))


def read(db: Database, query: Query, condition: str, **values: object) -> Iterator[Match]:
    """The messages that the query's asker may read, and that some SQL is true of."""
    return starmap(Match, db.each(f"{READABLE} AND {condition}", vars(query) | values))


def neighbours(db: Database, query: Query, id: int, most: int) -> list[Match]:
    """A message amid the others of its topic, in order."""
    here = f"chat = :chat AND topic = (SELECT topic FROM visible WHERE {WITH_ID})"
    before = f"{here} AND key < {ITS_KEY} ORDER BY key DESC LIMIT :most / 2"
    after = f"{here} AND key >= {ITS_KEY} ORDER BY key LIMIT :most"
    hits = list(read(db, query, before, id=id, most=most))[::-1]
    return [*hits, *read(db, query, after, id=id, most=most - len(hits))]


def around(db: Database, query: Query, id: int, limit: int) -> Found:
    return _found(db, query, [hit.id for hit in neighbours(db, query, id, limit)], limit)


def thread(db: Database, query: Query, id: int, limit: int) -> Found:
    """All that replies link to a message, either way. If that is too much, the nearest to it."""
    its_key = key_of("linked.id")
    linked = f"""
        WITH RECURSIVE linked (id) AS (
            SELECT :id
            UNION SELECT reply_to FROM linked
                CROSS JOIN messages ON key = {its_key} WHERE reply_to IS NOT NULL
            UNION SELECT reply.id FROM linked
                CROSS JOIN messages reply ON chat = :chat AND reply_to = linked.id
            LIMIT :most + 1
        )
        SELECT visible.id FROM linked CROSS JOIN visible ON key = {its_key}
        WHERE visible.id >= :earliest LIMIT :most
    """
    return _found(db, query, db.column(linked, **vars(query), id=id, most=limit + COUNTED), limit)


def members(db: Database, chat: int, who: str, *, partly: bool = True) -> tuple[int, ...]:
    """Who has this id, or ever had this @username or name; failing that, whose name holds it."""
    who = who.strip()
    name = "" if who.startswith("@") else searchable(who).strip()
    is_theirs = """
        CAST(member AS TEXT) = :who OR name = :who OR trim(spelled) = nullif(:name, '')
        OR (username != '' AND username = ltrim(:who, '@') COLLATE NOCASE)"""
    is_part = "instr(' ' || spelled || ' ', ' ' || nullif(:name, '') || ' ')"

    def find(condition: str) -> tuple[int, ...]:
        query = (
            f"SELECT member FROM names WHERE chat = :chat AND ({condition}) "
            f"GROUP BY member ORDER BY max(last_used) DESC LIMIT {MOST_NAMESAKES}"
        )
        return tuple(db.column(query, chat=chat, who=who, name=name))

    return find(is_theirs) or (find(is_part) if partly else ())


def period(since: str | None, until: str | None, zone: tzinfo) -> tuple[int, int]:
    """From the start of one day or minute, as people write them, to the end of another."""

    def moment(text: str, later: timedelta = timedelta()) -> int:
        time = datetime.fromisoformat(text.strip())
        return int((time.replace(tzinfo=time.tzinfo or zone) + later).timestamp())

    unit = timedelta(minutes=1) if until and ":" in until else timedelta(days=1)
    try:
        return moment(since) if since else 0, moment(until, unit) if until else END_OF_TIME
    except (ValueError, OverflowError):
        raise BadQuery("Write a time as 2025-12-31 or 2025-12-31 18:30.") from None


def _found(db: Database, query: Query, ids: list[int], limit: int, complete: bool = True) -> Found:
    shown = messages.get(db, query.chat, ids[:limit])
    return Found(list(shown.values()), len(ids[limit:]), complete)
