"""What Telegram shows at the top of a chat or topic: its pinned message, and the topic's name.

`pins.py` has the notes that the bot itself keeps.
"""

from tuppence.archive.database import Database
from tuppence.archive.talk import messages
from tuppence.core.chat import Message, Place


def pinned(db: Database, place: Place) -> Message | None:
    """The message that is pinned there, if a model may see it."""
    id = db.value("SELECT message FROM pinned WHERE chat = ? AND topic = ?", place)
    return None if id is None else messages.get(db, place.chat, [id]).get(id)


def pin(db: Database, message: Message) -> None:
    if messages.as_stored(db, message.chat, message.id):  # It may have been erased.
        db.insert("pinned", *message.place, message.id, on_conflict="REPLACE")


def unpin_after(db: Database, chat: int, message: int) -> None:
    db.run("DELETE FROM pinned WHERE chat = ? AND message > ?", (chat, message))


def topic_names(db: Database, chat: int) -> dict[int, str]:
    return dict(db.rows("SELECT topic, name FROM topics WHERE chat = ?", (chat,)))


def name_topic(db: Database, place: Place, name: str, *, unless_named: bool = False) -> None:
    db.insert("topics", *place, name, on_conflict="IGNORE" if unless_named else "REPLACE")


def forget_names(db: Database, chat: int) -> None:
    db.run("DELETE FROM topics WHERE chat = ?", (chat,))
