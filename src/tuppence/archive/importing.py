"""Storing a chat's past in bulk, beside a running bot. Nothing that is already stored changes.

Each batch is first staged in a temporary table, so the archive is locked only for one statement.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from tuppence.archive import chats
from tuppence.archive.database import COURTESY, Database
from tuppence.archive.keys import key_of
from tuppence.archive.messages import to_row
from tuppence.archive.searching.search import key_range
from tuppence.core.chat import EARLIER_ERA, Message, is_supergroup

BATCH = 140_000  # characters, counting 100 more for each message
STAGED = "id, topic, date, sender, name, kind, text, edited, reply_to, forwarded_from, media"
INSERT_STAGED = f"""
    INSERT INTO messages (key, chat, {STAGED})
    SELECT {key_of("staged.id")}, :chat, id, topic, date, sender, name, kind, text, edited,
        nullif(reply_to, 0), nullif(forwarded_from, 0), nullif(media, 0)
    FROM staged WHERE true ORDER BY id ON CONFLICT DO NOTHING
"""


class Imported(NamedTuple):
    read: int
    stored: int


def import_messages(
    db: Database, chat: int, exported_as: int | None, messages: Iterable[Message]
) -> Imported:
    """Stores messages that were numbered in the chat `exported_as`. They wake no bot."""
    chats.state(db, chat)
    # Old exports add a multiple of 2^32 to a chat's id, or give none.
    same_numbering = is_supergroup(chat) and ((exported_as or chat) - chat) % 2**32 == 0
    columns = STAGED.replace("id", "id INTEGER PRIMARY KEY", 1)
    db.run(f"CREATE TEMP TABLE IF NOT EXISTS staged ({columns})")
    # Before it posts, the bot waits for the whole log to reach the disk. So keep the log short.
    db.run("PRAGMA wal_autocheckpoint = 1000")
    read = 0
    stored = 0
    lock_is_free_until = 0.0
    for batch in _batches(messages):
        read += len(batch)
        _stage(db, _renumbered(db, chat, batch, same_numbering))
        time.sleep(max(0, lock_is_free_until - time.monotonic()))
        stored += db.run(INSERT_STAGED, {"chat": chat}).rowcount
        lock_is_free_until = time.monotonic() + COURTESY
    return Imported(read, stored)


def _batches(messages: Iterable[Message]) -> Iterator[list[Message]]:
    batch = []
    size = 0
    for message in messages:
        batch.append(message)
        size += len(message.text) + 100
        if size >= BATCH:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _stage(db: Database, messages: Iterable[Message]) -> None:
    # 0 stands for NULL: binding None, and binding by name, would cost a fifth of the import.
    rows = [
        (
            message.id,
            message.topic,
            message.date,
            message.sender.id,
            message.sender.name,
            message.sender.kind,
            message.text,
            message.edited,
            message.reply_to or 0,
            message.forwarded_from or 0,
            to_row(message)["media"] if message.media else 0,
        )
        for message in messages
    ]
    db.run("SAVEPOINT staging")  # Not `db.transaction`, which takes the archive's lock.
    db.run("DELETE FROM staged")
    db.run_many("INSERT OR IGNORE INTO staged VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    db.run("RELEASE staging")


def _renumbered(
    db: Database, chat: int, batch: list[Message], same_numbering: bool
) -> Iterator[Message]:
    """Moves ids of another numbering below all of the bot's own, and drops what the bot heard."""
    if same_numbering and all(message.id > 0 for message in batch):
        yield from batch
        return
    lowest_live = -EARLIER_ERA if chat in chats.migrations(db).values() else 0
    dates = [message.date for message in batch]
    keys = key_range(db, chat, min(dates), max(dates) + 1)
    rows = db.rows(
        "SELECT sender, date FROM messages "
        f"WHERE key BETWEEN max(:first, {key_of(':lowest')}) AND :last",
        {**keys._asdict(), "chat": chat, "lowest": lowest_live},
    )
    heard = set(rows)

    def lowered(id: int) -> int:
        return id % EARLIER_ERA - EARLIER_ERA + lowest_live

    for message in batch:
        if same_numbering and message.id > 0:
            yield message
        elif (message.sender.id, message.date) not in heard:
            parent = message.reply_to and lowered(message.reply_to)
            yield replace(message, topic=0, id=lowered(message.id), reply_to=parent)
