"""Deleting a member, a message, a chat or the distant past. `purging` then wipes the bytes.

A large erasure is first written down, which keeps its messages from coming back. The work is then
done in short steps that are safe to repeat and to share between processes. So whoever calls
`finish` next completes one that was interrupted, and takes nothing that came after it.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from tuppence.archive import chats, outside
from tuppence.archive.database import COURTESY, Database
from tuppence.archive.erasing import borrowings, hiding, purging
from tuppence.archive.erasing.hiding import QUOTING, Cause, Gone
from tuppence.archive.messages import AMONG_IDS, HIGHEST_ID, IN_CHAT, KEY_OF_ID_ZERO
from tuppence.archive.posts import UNSENT
from tuppence.archive.searching.search import key_range

ALL = 0  # in place of a chat or a member
TRANSACTION = 0.008  # seconds, after which no further step is begun
STEP_MESSAGES = 100

# Tables whose rows hold the words of their `member`. Those of REQUESTED also name the `message`.
REQUESTED = ("reminders", "tasks", "debts")
OWNED = ("pins", "results", "reactions", *REQUESTED)
IN_USE = (
    "SELECT EXISTS (SELECT 1 FROM messages WHERE media_key = :key) "
    "OR EXISTS (SELECT 1 FROM stickers WHERE json_extract(media, '$.key') = :key)"
)

OnErased = Callable[[int, Sequence[Gone]], object]
"""Is told of each step's messages, with their chat, within the step's transaction."""

Steps = Iterator[int]
"""Each step runs within a transaction, and yields how many messages it erased."""


class Erasure(NamedTuple):
    id: int
    chat: int
    member: int
    through: int  # the last date that it covers
    last: int  # and the last message id


def begin(db: Database, chat: int, member: int, now: float, last: int = HIGHEST_ID) -> None:
    """Writes down the erasure of a member or of everyone, from one chat or from all.

    Their pins, reminders, tasks and unsent answers go at once.
    """
    values = {"chat": chat, "member": member}
    theirs = ":chat IN (0, chat) AND :member IN (0, member)"
    with db.transaction():
        if chat:
            chats.state(db, chat)
        latest = db.value(f"SELECT max(last_used) FROM names WHERE {theirs}", values)
        through = max(int(now), latest or 0)  # Telegram's clock may be ahead of ours.
        _write_down(db, chat, member, through, last)
        for table in OWNED:
            db.run(f"DELETE FROM {table} WHERE {theirs}", values)
        _withdraw_posts(db, theirs, values)
        outside.blank_hosts_for(db, chat, member)
        db.run("UPDATE chats SET title = '' WHERE :chat IN (0, id) AND :member IN (0, id)", values)


def begin_before(db: Database, date: float) -> None:
    """Writes down the erasure of everyone's messages from before a date."""
    oldest_day = "SELECT chat FROM days WHERE day * 86400 < ? GROUP BY chat"
    for (chat,) in db.rows(oldest_day, (int(date),)):
        keys = key_range(db, chat, until=int(date))
        query = "SELECT 1 FROM messages WHERE key BETWEEN ? AND ? AND date < ? LIMIT 1"
        if db.value(query, (*keys, int(date))):
            _write_down(db, ALL, ALL, int(date) - 1, HIGHEST_ID)
            return


def admit_since(db: Database, date: float) -> None:
    """Lets an import bring back what a shorter retention period once erased."""
    db.run("UPDATE erasures SET through = min(through, ?) WHERE member = 0", (int(date) - 1,))


def is_under_way(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM erasures WHERE NOT finished"))


async def finish(db: Database, on_erased: OnErased) -> int:
    """Deletes the rows of the erasures that are written down. Returns how many messages went."""
    erased = 0
    unfinished = "SELECT id, chat, member, through, last FROM erasures WHERE NOT finished"
    # A group that migrates meanwhile adds an erasure of its own.
    while pending := [Erasure(*row) for row in db.rows(unfinished)]:
        for erasure in pending:
            erased += await run_in_steps(db, _erase(db, erasure, on_erased))
    return erased


def drop(db: Database, chat: int, id: int) -> list[Gone]:
    """Deletes one message for good, with the bot's replies to it and what it asked for."""
    values = {"chat": chat, "id": id}
    for table in REQUESTED:
        db.run(f"DELETE FROM {table} WHERE chat = :chat AND message = :id", values)
    _withdraw_posts(db, "chat = :chat AND request = :id", values)
    purging.request(db)
    ids = {id, *borrowings.copies_of(db, chat, id)}
    ids |= {forward for reply in ids - {id} for forward in borrowings.copies_of(db, chat, reply)}
    borrowings.bar_forwards_of(db, chat, ids)
    return delete_for_good(db, chat, ids)


def delete_for_good(
    db: Database, chat: int, ids: Collection[int], *, has_expired: bool = False
) -> list[Gone]:
    """Deletes single messages, so that no reply, edit or import brings them back."""
    query = (
        "INSERT OR IGNORE INTO erased (chat, message, has_expired) "
        "SELECT ?, value, ? FROM json_each(?)"
    )
    db.run(query, (chat, has_expired, str(list(ids))))
    return _delete(db, chat, ids)


def drop_outdated_quotes(db: Database, chat: int, id: int, text: str) -> list[Gone]:
    """Deletes the quotes of a message that its new text does not hold any more."""
    query = (
        f"UPDATE messages SET quote = NULL WHERE key IN (SELECT {KEY_OF_ID_ZERO} + id "
        f"FROM ({QUOTING})) AND NOT instr(:text, quote) RETURNING topic, id"
    )
    return [Gone(*row) for row in db.rows(query, {"chat": chat, "ids": str([id]), "text": text})]


def drop_file(db: Database, media_key: str) -> None:
    """Deletes what is known of a file, unless a message or a sticker set still has it."""
    if not db.value(IN_USE, {"key": media_key}):
        db.run("DELETE FROM descriptions WHERE media_key = ?", (media_key,))
        db.run("DELETE FROM file_handles WHERE media_key = ?", (media_key,))


async def run_in_steps(db: Database, steps: Steps) -> int:
    """Runs steps in short transactions, between which the bot goes on. Returns their sum."""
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


def _write_down(db: Database, chat: int, member: int, through: int, last: int) -> None:
    db.run(
        "INSERT OR REPLACE INTO erasures (chat, member, through, last) SELECT :chat, :member, "
        "max(:through, coalesce(max(through), 0)), :last FROM erasures "
        "WHERE chat = :chat AND member = :member",
        {"chat": chat, "member": member, "through": through, "last": last},
    )


def _withdraw_posts(db: Database, condition: str, values: dict[str, int]) -> None:
    """Takes the words out of unfinished posts. One that is on its way still arrives."""
    db.run(
        "UPDATE outbox SET part = NULL, digest = NULL, reason = 'it was erased', "
        "state = CASE state WHEN 'sending' THEN state ELSE 'dropped' END "
        f"WHERE {UNSENT} AND {condition}",
        values,
    )


def _erase(db: Database, erasure: Erasure, on_erased: OnErased) -> Steps:
    for (chat,) in db.rows("SELECT id FROM chats WHERE ? IN (0, id)", (erasure.chat,)):
        if erasure.member:
            yield from _erase_borrowed(db, erasure._replace(chat=chat), on_erased)
        yield from _erase_own(db, erasure._replace(chat=chat), on_erased)
    db.run("UPDATE erasures SET finished = 1 WHERE id = ?", (erasure.id,))
    db.run(
        "DELETE FROM ignored WHERE cause = ? "
        "AND member NOT IN (SELECT member FROM erasures WHERE NOT finished)",
        (Cause.ERASING,),
    )
    purging.request(db)


def _erase_borrowed(db: Database, erasure: Erasure, on_erased: OnErased) -> Steps:
    """Deletes what others' messages hold of a member."""
    chat = erasure.chat
    borrowings.claim_by_name(db, chat, erasure.member)
    query = (
        "SELECT message, is_quote FROM borrowings WHERE chat = :chat AND member = :member "
        f"AND said_at <= :through AND coalesce(original, :last) <= :last LIMIT {STEP_MESSAGES}"
    )
    while rows := db.rows(query, erasure._asdict()):
        quoting = [message for message, is_quote in rows if is_quote]
        whole = [message for message, is_quote in rows if not is_quote]
        _delete_quotes(db, chat, quoting)
        on_erased(chat, delete_for_good(db, chat, whole))
        yield len(whole)


def _erase_own(db: Database, erasure: Erasure, on_erased: OnErased) -> Steps:
    chat = erasure.chat
    values = erasure._asdict()
    first, end = key_range(db, chat, until=erasure.through + 1)
    query = (
        "SELECT key, id FROM messages WHERE key BETWEEN :first AND :end AND date <= :through "
        f"AND id <= :last {'AND sender = :member' if erasure.member else ''} "
        f"ORDER BY key LIMIT {STEP_MESSAGES}"
    )
    while rows := db.rows(query, {**values, "first": first, "end": end}):
        on_erased(chat, _delete(db, chat, [id for _, id in rows]))
        yield len(rows)
        first = rows[-1]["key"] + 1
    db.run(
        "DELETE FROM names WHERE chat = :chat AND :member IN (0, member) AND last_used <= :through "
        f"AND NOT EXISTS (SELECT 1 FROM messages WHERE sender = member AND {IN_CHAT} "
        "AND name = names.name AND coalesce(username, '') = names.username)",
        values,
    )
    if not erasure.member:
        db.run("DELETE FROM days WHERE chat = :chat AND day < (:through + 1) / 86400", values)


def _delete(db: Database, chat: int, ids: Collection[int]) -> list[Gone]:
    """Deletes messages, their quotes and hosts, and the names and files that only they had."""
    values = {"chat": chat, "ids": str(list(ids))}
    gone = hiding.showing(db, chat, ids)
    _delete_quotes(db, chat, [id for (id,) in db.rows(QUOTING, values)])
    query = f"DELETE FROM messages WHERE {AMONG_IDS} RETURNING sender, media_key, text"
    deleted = db.rows(query, values)
    outside.blank_hosts(db, chat, "\n".join(row["text"] for row in deleted))
    among = "chat = :chat AND message IN (SELECT value FROM json_each(:ids))"
    db.run(f"DELETE FROM borrowings WHERE {among}", values)
    db.run(f"DELETE FROM expiries WHERE {among}", values)
    for media_key in {row["media_key"] for row in deleted if row["media_key"]}:
        drop_file(db, media_key)
    for sender in {row["sender"] for row in deleted}:
        db.run(
            "DELETE FROM names WHERE chat = :chat AND member = :member "
            f"AND NOT EXISTS (SELECT 1 FROM messages WHERE sender = :member AND {IN_CHAT})",
            {"chat": chat, "member": sender},
        )
    return gone


def _delete_quotes(db: Database, chat: int, ids: Collection[int]) -> None:
    """Takes the quotes out of these messages."""
    if ids:
        values = {"chat": chat, "ids": str(list(ids))}
        db.run(f"UPDATE messages SET quote = NULL WHERE {AMONG_IDS}", values)
        db.run(
            "DELETE FROM borrowings WHERE chat = :chat AND is_quote "
            "AND message IN (SELECT value FROM json_each(:ids))",
            values,
        )
