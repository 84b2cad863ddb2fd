"""Moves a chat's stored message ids aside when Telegram starts to number its messages anew.

That happens when a group becomes a supergroup, and when another bot takes over a basic group or a
private chat.
"""

from collections.abc import Collection

from tuppence.archive.database import Database
from tuppence.archive.erasing.lineage import TABLES
from tuppence.archive.keys import IN_CHAT, LOWEST_ID, key_of
from tuppence.core.chat import EARLIER_ERA

ERASED_AT_MOST = 10**6  # ids above the newest stored message that other tables may still name


def migrate(db: Database, old: int, new: int) -> bool:
    """Moves a group to its supergroup, whose messages are numbered anew. False if done before."""
    ids = {"old": old, "chat": new}
    with db.transaction():
        if db.value("SELECT 1 FROM chats WHERE former_id = :old", ids):
            return False
        db.run("UPDATE OR IGNORE chats SET id = :chat WHERE id = :old", ids)
        db.run(
            "INSERT INTO chats (id, former_id) VALUES (:chat, :old) "
            "ON CONFLICT DO UPDATE SET former_id = :old",
            ids,
        )
        # Imported messages already have negative ids. They move down too, and so stay the earlier.
        _move(db, old, new, EARLIER_ERA)
    return True


def numbered_by(db: Database, chat: int) -> int | None:
    """The bot whose message ids the chat's newest messages have, if that is known."""
    bot: int | None = db.value("SELECT numbered_by FROM chats WHERE id = ?", (chat,))
    return bot


def set_numbered_by(db: Database, chat: int, bot: int) -> None:
    db.run(
        "INSERT INTO chats (id, numbered_by) VALUES (?, ?) "
        "ON CONFLICT DO UPDATE SET numbered_by = excluded.numbered_by",
        (chat, bot),
    )


def move_ids_down(db: Database, chat: int) -> None:
    """Makes all of a chat's message ids negative, and keeps their order.

    Imported ones stay where they are, far below, so that a second import still finds them.
    """
    highest = db.value(f"SELECT max(id) FROM messages WHERE {IN_CHAT}", chat=chat) or 0
    _move(db, chat, chat, highest + ERASED_AT_MOST, floor=-EARLIER_ERA // 2)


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
