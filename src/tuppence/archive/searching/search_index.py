"""The index of words: for each block of a chat's messages, which of them hold each term.

It follows the archive by comparing the versions of stretches, and rewrites each block that differs.
That one rule covers new messages, edits, imports, erasures, an upgrade and a lost file. Whatever
the index lacks, a search reads from the archive itself. A chat's newest stretch is never indexed.

It is not FTS5, which keeps the words of a deleted message until the whole index is rebuilt.
"""

import asyncio
import json
import logging
import sqlite3
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from tuppence.archive.database import Database
from tuppence.archive.searching import vectors, words
from tuppence.archive.searching.side_file import SEAL, Damaged, SideFile
from tuppence.archive.searching.stretches import (
    EVERY_KEY,
    STRETCH_BITS,
    Keys,
    closed_versions,
    keys_of,
    versions,
)
from tuppence.archive.threads import UPKEEP, in_thread
from tuppence.core.chat import DAY

log = logging.getLogger(__name__)

BLOCK_BITS = 13  # A block is 8,192 keys, and takes about a tenth of a second to write.
MOST_TERMS_IN_MEMORY = 40_000
ROWS_AT_ONCE = 200
MOST_READ_DIRECTLY = 2_000_000  # characters, counting 50 more for each message
LOGGED_BLOCKS = 20  # the fewest for which progress is logged, in tenths
MESSAGES_A_STEP = 4096  # in one transaction, counting 20 more for each block
PAUSE = 60  # the most seconds between looks at the archive
FIRST_PAUSE = 4  # A start often brings a backlog. The pause doubles from there.

FILE = SideFile(
    "search.db",
    (
        f"""CREATE TABLE postings (
            block INTEGER NOT NULL,
            term TEXT NOT NULL,
            offsets BLOB NOT NULL,  -- of the messages' keys in the block, two bytes each
            {SEAL},
            PRIMARY KEY (block, term)
        ) WITHOUT ROWID""",
        """CREATE TABLE indexed (
            stretch INTEGER PRIMARY KEY,
            version INTEGER NOT NULL,
            messages INTEGER NOT NULL
        )""",
    ),
    words.RULES,
)

Offsets = dict[int, "array[int]"]
"""By block, where in it some messages are."""


@dataclass
class Postings:
    """The messages that hold some terms, hidden ones included."""

    by_term: dict[str, Offsets]
    messages: int = 0  # how many were looked at
    complete: bool = True  # False while the index lacks more than a search reads by itself

    def count(self, terms: Collection[str]) -> int:
        return sum(sum(map(len, self.by_term[term].values())) for term in terms)

    def keys(self, terms: Collection[str]) -> Iterator[int]:
        """The keys of the messages with any of these terms, each term's newest block first."""
        return chain.from_iterable(
            map((block << BLOCK_BITS).__add__, offsets)
            for term in terms
            for block, offsets in sorted(self.by_term[term].items(), reverse=True)
        )

    def among(self, terms: Collection[str], candidates: "KeySet") -> set[int]:
        """The keys of those candidates that have any of these terms."""
        return {
            (block << BLOCK_BITS) + offset
            for term in terms
            for block, offsets in candidates.by_block.items()
            for offset in offsets.intersection(self.by_term[term].get(block, ()))
        }


class KeySet:
    """Keys, laid out as the index has them."""

    def __init__(self, keys: Iterable[int]) -> None:
        self.by_block: defaultdict[int, set[int]] = defaultdict(set)
        for key in keys:
            self.by_block[key >> BLOCK_BITS].add(key & (1 << BLOCK_BITS) - 1)


def sender_term(sender: int) -> str:
    return f"@{sender}"


def attachment_term(kind: str) -> str:
    return f":{kind}"


def look_up(db: Database, keys: Keys, terms: Collection[str]) -> Postings:
    """Finds which messages hold each term. It covers at least these keys, which are one chat's."""
    current = versions(db, keys)
    try:
        postings, indexed = _read_index(db.folder, keys, current, terms)
    except sqlite3.DatabaseError as error:
        log.warning("searching without the index: %s", error)
        postings, indexed = _read_index(None, keys, current, terms)
    room = MOST_READ_DIRECTLY
    for stretch in sorted(current.keys() - indexed, reverse=True):
        if room <= 0:
            postings.complete = False
            break
        room -= _read_directly(db, stretch, postings)
    return postings


def _read_index(
    folder: Path | None, keys: Keys, current: dict[int, int], terms: Collection[str]
) -> tuple[Postings, set[int]]:
    """What the index has under the terms, and the stretches for which it is up to date."""
    postings = Postings({term: {} for term in terms})
    up_to_date = set()
    outdated = set()
    with FILE.reading(folder) as index:
        for stretch, version, messages in _indexed(index, keys):
            if current.get(stretch) == version:
                up_to_date.add(stretch)
                postings.messages += messages
            else:
                outdated.add(stretch)
        rows = index.execute(
            "SELECT block, term, offsets FROM postings "
            "WHERE block IN (SELECT value FROM json_each(?)) "
            "AND term IN (SELECT value FROM json_each(?))",
            (json.dumps(list(_blocks(up_to_date))), json.dumps(list(terms))),
        )
        partly_outdated = _blocks(outdated)
        for block, term, packed in rows:
            offsets = array("H", packed)
            if block in partly_outdated:
                start = block << BLOCK_BITS
                kept = (each for each in offsets if (start + each) >> STRETCH_BITS not in outdated)
                offsets = array("H", kept)
            postings.by_term[term][block] = offsets
    return postings, up_to_date


def _read_directly(db: Database, stretch: int, postings: Postings) -> int:
    """Adds what the index would hold of a stretch. Returns how much that was to read."""
    read = 0
    for key, terms, length in _terms_by_message(db, keys_of(stretch, STRETCH_BITS)):
        block, offset = divmod(key, 1 << BLOCK_BITS)
        for term in terms.intersection(postings.by_term):
            postings.by_term[term].setdefault(block, array("H")).append(offset)
        postings.messages += 1
        read += length + 50
    return read


def _terms_by_message(db: Database, keys: Keys) -> Iterator[tuple[int, set[str], int]]:
    """Each message's key, terms and length. Row by row, which lets other threads run between."""
    rows = db.each(
        f"SELECT key, {words.SEARCHED_TEXT}, sender, json_extract(media, '$.kind') FROM messages "
        "WHERE key BETWEEN ? AND ?",
        keys,
    )
    for key, text, sender, attachment in rows:
        terms = words.terms(text)
        terms.add(sender_term(sender))
        if attachment:
            terms.add(attachment_term(attachment))
        yield key, terms, len(text)


def catch_up(db: Database, progress: Callable[[int, int], object] = lambda *_: None) -> None:
    """Brings the index up to date, for a command. `progress` is told blocks done, and in all."""
    try:
        _catch_up(db, progress)
    except Damaged:
        _catch_up(db, progress)


def _catch_up(db: Database, progress: Callable[[int, int], object]) -> None:
    blocks = _blocks_to_write(db)
    done = 0
    while done < len(blocks):
        done = _write_some(db, blocks, done)
        progress(done, len(blocks))


async def keep_up(db: Database) -> None:
    """Keeps the index up to date and sound for as long as the bot runs, a block at a time."""
    next_check = time.monotonic()
    caught_up_with = None
    pause = FIRST_PAUSE
    while True:
        try:
            if time.monotonic() >= next_check:
                await in_thread(UPKEEP, db, check)
                next_check = time.monotonic() + DAY
            state = db.changes
            if state != caught_up_with or not FILE.exists(db.folder):
                await _write_blocks(db, await in_thread(UPKEEP, db, _blocks_to_write))
                caught_up_with = state
        except Exception as error:  # Searches go on meanwhile, by reading the archive.
            log.warning("the search index has to wait: %s", error)
        await asyncio.sleep(min(pause, PAUSE))
        pause = min(2 * pause, PAUSE)


def check(db: Database) -> bool:
    """Reads the whole index, and says whether it is sound. If not, it is deleted and made again."""
    return not db.folder or FILE.check(db.folder)


async def purge(db: Database) -> None:
    """Leaves no byte in the index or the vectors of what has been deleted, or edited out."""
    if not db.folder:
        return
    await vectors.purge(db)
    with suppress(Damaged):  # Then the file is gone, with all that it held.
        outdated = await in_thread(UPKEEP, db, partial(_blocks_to_write, only_outdated=True))
        await _write_blocks(db, outdated)
        await asyncio.to_thread(FILE.rewrite, db.folder)
        await asyncio.to_thread(FILE.empty_log, db.folder)


def _blocks_to_write(db: Database, *, only_outdated: bool = False) -> list[int]:
    """The blocks that differ from the archive, newest first.

    `only_outdated` leaves out those that are merely missing.
    """
    if not db.folder:
        return []
    with FILE.writing(db.folder) as index:  # It waits for a block that another process is writing.
        indexed = _indexed_versions(index, EVERY_KEY).items()
        wanted = closed_versions(db, EVERY_KEY).items()
    differing = indexed - wanted if only_outdated else indexed ^ wanted
    return sorted(_blocks([stretch for stretch, _ in differing]), reverse=True)


async def _write_blocks(db: Database, blocks: list[int]) -> None:
    done = 0
    while done < len(blocks):
        tenths = 10 * done // len(blocks)
        done = await in_thread(UPKEEP, db, partial(_write_some, blocks=blocks, done=done))
        if len(blocks) >= LOGGED_BLOCKS and 10 * done // len(blocks) > tenths:
            log.info("the search index is %d%% built", 100 * done // len(blocks))


def _write_some(db: Database, blocks: list[int], done: int) -> int:
    """Writes the next block, or several small ones. Returns how many are done now."""
    assert db.folder
    work = 0
    with FILE.writing(db.folder) as index, db.snapshot():
        while done < len(blocks) and work < MESSAGES_A_STEP:
            work += _write_block(db, index, blocks[done]) + 20
            done += 1
    return done


def _write_block(db: Database, index: sqlite3.Connection, block: int) -> int:
    """Returns how many messages it read."""
    keys = keys_of(block, BLOCK_BITS)
    wanted = closed_versions(db, keys)
    if wanted == _indexed_versions(index, keys):
        return 0
    index.execute("DELETE FROM postings WHERE block = ?", (block,))
    index.execute("DELETE FROM indexed WHERE stretch BETWEEN ? AND ?", keys.stretches)
    offsets: defaultdict[str, array[int]] = defaultdict(partial(array, "H"))
    read = 0
    for stretch, version in wanted.items():
        messages = 0
        for key, terms, _ in _terms_by_message(db, keys_of(stretch, STRETCH_BITS)):
            messages += 1
            offset = key - keys.first
            for term in terms:
                offsets[term].append(offset)
            if len(offsets) > MOST_TERMS_IN_MEMORY:
                _move_to_index(index, block, offsets)
        index.execute("INSERT INTO indexed VALUES (?, ?, ?)", (stretch, version, messages))
        read += messages
    _move_to_index(index, block, offsets)
    return read


def _move_to_index(index: sqlite3.Connection, block: int, offsets: dict[str, "array[int]"]) -> None:
    terms = sorted(offsets)
    # Many rows to a statement, which takes a third less time than one.
    for start in range(0, len(terms), ROWS_AT_ONCE):
        batch = terms[start : start + ROWS_AT_ONCE]
        index.execute(
            "INSERT INTO postings (block, term, offsets) "
            f"VALUES {', '.join(['(?1, ?, ?)'] * len(batch))} "
            "ON CONFLICT DO UPDATE SET offsets = CAST(offsets || excluded.offsets AS BLOB)",
            [block, *(value for term in batch for value in (term, bytearray(offsets[term])))],
        )
    offsets.clear()


def _indexed(index: sqlite3.Connection, keys: Keys) -> list[tuple[int, int, int]]:
    query = "SELECT stretch, version, messages FROM indexed WHERE stretch BETWEEN ? AND ?"
    return index.execute(query, keys.stretches).fetchall()


def _indexed_versions(index: sqlite3.Connection, keys: Keys) -> dict[int, int]:
    return {stretch: version for stretch, version, _ in _indexed(index, keys)}


def _blocks(stretches: Collection[int]) -> set[int]:
    return {stretch >> (BLOCK_BITS - STRETCH_BITS) for stretch in stretches}
