"""Tasks' results. A model sees a short form of each, and can open the rest as a file."""

from dataclasses import replace

from tuppence.archive.connection import Row
from tuppence.archive.database import Database
from tuppence.archive.keys import WITH_ID
from tuppence.archive.talk import messages
from tuppence.archive.work.posts import UNSENT
from tuppence.archive.work.tasks import Task
from tuppence.context.tokens import clip
from tuppence.core.chat import IdRange, Media, Message

KEY_PREFIX = "task "
FILES_PREFIX = "files "
FILE_NAME = "result.txt"
SHORT_FORM_TOKENS = 200


def key_of(task: int) -> str:
    return f"{KEY_PREFIX}{task}"


def files_key(key: str) -> str:
    """The key of the post that carries the files which a result names."""
    return key.replace(KEY_PREFIX, FILES_PREFIX)


def is_key(key: str) -> bool:
    return key.startswith(KEY_PREFIX)


def add(db: Database, key: str, task: Task, text: str, sources: IdRange | None) -> None:
    """`key` names its post and the file that stands for it. It may draw on the `sources`."""
    db.insert("results", key, task.chat, task.member, text, *(sources or (None, None)), None)


def text(db: Database, key: str | None) -> str | None:
    """The whole of a result. None if there is no such result."""
    found: str | None = db.value("SELECT text FROM results WHERE key = ?", (key,))
    return found


def store_post(db: Database, key: str, posted: Message) -> None:
    """Stores the short form of a message that carried a result."""
    whole = text(db, key)
    if whole is None:  # It was erased while on its way.
        messages.store(db, replace(posted, text=""), hidden=True)
        return
    short_form = clip(posted.text, SHORT_FORM_TOKENS)
    if posted.media or short_form != posted.text:
        file = Media("file", key, FILE_NAME, "text/plain; charset=utf-8")
        posted = replace(posted, text=short_form, media=file)
    messages.store(db, posted)
    db.run(
        f"UPDATE results SET post = (SELECT key FROM messages WHERE {WITH_ID}) "
        "WHERE key = :key AND post IS NULL",
        key=key,
        chat=posted.chat,
        id=posted.id,
    )


def with_waiting_files(db: Database) -> list[Row]:
    """The key, bot and chat of each post of files that is unsent, and its result's text."""
    return db.rows(
        "SELECT DISTINCT outbox.key, bot, outbox.chat, text FROM results JOIN outbox "
        f"ON outbox.key = replace(results.key, ?, ?) WHERE {UNSENT}",
        (KEY_PREFIX, FILES_PREFIX),
    )


def remove_unposted(db: Database) -> None:
    """Removes the results that no stored message stands for, or ever will."""
    waiting = f"SELECT 1 FROM outbox WHERE key = results.key AND {UNSENT}"
    db.run(f"DELETE FROM results WHERE post IS NULL AND NOT EXISTS ({waiting})")


def withdraw(db: Database, key: str) -> list[int]:
    """Deletes a result, the words of its post, and its files that still wait to be posted.

    Returns the post's id, if it was posted.
    """
    blanked = db.column(
        "UPDATE messages SET text = '' WHERE key = (SELECT post FROM results WHERE key = ?) "
        "RETURNING id",
        (key,),
    )
    db.run("DELETE FROM results WHERE key = ?", (key,))  # A trigger drops its own waiting post.
    db.run(
        "UPDATE outbox SET state = 'dropped', reason = 'it was erased' "
        "WHERE key = ? AND state IN ('queued', 'held')",
        (files_key(key),),
    )
    return blanked
