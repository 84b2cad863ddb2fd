"""Messages that came from other messages: replies, forwards, quotes, and the parts of one whole.

A row of `borrowings` says that a message holds the words or the name of a member other than its
sender.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from tuppence.archive.database import Database
from tuppence.archive.keys import AMONG_IDS, IDS, LOWEST_ID, WITH_ID, between, key_of
from tuppence.archive.talk import messages
from tuppence.core.chat import Message, Source

UNKNOWN = 0  # in place of a member who is known by name at most
NEARBY = 100  # ids: no more than this lie within an album, or within one second of a chat

BY_MEMBER = f"""
    borrowings b INDEXED BY borrowings_by_member CROSS JOIN messages ON key = {key_of("message")}
    WHERE b.chat = :chat"""
QUOTING = (
    f"SELECT id FROM messages WHERE chat = :chat AND quote NOTNULL AND reply_to IN {IDS} UNION ALL "
    f"SELECT message FROM borrowings WHERE chat = :chat AND is_quote AND original IN {IDS}"
)
"""SQL for the ids of the messages that quote any of `:ids`."""

# Telegram does not say which message a forward is of, only who wrote it, or under what name.
FORWARDS = f"""
    WITH said AS (SELECT * FROM messages WHERE {AMONG_IDS})
    SELECT message FROM {BY_MEMBER} AND message >= :since AND NOT is_quote
    AND member IN (SELECT sender FROM said UNION SELECT {UNKNOWN}) AND forwarded_from NOTNULL
    AND json_array(text, media_key, iif(member, member, forwarded_from)) IN (
        SELECT json_array(text, media_key, value) FROM said, json_each(json_array(sender, name)))"""
REPLIES = (
    f"SELECT message FROM borrowings WHERE chat = :chat AND NOT is_quote AND original IN {IDS}"
)
ALBUM_PARTS = f"""
    SELECT id FROM (SELECT id AS part, album FROM messages WHERE {AMONG_IDS})
    CROSS JOIN messages USING (album) WHERE {between(f"part - {NEARBY}", f"part + {NEARBY}")}"""
# What one turn posted in answer to one message
POST_PARTS = f"""
    WITH posts AS NOT MATERIALIZED (
        SELECT * FROM turn_messages LEFT JOIN borrowings USING (chat, message) WHERE is_post)
    SELECT other.message FROM posts one CROSS JOIN posts other USING (turn)
    WHERE one.chat = :chat AND one.message IN {IDS} AND one.original IS other.original"""


@contextmanager
def storing(db: Database, message: Message, sources: Sequence[Source]) -> Iterator[Message]:
    """Wraps the storing of a message. It yields what may be stored, and notes whose words that has.

    Nothing that is borrowed from something erased gets in again.
    """
    chat = message.chat
    erased = [source for source in sources if _is_erased(db, message, source)]
    if any(not source.is_quote for source in erased):
        db.insert("erased", chat=chat, message=message.id, on_conflict="IGNORE")
    if message.quote and (erased or not _may_quote(db, message, sources)):
        message = replace(message, quote=None)
    yield message
    if not sources or _hidden(db, chat, message.id) is None:
        return
    if any(source.member and not source.is_quote for source in sources):  # So no guess by name.
        query = "DELETE FROM borrowings WHERE chat = ? AND message = ? AND NOT is_quote"
        db.run(query, (chat, message.id))
    for source in sources:
        _add(db, chat, message.id, source)
    if message.forwarded_from:
        for member in db.column("SELECT member FROM ignored WHERE chat = ?", (chat,)):
            _claim_forwards(db, chat, member, since=message.id)


def source_at(db: Database, chat: int, member: int, message: int | None) -> Source:
    """A member's message as a source, whether or not it is still stored."""
    said = messages.as_stored(db, chat, message or 0)
    return Source(member, said.date if said else 0, message)


def claim(db: Database, chat: int, member: int) -> None:
    """Takes as the member's the forwards of the bot's replies to them, and what bears their name.

    A quote whose author is not known at all may be anyone's, so it counts as theirs too.
    """
    named = (
        "SELECT 1 FROM names WHERE chat = :chat AND member = :member AND (name = forwarded_from "
        "OR (forwarded_from IS NULL AND instr(replace(replace(text, ': ', ', '), ']', ','), "
        "', ' || name || ',')))"
    )
    db.run(
        "INSERT OR IGNORE INTO borrowings SELECT :chat, message, is_quote, :member, said_at, NULL "
        f"FROM {BY_MEMBER} AND member = {UNKNOWN} AND (is_quote OR EXISTS ({named}))",
        chat=chat,
        member=member,
    )
    _claim_forwards(db, chat, member)


def from_member(db: Database, chat: int, member: int) -> list[int]:
    """The bot's replies to the member, and the forwards of their words."""
    query = "SELECT message FROM borrowings WHERE chat = ? AND member = ? AND NOT is_quote"
    return db.column(query, (chat, member))


def forwards_of(db: Database, chat: int, ids: Collection[int], since: int = LOWEST_ID) -> list[int]:
    return db.column(FORWARDS, chat=chat, ids=ids, since=since)


def family_of(db: Database, chat: int, id: int) -> set[int]:
    """A message with its other parts, the bot's replies and the forwards, and theirs in turn."""
    family: set[int] = set()
    new = {id}
    while new:
        family |= new
        kinds = FORWARDS, REPLIES, ALBUM_PARTS, POST_PARTS
        new = {id for sql in kinds for id in db.column(sql, chat=chat, ids=new, since=min(new))}
        new -= family
    return family


def _claim_forwards(db: Database, chat: int, member: int, since: int = LOWEST_ID) -> None:
    for forward in forwards_of(db, chat, from_member(db, chat, member), since):
        _add(db, chat, forward, Source(member, 0))


def _add(db: Database, chat: int, id: int, source: Source) -> None:
    whose = source.member, source.date, source.message
    db.insert("borrowings", chat, id, source.is_quote, *whose, on_conflict="IGNORE")


def _is_erased(db: Database, message: Message, source: Source) -> bool:
    """Whether the message borrows from one that was erased, by itself or with its member."""
    by_itself = """
        SELECT 1 FROM erased WHERE chat = :chat AND message = :id
        AND (:is_quote OR NOT has_expired)"""
    # An erasure covers whole seconds. A message that is visible came after it, within the last one.
    with_its_member = f"""
        SELECT 1 FROM erasures WHERE member = :member AND :member AND chat IN (0, :chat)
        AND :date <= through AND coalesce(:id, last) <= last
        AND NOT EXISTS (SELECT 1 FROM visible WHERE {WITH_ID})"""
    # A forward names only a date, so another message of that second may be its original.
    by_its_date = f"""
        SELECT 1 FROM erased WHERE :is_forward AND chat = :chat AND date = :date
        AND :member IN ({UNKNOWN}, sender) AND NOT EXISTS (
            SELECT 1 FROM messages WHERE {between(f"message - {NEARBY}", f"message + {NEARBY}")}
            AND date = :date AND text = :text AND media_key IS :file)"""
    found = db.value(
        f"{by_itself} UNION ALL {with_its_member} UNION ALL {by_its_date}",
        id=source.message,
        member=source.member,
        date=source.date,
        is_quote=source.is_quote,
        chat=message.chat,
        is_forward=bool(message.forwarded_from) and not source.is_quote,
        text=message.text,
        file=message.media and message.media.key,
    )
    return bool(found)


def _may_quote(db: Database, message: Message, sources: Sequence[Source]) -> bool:
    """Whether it is known whose words the quote holds, and they are not erased or hidden."""
    if message.reply_to is not None:
        return _hidden(db, message.chat, message.reply_to) == 0
    return any(source.is_quote for source in sources)


def _hidden(db: Database, chat: int, id: int) -> object:
    """A message's `hidden` column, or None if it is not stored."""
    return db.value(f"SELECT hidden FROM messages WHERE {WITH_ID}", chat=chat, id=id)
