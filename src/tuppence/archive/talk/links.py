"""Reads a link to a message, so that one which was deleted in Telegram can still be named."""

import re

from tuppence.archive.database import Database
from tuppence.archive.talk import messages
from tuppence.core.chat import Message

LINK = re.compile(
    r"(?:https?://)?(?:t|telegram)\.me/(?:c/(?P<number>\d{1,15})|(?P<name>\w+))(?:/\d+)?"
    r"/(?P<id>\d{1,9})/?(?!.*comment=)(?:\?.*)?",  # With a comment, the id is a channel's post.
    re.IGNORECASE,
)
AS_SEARCH_SHOWS_IT = re.compile(r"(-?\d{1,18})/(-?\d{1,10})")


def set_public_name(db: Database, chat: int, name: str | None) -> None:
    """Records the name in a chat's links. Another chat may have had it before."""
    query = "UPDATE chats SET public_name = iif(id = ?1, ?2, NULL)"
    db.run(f"{query} WHERE id = ?1 OR public_name = ?2", (chat, name))


def message_at(db: Database, link: str) -> Message | None:
    """The stored message that a link names, even if it is hidden."""
    if found := AS_SEARCH_SHOWS_IT.fullmatch(link):
        return messages.as_stored(db, int(found[1]), int(found[2]))
    if found := LINK.fullmatch(link):
        named = db.value("SELECT id FROM chats WHERE public_name = ?", (found["name"],))
        chat = -(10**12) - int(found["number"]) if found["number"] else named
        return messages.as_stored(db, chat, int(found["id"]))
    return None
