"""The one place where summaries and epochs are discarded.

When messages are hidden or erased, whatever was made from them goes too. Nothing else does, since
a new epoch loses the provider's cache and a new summary costs a call.
"""

from collections.abc import Collection, Sequence
from functools import partial

from tuppence.archive import (
    digests,
    discarding,
    erasure,
    hiding,
    messages,
    pins,
    results,
    summaries,
)
from tuppence.archive.database import Database
from tuppence.archive.hiding import Gone
from tuppence.archive.summaries import Summary
from tuppence.context.line_index import LineIndex
from tuppence.core.chat import ConversationId, IdRange, Place


def hide_messages(db: Database, chat: int, ids: Collection[int], reason: str) -> None:
    """Hides messages from every model. They stay in the archive."""
    with db.transaction():
        _discard_what_came_from(db, chat, hiding.hide(db, chat, ids), reason)


def ignore_member(db: Database, chat: int, member: int, *, by_admin: bool) -> None:
    """Hides a member's past and future messages from every model."""
    with db.transaction():
        gone = hiding.ignore(db, chat, member, by_admin=by_admin)
        _discard_what_came_from(db, chat, gone, "a member is ignored")


async def finish_erasures(db: Database) -> int:
    """Carries out the erasures that are written down. Returns how many messages went."""
    return await erasure.finish(
        db, partial(_discard_what_came_from, db, reason="messages were erased")
    )


def remove_pin(db: Database, chat: int, pin: int) -> None:
    with db.transaction():
        pins.remove(db, chat, pin)
        for conversation, shown in discarding.open_epochs(db, chat).items():
            if pin in shown.pins:
                end_epoch(db, conversation, "a pin was removed")


def drop_summary(db: Database, place: Place, reason: str) -> None:
    """Forgets the summary for good: what it covered is not summarised again."""
    newest = messages.newest(db, place, 1)
    with db.transaction():
        if newest:
            summaries.put(db, place, Summary(through=newest[0].id, since=newest[0].id + 1))
        end_epochs(db, place.chat, reason, topic=place.topic)


def end_epoch(db: Database, conversation: ConversationId, reason: str) -> None:
    """Makes the conversation's next turn start from the summary and the latest messages."""
    discarding.end_epoch(db, conversation, reason)


def end_epochs(db: Database, chat: int, reason: str, *, topic: int | None = None) -> None:
    """Ends the epochs of all bots, in one topic or in the whole chat."""
    with db.transaction():
        for conversation in discarding.conversations_in(db, chat):
            if topic in (None, conversation.topic):
                end_epoch(db, conversation, reason)


def _discard_what_came_from(db: Database, chat: int, gone: Sequence[Gone], reason: str) -> None:
    if not gone:
        return
    ids = {message.id for message in gone}
    topics_with_lost_summary = set()
    for topic in {message.topic for message in gone}:
        summary = summaries.get(db, Place(chat, topic))
        in_topic = [message.id for message in gone if message.topic == topic]
        digests.discard(db, Place(chat, topic), in_topic)
        if summary.text and _overlaps(summary.sources, in_topic):
            discarding.delete_summary(db, Place(chat, topic))
            topics_with_lost_summary.add(topic)
    for conversation, shown in discarding.open_epochs(db, chat).items():
        if conversation.topic in topics_with_lost_summary or _has_shown(shown, ids):
            end_epoch(db, conversation, reason)
    for key, sources in results.sources(db, chat).items():
        if _overlaps(sources, ids):
            hide_messages(db, chat, results.withdraw(db, key), reason)


def _has_shown(shown: LineIndex, ids: set[int]) -> bool:
    if not ids.isdisjoint(shown.shown_after(0)):
        return True
    return any(_overlaps(sources, ids) for sources in shown.drawn_on)


def _overlaps(sources: IdRange, ids: Collection[int]) -> bool:
    return any(map(sources.holds, ids))
