"""The arithmetic on vectors. Import it late: numpy takes 20 MB, and most bots never need it.

A search first compares only the signs of every vector, which is quick, and then the nearest
few hundred in full.
"""

import logging
import sqlite3
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from tuppence.archive.database import Database
from tuppence.archive.searching.stretches import STRETCH_BITS, Keys
from tuppence.archive.searching.vectors import FILE, Vector

log = logging.getLogger(__name__)

MOST_DIMENSIONS = 512  # It bounds time and disk. Most larger models are trained to be cut short.
SHORTLIST = 800
STRETCHES_AT_ONCE = 64


def packed(embedding: Sequence[float]) -> Vector:
    """An embedding as it is stored: scaled to bytes, and filled up to a multiple of 64."""
    numbers = np.array(embedding[:MOST_DIMENSIONS], np.float32)
    numbers = np.pad(numbers, (0, -len(numbers) % 64))
    scaled = np.round(numbers * (127 / (np.abs(numbers).max() or 1))).astype(np.int8)
    return Vector(np.packbits(numbers > 0).tobytes(), scaled.tobytes())


def nearest(db: Database, keys: Keys, model: str, wanted: Vector) -> dict[int, float]:
    """The cosines of some hundreds of the nearest messages, by key. Some may be hidden."""
    try:
        with FILE.reading(db.folder) as file:
            return _cosines(file, _shortlist(file, keys, model, wanted), wanted)
    except sqlite3.DatabaseError as error:
        log.warning("searching by words alone: %s", error)
        return {}


def _shortlist(
    file: sqlite3.Connection, keys: Keys, model: str, wanted: Vector
) -> list[tuple[int, int, int]]:
    """The messages with the most equal signs: each one's stretch, place in its row and offset."""
    rows = file.execute(
        "SELECT stretch, offsets, signs FROM vectors WHERE stretch BETWEEN ? AND ? AND model = ? "
        "AND length(signs) = length(offsets) * ?",
        (*keys.stretches, model, len(wanted.signs)),
    )
    wanted_words = np.frombuffer(wanted.signs, np.uint64)
    best = np.empty((0, 4), np.int64)  # distance, stretch, place, offset
    furthest = 8 * len(wanted.signs) + 1
    while batch := rows.fetchmany(STRETCHES_AT_ONCE):
        stretches, offsets, signs = zip(*batch, strict=True)
        words = np.frombuffer(b"".join(signs), np.uint64).reshape(-1, len(wanted_words))
        distances = np.zeros(len(words), np.uint16)
        for column, word in zip(words.T, wanted_words, strict=True):
            distances += np.bitwise_count(column ^ word)
        near = np.flatnonzero(distances < furthest)
        starts = np.cumsum([0, *map(len, offsets)])
        row = np.searchsorted(starts, near, "right") - 1
        found = (
            distances[near],
            np.array(stretches)[row],
            near - starts[row],
            np.frombuffer(b"".join(offsets), np.uint8)[near],
        )
        best = np.concatenate([best, np.stack(found, axis=1)])
        if len(best) > SHORTLIST:
            best = best[np.argpartition(best[:, 0], SHORTLIST)[:SHORTLIST]]
            furthest = best[:, 0].max()
    return sorted((stretch, place, offset) for _, stretch, place, offset in best.tolist())


def _cosines(
    file: sqlite3.Connection, shortlist: list[tuple[int, int, int]], wanted: Vector
) -> dict[int, float]:
    size = len(wanted.numbers)
    numbers: dict[int, bytes] = {}
    for stretch, its_messages in groupby(shortlist, lambda each: each[0]):
        with file.blobopen("vectors", "numbers", stretch, readonly=True) as blob:
            for _, place, offset in its_messages:
                blob.seek(place * size)
                numbers[(stretch << STRETCH_BITS) + offset] = blob.read(size)
    together = np.frombuffer(b"".join([wanted.numbers, *numbers.values()]), np.int8)
    vectors = together.reshape(-1, size).astype(np.float32)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + 1e-9
    return dict(zip(numbers, np.einsum("ij,j->i", vectors[1:], vectors[0]).tolist(), strict=True))
