"""SQL that finds messages by their ids. Only this file knows how a message's key is laid out.

A key is `(chats.slot << 32) + 2**31 + id`, so each chat is one range of keys, in order. Every
fragment needs the parameter `:chat`. The passages of its documents have a like range, far above.
"""

from collections.abc import Collection


def key_of(id: object) -> str:
    """The key of the message with this id, which is a column, a parameter or a number."""
    return f"(((SELECT slot FROM chats WHERE id = :chat) << 32) + 2147483648 + {id})"


def between(first: object, last: object) -> str:
    return f"key BETWEEN {key_of(first)} AND {key_of(last)}"


def among(chat: int, ids: Collection[int]) -> dict[str, object]:
    """The parameters for `IDS` and `AMONG_IDS`."""
    return {"chat": chat, "ids": str(list(ids))}


LOWEST_ID = -(2**31)
HIGHEST_ID = 2**31 - 1
FIRST_PASSAGE, LAST_PASSAGE = (f"{key_of(id)} + {2**61}" for id in (0, HIGHEST_ID))

IDS = "(SELECT value FROM json_each(:ids))"
AMONG_IDS = f"key IN (SELECT {key_of('value')} FROM json_each(:ids))"
WITH_ID = f"key = {key_of(':id')}"
IN_CHAT = between(LOWEST_ID, HIGHEST_ID)
