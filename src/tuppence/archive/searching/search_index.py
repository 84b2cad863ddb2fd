"""The index of words, in FTS5: which messages and passages hold each term.

It gives only the keys. FTS5 would rank by the counts of all chats together, so `ranking` does that.
What the file lacks, a search indexes for itself, in memory.
"""

import json
import zlib
from array import array
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tuppence.archive.connection import Connection
from tuppence.archive.database import Database
from tuppence.archive.searching import words
from tuppence.archive.searching.side_file import Discarded, SideFile, Step
from tuppence.archive.searching.stretches import STRETCH_BITS, Keys, keys_of, versions

MOST_READ_DIRECTLY = 16_000  # messages
NO_TERM = "@"  # No message has it.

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


class Postings(NamedTuple):
    """The messages that some conditions are true of, hidden ones included."""

    keys: dict[str, Sequence[int]]  # by condition, in rising order
    messages: int  # how many were looked at
    complete: bool  # False while the index lacks more than a search reads by itself


def sender_term(sender: int) -> str:
    return f"@{sender}"


def attachment_term(kind: str) -> str:
    return f":{kind}"


def any_of(terms: Iterable[str]) -> str:
    """The condition that a message has one of these terms. Join conditions with AND."""
    return '("' + '" OR "'.join(sorted(terms) or [NO_TERM]) + '")'


def look_up(db: Database, keys: Keys, conditions: Collection[str]) -> Postings:
    """Finds which messages meet each condition, among these keys of one chat."""
    return FILE.read(db, partial(_look_up, db, keys, conditions))


def _look_up(db: Database, keys: Keys, conditions: Collection[str], file: Connection) -> Postings:
    current = versions(db, keys)
    indexed = 0
    outdated = []
    query = "SELECT stretch, version, mark FROM followed WHERE stretch BETWEEN ? AND ?"
    for stretch, version, messages in file.rows(query, keys.stretches):
        if current.get(stretch) == version:
            current.pop(stretch, None)
            indexed += messages
        else:
            outdated.append(stretch)
    missing = sorted(current)
    read = 0
    with FILE.opened(None) as rest, rest.transaction():
        while missing and read < MOST_READ_DIRECTLY:
            read += _update(db, rest, missing.pop())
        found: dict[str, Sequence[int]] = {
            each: array("q", sorted(_keys(file, each, keys, outdated) + _keys(rest, each, keys)))
            for each in conditions
        }
    return Postings(found, indexed + read, complete=not missing)


def _keys(index: Connection, condition: str, keys: Keys, without: Sequence[int] = ()) -> list[int]:
    # As one value, which is several times quicker than a row for each.
    query = (
        "SELECT json_group_array(rowid) FROM words(?) WHERE rowid BETWEEN ? AND ? "
        f"AND rowid >> {STRETCH_BITS} NOT IN (SELECT value FROM json_each(?))"
    )
    return list(json.loads(index.value(query, (condition, *keys, without))))


def _update(db: Database, index: Connection, stretch: int) -> int:
    """Indexes the messages of a stretch that are new or changed. Returns how many it has in all."""
    keys = keys_of(stretch)
    query = "SELECT rowid, digest FROM words WHERE rowid BETWEEN ? AND ?"
    unmatched: dict[int, int] = dict(index.rows(query, keys))
    rows = db.rows(
        f"SELECT key, {words.SEARCHED_TEXT}, sender, media ->> 'kind' FROM searched "
        "WHERE key BETWEEN ? AND ?",
        keys,
    )
    new = []
    for key, text, sender, attachment in rows:
        labels = [sender_term(sender), attachment_term(attachment) if attachment else ""]
        digest = zlib.crc32(f"{labels}{text}".encode())
        if unmatched.get(key) == digest:
            del unmatched[key]
        else:
            new.append((key, " ".join([*labels, *words.terms(text)]), digest))
    index.run_many("DELETE FROM words WHERE rowid = ?", zip(unmatched, strict=True))
    index.run_many("INSERT INTO words (rowid, terms, digest) VALUES (?, ?, ?)", new)
    return len(rows)


FILE = SideFile("search.db", SCHEMA, _update)
check = FILE.check


def catch_up(db: Database, shown: Callable[[list[Step]], Iterable[Step]] = iter) -> None:
    """Brings the index up to date, for a command. `shown` may put a progress bar on the steps."""
    for _ in range(2):
        with suppress(Discarded):
            for step in shown(FILE.steps(db, with_new=True)):
                step(db)
            return


def follow(keys: Iterable[int], db: Database) -> None:
    """Indexes these at once. A search would take long to read many long texts by itself."""
    FILE.step({key >> STRETCH_BITS for key in keys}, db)


async def keep_up(db: Database) -> None:
    await FILE.keep_up(db, partial(FILE.catch_up, db, with_new=True))


async def purge(db: Database) -> None:
    # FTS5 only notes a deletion. The terms go when it merges all that it has.
    await FILE.purge(db, "INSERT INTO words (words) VALUES ('optimize');")
