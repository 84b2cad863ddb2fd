"""What members asked the bot to remember, in their own words."""

from tuppence.archive.database import Database


def add(db: Database, chat: int, member: int, text: str) -> None:
    db.run("INSERT INTO pins (chat, member, text) VALUES (?, ?, ?)", (chat, member, text))


def of(db: Database, chat: int, member: int) -> dict[int, str]:
    """The words of a member's pins by their ids, oldest first."""
    query = "SELECT id, text FROM pins WHERE chat = ? AND member = ? ORDER BY id"
    return dict(db.run(query, (chat, member)))


def remove(db: Database, chat: int, pin: int) -> None:
    db.run("DELETE FROM pins WHERE chat = ? AND id = ?", (chat, pin))
