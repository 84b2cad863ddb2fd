"""The arithmetic on vectors. Import it late: numpy takes 20 MB, and most bots never need it."""

import heapq
import json
from collections.abc import Iterator, Sequence

import numpy as np

from tuppence.archive.connection import Connection
from tuppence.archive.database import Database
from tuppence.archive.searching.stretches import Keys, keys_of, versions
from tuppence.archive.searching.vectors import FILE

MOST_DIMENSIONS = 512  # It bounds time and disk. Most larger models are trained to be cut short.
NEAREST = 800

# Two values for a whole stretch are several times quicker to fetch than a row for each message.
OF_A_STRETCH = """
    SELECT json_group_array(key), CAST(coalesce(group_concat(numbers, ''), '') AS BLOB)
    FROM meanings WHERE key BETWEEN ? AND ? AND model = ? AND length(numbers) = ?
"""


def packed(embedding: Sequence[float]) -> bytes:
    """An embedding as it is stored: a byte for each number, and of length 127 as a vector."""
    numbers = np.array(embedding[:MOST_DIMENSIONS], np.float32)
    numbers = np.pad(numbers, (0, -len(numbers) % 64))  # as 0.2.0 did, whose vectors still serve
    return bytes(np.round(numbers * 127 / (np.linalg.norm(numbers) or 1)).astype(np.int8))


def nearest(db: Database, keys: Keys, model: str, embedding: Sequence[float]) -> dict[int, float]:
    """Some hundreds of the nearest messages by key, each with its nearness. Some may be hidden."""
    wanted = np.frombuffer(packed(embedding), np.int8).astype(np.float32)

    def compared(file: Connection) -> Iterator[tuple[float, int]]:
        for stretch in versions(db, keys):
            [(found, numbers)] = file.run(OF_A_STRETCH, (*keys_of(stretch), model, len(wanted)))
            nearness = np.frombuffer(numbers, np.int8).reshape(-1, len(wanted)) @ wanted
            yield from zip(nearness.tolist(), json.loads(found), strict=True)

    best = FILE.read(db, lambda file: heapq.nlargest(NEAREST, compared(file)))
    return {key: nearness for nearness, key in best}
