"""Storing a chat's past in bulk, beside a running bot. Nothing that is already stored changes."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from tuppence.archive import chats
from tuppence.archive.database import COURTESY, Database
from tuppence.archive.messages import KEY_OF_ID_ZERO, to_row
from tuppence.archive.search import key_range
from tuppence.core.chat import EARLIER_ERA, Message, is_supergroup

BATCH = 140_000  # characters, counting 100 more for each message
STAGED = "id, topic, date, sender, name, kind, text, edited, reply_to, forwarded_from, media"
INSERT_STAGED = f"""
    INSERT INTO messages (key, chat, {STAGED})
    SELECT {KEY_OF_ID_ZERO} + id, :chat, id, topic, date, sender, name, kind, text, edited,
        nullif(reply_to, 0), nullif(forwarded_from, 0), nullif(media, 0)
    FROM staged WHERE true ORDER BY id ON CONFLICT DO NOTHING
"""


class Imported(NamedTuple):
    read: int
    stored: int


def import_messages(
    db: Database, chat: int, exported_as: int | None, messages: Iterable[Message]
) -> Imported:
    """`exported_as` is the chat that they were numbered in. They get no `arrival`, so they wake nobody."""
    chats.state(db, chat)
    # Old exports add a multiple of 2^32 to a chat's id, or give none.
    same_numbering = is_supergroup(chat) and ((exported_as or chat) - chat) % 2**32 == 0
    db.run(
        f"CREATE TEMP TABLE IF NOT EXISTS staged ({STAGED.replace('id', 'id INTEGER PRIMARY KEY', 1)})"
    )
    db.run(
        "PRAGMA wal_autocheckpoint = 1000"
    )  # The bot waits for the disk before it posts, and for our pages too.
    read, stored, rest, resume = 0, 0, iter(messages), 0.0
    while batch := _take(rest, BATCH):
        read += len(batch)
        _stage(db, _renumbered(db, chat, batch, same_numbering))
        time.sleep(max(0, resume - time.monotonic()))
        stored += db.run(INSERT_STAGED, {"chat": chat}).rowcount
        resume = time.monotonic() + COURTESY
    return Imported(read, stored)


def _stage(db: Database, messages: Iterable[Message]) -> None:
    """0 stands for NULL, because binding by name and binding None would together cost a fifth of the import."""
    rows = [
        (m.id, m.topic, m.date, m.sender.id, m.sender.name, m.sender.kind, m.text, m.edited, m.reply_to or 0,
         m.forwarded_from or 0, to_row(m)["media"] if m.media else 0)
        for m in messages
    ]  # fmt: skip
    db.run("SAVEPOINT staging")  # Not `db.transaction`, which takes the archive's lock.
    db.run("DELETE FROM staged")
    db.connection.executemany(
        "INSERT OR IGNORE INTO staged VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows
    )
    db.run("RELEASE staging")


def _take(messages: Iterator[Message], size: int) -> list[Message]:
    batch = []
    for message in messages:
        batch.append(message)
        if (size := size - len(message.text) - 100) <= 0:
            break
    return batch


def _renumbered(
    db: Database, chat: int, batch: list[Message], same_numbering: bool
) -> Iterator[Message]:
    """Ids that are not the bot's own go below all of those, and such messages as the bot heard itself are dropped."""
    if same_numbering and all(message.id > 0 for message in batch):
        yield from batch
        return
    lowest_live = -EARLIER_ERA if chat in chats.migrations(db).values() else 0
    dates = [message.date for message in batch]
    heard = db.rows(
        f"SELECT sender, date FROM messages WHERE key BETWEEN max(:first, {KEY_OF_ID_ZERO} + :lowest) AND :last",
        {
            **key_range(db, chat, min(dates), max(dates) + 1)._asdict(),
            "chat": chat,
            "lowest": lowest_live,
        },
    )
    twins = set(map(tuple, heard))

    def lowered(id: int) -> int:
        return id % EARLIER_ERA - EARLIER_ERA + lowest_live

    for message in batch:
        if same_numbering and message.id > 0:
            yield message
        elif (message.sender.id, message.date) not in twins:
            parent = message.reply_to and lowered(message.reply_to)
            yield replace(message, topic=0, id=lowered(message.id), reply_to=parent)
