"""Exact look-ups in one chat: the messages that fit a query, a message's neighbours, a thread."""

import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from itertools import islice
from typing import NamedTuple

from tuppence.archive import messages
from tuppence.archive.database import Database
from tuppence.archive.messages import FIELDS, HIGHEST_ID, KEY_OF_ID_ZERO
from tuppence.archive.searching import search_index
from tuppence.archive.searching.search_index import BLOCK_BITS, Postings
from tuppence.archive.searching.stretches import Keys, key_of_id_zero
from tuppence.archive.searching.words import SEARCHED_TEXT, searchable, stems, terms
from tuppence.core.chat import DAY, MediaKind, Message

COUNTED = 200
"""Matches beyond those returned are counted up to this many."""
LONGEST_QUERY = 500  # characters
MOST_NAMESAKES = 50
END_OF_TIME = 2**40
QUARTER_HOUR = 900  # In every zone, days start at a whole number of these.

QUOTED = re.compile(r'["“„«「『]([^"“”„«»「」『』]+)["“”»」』]')

FITS_THE_FILTERS = """
    date >= :since AND date < :until AND id < :before
    AND (:senders IS NULL OR sender IN (SELECT value FROM json_each(:senders)))
    AND (:attachment IS NULL OR json_extract(media, '$.kind') = :attachment)
"""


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

    def __post_init__(self) -> None:
        if len(self.words) > LONGEST_QUERY:
            raise BadQuery(
                f"A search may have at most {LONGEST_QUERY} characters; use a few telling words."
            )

    @property
    def is_exact(self) -> bool:
        """Whether it has no words outside quotation marks."""
        return not QUOTED.sub("", self.words).strip()

    @property
    def required_terms(self) -> list[list[str]]:
        """In the index, a message that fits the filters has one term of each group."""
        groups = []
        if self.senders is not None:
            groups.append([search_index.sender_term(sender) for sender in self.senders])
        if self.attachment:
            groups.append([search_index.attachment_term(self.attachment)])
        return groups

    @property
    def filters(self) -> dict[str, object]:
        """The parameters of FITS_THE_FILTERS."""
        return {
            "since": self.since,
            "until": self.until,
            "before": self.before,
            "senders": None if self.senders is None else str(list(self.senders)),
            "attachment": self.attachment,
        }


class Found(NamedTuple):
    messages: list[Message]  # oldest first; from `recall`, the best first
    left_out: int = 0  # COUNTED means at least that many
    complete: bool = True  # False: older messages were passed over, since the index is being built

    @property
    def rest(self) -> str:
        return f"{COUNTED} or more" if self.left_out >= COUNTED else str(self.left_out)


class Match(NamedTuple):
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
        matches, complete = _matches(db, chat, query)
        with closing(matches):
            ids = [match.id for match in islice(matches, limit + COUNTED)]
        return _found(db, chat, ids, limit)._replace(complete=complete)


def count(db: Database, chat: int, query: Query, zone: tzinfo) -> Counts:
    """Counts all the messages that `search` could find."""
    by_quarter = Counter[int]()
    with db.snapshot():
        matches, complete = _matches(db, chat, query)
        counts = Counts(Counter(), Counter(), {}, complete)
        for id, date, sender in matches:
            counts.by_sender[sender] += 1
            counts.newest.setdefault(sender, id)
            by_quarter[date // QUARTER_HOUR] += 1
    for quarter, number in by_quarter.items():
        day = datetime.fromtimestamp(quarter * QUARTER_HOUR, zone).date()
        counts.by_day[day.isoformat()] += number
    return counts


def _matches(db: Database, chat: int, query: Query) -> tuple[Generator[Match, None, None], bool]:
    """The messages that fit a query, newest first, and whether the whole chat is covered."""
    keys = keys_for(db, chat, query)
    pieces = [*QUOTED.findall(query.words), *QUOTED.sub(" ", query.words).split()]
    phrases = [_spaced(words) for piece in pieces if (words := stems(piece))]
    groups = [[term] for piece in pieces for term in terms(piece)] + query.required_terms
    if pieces and not phrases:  # Punctuation alone matches nothing.
        groups.append([])
    if not groups:
        return _read(db, "key BETWEEN :first AND :last", [keys._asdict()], query, phrases), True
    postings = search_index.look_up(db, keys, {term for group in groups for term in group})
    batches = ({"keys": str(batch)} for batch in _candidates(postings, groups))
    where = "key IN (SELECT value FROM json_each(:keys))"
    return _read(db, where, batches, query, phrases), postings.complete


def _candidates(postings: Postings, groups: Sequence[Sequence[str]]) -> Iterator[list[int]]:
    """The keys of the messages that the index has under all the groups, newest block first."""
    blocks = {block for term in groups[0] for block in postings.by_term[term]}
    for block in sorted(blocks, reverse=True):
        first, *others = (
            {offset for term in group for offset in postings.by_term[term].get(block, ())}
            for group in groups
        )
        if offsets := first.intersection(*others):
            yield [(block << BLOCK_BITS) + offset for offset in offsets]


def _read(
    db: Database,
    where: str,
    batches: Iterable[Mapping[str, object]],
    query: Query,
    phrases: Sequence[str],
) -> Generator[Match, None, None]:
    """The visible candidates that really fit: the index does not know the order of words."""
    sql = (
        f"SELECT id, date, sender, {SEARCHED_TEXT if phrases else 'NULL'} FROM visible "
        f"WHERE {where} AND {FITS_THE_FILTERS} ORDER BY key DESC"
    )
    for batch in batches:
        with closing(db.each(sql, {**batch, **query.filters})) as rows:
            for id, date, sender, text in rows:
                said = _spaced(stems(text)) if phrases else ""
                if id not in query.without and all(phrase in said for phrase in phrases):
                    yield Match(id, date, sender)


def _spaced(words: Sequence[str]) -> str:
    return f" {' '.join(words)} "


def around(db: Database, chat: int, id: int, limit: int) -> Found:
    """A message and its neighbours in its topic."""
    middle = messages.get(db, chat, [id]).get(id)
    if not middle:
        return Found([])
    before = messages.newest(db, middle.place, limit // 2, before=id)
    after = db.rows(
        f"SELECT {FIELDS} FROM visible WHERE {messages.HERE} AND key >= {KEY_OF_ID_ZERO} + :id "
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
                CROSS JOIN messages ON key = {KEY_OF_ID_ZERO} + linked.id WHERE reply_to IS NOT NULL
            UNION SELECT reply.id FROM linked
                CROSS JOIN messages reply ON chat = :chat AND reply_to = linked.id
            LIMIT :most + 1
        )
        SELECT visible.id FROM linked CROSS JOIN visible ON key = {KEY_OF_ID_ZERO} + linked.id
        LIMIT :most
        """,
        {"chat": chat, "id": id, "most": limit + COUNTED},
    )
    return _found(db, chat, [row[0] for row in rows], limit)


def members(db: Database, chat: int, who: str, *, partly: bool = True) -> tuple[int, ...]:
    """Who has this id, or ever had this @username or name; failing that, whose name holds it."""
    who = who.strip()
    spelled = "" if who.startswith("@") else searchable(who).strip()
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
            "spelled": spelled or None,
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


def key_range(db: Database, chat: int, since: int = 0, until: int = END_OF_TIME) -> Keys:
    """Keys that span all of the chat's messages from that time, and some others."""
    row = db.rows(
        "SELECT coalesce(min(first), 0), coalesce(max(last), 0) FROM days "
        "WHERE chat = ? AND day BETWEEN ? AND ?",
        (chat, since // DAY, (until - 1) // DAY),
    )[0]
    return Keys(*row)


def keys_for(db: Database, chat: int, query: Query) -> Keys:
    """Keys that span all the messages which may fit the query."""
    first, last = key_range(db, chat, query.since, query.until)
    return Keys(first, min(last, key_of_id_zero(first) + query.before - 1))


def _found(db: Database, chat: int, ids: list[int], limit: int) -> Found:
    return Found(list(messages.get(db, chat, ids[:limit]).values()), len(ids[limit:]))
