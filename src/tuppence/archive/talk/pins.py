"""Words that the bot keeps verbatim: a member's own pins, and the lore of a whole chat."""

import re
from collections.abc import Collection
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.erasing.hiding import Cause
from tuppence.core.chat import Sender

HANDLE = re.compile(r"@\w+[\s,，]*", re.ASCII)  # The bot's own is left out of what is kept.
STOPS = ".!?。！？"


class Lore(NamedTuple):
    id: int
    admin: int
    text: str


def add(
    db: Database,
    chat: int,
    member: int,
    text: str,
    message: int | None = None,
    *,
    is_lore: bool = False,
) -> None:
    """`message` asked for it. The pin follows when that is edited or dropped."""
    db.insert("pins", chat=chat, member=member, text=text, is_lore=is_lore, message=message)


def all_exist(db: Database, pins: Collection[int]) -> bool:
    return all(db.value("SELECT 1 FROM pins WHERE id = ?", (pin,)) for pin in pins)


def lore(db: Database, chat: int) -> list[Lore]:
    """What admins have pinned for the whole chat, oldest first."""
    query = "SELECT id, member, text FROM pins WHERE chat = ? AND is_lore ORDER BY id"
    return db.records(Lore, query, (chat,))


def of(db: Database, chat: int, member: int) -> dict[int, str]:
    """The words of a member's pins by their ids, oldest first."""
    query = "SELECT id, text FROM pins WHERE chat = ? AND member = ? AND NOT is_lore ORDER BY id"
    return dict(db.rows(query, (chat, member)))


def everyones(db: Database, chat: int) -> list[tuple[int, Sender, str]]:
    """The id, member and words of each pin whose member is not hidden."""
    rows = db.rows(
        "SELECT id, text, member, name, nullif(username, ''), max(last_used) "
        "FROM pins JOIN names USING (chat, member) WHERE chat = ?1 AND NOT is_lore "
        "AND member NOT IN (SELECT member FROM ignored WHERE chat = ?1 AND cause != ?2) "
        "GROUP BY id",
        (chat, Cause.ERASING),  # An erasure takes their old pins at once.
    )
    return [(id, Sender(*member), text) for id, text, *member, _ in rows]


def remove(db: Database, chat: int, pin: int) -> None:
    db.run("DELETE FROM pins WHERE chat = ? AND id = ?", (chat, pin))


def remove_unsaid(db: Database, chat: int, message: int, new_text: str) -> None:
    """Deletes the pins that a message asked for, unless its new text has their sentences, whole."""
    query = "SELECT id, text FROM pins WHERE chat = ? AND message = ?"
    for pin, words in db.rows(query, (chat, message)):
        said = re.escape(HANDLE.sub("", words).strip().rstrip(STOPS))
        if not re.search(rf"(?m)(^|[{STOPS}])\s*{said}\s*($|[{STOPS}])", HANDLE.sub("", new_text)):
            remove(db, chat, pin)
