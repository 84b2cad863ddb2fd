"""Which owners have searched a group from their private chat."""

from tuppence.archive.database import Database


def add(db: Database, chat: int, owner: int) -> None:
    db.insert("searched_from", chat, owner, on_conflict="IGNORE")


def take(db: Database, chat: int) -> list[int]:
    """The owners who have searched the group since this was last called."""
    return db.column("DELETE FROM searched_from WHERE chat = ? RETURNING owner", (chat,))
