"""What is known of each chat: its title, its admins' choices, and whether each bot may post."""

from typing import NamedTuple

from tuppence.archive.database import Database


class ChatState(NamedTuple):
    slot: int  # stays the same when the chat's id changes
    title: str
    paused: bool
    arrivals: int  # the arrival number of the last message or edit that was heard
    timer: int  # seconds until its messages are deleted, or 0
    numbered_by: int | None  # the bot whose message ids its newest messages have


def state(db: Database, chat: int) -> ChatState:
    """The chat's stored state. A chat that is new gets a row."""
    if not is_known(db, chat):
        if db.is_read_only:
            return ChatState(0, "", False, 0, 0, None)
        db.insert("chats", id=chat, on_conflict="IGNORE")
    query = f"SELECT {', '.join(ChatState._fields)} FROM chats WHERE id = ?"
    return db.records(ChatState, query, (chat,))[0]


def seen(db: Database, chat: int, title: str, bot: int) -> None:
    """Records the chat's current title, and that this bot is in it."""
    if state(db, chat).title != title:
        db.update("chats", chat, title=title)
    db.insert("standings", chat=chat, bot=bot, on_conflict="IGNORE")


def next_arrival(db: Database, chat: int) -> int:
    """Counts a message or an edit as heard, and returns its number. Call it in a transaction."""
    number = state(db, chat).arrivals + 1
    db.update("chats", chat, arrivals=number)
    return number


def set_paused(db: Database, chat: int, paused: bool) -> None:
    db.update("chats", chat, paused=paused)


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
    return db.rows("SELECT * FROM standings WHERE muted_at IS NOT NULL")


def migrations(db: Database) -> dict[int, int]:
    """Maps the former id of each group that became a supergroup to its new id."""
    return dict(db.rows("SELECT former_id, id FROM chats WHERE former_id IS NOT NULL"))


def note_search(db: Database, chat: int, owner: int) -> None:
    """Records that an owner has searched a group from their private chat."""
    db.insert("searched_from", chat, owner, on_conflict="IGNORE")


def take_searchers(db: Database, chat: int) -> list[int]:
    """The owners who have done so since this was last called."""
    return db.column("DELETE FROM searched_from WHERE chat = ? RETURNING owner", (chat,))
