"""Moves a chat's stored message ids aside when Telegram starts to number its messages anew.

That happens when a group becomes a supergroup, and when another bot takes over a basic group or a
private chat.
"""

from collections.abc import Collection

from tuppence.archive.database import Database
from tuppence.archive.erasing.lineage import TABLES
from tuppence.archive.keys import LOWEST_ID, key_of
from tuppence.archive.talk import chats, messages
from tuppence.core.chat import EARLIER_ERA

ERASED_AT_MOST = 10**6  # ids above the newest stored message that other tables may still name


def migrate(db: Database, old: int, new: int) -> bool:
    """Moves a group to its supergroup, whose messages are numbered anew. False if done before."""
    with db.transaction():
        if old in chats.migrations(db):
            return False
        db.run("UPDATE OR IGNORE chats SET id = ? WHERE id = ?", (new, old))
        chats.state(db, new)
        db.update("chats", new, former_id=old)
        # Imported messages already have negative ids. They move down too, and so stay the earlier.
        _move(db, old, new, EARLIER_ERA)
    return True


def hand_over(db: Database, chat: int, bot: int) -> bool:
    """Makes room for a bot's ids, if the stored ones are another's. Those become negative.

    Imported ones stay where they are, far below, so that a second import still finds them.
    """
    former = chats.state(db, chat).numbered_by
    db.update("chats", chat, numbered_by=bot)
    if former in (None, bot):
        return False
    _move(db, chat, chat, messages.last_id(db, chat) + ERASED_AT_MOST, floor=-EARLIER_ERA // 2)
    return True


def _move(db: Database, old: int, new: int, step: int, floor: int = 2 * LOWEST_ID) -> None:
    """Gives a chat's rows its new id, and lowers the message ids that are above `floor`."""

    def moved(column: str) -> str:
        return f"({column} - :step * ({column} > :floor))"

    def update(table: str, columns: Collection[str], more: str = "") -> None:
        shifts = "".join(f", {column} = {moved(column)}" for column in columns)
        query = f"UPDATE OR IGNORE {table} SET chat = :chat{shifts}{more} WHERE chat = :old"
        db.run(query, old=old, chat=new, step=step, floor=floor)

    update("messages", ("id", "reply_to"), f", key = {key_of(moved('id'))}")
    for table in TABLES:
        if table.id_columns or old != new:
            update(table.name, table.id_columns)
