"""What is known of each chat: its title, its admins' choices, and whether each bot may post."""

from typing import NamedTuple

from tuppence.archive.database import Database


class ChatState(NamedTuple):
    slot: int  # stays the same when the chat's id changes
    title: str
    paused: bool


def state(db: Database, chat: int) -> ChatState:
    """The chat's stored state. A chat that is new gets a row."""
    query = "SELECT slot, title, paused FROM chats WHERE id = ?"
    if not (row := db.row(query, (chat,))):
        if db.is_read_only:
            return ChatState(0, "", False)
        db.run("INSERT OR IGNORE INTO chats (id) VALUES (?)", (chat,))
        row = db.rows(query, (chat,))[0]
    return ChatState(row["slot"], row["title"], bool(row["paused"]))


def seen(db: Database, chat: int, title: str, bot: int) -> None:
    """Records the chat's current title, and that this bot is in it."""
    db.run(
        "INSERT INTO chats (id, title) VALUES (:chat, :title) "
        "ON CONFLICT DO UPDATE SET title = :title WHERE title != :title",
        chat=chat,
        title=title,
    )
    db.run("INSERT OR IGNORE INTO standings (chat, bot) VALUES (?, ?)", (chat, bot))


def set_paused(db: Database, chat: int, paused: bool) -> None:
    db.run("UPDATE chats SET paused = ? WHERE id = ?", (paused, chat))


def old_chattiness(db: Database) -> dict[int, float]:
    """What version 0.1 stored here. It belongs in tuppence.toml."""
    return dict(db.rows("SELECT id, chattiness FROM chats WHERE chattiness NOT NULL"))


def forget_old_chattiness(db: Database) -> None:
    db.run("UPDATE chats SET chattiness = NULL")


def set_muted(db: Database, chat: int, bot: int, since: float | None) -> None:
    db.insert("standings", chat, bot, since, on_conflict="REPLACE")


def standings(db: Database, chat: int) -> dict[int, float | None]:
    """Each bot seen in the chat, with when it was last found muted or removed, if it is."""
    return dict(db.rows("SELECT bot, muted_at FROM standings WHERE chat = ?", (chat,)))


def is_known(db: Database, chat: int) -> bool:
    return bool(db.value("SELECT 1 FROM chats WHERE id = ?", (chat,)))


def stored(db: Database) -> dict[int, str]:
    """The title of each chat that has messages in the archive, served or not, by id."""
    has_messages = "SELECT 1 FROM messages WHERE chat = chats.id"
    return dict(db.rows(f"SELECT id, title FROM chats WHERE EXISTS ({has_messages}) ORDER BY id"))


def mutes(db: Database) -> list[tuple[int, int, float]]:
    """The chat, the bot and the time, wherever a bot was last found muted or removed."""
    rows = db.rows("SELECT chat, bot, muted_at FROM standings WHERE muted_at IS NOT NULL")
    return [(chat, bot, since) for chat, bot, since in rows]


def migrations(db: Database) -> dict[int, int]:
    """Maps the former id of each group that became a supergroup to its new id."""
    return dict(db.rows("SELECT former_id, id FROM chats WHERE former_id IS NOT NULL"))
