"""Deleting a member, a message, a chat or the distant past. `purging` then wipes the bytes.

A large erasure is first written down, which keeps its messages from coming back. The work is then
done in short steps that are safe to repeat and to share between processes. So whoever takes the
`steps` next completes one that was interrupted, and takes nothing that came after it.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.erasing import borrowings, hiding, lineage, purging
from tuppence.archive.erasing.borrowings import QUOTING
from tuppence.archive.erasing.hiding import Cause
from tuppence.archive.erasing.lineage import Gone
from tuppence.archive.keys import AMONG_IDS, HIGHEST_ID, IDS, IN_CHAT, among, key_range
from tuppence.archive.talk import chats, files, places
from tuppence.archive.work import outside
from tuppence.archive.work.posts import UNSENT

ALL = 0  # in place of a chat or a member
STEP_MESSAGES = 100
THEIRS = lineage.THEIRS.format("member")
UNFINISHED = "FROM erasures WHERE NOT finished"


class Erasure(NamedTuple):
    id: int
    chat: int
    member: int
    through: int  # a date
    last: int  # a message's id


class Erased(NamedTuple):
    chat: int
    gone: list[Gone]
    messages: int  # how many were deleted, visible or not


def chats_of(db: Database, member: int) -> list[int]:
    """The chats that hold something of a member."""
    query = (
        "SELECT chat FROM names WHERE member = ?1 "
        "UNION SELECT chat FROM borrowings WHERE member = ?1 "
        "UNION SELECT chat FROM votes CROSS JOIN messages ON key = poll WHERE member = ?1"
    )
    return db.column(query, (member,))


def begin(db: Database, chat: int, member: int, now: float, last: int = HIGHEST_ID) -> None:
    """Writes down the erasure of a member or of everyone, from one chat or from all.

    Their pins, reminders, tasks and unsent answers go at once. Call it within a transaction.
    """
    values = {"chat": chat, "member": member}
    if chat:
        chats.state(db, chat)
    latest = db.value(f"SELECT max(last_used) FROM names WHERE {THEIRS}", values)
    through = max(int(now), latest or 0)  # Telegram's clock may be ahead of ours.
    _write_down(db, chat, member, through, last)
    lineage.remove_words_of(db, chat, member, last)
    _withdraw_posts(db, THEIRS, values)
    outside.blank_hosts_for(db, chat, member)
    if not member:
        places.forget_names(db, chat)
    db.run("UPDATE chats SET title = '' WHERE :chat IN (0, id) AND :member IN (0, id)", values)


def begin_before(db: Database, date: float) -> None:
    """Writes down the erasure of everyone's messages from before a date, if there are any."""
    query = (
        "SELECT 1 FROM days CROSS JOIN messages ON key BETWEEN first AND last "
        "WHERE day * 86400 < :date AND date < :date LIMIT 1"
    )
    if db.value(query, date=int(date)):
        _write_down(db, ALL, ALL, int(date) - 1, HIGHEST_ID)


def admit_since(db: Database, date: float) -> None:
    """Lets an import bring back what a shorter retention period once erased."""
    db.run("UPDATE erasures SET through = min(through, ?) WHERE member = 0", (int(date) - 1,))


def is_under_way(db: Database) -> bool:
    return bool(db.value(f"SELECT 1 {UNFINISHED}"))


def steps(db: Database) -> Iterator[Erased]:
    """Deletes the rows of the erasures that are written down. Take each step in a transaction."""
    # A group that migrates meanwhile adds an erasure of its own.
    while unfinished := db.records(Erasure, f"SELECT {', '.join(Erasure._fields)} {UNFINISHED}"):
        erasure = unfinished[0]
        for chat in db.column("SELECT id FROM chats WHERE ? IN (0, id)", (erasure.chat,)):
            yield from _steps_in_chat(db, erasure._replace(chat=chat))
        db.update("erasures", erasure.id, finished=True)
        db.run(
            f"DELETE FROM ignored WHERE cause = {Cause.ERASING} "
            f"AND member NOT IN (SELECT member {UNFINISHED})"
        )
        purging.request(db)


def drop(db: Database, chat: int, id: int) -> Erased:
    """Deletes one message for good, with all that came from it and what it asked for."""
    ids = borrowings.family_of(db, chat, id)
    lineage.remove_requests(db, chat, ids)
    _withdraw_posts(db, f"chat = :chat AND request IN {IDS}", among(chat, ids))
    purging.request(db)
    return delete_for_good(db, chat, ids)


def delete_for_good(
    db: Database, chat: int, ids: Collection[int], *, has_expired: bool = False
) -> Erased:
    """Deletes single messages, so that no reply, edit or import brings them back.

    Unless they have only expired, later forwards of them stay out too.
    """
    db.run(
        "INSERT OR IGNORE INTO erased SELECT chat, id, 0, sender, date FROM messages "
        f"WHERE {AMONG_IDS} AND forwarded_from IS NULL AND NOT :has_expired "
        "UNION ALL SELECT :chat, value, :has_expired, NULL, NULL FROM json_each(:ids)",
        chat=chat,
        ids=ids,
        has_expired=has_expired,
    )
    return _delete(db, chat, ids)


def delete_quotes_of(db: Database, chat: int, ids: Collection[int], kept: str = "") -> None:
    """Takes the quotes of these messages out of others, except those that `kept` still holds."""
    _delete_quotes(db, chat, db.column(QUOTING, among(chat, ids)), kept)


def _write_down(db: Database, chat: int, member: int, through: int, last: int) -> None:
    db.run(
        "INSERT OR REPLACE INTO erasures (chat, member, through, last) SELECT ?1, ?2, "
        "max(?3, coalesce(max(through), 0)), ?4 FROM erasures WHERE chat = ?1 AND member = ?2",
        (chat, member, through, last),
    )


def _withdraw_posts(db: Database, condition: str, values: Mapping[str, object]) -> None:
    """Takes the words out of unfinished posts. One that is on its way still arrives."""
    db.run(
        "UPDATE outbox SET part = NULL, digest = NULL, reason = 'it was erased', "
        f"state = iif(state = 'sending', state, 'dropped') WHERE {UNSENT} AND {condition}",
        values,
    )


def _steps_in_chat(db: Database, erasure: Erasure) -> Iterator[Erased]:
    _, chat, member, through, _ = erasure
    values = erasure._asdict()
    if member:  # First goes what others' messages hold of them.
        borrowings.claim(db, chat, member)
        query = (
            "SELECT message, is_quote FROM borrowings WHERE chat = :chat AND member = :member "
            f"AND said_at <= :through AND coalesce(original, :last) <= :last LIMIT {STEP_MESSAGES}"
        )
        while rows := db.rows(query, values):
            _delete_quotes(db, chat, [id for id, is_quote in rows if is_quote])
            yield delete_for_good(db, chat, [id for id, is_quote in rows if not is_quote])
    first, end = key_range(db, chat, until=through + 1)
    query = (
        "SELECT key, id FROM messages WHERE key BETWEEN :first AND :end AND date <= :through "
        f"AND id <= :last {'AND sender = :member' if member else ''} "
        f"ORDER BY key LIMIT {STEP_MESSAGES}"
    )
    while rows := db.rows(query, **values, first=first, end=end):
        ids = [id for _, id in rows]
        if member:  # A later forward may hide their account, and name only a date.
            dates = f"SELECT chat, id, 0, NULL, date FROM messages WHERE {AMONG_IDS}"
            db.run(f"INSERT OR IGNORE INTO erased {dates}", among(chat, ids))
        yield _delete(db, chat, ids)
        first = rows[-1][0] + 1
    db.run(
        f"DELETE FROM names WHERE chat = :chat AND {THEIRS} AND last_used <= :through "
        f"AND NOT EXISTS (SELECT 1 FROM messages WHERE sender = member AND {IN_CHAT} "
        "AND name = names.name AND coalesce(username, '') = names.username)",
        values,
    )
    if not member:
        db.run("DELETE FROM days WHERE chat = :chat AND day < (:through + 1) / 86400", values)


def _delete(db: Database, chat: int, ids: Collection[int]) -> Erased:
    """Deletes messages, their quotes and hosts, and the names and files that only they had."""
    gone = hiding.showing(db, chat, ids)
    delete_quotes_of(db, chat, ids)
    query = f"DELETE FROM messages WHERE {AMONG_IDS} RETURNING sender, media_key, text"
    deleted = db.rows(query, among(chat, ids))
    lineage.remove_parts(db, chat, ids)
    outside.blank_hosts(db, chat, "\n".join(text for _, _, text in deleted))
    for sender, media_key in {row[:2] for row in deleted}:
        files.forget_if_unused(db, media_key)
        db.run(
            "DELETE FROM names WHERE chat = :chat AND member = :member "
            f"AND NOT EXISTS (SELECT 1 FROM messages WHERE sender = :member AND {IN_CHAT})",
            chat=chat,
            member=sender,
        )
    return Erased(chat, gone, len(deleted))


def _delete_quotes(db: Database, chat: int, ids: Collection[int], kept: str = "") -> None:
    """Takes the quotes out of these messages."""
    query = f"UPDATE messages SET quote = NULL WHERE {AMONG_IDS} AND NOT instr(:kept, quote)"
    db.run(query, chat=chat, ids=ids, kept=kept)
    if not kept:
        query = f"DELETE FROM borrowings WHERE chat = :chat AND is_quote AND message IN {IDS}"
        db.run(query, among(chat, ids))
