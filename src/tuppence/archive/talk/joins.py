"""Where a group hides its history from newcomers, the bot reads them nothing from before they came.

Only a joining that the bot saw counts, and as in Telegram the last one. It outlasts `/forgetme`,
which would otherwise open the past.
"""

from collections.abc import Collection
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.keys import IDS, LOWEST_ID, among
from tuppence.core.messenger import MembersJoined


class Join(NamedTuple):
    member: int
    message: int
    date: int


def first_readable(db: Database, chat: int, members: Collection[int]) -> int:
    """The id of the first message that may be read to all of these members."""
    return max((join.message for join in limiting(db, chat, members)), default=LOWEST_ID)


def limiting(db: Database, chat: int, members: Collection[int]) -> list[Join]:
    """The joinings of those of these members from whom the earlier talk is hidden."""
    query = (
        "SELECT member, message, date FROM joins JOIN chats ON chats.id = chat "
        f"WHERE chat = :chat AND member IN {IDS} AND NOT shows_history"
    )
    return db.records(Join, query, among(chat, members))


def add(db: Database, joined: MembersJoined) -> None:
    for member in joined.members:
        db.run(
            "INSERT INTO joins VALUES (?1, ?2, ?3, ?4) "
            "ON CONFLICT DO UPDATE SET message = ?3, date = ?4 WHERE message < ?3",
            (joined.chat, member, joined.message, joined.date),
        )


def set_history_shown(db: Database, chat: int, is_shown: bool) -> None:
    """Until Telegram has said that it is shown, it counts as hidden."""
    db.update("chats", chat, shows_history=is_shown)
