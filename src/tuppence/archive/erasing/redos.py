"""Work that has to be done again, and who caused that. `disruptions.py` states the rule."""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.core.chat import ConversationId, IdRange

NOBODY = 0  # An admin's moderating, an owner and a timer cost no member their share.
OVERLAPPING = "(chat, topic, bot, made) = (?, ?, ?, ?) AND last >= ? AND first <= ?"


class Redo(NamedTuple):
    """Something that was discarded. Whatever makes it again names it in the same way."""

    chat: int
    topic: int
    bot: int  # 0 for what all bots share
    made: str  # the table that held it
    first: int  # the ids of the messages that it covered, or the numbers of epochs
    last: int
    member: int = NOBODY
    at: float = 0  # when it is discarded, if not at once

    @classmethod
    def of(cls, chat: int, topic: int, table: str, covers: IdRange) -> "Redo":
        return cls(chat, topic, 0, table, *covers)

    @classmethod
    def of_cache(cls, conversation: ConversationId, first: int, last: int) -> "Redo":
        """What a provider has cached of a conversation's epochs with these numbers."""
        return cls(*conversation.place, conversation.bot, "conversations", first, last)


def add(db: Database, redo: Redo) -> Redo:
    """Notes a loss. Earlier ones in its range have been made good, or it could not be lost."""
    db.run(f"DELETE FROM redos WHERE {OVERLAPPING}", redo[:6])
    db.insert("redos", *redo)
    return redo


def causes(db: Database, work: Redo, now: float) -> list[tuple[int, float]]:
    """The members for whom this work is done again, each with the part of it that is."""
    query = f"SELECT member, first, last FROM redos WHERE {OVERLAPPING} AND at <= ?"
    return [
        (member, (min(last, work.last) - max(first, work.first) + 1) / (work.last - work.first + 1))
        for member, first, last in db.rows(query, (*work[:6], now))
    ]
