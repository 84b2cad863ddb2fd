"""What is known of files: each bot's handle, one description for all, and the sticker sets."""

from collections.abc import Sequence

from tuppence.archive.database import Database
from tuppence.archive.messages import MEDIA
from tuppence.chat import FileHandle, Media


def keep_handle(db: Database, bot: int, media: Media | None, handle: FileHandle | None) -> None:
    if media and media.key and handle:
        row = media.key, bot, handle.file_id, handle.thumbnail_id
        db.run("INSERT OR REPLACE INTO file_handles VALUES (?, ?, ?, ?)", row)


def handles(db: Database, key: str | None) -> dict[int, FileHandle]:
    """By bot."""
    rows = db.rows("SELECT bot, file_id, thumbnail_id FROM file_handles WHERE media_key = ?", (key,))
    return {bot: FileHandle(file_id, thumbnail_id) for bot, file_id, thumbnail_id in rows}


def description(db: Database, key: str | None) -> str | None:
    text: str | None = db.value("SELECT text FROM descriptions WHERE media_key = ?", (key,))
    return text


def describe(db: Database, key: str, text: str) -> None:
    with db.transaction():
        db.run("INSERT OR REPLACE INTO descriptions VALUES (?, ?)", (key, text))
        db.run("UPDATE messages SET description = ? WHERE media_key = ?", (text, key))


def keep_sticker_set(db: Database, bot: int, name: str, stickers: Sequence[tuple[Media, FileHandle]]) -> None:
    with db.transaction():
        db.run("DELETE FROM stickers WHERE bot = ? AND set_name = ?", (bot, name))
        for position, (media, handle) in enumerate(stickers):
            db.run("INSERT INTO stickers VALUES (?, ?, ?, ?)", (bot, name, position, MEDIA.dump_json(media).decode()))
            keep_handle(db, bot, media, handle)


def sticker_set(db: Database, bot: int, name: str) -> list[Media]:
    rows = db.rows("SELECT media FROM stickers WHERE bot = ? AND set_name = ? ORDER BY position", (bot, name))
    return [MEDIA.validate_json(row[0]) for row in rows]
