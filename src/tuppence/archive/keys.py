"""SQL that finds messages by their ids and dates. Only this file knows how a key is laid out.

A key is `(chats.slot << 32) + 2**31 + id`, so each chat is one range of keys, in order. Every
fragment needs the parameter `:chat`. The passages of its documents have a like range, far above.
"""

from collections.abc import Collection
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.core.chat import DAY


class KeyRange(NamedTuple):
    first: int
    last: int  # 0: there are none


def key_of(id: object) -> str:
    """The key of the message with this id, which is a column, a parameter or a number."""
    return f"(((SELECT slot FROM chats WHERE id = :chat) << 32) + 2147483648 + {id})"


def between(first: object, last: object) -> str:
    return f"key BETWEEN {key_of(first)} AND {key_of(last)}"


def among(chat: int, ids: Collection[int]) -> dict[str, object]:
    """The parameters for `IDS` and `AMONG_IDS`."""
    return {"chat": chat, "ids": ids}


LOWEST_ID = -(2**31)
HIGHEST_ID = 2**31 - 1
END_OF_TIME = 2**40
FIRST_PASSAGE, LAST_PASSAGE = (f"{key_of(id)} + {2**61}" for id in (0, HIGHEST_ID))

IDS = "(SELECT value FROM json_each(:ids))"
AMONG_IDS = f"key IN (SELECT {key_of('value')} FROM json_each(:ids))"
ITS_KEY = key_of(":id")
WITH_ID = f"key = {ITS_KEY}"
IN_CHAT = between(LOWEST_ID, HIGHEST_ID)


def key_range(
    db: Database,
    chat: int,
    since: int = 0,
    until: int = END_OF_TIME,
    before: int = HIGHEST_ID,
    earliest: int = LOWEST_ID,
) -> KeyRange:
    """Keys that span all of the chat's messages of that time between those ids, and some others."""
    query = (
        f"SELECT coalesce(max(min(first), {key_of(earliest)}), 0), "
        f"coalesce(min(max(last), {key_of(before)} - 1), 0) "
        "FROM days WHERE chat = :chat AND day BETWEEN :first AND :last"
    )
    return db.records(KeyRange, query, chat=chat, first=since // DAY, last=(until - 1) // DAY)[0]
