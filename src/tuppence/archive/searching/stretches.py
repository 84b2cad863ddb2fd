"""Ranges of messages' keys, and the versions that say whether a range has changed."""

from typing import NamedTuple

from tuppence.archive.database import Database

STRETCH_BITS = 8  # A stretch is 256 keys.


class Keys(NamedTuple):
    first: int
    last: int  # 0: there are none

    @property
    def stretches(self) -> tuple[int, int]:
        return self.first >> STRETCH_BITS, self.last >> STRETCH_BITS


EVERY_KEY = Keys(0, 1 << 62)


def keys_of(stretch: int) -> Keys:
    return Keys(stretch << STRETCH_BITS, ((stretch + 1) << STRETCH_BITS) - 1)


def versions(db: Database, keys: Keys) -> dict[int, int]:
    """The version of each stretch among these keys."""
    query = "SELECT stretch, version FROM stretches WHERE stretch BETWEEN ? AND ?"
    return dict(db.rows(query, keys.stretches))
