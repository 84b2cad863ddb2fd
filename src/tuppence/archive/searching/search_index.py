"""The index of words, in FTS5: which messages and passages hold each term.

It gives only the keys. FTS5 would rank by the counts of all chats together, so `ranking` does that.
What the file lacks, a search indexes for itself, in memory. Beside its words, a message has the
terms `@SENDER` and `:ATTACHMENT`.
"""

import json
import zlib
from array import array
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from tuppence.archive.connection import Connection
from tuppence.archive.database import Database
from tuppence.archive.keys import KeyRange
from tuppence.archive.searching import words
from tuppence.archive.searching.side_file import STRETCH, Discarded, SideFile, keys_of, versions

MOST_READ_DIRECTLY = 16_000  # messages

SCHEMA = f"""
    -- Spelled under the rules {words.RULES}
    DROP TABLE IF EXISTS postings;
    DROP TABLE IF EXISTS indexed;
    DROP TABLE IF EXISTS words;
    DELETE FROM followed;
    CREATE VIRTUAL TABLE words USING fts5(
        terms, digest UNINDEXED, detail=none, tokenize="ascii tokenchars '+#@:-_'",
        content='', contentless_delete=1, contentless_unindexed=1
    );
"""
# As one value, which is several times quicker than a row for each.
KEYS = f"""
    SELECT json_group_array(rowid) FROM words(?) WHERE rowid BETWEEN ? AND ?
    AND rowid / {STRETCH} NOT IN (SELECT value FROM json_each(?))
"""


class Postings(NamedTuple):
    """The messages that some conditions are true of, hidden ones included."""

    keys: dict[str, Sequence[int]]  # by condition, in rising order
    messages: int  # how many were looked at
    complete: bool  # False while the index lacks more than a search reads by itself


def any_of(*terms: str) -> str:
    """The condition that a message has one of these terms. Join conditions with AND."""
    return '("' + '" OR "'.join(terms) + '")'


def sent_by(senders: Iterable[int]) -> str:
    return any_of(*(f"@{sender}" for sender in senders))


def look_up(db: Database, keys: KeyRange, conditions: Collection[str]) -> Postings:
    """Finds which messages meet each condition, among these keys of one chat."""

    def look_in(file: Connection) -> Postings:
        current = versions(db, keys)
        query = "SELECT stretch, mark, version FROM followed WHERE stretch BETWEEN ? AND ?"
        followed = file.rows(query, [key // STRETCH for key in keys])
        sizes = {each: size for each, size, version in followed if version == current.get(each)}
        outdated = [each for each, *_ in followed if each not in sizes]
        missing = sorted(current.keys() - sizes)
        read = 0
        found: dict[str, Sequence[int]] = {}
        with FILE.opened(None) as rest, rest.transaction():
            while missing and read < MOST_READ_DIRECTLY:
                read += _update(db, rest, missing.pop())
            for each in conditions:
                indexed = json.loads(file.value(KEYS, (each, *keys, outdated)))
                others = json.loads(rest.value(KEYS, (each, *keys, [])))
                found[each] = array("q", sorted(indexed + others))
        return Postings(found, sum(sizes.values()) + read, complete=not missing)

    return FILE.read(db, look_in)


def catch_up(db: Database, shown: Callable[[list[Any]], Iterable[Any]] = iter) -> None:
    """Brings the index up to date, for a command. `shown` may put a progress bar on the steps."""
    for _ in range(2):
        with suppress(Discarded):
            for stretches in shown(FILE.steps(db)):
                FILE.follow(db, stretches)
            return


def follow(keys: Iterable[int], db: Database) -> None:
    """Indexes these at once. A search would take long to read many long texts by itself."""
    FILE.follow(db, {key // STRETCH for key in keys})


def _update(db: Database, index: Connection, stretch: int) -> int:
    """Indexes the messages of a stretch that are new or changed. Returns how many it has in all."""
    query = f"""
        SELECT key, concat('@', sender, ' :' || (media ->> 'kind')), {words.SEARCHED_TEXT}
        FROM searched WHERE key BETWEEN ? AND ?"""
    keys = keys_of(stretch)
    indexed = "SELECT rowid, digest FROM words WHERE rowid BETWEEN ? AND ?"
    unmatched: dict[int, int] = dict(index.rows(indexed, keys))
    rows = db.rows(query, keys)
    new = []
    for key, labels, text in rows:
        digest = zlib.crc32(f"{labels} {text}".encode())
        if unmatched.get(key) == digest:
            del unmatched[key]
        else:
            new.append((key, " ".join([labels, *words.terms(text)]), digest))
    index.run_many("DELETE FROM words WHERE rowid = ?", zip(unmatched, strict=True))
    index.run_many("INSERT INTO words (rowid, terms, digest) VALUES (?, ?, ?)", new)
    return len(rows)


# FTS5 only notes a deletion. The terms go when it merges all that it has.
FILE = SideFile("search.db", SCHEMA, _update, "INSERT INTO words (words) VALUES ('optimize');")
check = FILE.check
keep_up = FILE.keep_up
