"""Looking things up in one chat. No query reads more of it than its answer needs, however large the chat is."""

from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from tuppence.archive import hiding, messages
from tuppence.archive.database import Database
from tuppence.archive.messages import FIELDS, KEY_OF_ID_ZERO
from tuppence.archive.words import searchable
from tuppence.core.chat import Message

COUNTED = 200
"""Matches beyond those returned are counted up to this many."""
LONGEST_QUERY = 200  # characters
MOST_NAMESAKES = 50
END_OF_TIME = 2**40


class BadQuery(ValueError):
    """The message says what to write instead."""


@dataclass(frozen=True)
class Query:
    """A message must fit every part that is given."""

    words: str = ""
    senders: tuple[int, ...] | None = None
    since: int = 0
    until: int = END_OF_TIME  # exclusive


class Found(NamedTuple):
    messages: list[Message]  # oldest first
    left_out: int = 0  # COUNTED means at least that many

    @property
    def rest(self) -> str:
        return f"{COUNTED} or more" if self.left_out >= COUNTED else str(self.left_out)


def search(db: Database, chat: int, query: Query, limit: int) -> Found:
    """The newest matches. Each piece of `words` between spaces is a phrase, so punctuation is never syntax."""
    if len(query.words) > LONGEST_QUERY:
        raise BadQuery(
            f"A search may have at most {LONGEST_QUERY} characters; use a few telling words."
        )
    terms = [
        f'words:"{words}"' for piece in query.words.split() if (words := searchable(piece).strip())
    ]
    senders = [
        f"id{id}".replace("-", "n")
        for id in query.senders or ()
        if not hiding.is_ignored(db, chat, id)
    ]
    if (query.words.strip() and not terms) or (query.senders is not None and not senders):
        return Found([])
    if senders:
        terms.append(f"sender:({' OR '.join(senders)})")
    db.run("SAVEPOINT search")  # One snapshot, in case an erasure changes indexes meanwhile.
    try:
        if terms:
            index = f"search_{db.value('SELECT number, max(reach) FROM indexes')}"
            source, key = f"{index}(:match) hit CROSS JOIN visible ON key = hit.rowid", "hit.rowid"
        else:
            source, key = "visible", "key"
        rows = db.rows(
            f"SELECT id FROM {source} WHERE {key} BETWEEN :first AND :last AND date >= :since AND date < :until "
            f"ORDER BY {key} DESC LIMIT :most",
            {
                **key_range(db, chat, query.since, query.until)._asdict(),
                "match": " AND ".join(terms),
                "since": query.since,
                "until": query.until,
                "most": limit + COUNTED,
            },
        )
    finally:
        db.run("RELEASE search")
    return _found(db, chat, [row[0] for row in rows], limit)


def around(db: Database, chat: int, id: int, limit: int) -> Found:
    """A message and its neighbours in its topic."""
    if not (middle := messages.get(db, chat, [id]).get(id)):
        return Found([])
    before = messages.newest(db, middle.place, limit // 2, before=id)
    after = db.rows(
        f"SELECT {FIELDS} FROM visible WHERE {messages.HERE} AND key >= {KEY_OF_ID_ZERO} + :id "
        "ORDER BY key LIMIT :most",
        {**middle.place._asdict(), "id": id, "most": limit - len(before)},
    )
    return Found([*before, *map(messages.to_message, after)])


def thread(db: Database, chat: int, id: int, limit: int) -> Found:
    """All that is linked to a message by replies, in either direction. If that is too much, the nearest to it."""
    rows = db.rows(
        f"""
        WITH RECURSIVE linked (id) AS (
            SELECT :id
            UNION SELECT reply_to FROM linked CROSS JOIN messages ON key = {KEY_OF_ID_ZERO} + linked.id
                WHERE reply_to IS NOT NULL
            UNION SELECT reply.id FROM linked CROSS JOIN messages reply ON chat = :chat AND reply_to = linked.id
            LIMIT :most + 1
        )
        SELECT visible.id FROM linked CROSS JOIN visible ON key = {KEY_OF_ID_ZERO} + linked.id LIMIT :most
        """,
        {"chat": chat, "id": id, "most": limit + COUNTED},
    )
    return _found(db, chat, [row[0] for row in rows], limit)


def members(db: Database, chat: int, who: str, *, partly: bool = True) -> tuple[int, ...]:
    """Who has this id, or ever had this @username or name; failing that, whose name holds it."""
    who = who.strip()
    spelled = searchable(who).strip()
    rows = db.rows(
        """
        SELECT member, CAST(member AS TEXT) = :who OR name = :who OR (username != '' AND username = :handle
            COLLATE NOCASE) OR trim(spelled) = :spelled AS exact
        FROM names WHERE chat = :chat AND (exact OR (:partly AND instr(' ' || spelled || ' ', ' ' || :spelled || ' ')))
        ORDER BY exact DESC, last_used DESC LIMIT :most
        """,
        {
            "chat": chat,
            "who": who,
            "handle": who.removeprefix("@"),
            "spelled": None if who.startswith("@") else spelled or None,
            "partly": partly,
            "most": MOST_NAMESAKES,
        },
    )
    return tuple(
        {row["member"]: None for row in rows if bool(row["exact"]) == bool(rows[0]["exact"])}
    )


def period(since: str | None, until: str | None, zone: tzinfo) -> tuple[int, int]:
    """From the start of one day or minute, as people write them, to the end of another."""
    return _bounds(since, zone)[0] if since else 0, _bounds(until, zone)[
        1
    ] if until else END_OF_TIME


def _bounds(text: str, zone: tzinfo) -> tuple[int, int]:
    try:
        start = datetime.fromisoformat(text := text.strip())
        start = start.replace(tzinfo=start.tzinfo or zone)
        end = start + (timedelta(minutes=1) if ":" in text else timedelta(days=1))
        return int(start.timestamp()), int(end.timestamp())
    except (ValueError, OverflowError):
        raise BadQuery("Write a time as 2025-12-31 or 2025-12-31 18:30.") from None


class Keys(NamedTuple):
    first: int
    last: int  # 0: there are none


def key_range(db: Database, chat: int, since: int = 0, until: int = END_OF_TIME) -> Keys:
    """Holds all of the chat's messages from that time, and some others."""
    query = "SELECT coalesce(min(first), 0), coalesce(max(last), 0) FROM days WHERE chat = ? AND day BETWEEN ? AND ?"
    return Keys(*db.rows(query, (chat, since // 86400, (until - 1) // 86400))[0])


def _found(db: Database, chat: int, ids: list[int], limit: int) -> Found:
    return Found(list(messages.get(db, chat, ids[:limit]).values()), len(ids[limit:]))
