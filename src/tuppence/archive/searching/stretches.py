"""Ranges of messages' keys, and the versions that say whether a range has changed."""

from typing import NamedTuple

from tuppence.archive.database import Database

STRETCH_BITS = 8  # A stretch is 256 keys.
CHAT_BITS = 32


class Keys(NamedTuple):
    first: int
    last: int  # 0: there are none

    @property
    def stretches(self) -> tuple[int, int]:
        return self.first >> STRETCH_BITS, self.last >> STRETCH_BITS


EVERY_KEY = Keys(0, 1 << 62)


def keys_of(number: int, bits: int) -> Keys:
    """The keys of a stretch, a block or a chat's slot."""
    return Keys(number << bits, ((number + 1) << bits) - 1)


def key_of_id_zero(key: int) -> int:
    """The key of id 0 in this key's chat. A message's key is that plus its id."""
    return (key >> CHAT_BITS << CHAT_BITS) + (1 << CHAT_BITS - 1)


def versions(db: Database, keys: Keys) -> dict[int, int]:
    """The version of each stretch among these keys."""
    query = "SELECT stretch, version FROM stretches WHERE stretch BETWEEN ? AND ?"
    return dict(db.run(query, keys.stretches))


def closed_versions(db: Database, keys: Keys) -> dict[int, int]:
    """Like `versions`, but without each chat's newest stretch, which changes all the time."""
    found = versions(db, keys)
    for slot in {stretch >> (CHAT_BITS - STRETCH_BITS) for stretch in found}:
        query = "SELECT max(key) FROM messages WHERE key BETWEEN ? AND ?"
        if newest := db.value(query, keys_of(slot, CHAT_BITS)):
            found.pop(newest >> STRETCH_BITS, None)
    return found
