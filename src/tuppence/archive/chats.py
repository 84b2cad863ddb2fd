"""What is known of each chat: its title, its admins' choices, and whether each bot may post."""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.messages import IN_CHAT, KEY_OF_ID_ZERO
from tuppence.core.chat import EARLIER_ERA

ERASED_AT_MOST = 10**6  # ids above the newest stored message that other tables may still name
# Beside `chat`, the columns of each table that hold message ids.
MOVED_ON_MIGRATION = {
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


class ChatState(NamedTuple):
    slot: int  # stays the same when the chat's id changes
    title: str
    paused: bool
    chattiness: float | None


def state(db: Database, chat: int) -> ChatState:
    """The chat's stored state. A chat that is new gets a row."""
    query = "SELECT slot, title, paused, chattiness FROM chats WHERE id = ?"
    if not (row := db.row(query, (chat,))):
        if db.is_read_only:
            return ChatState(0, "", False, None)
        db.run("INSERT OR IGNORE INTO chats (id) VALUES (?)", (chat,))
        row = db.rows(query, (chat,))[0]
    return ChatState(row["slot"], row["title"], bool(row["paused"]), row["chattiness"])


def seen(db: Database, chat: int, title: str, bot: int) -> None:
    """Records the chat's current title, and that this bot is in it."""
    db.run(
        "INSERT INTO chats (id, title) VALUES (:chat, :title) "
        "ON CONFLICT DO UPDATE SET title = :title WHERE title != :title",
        {"chat": chat, "title": title},
    )
    db.run("INSERT OR IGNORE INTO standings (chat, bot) VALUES (?, ?)", (chat, bot))


def set_paused(db: Database, chat: int, paused: bool) -> None:
    db.run("UPDATE chats SET paused = ? WHERE id = ?", (paused, chat))


def set_chattiness(db: Database, chat: int, chattiness: float | None) -> None:
    db.run("UPDATE chats SET chattiness = ? WHERE id = ?", (chattiness, chat))


def set_muted(db: Database, chat: int, bot: int, since: float | None) -> None:
    db.run("INSERT OR REPLACE INTO standings VALUES (?, ?, ?)", (chat, bot, since))


def standings(db: Database, chat: int) -> dict[int, float | None]:
    """Each bot seen in the chat, with when it was last found muted or removed, if it is."""
    return dict(db.run("SELECT bot, muted_at FROM standings WHERE chat = ?", (chat,)))


def is_known(db: Database, chat: int) -> bool:
    return bool(db.value("SELECT 1 FROM chats WHERE id = ?", (chat,)))


def stored(db: Database) -> dict[int, str]:
    """The title of each chat that has messages in the archive, served or not, by id."""
    has_messages = "SELECT 1 FROM messages WHERE key BETWEEN slot << 32 AND (slot + 1 << 32) - 1"
    return dict(db.run(f"SELECT id, title FROM chats WHERE EXISTS ({has_messages}) ORDER BY id"))


def mutes(db: Database) -> list[tuple[int, int, float]]:
    """The chat, the bot and the time, wherever a bot was last found muted or removed."""
    rows = db.rows("SELECT chat, bot, muted_at FROM standings WHERE muted_at IS NOT NULL")
    return [(chat, bot, since) for chat, bot, since in rows]


def migrations(db: Database) -> dict[int, int]:
    """Maps the former id of each group that became a supergroup to its new id."""
    return dict(db.run("SELECT former_id, id FROM chats WHERE former_id IS NOT NULL"))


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
        for table, columns in MOVED_ON_MIGRATION.items():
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
        for table, columns in MOVED_ON_MIGRATION.items():
            if columns:
                shifts = ", ".join(map(moved, columns))
                db.run(f"UPDATE OR IGNORE {table} SET {shifts} WHERE chat = :chat", values)
