"""Exact look-ups in one chat: the messages that fit a query, a message's neighbours, a thread."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from itertools import islice
from typing import NamedTuple

from tuppence.archive import messages
from tuppence.archive.connection import Row
from tuppence.archive.database import Database
from tuppence.archive.keys import HIGHEST_ID, LOWEST_ID, key_of
from tuppence.archive.messages import FIELDS
from tuppence.archive.searching.search_index import any_of, attachment_term, look_up, sender_term
from tuppence.archive.searching.stretches import Keys
from tuppence.archive.searching.words import SEARCHED_TEXT, searchable, spaced, stems, terms
from tuppence.core.chat import DAY, MediaKind, Message

COUNTED = 200
"""Matches beyond those returned are counted up to this many."""
LONGEST_QUERY = 500  # characters
MOST_NAMESAKES = 50
END_OF_TIME = 2**40
READ_AT_ONCE = 500  # messages

QUOTED = re.compile(r'["“„«「『]([^"“”„«»「」『』]+)["“”»」』]')

# The parameters of these are the fields of a `Query`.
IS_NEW = "id >= :earliest AND id NOT IN (SELECT value FROM json_each(:without))"
FITS_THE_FILTERS = """
    date >= :since AND date < :until AND id < :before
    AND (:senders IS NULL OR sender IN (SELECT value FROM json_each(:senders)))
    AND (:attachment IS NULL OR media ->> 'kind' = :attachment)
"""
FITTING = f"""
    SELECT key, id, date, sender, {SEARCHED_TEXT} FROM visible WHERE {IS_NEW} AND {FITS_THE_FILTERS}
"""
AMONG_KEYS = f"{FITTING} AND key IN (SELECT value FROM json_each(:keys)) ORDER BY key DESC"
IN_A_RANGE = f"{FITTING} AND key BETWEEN :first AND :last ORDER BY key DESC"


class BadQuery(ValueError):
    """The message says what to write instead."""


@dataclass(frozen=True)
class Query:
    """A message must fit every part that is given."""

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

    def span(self, db: Database, chat: int) -> Keys:
        return key_range(db, chat, self.since, self.until, self.before, self.earliest)

    @property
    def is_exact(self) -> bool:
        """Whether it has no words outside quotation marks."""
        return not QUOTED.sub("", self.words).strip()

    @property
    def condition(self) -> str:
        """What the index can tell of the filters, or "" if nothing."""
        conditions = [] if self.senders is None else [any_of(map(sender_term, self.senders))]
        if self.attachment:
            conditions.append(any_of([attachment_term(self.attachment)]))
        return " AND ".join(conditions)


class Found(NamedTuple):
    messages: list[Message]  # oldest first; from `recall`, the best first
    left_out: int = 0  # COUNTED means at least that many
    complete: bool = True  # False: older messages were passed over, since the index is being built

    @property
    def rest(self) -> str:
        return f"{COUNTED} or more" if self.left_out >= COUNTED else str(self.left_out)


class Match(NamedTuple):
    key: int
    id: int
    date: int
    sender: int


class Counts(NamedTuple):
    by_sender: Counter[int]
    by_day: Counter[str]  # as 2025-12-31
    newest: dict[int, int]  # by sender, the id of a message of theirs
    complete: bool


def search(db: Database, chat: int, query: Query, limit: int) -> Found:
    """The newest messages that hold all the words. Punctuation is no syntax, except for quotes."""
    with db.snapshot():
        found, complete = _matches(db, chat, query)
        ids = [match.id for match in islice(found, limit + COUNTED)]
        return _found(db, chat, ids, limit)._replace(complete=complete)


def count(db: Database, chat: int, query: Query, zone: tzinfo) -> Counts:
    """Counts all the messages that `search` could find."""
    with db.snapshot():
        found, complete = _matches(db, chat, query)
        counts = Counts(Counter(), Counter(), {}, complete)
        for _, id, date, sender in found:
            counts.by_sender[sender] += 1
            counts.by_day[str(datetime.fromtimestamp(date, zone).date())] += 1
            counts.newest.setdefault(sender, id)
    return counts


def matches(db: Database, chat: int, query: Query) -> Iterator[Match]:
    """The messages that fit a query, newest first, read as they are asked for."""
    return _matches(db, chat, query)[0]


def _matches(db: Database, chat: int, query: Query) -> tuple[Iterator[Match], bool]:
    """Those, and whether the whole chat is covered."""
    keys = query.span(db, chat)
    pieces = [*QUOTED.findall(query.words), *QUOTED.sub(" ", query.words).split()]
    conditions = [any_of([term]) for piece in pieces for term in terms(piece)]
    if pieces and not conditions:  # Punctuation alone matches nothing.
        return iter(()), True
    if not (condition := " AND ".join(filter(None, [*conditions, query.condition]))):
        return _saying([], db.each(IN_A_RANGE, vars(query) | keys._asdict())), True
    postings = look_up(db, keys, [condition])
    candidates = postings.keys[condition][::-1]
    rows = (
        row
        for start in range(0, len(candidates), READ_AT_ONCE)
        for row in db.rows(
            AMONG_KEYS, vars(query) | {"keys": list(candidates[start : start + READ_AT_ONCE])}
        )
    )
    return _saying([piece for piece in pieces if len(stems(piece)) > 1], rows), postings.complete


def _saying(phrases: Sequence[str], rows: Iterable[Row]) -> Iterator[Match]:
    """The rows that hold all these phrases. The index does not know the order of words."""
    wanted = [spaced(stems(phrase)) for phrase in phrases]
    for *match, text in rows:
        if all(phrase in spaced(stems(text)) for phrase in wanted):
            yield Match(*match)


def around(db: Database, chat: int, id: int, limit: int) -> Found:
    """A message and its neighbours in its topic."""
    middle = messages.get(db, chat, [id]).get(id)
    if not middle:
        return Found([])
    before = messages.newest(db, middle.place, limit // 2, before=id)
    after = db.rows(
        f"SELECT {FIELDS} FROM visible WHERE {messages.HERE} AND key >= {key_of(':id')} "
        "ORDER BY key LIMIT :most",
        {**middle.place._asdict(), "id": id, "most": limit - len(before)},
    )
    return Found([*before, *map(messages.to_message, after)])


def thread(db: Database, chat: int, id: int, limit: int) -> Found:
    """All that replies link to a message, either way. If that is too much, the nearest to it."""
    rows = db.rows(
        f"""
        WITH RECURSIVE linked (id) AS (
            SELECT :id
            UNION SELECT reply_to FROM linked
                CROSS JOIN messages ON key = {key_of("linked.id")} WHERE reply_to IS NOT NULL
            UNION SELECT reply.id FROM linked
                CROSS JOIN messages reply ON chat = :chat AND reply_to = linked.id
            LIMIT :most + 1
        )
        SELECT visible.id FROM linked CROSS JOIN visible ON key = {key_of("linked.id")}
        LIMIT :most
        """,
        {"chat": chat, "id": id, "most": limit + COUNTED},
    )
    return _found(db, chat, [row[0] for row in rows], limit)


def members(db: Database, chat: int, who: str, *, partly: bool = True) -> tuple[int, ...]:
    """Who has this id, or ever had this @username or name; failing that, whose name holds it."""
    who = who.strip()
    name = "" if who.startswith("@") else searchable(who).strip()
    rows = db.rows(
        """
        SELECT member,
            CAST(member AS TEXT) = :who OR name = :who OR trim(spelled) = :spelled
            OR (username != '' AND username = :handle COLLATE NOCASE) AS exact
        FROM names WHERE chat = :chat
        AND (exact OR (:partly AND instr(' ' || spelled || ' ', ' ' || :spelled || ' ')))
        ORDER BY exact DESC, last_used DESC LIMIT :most
        """,
        {
            "chat": chat,
            "who": who,
            "handle": who.removeprefix("@"),
            "spelled": name or None,
            "partly": partly,
            "most": MOST_NAMESAKES,
        },
    )
    best = [row for row in rows if row["exact"]] or rows
    return tuple(dict.fromkeys(row["member"] for row in best))


def period(since: str | None, until: str | None, zone: tzinfo) -> tuple[int, int]:
    """From the start of one day or minute, as people write them, to the end of another."""
    start = _bounds(since, zone)[0] if since else 0
    end = _bounds(until, zone)[1] if until else END_OF_TIME
    return start, end


def _bounds(text: str, zone: tzinfo) -> tuple[int, int]:
    try:
        start = datetime.fromisoformat(text.strip())
        start = start.replace(tzinfo=start.tzinfo or zone)
        end = start + (timedelta(minutes=1) if ":" in text else timedelta(days=1))
        return int(start.timestamp()), int(end.timestamp())
    except (ValueError, OverflowError):
        raise BadQuery("Write a time as 2025-12-31 or 2025-12-31 18:30.") from None


def key_range(
    db: Database,
    chat: int,
    since: int = 0,
    until: int = END_OF_TIME,
    before: int = HIGHEST_ID,
    earliest: int = LOWEST_ID,
) -> Keys:
    """Keys that span all of the chat's messages of that time between those ids, and some others."""
    row = db.rows(
        f"SELECT coalesce(max(min(first), {key_of(earliest)}), 0), "
        f"coalesce(min(max(last), {key_of(before)} - 1), 0) "
        "FROM days WHERE chat = :chat AND day BETWEEN :first AND :last",
        {"chat": chat, "first": since // DAY, "last": (until - 1) // DAY},
    )[0]
    return Keys(*row)


def _found(db: Database, chat: int, ids: list[int], limit: int) -> Found:
    return Found(list(messages.get(db, chat, ids[:limit]).values()), len(ids[limit:]))
