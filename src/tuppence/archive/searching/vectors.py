"""Each message's meaning as a vector, from the owner's embedding model, in a file of its own.

A stretch's vectors are one row, so that a search reads them in bulk. Like the index of words, the
file follows the archive by comparing the versions of stretches.
"""

import asyncio
import sqlite3
import zlib
from array import array
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.searching.side_file import SEAL, Damaged, SideFile
from tuppence.archive.searching.stretches import (
    CHAT_BITS,
    EVERY_KEY,
    STRETCH_BITS,
    keys_of,
    versions,
)
from tuppence.archive.searching.words import SEARCHED_TEXT
from tuppence.archive.threads import UPKEEP, in_thread
from tuppence.context.tokens import clip

LONGEST_TEXT = 400  # tokens; small models read no more than 512
BYTES_A_TOKEN = 3.3

FILE = SideFile(
    "vectors.db",
    (
        # SQLite leaves copies behind when it moves the first page's worth of a row, but never of
        # the rest. With that much padding in front, an erasure need not rewrite the whole file.
        f"""CREATE TABLE vectors (
            stretch INTEGER PRIMARY KEY,
            model TEXT NOT NULL,
            padding BLOB NOT NULL,
            offsets BLOB NOT NULL,  -- of the messages' keys in the stretch, a byte each
            digests BLOB NOT NULL,  -- of their texts, four bytes each
            signs BLOB NOT NULL,    -- a bit for each dimension
            numbers BLOB NOT NULL,  -- a byte for each dimension
            {SEAL}
        )""",
        """CREATE TABLE embedded (
            stretch INTEGER PRIMARY KEY,
            version INTEGER NOT NULL,
            finished INTEGER NOT NULL  -- 0, or the `_goal` under which no vector is missing
        )""",
    ),
)


class Vector(NamedTuple):
    """An embedding as it is stored. `similarity.packed` makes it."""

    signs: bytes
    numbers: bytes


class Unfinished(NamedTuple):
    chat: int
    stretch: int


class Backlog(NamedTuple):
    messages: int
    tokens: int


class _Text(NamedTuple):
    offset: int
    text: str
    digest: int
    is_visible: bool  # to a model. An ignored member's vectors are kept, as their messages are.


def unfinished(db: Database, model: str, chats: Collection[int]) -> list[Unfinished]:
    """The stretches that may lack a vector or hold one too many, each chat's newest first."""
    with FILE.reading(db.folder) as file:
        done = set(file.execute("SELECT stretch, version, finished FROM embedded"))
    found = []
    for chat in chats:
        if slot := db.value("SELECT slot FROM chats WHERE id = ?", (chat,)):
            goal = _goal(db, chat, model)
            for stretch, version in reversed(versions(db, keys_of(slot, CHAT_BITS)).items()):
                if (stretch, version, goal) not in done:
                    found.append(Unfinished(chat, stretch))
    return found


def backlog(db: Database, model: str, stretches: Iterable[Unfinished]) -> Backlog:
    """Estimates how much of these stretches is still to be embedded."""
    messages = 0
    tokens = 0
    with FILE.reading(db.folder) as file:
        for _, stretch in stretches:
            visible, size = db.rows(
                "SELECT count(*), total(min(length(CAST(name || text AS BLOB)), :longest)) "
                "FROM visible WHERE key BETWEEN :first AND :last",
                {**keys_of(stretch, STRETCH_BITS)._asdict(), "longest": 4 * LONGEST_TEXT},
            )[0]
            query = "SELECT total(length(offsets)) FROM vectors WHERE stretch = ? AND model = ?"
            lacking = visible - int(file.execute(query, (stretch, model)).fetchone()[0])
            if lacking > 0:
                messages += lacking
                tokens += round(lacking * (size / visible / BYTES_A_TOKEN + 2))
    return Backlog(messages, tokens)


def stamp(db: Database, where: Unfinished) -> object:
    """Differs from its last value if what a model may see of the stretch may have changed."""
    return versions(db, keys_of(where.stretch, STRETCH_BITS)), _goal(db, where.chat, "")


def check(db: Database) -> bool:
    """Reads the whole file, and says whether it is sound. If not, it is deleted and made again."""
    return not db.folder or FILE.check(db.folder)


def missing(db: Database, model: str, stretch: int) -> list[str]:
    """The texts to embed, each once."""
    with FILE.reading(db.folder) as file:
        kept_model, kept = _read(file, stretch)
    known = kept if kept_model == model else {}
    texts = _texts(db, stretch)
    return list({each.text: None for each in texts if each.is_visible and each.digest not in known})


def store(db: Database, model: str, where: Unfinished, new: Mapping[str, Vector]) -> None:
    """Adds the vectors of those texts that the stretch still holds, and drops any others."""
    assert db.folder
    with FILE.writing(db.folder) as file, db.snapshot():
        kept_model, kept = _read(file, where.stretch)
        known = {_digest(text): vector for text, vector in new.items()}
        sizes = {len(vector.numbers) for vector in (*known.values(), *kept.values())}
        if kept_model == model and len(sizes) == 1:
            known |= kept
        _write(db, file, where.stretch, model, known, _goal(db, where.chat, model))


async def purge(db: Database) -> None:
    """Leaves no byte of the vectors of what has been deleted, hidden or edited."""
    if not db.folder or not FILE.exists(db.folder):
        return
    with suppress(Damaged):  # Then the file is gone, with all that it held.
        for stretch in await in_thread(UPKEEP, db, _outdated):
            await in_thread(UPKEEP, db, partial(_drop_leftovers, stretch=stretch))
        await asyncio.to_thread(FILE.empty_log, db.folder)


def _outdated(db: Database) -> list[int]:
    assert db.folder
    with FILE.writing(db.folder) as file:  # It waits for a row that another process is writing.
        embedded = set(file.execute("SELECT stretch, version FROM embedded"))
        return [stretch for stretch, _ in embedded - versions(db, EVERY_KEY).items()]


def _drop_leftovers(db: Database, stretch: int) -> None:
    assert db.folder
    with FILE.writing(db.folder) as file, db.snapshot():
        model, kept = _read(file, stretch)
        _write(db, file, stretch, model, kept, goal=0)


def _goal(db: Database, chat: int, model: str) -> int:
    """A number for all that decides, beside the messages, which vectors a chat should have."""
    ignored = db.rows("SELECT DISTINCT member FROM ignored WHERE chat = ? ORDER BY 1", (chat,))
    return _digest(f"{model} {[member for (member,) in ignored]}") + 1


def _texts(db: Database, stretch: int) -> list[_Text]:
    """A stretch's texts to embed. Each has its speaker's name, which a question often holds."""
    keys = keys_of(stretch, STRETCH_BITS)
    rows = db.rows(
        f"SELECT key, name, {SEARCHED_TEXT}, key IN (SELECT key FROM visible WHERE key BETWEEN "
        ":first AND :last) FROM messages WHERE key BETWEEN :first AND :last AND NOT hidden",
        keys._asdict(),
    )
    texts = []
    for key, name, said, is_visible in rows:
        if said.strip():
            text = clip(f"{name}: {said.strip()}", LONGEST_TEXT)
            texts.append(_Text(key - keys.first, text, _digest(text), is_visible))
    return texts


def _digest(text: str) -> int:
    return zlib.crc32(text.encode())


def _read(file: sqlite3.Connection, stretch: int) -> tuple[str, dict[int, Vector]]:
    """A stretch's model, and its vectors by the digests of their texts."""
    query = "SELECT model, digests, signs, numbers FROM vectors WHERE stretch = ?"
    row = file.execute(query, (stretch,)).fetchone()
    if not row:
        return "", {}
    model, packed_digests, signs, numbers = row
    digests = array("I", packed_digests)
    vectors = map(Vector, _pieces(signs, len(digests)), _pieces(numbers, len(digests)))
    return model, dict(zip(digests, vectors, strict=True))


def _pieces(whole: bytes, count: int) -> list[bytes]:
    size = len(whole) // count
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def _write(
    db: Database,
    file: sqlite3.Connection,
    stretch: int,
    model: str,
    known: Mapping[int, Vector],
    goal: int,
) -> None:
    """Replaces a stretch's row with the known vectors of the texts that it holds now."""
    texts = _texts(db, stretch)
    having = [each for each in texts if each.digest in known]
    file.execute("DELETE FROM vectors WHERE stretch = ?", (stretch,))
    if having:
        file.execute(
            "INSERT INTO vectors (stretch, model, padding, offsets, digests, signs, numbers) "
            "VALUES (?, ?, zeroblob((SELECT page_size FROM pragma_page_size)), ?, ?, ?, ?)",
            (
                stretch,
                model,
                bytes(each.offset for each in having),
                array("I", [each.digest for each in having]).tobytes(),
                b"".join(known[each.digest].signs for each in having),
                b"".join(known[each.digest].numbers for each in having),
            ),
        )
    is_finished = all(each.digest in known for each in texts if each.is_visible)
    version = versions(db, keys_of(stretch, STRETCH_BITS)).get(stretch, 0)
    file.execute(
        "INSERT OR REPLACE INTO embedded VALUES (?, ?, ?)",
        (stretch, version, goal if is_finished else 0),
    )
