"""Storing a chat's past in bulk, beside a running bot. Nothing that is already stored changes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.keys import AMONG_IDS, key_of, key_range
from tuppence.archive.talk import chats
from tuppence.archive.talk.messages import stored_form
from tuppence.core.chat import EARLIER_ERA, Message, is_supergroup
from tuppence.core.errors import OwnerError

BATCH = 500  # messages
INSERT = """
    INSERT INTO messages (
        key, chat, id, topic, date, sender, name, kind, text, edited,
        reply_to, forwarded_from, media
    ) VALUES (?1 + ?3, ?2, ?3, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1
"""


class Imported(NamedTuple):
    read: int
    stored: int


def import_messages(
    db: Database, chat: int, exported_as: int | None, messages: Iterable[Message]
) -> Imported:
    """Stores messages that were numbered in the chat `exported_as`. They wake no bot."""
    chats.state(db, chat)
    zero = db.value(f"SELECT {key_of(0)}", chat=chat)
    # Old exports add a multiple of 2^32 to a chat's id, or give none.
    same_numbering = is_supergroup(chat) and ((exported_as or chat) - chat) % 2**32 == 0
    # Before it posts, the bot waits for the whole log to reach the disk. So keep the log short.
    db.run("PRAGMA wal_autocheckpoint = 1000")
    read = 0
    stored = 0
    unread = iter(messages)
    while batch := list(islice(unread, BATCH)):  # Reading the next one frees the lock for the bot.
        rows = [
            (zero, chat, *_values(each)) for each in _renumbered(db, chat, batch, same_numbering)
        ]
        with db.transaction():
            stored += db.run_many(INSERT, rows)
        read += len(batch)
    return Imported(read, stored)


def _values(message: Message) -> tuple[object, ...]:
    return (
        message.id,
        message.topic,
        message.date,
        message.sender.id,
        message.sender.name,
        message.sender.kind,
        message.text,
        message.edited,
        message.reply_to,
        message.forwarded_from,
        stored_form(message.media),
    )


def _renumbered(
    db: Database, chat: int, batch: list[Message], same_numbering: bool
) -> Iterator[Message]:
    """Moves ids of another numbering below all of the bot's own, and drops what the bot heard."""
    if same_numbering and all(message.id > 0 for message in batch):
        yield from batch
        return
    lowest_live = -EARLIER_ERA if chat in chats.migrations(db).values() else 0

    def lowered(id: int) -> int:
        return id % EARLIER_ERA - EARLIER_ERA + lowest_live

    dates = [message.date for message in batch]
    foreign = [message for message in batch if not same_numbering or message.id <= 0]
    ours = {lowered(message.id): (message.sender.id, message.date) for message in foreign}
    query = (
        f"SELECT id, sender, date FROM messages WHERE key BETWEEN :first AND :last OR {AMONG_IDS}"
    )
    first, last = key_range(db, chat, min(dates), max(dates) + 1)
    rows = db.rows(query, first=first, last=last, chat=chat, ids=ours.keys())
    stored = {id: (sender, date) for id, sender, date in rows}
    heard = {said for id, said in stored.items() if id >= lowest_live}
    # The first second is left out, since the batch before may end in it.
    later = {said for said in ours.values() if said[1] > min(dates)} - heard
    shared = [id for id, said in stored.items() if id in ours or said in later]
    if shared and not any(ours.get(id) == stored[id] for id in shared):
        raise OwnerError(
            "An earlier import of this chat numbers its messages differently, so the import "
            "stopped. Export the chat from the same account as then."
        )
    for message in batch:
        if same_numbering and message.id > 0:
            yield message
        elif (message.sender.id, message.date) not in heard:
            parent = message.reply_to and lowered(message.reply_to)
            yield replace(message, topic=0, id=lowered(message.id), reply_to=parent)
