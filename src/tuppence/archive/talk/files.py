"""What is known of files: each bot's handle, one description for all, and the sticker sets."""

from collections.abc import Collection, Sequence

from tuppence.archive.database import Database
from tuppence.archive.keys import between, key_of
from tuppence.archive.talk.messages import HERE, MEDIA, select, stored_form
from tuppence.core.chat import ConversationId, FileHandle, Media, Message

ALBUM_REACH = 20  # ids either way: an album has ten parts, and other messages may fall between them


def keep_handle(db: Database, bot: int, media: Media | None, handle: FileHandle | None) -> None:
    if media and media.key and handle:
        db.insert(
            "file_handles",
            media.key,
            bot,
            handle.file_id,
            handle.thumbnail_id,
            on_conflict="REPLACE",
        )


def handles(db: Database, key: str | None) -> dict[int, FileHandle]:
    """Each bot's handle for a file, by the bot's id."""
    rows = db.rows(
        "SELECT bot, file_id, thumbnail_id FROM file_handles WHERE media_key = ?", (key,)
    )
    return {bot: FileHandle(file_id, thumbnail_id) for bot, file_id, thumbnail_id in rows}


def description(db: Database, key: str | None) -> str | None:
    text: str | None = db.value("SELECT text FROM descriptions WHERE media_key = ?", (key,))
    return text


def describe(db: Database, key: str, text: str) -> None:
    """Stores a file's description, and adds it to every message that has the file."""
    with db.transaction():
        db.insert("descriptions", key, text, on_conflict="REPLACE")
        db.run("UPDATE messages SET description = ? WHERE media_key = ?", (text, key))


def forget_if_unused(db: Database, key: str | None) -> None:
    """Deletes what is known of a file, unless a message or a sticker set still has it."""
    unused = (
        "media_key = ?1 AND NOT EXISTS (SELECT 1 FROM messages WHERE media_key = ?1) "
        "AND NOT EXISTS (SELECT 1 FROM stickers WHERE json_extract(media, '$.key') = ?1)"
    )
    for table in ("descriptions", "file_handles") if key else ():
        db.run(f"DELETE FROM {table} WHERE {unused}", (key,))


def keep_sticker_set(
    db: Database, bot: int, name: str, stickers: Sequence[tuple[Media, FileHandle]]
) -> None:
    with db.transaction():
        db.run("DELETE FROM stickers WHERE bot = ? AND set_name = ?", (bot, name))
        for position, (media, handle) in enumerate(stickers):
            db.insert("stickers", bot, name, position, stored_form(media))
            keep_handle(db, bot, media, handle)


def sticker_set(db: Database, bot: int, name: str) -> list[Media]:
    query = "SELECT media FROM stickers WHERE bot = ? AND set_name = ? ORDER BY position"
    return db.records(MEDIA.validate_json, query, (bot, name))


def carriers(
    db: Database, conversation: ConversationId, ids: Collection[int], newest: int, cursor: int = 0
) -> list[Message]:
    """The messages that have a file, newest first.

    It looks among `ids`, and among those of the `newest` that others sent after the cursor.
    """
    condition = (
        "media_key IS NOT NULL AND key IN ("
        f"SELECT {key_of('value')} FROM json_each(:ids) UNION ALL SELECT key FROM ("
        f"SELECT key, sender, arrival FROM visible WHERE {HERE} ORDER BY key DESC LIMIT :newest"
        ") WHERE sender != :bot AND arrival > :cursor) ORDER BY key DESC"
    )
    return select(db, condition, **conversation._asdict(), ids=ids, newest=newest, cursor=cursor)


def album(db: Database, part: Message) -> list[Message]:
    """All visible parts of the album that this message belongs to, in order."""
    nearby = between(part.id - ALBUM_REACH, part.id + ALBUM_REACH)
    return select(db, f"album = :album AND {nearby} ORDER BY key", chat=part.chat, album=part.album)
