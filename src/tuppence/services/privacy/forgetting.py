"""The one place where messages are hidden or erased, and what was made from them is discarded.

Nothing else is discarded, since a new epoch loses the provider's cache and a new summary costs a
call. Each function returns its `Loss`, which is nobody's doing until `disruptions.py` charges it.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator, Sequence

from tuppence.archive.database import COURTESY, Database
from tuppence.archive.erasing import borrowings, erasure, expiries, hiding, lineage, purging, redos
from tuppence.archive.erasing.erasure import ALL
from tuppence.archive.erasing.hiding import Cause
from tuppence.archive.erasing.lineage import Gone
from tuppence.archive.erasing.redos import Redo
from tuppence.archive.keys import HIGHEST_ID
from tuppence.archive.memory import documents, summaries
from tuppence.archive.memory.documents import StoredDocument
from tuppence.archive.talk import chat_table, chats, messages, pins, polls
from tuppence.archive.work import endings, outside, past_epochs, results, tasks
from tuppence.archive.work.conversations import Ending
from tuppence.archive.work.endings import OpenEpoch
from tuppence.archive.work.endings import end_epoch as end_epoch
from tuppence.archive.work.endings import end_epochs as end_epochs
from tuppence.core.chat import HOUR, IdRange, Message, Place
from tuppence.workspace import attachments

EDIT_GRACE = HOUR  # An epoch that showed the old words goes on for this long, to keep its cache.
TRANSACTION = 0.008  # seconds, after which no further step of a long erasure is begun

Loss = list[Redo]
"""What was discarded, and will cost money to make again."""


class SourcesChanged(Exception):
    """Something that was read has been hidden, edited or erased meanwhile."""


# Hiding


def hide_messages(db: Database, chat: int, ids: Collection[int], epochs_end_at: float = 0) -> Loss:
    """Hides messages from every model. They stay in the archive."""
    with db.transaction():
        return _discard(db, chat, hiding.hide(db, chat, ids), epochs_end_at)


def ignore_member(
    db: Database, chat: int, member: int, cause: Cause = Cause.OWN_WISH, last: int = HIGHEST_ID
) -> Loss:
    """Hides a member's past and future messages from every model."""
    with db.transaction():
        past_epochs.discard(db, chat)
        gone = hiding.ignore(db, chat, member, cause, last)
        gone += polls.follow_voter(db, chat, member, is_erased=cause is Cause.ERASING)
        loss = _discard(db, chat, gone)
        return loss + _end_epochs(db, chat, lambda epoch: member in epoch.shown.notes_for)


def stop_ignoring(db: Database, chat: int, member: int, cause: Cause) -> Loss:
    """Shows a member again, unless another cause remains. Digests that lack them are read anew."""
    was_ignored = hiding.stop_ignoring(db, chat, member, cause)
    polls.follow_voter(db, chat, member)
    back = hiding.showing_member(db, chat, member) if was_ignored else []
    lacking = [made for made in lineage.made_from(db, chat, back) if made.table == "digests"]
    return [_lose(db, chat, made) for made in lacking]


def remove_pin(db: Database, chat: int, pin: int) -> Loss:
    with db.transaction():
        pins.remove(db, chat, pin)
        past_epochs.discard(db, chat)
        return _end_epochs(db, chat)


def remove_document(db: Database, document: StoredDocument) -> None:
    with db.transaction():
        documents.remove(db, document)
        past_epochs.discard(db, document.chat)
        _end_epochs(db, document.chat)


# Erasing


def forget_member(
    db: Database, chat: int | None, member: int, now: float, last: int = HIGHEST_ID
) -> Loss:
    """Hides a member's messages up to an id at once, and writes down that they are to be erased."""
    if member == ALL:
        raise ValueError("0 is no member's id")
    loss = []
    with db.transaction():
        erasure.begin(db, chat or ALL, member, now, last)
        for each in [chat] if chat else erasure.chats_of(db, member):
            loss += ignore_member(db, each, member, Cause.ERASING, last)
    return loss


def forget_chat(db: Database, chat: int, now: float) -> None:
    """Writes down that all of a chat is to be erased."""
    if chat == ALL:
        raise ValueError("0 is no chat's id")
    with db.transaction():
        erasure.begin(db, chat, ALL, now)
        end_epochs(db, chat, Ending.REMOVED)


def drop_message(db: Database, chat: int, id: int) -> tuple[Loss, int]:
    """Erases one message with all that came from it. Also returns how many messages went."""
    with db.transaction():
        past_epochs.discard(db, chat, id)  # No model saw a command, but one saw what it pinned.
        deletion = erasure.drop(db, chat, id)
        return _discard(db, chat, deletion.gone), deletion.messages


async def delete_erased_rows(db: Database) -> int:
    """Carries out the erasures that are written down. Returns how many messages went."""

    def steps() -> Iterator[int]:
        for chat, gone, count in erasure.steps(db):
            _discard(db, chat, gone)
            yield count

    return await _in_steps(db, steps()) if erasure.is_under_way(db) else 0


async def finish_erasures(db: Database) -> int:
    """Does `delete_erased_rows`, and then wipes the bytes from the data folder."""
    erased = await delete_erased_rows(db)
    await purging.purge(db)
    return erased


async def erase_expired(db: Database, now: float) -> None:
    """Erases the messages whose chat's auto-delete timer has run out.

    When that costs an epoch or a summary, the next leaves out what will go soon. Otherwise each
    message that expires would cost another.
    """

    def steps() -> Iterator[int]:
        while due := expiries.due_by(db, now, erasure.STEP_MESSAGES):
            chat, gone, count = erasure.delete_for_good(db, *due, has_expired=True)
            purging.request(db, purging.AFTER_ANY_COPY)
            loss = _discard(db, chat, gone)
            if loss and (newest := expiries.fade(db, chat, now)) is not None:
                for place in {Place(chat, redo.topic) for redo in loss}:
                    summaries.start_after(db, place, newest)
            yield count

    await _in_steps(db, steps())


# Edits


def forget_old_words(db: Database, old: Message, new: Message, now: float) -> Loss:
    """Discards what was made from a message's old words. Call it before the edit is stored.

    No edit is taken for a mere typo: one letter can change a day or a name. The summary goes at
    once. An epoch that showed the words goes on for a while, for its cache's sake.
    """
    chat = old.chat
    gone = hiding.showing(db, chat, [old.id])
    if old.text not in new.text or old.media != new.media:  # Else there is nothing to wipe.
        gone += erasure.delete_for_good(db, chat, borrowings.forwards_of(db, chat, [old.id])).gone
        erasure.delete_quotes_of(db, chat, [old.id], kept=new.text)
        outside.blank_hosts(db, chat, old.text, kept=new.text)
        purging.request(db, old.date)
    past_epochs.discard(db, chat, old.id)  # No model saw a command, but one saw what it pinned.
    pins.remove_unsaid(db, chat, old.id, new.text)
    return _end_epochs(db, chat) + _discard(db, chat, gone, now + EDIT_GRACE)


def changed(db: Database, read: Sequence[Message]) -> list[Message]:
    """Those of these messages of one chat that have been edited, hidden or erased since."""
    now = messages.get(db, read[0].chat, [message.id for message in read]) if read else {}
    return [
        old
        for old in read
        if not (new := now.get(old.id))
        or (old.quote and not new.quote)
        or (messages.is_edit(old, new) and not polls.is_poll(db, old.chat, old.id))  # Votes change.
    ]


def still_stand(db: Database, read: Sequence[Message]) -> bool:
    return not changed(db, read)


# Discarding


def drop_summary(db: Database, place: Place, reason: Ending) -> None:
    """Forgets the summary for good: what it covered is not summarised again."""
    with db.transaction():
        for newest in messages.newest(db, place, 1):
            summaries.start_after(db, place, newest.id)
        end_epochs(db, place.chat, reason, topic=place.topic)


def _discard(db: Database, chat: int, gone: Sequence[Gone], epochs_end_at: float = 0) -> Loss:
    """Discards whatever drew on these messages. With `epochs_end_at` the epochs go on till then."""
    loss: Loss = []
    ids = sorted(id for _, id in gone)
    if ids:
        past_epochs.discard(db, chat, ids[0])
        for owner in chats.take_searchers(db, chat):
            end_epochs(db, owner, Ending.REMOVED)
        if workspace := chat_table.workspace_of(db, chat):
            attachments.remove(workspace, ids)
        if tasks.unfinished(db, chat):  # One that has read any of these starts again.
            loss.append(redos.add(db, Redo.of(chat, 0, "tasks", IdRange(ids[0], ids[-1]))))
    posts = []
    for made in lineage.made_from(db, chat, gone):
        if made.table == "results":
            posts += results.withdraw(db, made.key)
        elif made.table == "exports":
            lineage.remove(db, made)
            chat_table.remove_copies(db, chat)
        else:
            loss.append(_lose(db, chat, made))

    def has_shown(epoch: OpenEpoch) -> bool:
        summarised, topic = epoch.shown.summarised, epoch.conversation.topic
        return (
            any(summarised and summarised.holds(one.id) and one.topic == topic for one in gone)
            or not set(ids).isdisjoint(epoch.shown.shown_after(0))
            or any(sources.holds_any(ids) for sources in epoch.shown.drawn_on)
        )

    loss += _end_epochs(db, chat, has_shown, epochs_end_at)
    return loss + hide_messages(db, chat, posts, epochs_end_at) if posts else loss


def _end_epochs(
    db: Database, chat: int, is_outdated: Callable[[OpenEpoch], bool] | None = None, at: float = 0
) -> Loss:
    """Ends the chat's epochs that are outdated, or that show a pin or a document which is gone."""
    loss = []
    for epoch in endings.open_epochs(db, chat):
        shown = epoch.shown
        is_whole = pins.all_exist(db, shown.pins) and documents.all_exist(db, shown.documents)
        if (is_outdated and is_outdated(epoch)) or not is_whole:
            cache = Redo.of_cache(epoch.conversation, 0, epoch.number)
            if at:
                cache = cache._replace(at=endings.end_later(db, epoch.conversation, at))
            else:
                end_epoch(db, epoch.conversation, Ending.REMOVED)
            loss.append(redos.add(db, cache))
    return loss


def _lose(db: Database, chat: int, made: lineage.Made) -> Redo:
    lineage.remove(db, made)
    return redos.add(db, Redo.of(chat, made.topic, made.table, made.covers))


async def _in_steps(db: Database, steps: Iterator[int]) -> int:
    """Runs steps in short transactions, between which the bot goes on. Returns their sum."""
    total = 0
    while True:
        with db.transaction():
            began = time.monotonic()
            for count in steps:
                total += count
                if time.monotonic() - began > TRANSACTION:
                    break
            else:
                return total
        await asyncio.gather(db.sync(with_checkpoint=True), asyncio.sleep(COURTESY))
