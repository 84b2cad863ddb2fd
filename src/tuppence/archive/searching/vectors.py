"""Each message's meaning as a vector, from the owner's embedding model, in a file of its own."""

import math
import zlib
from array import array
from collections.abc import Collection, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tuppence.archive.connection import Connection
from tuppence.archive.database import Database
from tuppence.archive.keys import END_OF_TIME, KeyRange, key_range
from tuppence.archive.memory import documents
from tuppence.archive.searching.side_file import SideFile, keys_of, versions
from tuppence.archive.searching.words import SEARCHED_TEXT
from tuppence.context.tokens import clip, estimate

LONGEST_TEXT = 400  # tokens; small models read no more than 512
MOST_DIMENSIONS = 512  # It bounds time and disk. Most larger models are trained to be cut short.
NEAREST = 800

# 0.2.0 kept a row of `vectors` for each stretch. Those count as changed, and `_update` moves them.
SCHEMA = """
    CREATE TABLE IF NOT EXISTS meanings (key INTEGER PRIMARY KEY, digest, model, numbers);
    CREATE TABLE IF NOT EXISTS vectors (stretch, model, offsets, digests, numbers);
    INSERT OR IGNORE INTO followed SELECT stretch, 0, 0 FROM vectors;
"""


class Meaning(NamedTuple):
    """A query's words as an embedding model sees them."""

    model: str
    embedding: Sequence[float]


class Unfinished(NamedTuple):
    chat: int
    stretch: int
    version: int


def packed(embedding: Sequence[float]) -> bytes:
    """An embedding as it is stored: a byte for each number, and of length 127 as a vector."""
    numbers = embedding[:MOST_DIMENSIONS]
    scale = 127 / (math.hypot(*numbers) or 1)
    filling = bytes(-len(numbers) % 64)  # as in 0.2.0, whose vectors still serve
    return array("b", [round(number * scale) for number in numbers]).tobytes() + filling


def nearest(db: Database, keys: KeyRange, meaning: Meaning | None) -> dict[int, float]:
    """Some hundreds of the nearest messages by key, each with its cosine. Some may be hidden."""
    if not meaning:
        return {}
    query = f"""
        SELECT key, 1 - pow(vec_distance_l2(vec_int8(numbers), vec_int8(?1)) / 127, 2) / 2
        FROM meanings WHERE key BETWEEN ? AND ? AND model = ? AND length(numbers) = length(?1)
        ORDER BY 2 DESC LIMIT {NEAREST}
    """
    # Importing the package would load a second SQLite, and numpy.
    package = find_spec("sqlite_vec")
    assert package and package.origin
    extension = Path(package.origin).with_name("vec0")

    def compare(file: Connection) -> dict[int, float]:
        file.connection.enable_load_extension(True)
        file.connection.load_extension(str(extension))
        return dict(file.rows(query, (packed(meaning.embedding), *keys, meaning.model)))

    return FILE.read(db, compare)


def unfinished(db: Database, model: str, chats: Collection[int]) -> list[Unfinished]:
    """The stretches that may lack a vector, each chat's documents and newest talk first."""
    done = FILE.read(db, lambda file: set(file.rows("SELECT * FROM followed")))
    return [
        Unfinished(chat, stretch, version)
        for chat, goal in ((chat, _goal(db, chat, model)) for chat in chats)
        for keys in (documents.keys(db, chat), key_range(db, chat))
        for stretch, version in reversed(versions(db, keys).items())
        if (stretch, version, goal) not in done
    ]


def backlog(
    db: Database, model: str, stretches: Collection[Unfinished], before: float = END_OF_TIME
) -> list[int]:
    """The tokens of each text of these stretches, said before some time, that lacks a vector."""
    return [
        estimate(text)
        for each in stretches
        for text in missing(db, model, each.stretch, before).values()
    ]


def texts(
    db: Database, stretch: int, before: float = END_OF_TIME, view: str = "visible_searched"
) -> dict[int, str]:
    """A stretch's texts to embed, by key. Each has its speaker, whom a question often names."""
    query = f"SELECT key, name, {SEARCHED_TEXT} FROM {view} WHERE key BETWEEN ? AND ? AND date < ?"
    return {
        key: clip(f"{name}: {said.strip()}", LONGEST_TEXT)
        for key, name, said in db.rows(query, (*keys_of(stretch), before))
        if said.strip()
    }


def missing(db: Database, model: str, stretch: int, before: float = END_OF_TIME) -> dict[int, str]:
    """Those of them that have no vector yet."""
    query = "SELECT key, digest FROM meanings WHERE key BETWEEN ? AND ? AND model = ?"
    having = FILE.read(db, lambda file: set(file.rows(query, (*keys_of(stretch), model))))
    wanted = texts(db, stretch, before).items()
    return {key: text for key, text in wanted if (key, _digest(text)) not in having}


def store(db: Database, model: str, where: Unfinished, new: Mapping[str, bytes]) -> None:
    """Adds the vectors of those texts that the stretch still holds."""
    with FILE.writing(db, [where.stretch]) as file:
        wanted = missing(db, model, where.stretch)
        for key, text in wanted.items():
            if text in new:
                file.insert("meanings", key, _digest(text), model, new[text], on_conflict="REPLACE")
        if new.keys() >= set(wanted.values()):
            goal = _goal(db, where.chat, model)
            file.run("UPDATE followed SET mark = ? WHERE stretch = ?", (goal, where.stretch))


def _update(db: Database, file: Connection, stretch: int) -> int:
    """Drops the vectors of what was erased or edited. Those of hidden messages stay, as they do."""
    _unpack(file, stretch)
    said = texts(db, stretch, view="searched")
    query = "SELECT key, digest FROM meanings WHERE key BETWEEN ? AND ?"
    for key, digest in file.rows(query, keys_of(stretch)):
        if digest != _digest(said.get(key, "")):
            file.run("DELETE FROM meanings WHERE key = ?", (key,))
    return 0


def _unpack(file: Connection, stretch: int) -> None:
    query = "DELETE FROM vectors WHERE stretch = ? RETURNING model, offsets, digests, numbers"
    for model, offsets, digests, numbers in file.rows(query, (stretch,)):
        size = len(numbers) // len(offsets)
        for place, digest in enumerate(array("I", digests)):
            key = keys_of(stretch).first + offsets[place]
            vector = packed(array("b", numbers[place * size : (place + 1) * size]))
            file.insert("meanings", key, digest, model, vector, on_conflict="REPLACE")


def _goal(db: Database, chat: int, model: str) -> int:
    """The mark of a stretch that lacks nothing. It stands for all that decides what is needed."""
    ignored = db.rows("SELECT DISTINCT member FROM ignored WHERE chat = ? ORDER BY 1", (chat,))
    return _digest(f"{model} {ignored}") + 1


def _digest(text: str) -> int:
    return zlib.crc32(text.encode())


FILE = SideFile("vectors.db", SCHEMA, _update)
