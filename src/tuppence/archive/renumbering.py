"""Moves a chat's stored message ids aside when Telegram starts to number its messages anew.

That happens when a group becomes a supergroup, and when another bot takes over a basic group or a
private chat.
"""

from tuppence.archive.database import Database
from tuppence.archive.messages import IN_CHAT, KEY_OF_ID_ZERO
from tuppence.core.chat import EARLIER_ERA

ERASED_AT_MOST = 10**6  # ids above the newest stored message that other tables may still name
# The tables that move with a chat, each with its columns that hold message ids.
ID_COLUMNS = {
    "standings": (),
    "ignored": ("last",),
    "borrowings": ("message", "original"),
    "erased": ("message",),
    "expiries": ("message",),
    "pins": (),
    "summaries": ("since", "through"),
    "conversations": (),
    "debts": ("message",),
    "turns": (),
    "turn_messages": ("message",),
    "verdicts": ("message",),
    "outbox": ("reply_to", "message", "request"),
    "calls": (),
    "spent": (),
    "top_ups": (),
    "searched_from": (),
    "reminders": ("message",),
    "tasks": ("message", "read_from", "read_through"),
    "results": ("read_from", "read_through"),
    "reactions": (),
}


def migrate(db: Database, old: int, new: int) -> bool:
    """Moves a group to its supergroup, whose messages are numbered anew. False if done before."""
    ids = {"old": old, "chat": new, "era": EARLIER_ERA}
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
        db.run(
            f"UPDATE OR IGNORE messages SET key = {KEY_OF_ID_ZERO} + id - :era, chat = :chat, "
            "id = id - :era, reply_to = reply_to - :era WHERE chat = :old",
            ids,
        )
        for table, columns in ID_COLUMNS.items():
            shifts = "".join(f", {column} = {column} - :era" for column in columns)
            db.run(f"UPDATE OR IGNORE {table} SET chat = :chat{shifts} WHERE chat = :old", ids)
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
    values = {"chat": chat, "floor": -EARLIER_ERA // 2}
    highest = db.value(f"SELECT max(id) FROM messages WHERE {IN_CHAT}", values) or 0
    values["step"] = highest + ERASED_AT_MOST

    def moved(column: str) -> str:
        return f"{column} = {column} - :step * ({column} > :floor)"

    with db.transaction():
        db.run(
            f"UPDATE messages SET key = key - :step, id = id - :step, {moved('reply_to')} "
            f"WHERE {IN_CHAT} AND id > :floor",
            values,
        )
        for table, columns in ID_COLUMNS.items():
            if columns:
                shifts = ", ".join(map(moved, columns))
                db.run(f"UPDATE OR IGNORE {table} SET {shifts} WHERE chat = :chat", values)
