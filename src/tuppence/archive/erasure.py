"""Erasing a member, or the distant past, down to the bytes.

An erasure is first written down, which keeps its messages from coming back. The work is then done
in short steps that are safe to repeat and to share between processes. So whoever calls `finish`
next completes one that was interrupted.
"""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tuppence.archive import chats, search_index
from tuppence.archive.database import COURTESY, Database, checkpoint
from tuppence.archive.hiding import Gone
from tuppence.archive.search import key_range
from tuppence.core.errors import OwnerError

ALL = 0  # in place of a chat or a member
TRANSACTION = 0.008  # seconds, after which no further step is begun
STEP_MESSAGES = 250
STEP_CHARACTERS = 20_000
WAIT_FOR_READERS = 120  # seconds

# Tables whose rows hold the words of their `member`.
OWNED = ("pins", "reminders", "tasks", "debts", "results", "reactions")
IN_USE = (
    "SELECT EXISTS (SELECT 1 FROM messages WHERE media_key = :key) "
    "OR EXISTS (SELECT 1 FROM stickers WHERE json_extract(media, '$.key') = :key)"
)

OnErased = Callable[[int, Sequence[Gone]], None]
"""Is told of each step's messages, with their chat, within the step's transaction."""

Steps = Iterator[int]
"""Each step runs within a transaction, and yields how many messages it erased."""


class Erasure(NamedTuple):
    id: int
    chat: int
    member: int
    through: int


def begin(db: Database, chat: int | None, member: int, now: float) -> None:
    """Writes down the erasure of a member, from one chat or from all."""
    if member == ALL:
        raise ValueError("0 is no member's id")
    if chat:
        chats.state(db, chat)
    latest = db.value(
        "SELECT max(last_used) FROM names WHERE member = ? AND ? IN (0, chat)",
        (member, chat or ALL),
    )
    through = max(int(now), latest or 0)  # Telegram's clock may be ahead of ours.
    _write_down(db, chat or ALL, member, through)


def begin_before(db: Database, date: float) -> None:
    """Writes down the erasure of everyone's messages from before a date."""
    if db.value("SELECT 1 FROM days WHERE day * 86400 < ? LIMIT 1", (int(date),)):
        _write_down(db, ALL, ALL, int(date) - 1)


def admit_since(db: Database, date: float) -> None:
    """Lets an import bring back what a shorter retention period once erased."""
    db.run("UPDATE erasures SET through = min(through, ?) WHERE member = 0", (int(date) - 1,))


async def finish(db: Database, on_erased: OnErased) -> int:
    """Carries out the erasures that are written down. Returns how many messages went."""
    erased = 0
    unfinished = "SELECT id, chat, member, through FROM erasures WHERE NOT finished"
    # A group that migrates meanwhile adds an erasure of its own.
    while pending := [Erasure(*row) for row in db.rows(unfinished)]:
        for erasure in pending:
            for (chat,) in db.rows("SELECT id FROM chats WHERE ? IN (0, id)", (erasure.chat,)):
                if _touches(db, erasure, chat):
                    erased += await _run(db, _erase(db, erasure, chat, on_erased))
        await search_index.purge(db)
        if db.folder:
            await asyncio.to_thread(_wipe_traces, db.folder)
        db.run(
            "UPDATE erasures SET finished = 1 WHERE id <= ?",
            (max(erasure.id for erasure in pending),),
        )
    return erased


def _write_down(db: Database, chat: int, member: int, through: int) -> None:
    with db.transaction():
        db.run(
            "INSERT OR REPLACE INTO erasures (chat, member, through) SELECT :chat, :member, "
            "max(:through, coalesce(max(through), 0)) FROM erasures "
            "WHERE chat = :chat AND member = :member",
            {"chat": chat, "member": member, "through": through},
        )


def _touches(db: Database, erasure: Erasure, chat: int) -> bool:
    """Whether the chat holds anything for this erasure. It stays true until the last step."""
    if erasure.member == ALL:
        return bool(key_range(db, chat, until=erasure.through + 1).last)
    query = " UNION ALL ".join(
        f"SELECT 1 FROM {t} WHERE chat = :chat AND member = :member" for t in ("names", *OWNED)
    )
    return bool(db.value(query, {"chat": chat, "member": erasure.member}))


def _erase(db: Database, erasure: Erasure, chat: int, on_erased: OnErased) -> Steps:
    values = {**erasure._asdict(), "chat": chat}
    first, last = (
        key_range(db, chat) if erasure.member else key_range(db, chat, until=erasure.through + 1)
    )
    while end := _end_of_step(db, first, last):
        gone = _erase_between(db, {**values, "first": first, "last": end})
        on_erased(chat, gone)
        yield len(gone)
        first = end + 1
    db.run(
        "DELETE FROM names WHERE chat = :chat AND :member IN (0, member) AND last_used <= :through",
        values,
    )
    if erasure.member:
        for table in OWNED:
            db.run(f"DELETE FROM {table} WHERE chat = :chat AND member = :member", values)
        db.run("UPDATE chats SET title = '' WHERE id = :chat AND id = :member", values)
    else:
        db.run("DELETE FROM days WHERE chat = :chat AND day < (:through + 1) / 86400", values)


def _erase_between(db: Database, values: dict[str, int]) -> list[Gone]:
    step = "key BETWEEN :first AND :last"
    db.run(
        f"UPDATE messages SET forwarded_from = 'someone' WHERE {step} "
        "AND forwarded_from IS NOT NULL "
        "AND forwarded_from IN (SELECT name FROM names WHERE chat = :chat AND member = :member)",
        values,
    )
    gone = db.rows(
        f"DELETE FROM messages WHERE {step} AND :member IN (0, sender) AND date <= :through "
        "RETURNING chat, topic, id, media_key",
        values,
    )
    for chat, _, id, media_key in gone:
        db.run(
            "UPDATE messages SET quote = NULL "
            "WHERE chat = ? AND reply_to = ? AND quote IS NOT NULL",
            (chat, id),
        )
        if media_key and not db.value(IN_USE, {"key": media_key}):
            db.run("DELETE FROM descriptions WHERE media_key = ?", (media_key,))
            db.run("DELETE FROM file_handles WHERE media_key = ?", (media_key,))
    return [Gone(row["topic"], row["id"]) for row in gone]


def _end_of_step(db: Database, first: int, last: int) -> int:
    """The last key of as many messages as one step can deal with, or 0 if there are none."""
    query = (
        "SELECT key, length(text) + coalesce(length(description), 0) FROM messages "
        "WHERE key BETWEEN ? AND ? LIMIT ?"
    )
    end = 0
    room = STEP_CHARACTERS
    for key, length in db.rows(query, (first, last, STEP_MESSAGES)):
        if room > 0:
            end = key
            room -= length
    return end


async def _run(db: Database, steps: Steps) -> int:
    erased = 0
    while True:
        with db.transaction():
            began = time.monotonic()
            for count in steps:
                erased += count
                if time.monotonic() - began > TRANSACTION:
                    break
            else:
                return erased
        await asyncio.gather(db.sync(with_checkpoint=True), asyncio.sleep(COURTESY))


def _wipe_traces(folder: Path) -> None:
    """Clears the copies that SQLite leaves behind when it moves rows. This step is not short."""
    for copy in folder.glob("before-migration-*"):
        copy.unlink(missing_ok=True)
    with closing(Database(folder)) as db:
        db.run("PRAGMA temp_store = FILE")  # It makes a whole copy first.
        db.run("VACUUM")
    deadline = time.monotonic() + WAIT_FOR_READERS
    # The log holds earlier pages for as long as, say, a backup reads them.
    while not checkpoint(folder, "TRUNCATE"):
        if time.monotonic() > deadline:
            raise OwnerError(
                "Another program keeps reading the archive; close it, "
                "and erase again to leave no trace."
            )
        time.sleep(0.05)
