"""Which messages hold the words or the name of a member other than their sender."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from tuppence.archive.database import Database
from tuppence.archive.messages import AMONG_IDS, KEY_OF_ID_ZERO
from tuppence.core.chat import Message, Source

UNKNOWN = 0  # in place of a member who is known by name at most
IDS_A_SECOND = 100  # in one chat, at most


@contextmanager
def storing(db: Database, message: Message, sources: Sequence[Source]) -> Iterator[Message]:
    """Wraps the storing of a message. It yields what may be stored, and notes whose words that has.

    Nothing that is borrowed from something erased gets in again.
    """
    yield _admitted(db, message, sources)
    _record(db, message, sources)


def source_at(db: Database, chat: int, member: int, message: int | None) -> Source:
    """A member's message as a source, whether or not it is still stored."""
    query = f"SELECT date FROM messages WHERE key = {KEY_OF_ID_ZERO} + :id"
    return Source(member, db.value(query, {"chat": chat, "id": message}) or 0, message)


def claim_by_name(db: Database, chat: int, member: int) -> None:
    """Takes as the member's what bears one of their names, where Telegram gave no id.

    A quote whose author is not known at all may be anyone's, so it counts as theirs too.
    """
    named = (
        "SELECT 1 FROM names WHERE chat = :chat AND member = :member AND (name = forwarded_from "
        "OR (forwarded_from IS NULL AND instr(replace(replace(text, ': ', ', '), ']', ','), "
        "', ' || name || ',')))"
    )
    db.run(
        "INSERT OR IGNORE INTO borrowings SELECT :chat, message, is_quote, :member, said_at, NULL "
        f"FROM borrowings b CROSS JOIN messages ON key = {KEY_OF_ID_ZERO} + message "
        f"WHERE b.chat = :chat AND member = {UNKNOWN} AND (is_quote OR EXISTS ({named}))",
        {"chat": chat, "member": member},
    )


def is_from(db: Database, chat: int, id: int, member: int) -> bool:
    """Whether a message is the bot's reply to the member, or a forward of their words."""
    query = (
        "SELECT 1 FROM borrowings WHERE chat = ? AND message = ? AND NOT is_quote AND member = ?"
    )
    return bool(db.value(query, (chat, id, member)))


def copies_of(db: Database, chat: int, id: int) -> list[int]:
    """The bot's replies to a message, and the forwards of it."""
    query = (
        "SELECT message FROM borrowings WHERE chat = :chat AND original = :id AND NOT is_quote "
        "UNION SELECT message FROM messages said CROSS JOIN borrowings b "
        f"ON b.chat = :chat AND member IN (said.sender, {UNKNOWN}) AND NOT is_quote "
        "CROSS JOIN messages copy ON copy.key = said.key - said.id + message "
        f"WHERE said.key = {KEY_OF_ID_ZERO} + :id AND copy.forwarded_from IS NOT NULL "
        "AND copy.text = said.text AND copy.media_key IS said.media_key "
        "AND (member OR copy.forwarded_from = said.name)"
    )
    return [message for (message,) in db.rows(query, {"chat": chat, "id": id})]


def bar_forwards_of(db: Database, chat: int, ids: Collection[int]) -> None:
    """Keeps later forwards of these messages out. Call it before they are deleted."""
    db.run(
        "INSERT OR IGNORE INTO erased (chat, message, sender, date) SELECT chat, id, sender, date "
        f"FROM messages WHERE {AMONG_IDS} AND forwarded_from IS NULL",
        {"chat": chat, "ids": str(list(ids))},
    )


def _admitted(db: Database, message: Message, sources: Sequence[Source]) -> Message:
    """The message without a quote that must not be stored. If all of it must not, it is barred."""
    erased = [source for source in sources if _is_erased(db, message.chat, source)]
    if any(not source.is_quote for source in erased) or _forwards_dropped(db, message, sources):
        query = "INSERT OR IGNORE INTO erased (chat, message) VALUES (?, ?)"
        db.run(query, (message.chat, message.id))
    if message.quote and (erased or not _may_quote(db, message, sources)):
        return replace(message, quote=None)
    return message


def _record(db: Database, message: Message, sources: Sequence[Source]) -> None:
    place = (message.chat, message.id)
    if not sources or _hidden(db, *place) is None:
        return
    if any(source.member and not source.is_quote for source in sources):  # So no guess by name.
        db.run("DELETE FROM borrowings WHERE chat = ? AND message = ? AND NOT is_quote", place)
    for source in sources:
        row = (*place, source.is_quote, source.member, source.date, source.message)
        db.run("INSERT OR IGNORE INTO borrowings VALUES (?, ?, ?, ?, ?, ?)", row)


def _is_erased(db: Database, chat: int, source: Source) -> bool:
    # An erasure covers whole seconds. A message that is visible came after it, within the last one.
    query = (
        "SELECT 1 FROM erased WHERE chat = :chat AND message = :id "
        "AND (:is_quote OR NOT has_expired) UNION ALL "
        "SELECT 1 FROM erasures WHERE member = :member AND :member AND chat IN (0, :chat) "
        "AND :date <= through AND coalesce(:id, last) <= last "
        f"AND NOT EXISTS (SELECT 1 FROM visible WHERE key = {KEY_OF_ID_ZERO} + :id)"
    )
    values = {"chat": chat, "id": source.message, "member": source.member, "date": source.date}
    return bool(db.value(query, values | {"is_quote": source.is_quote}))


def _forwards_dropped(db: Database, message: Message, sources: Sequence[Source]) -> bool:
    """Whether it is a forward of a dropped message, and not of another from the same second."""
    if message.forwarded_from is None:
        return False
    dropped = f"{KEY_OF_ID_ZERO} + erased.message"
    query = (
        f"SELECT 1 FROM erased WHERE chat = :chat AND date = :date AND :member IN ({UNKNOWN}, "
        "sender) AND NOT EXISTS (SELECT 1 FROM messages said WHERE said.key BETWEEN "
        f"{dropped} - {IDS_A_SECOND} AND {dropped} + {IDS_A_SECOND} "
        "AND said.date = :date AND text = :text AND media_key IS :file)"
    )
    file = message.media and message.media.key
    values = {"chat": message.chat, "text": message.text, "file": file}
    return any(
        db.value(query, values | {"member": source.member, "date": source.date})
        for source in sources
        if not source.is_quote
    )


def _may_quote(db: Database, message: Message, sources: Sequence[Source]) -> bool:
    """Whether it is known whose words the quote holds, and they are not erased or hidden."""
    if message.reply_to is not None:
        return _hidden(db, message.chat, message.reply_to) == 0
    return any(source.is_quote for source in sources)


def _hidden(db: Database, chat: int, id: int) -> int | None:
    """A message's `hidden` column, or None if it is not stored."""
    query = f"SELECT hidden FROM messages WHERE key = {KEY_OF_ID_ZERO} + :id"
    hidden: int | None = db.value(query, {"chat": chat, "id": id})
    return hidden
