"""The one place where messages are hidden or erased, and summaries and epochs are discarded.

When messages are hidden or erased, whatever was made from them goes too. Nothing else does, since
a new epoch loses the provider's cache and a new summary costs a call.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

from tuppence.archive import (
    chats,
    digests,
    messages,
    outside,
    pins,
    polls,
    results,
    searched_from,
    summaries,
)
from tuppence.archive.conversations import Ending
from tuppence.archive.database import Database
from tuppence.archive.erasing import discarding, erasure, expiry, hiding, purging
from tuppence.archive.erasing.discarding import EndedEpoch as EndedEpoch
from tuppence.archive.erasing.edits import takes_words_back
from tuppence.archive.erasing.erasure import ALL
from tuppence.archive.erasing.hiding import Cause, Gone
from tuppence.archive.messages import HIGHEST_ID
from tuppence.archive.summaries import Summary
from tuppence.context.line_index import LineIndex
from tuppence.core.chat import HOUR, ConversationId, IdRange, Message, Place
from tuppence.workspace import attachments

EDIT_GRACE = HOUR  # An epoch that showed the old words goes on for this long, to keep its cache.
SUMMARIES_A_TIMER = 4  # how often, at most, expiring messages make a summary be written anew


@dataclass
class Loss:
    """What was discarded, and will cost money to make again."""

    epochs: list[EndedEpoch] = field(default_factory=list)
    summaries: list[Place] = field(default_factory=list)
    hidden: int = 0  # how many messages; a task that has read one starts again

    def add(self, other: "Loss") -> "Loss":
        self.epochs += other.epochs
        self.summaries += other.summaries
        self.hidden += other.hidden
        return self


# Hiding


def hide_messages(db: Database, chat: int, ids: Collection[int]) -> Loss:
    """Hides messages from every model. They stay in the archive."""
    with db.transaction():
        return _discard_what_came_from(db, chat, hiding.hide(db, chat, ids))


def ignore_member(db: Database, chat: int, member: int, *, by_admin: bool) -> Loss:
    """Hides a member's past and future messages from every model."""
    return _hide_member(db, chat, member, Cause.ADMIN if by_admin else Cause.OWN_WISH)


def ignore_for_a_while(db: Database, chat: int, member: int, until: float) -> Loss:
    return _hide_member(db, chat, member, Cause.DISRUPTING, until=until)


def remove_pin(db: Database, chat: int, pin: int) -> Loss:
    loss = Loss()
    with db.transaction():
        pins.remove(db, chat, pin)
        for conversation, shown in discarding.open_epochs(db, chat).items():
            if pin in shown.pins:
                loss.epochs.append(discarding.end_epoch(db, conversation, Ending.REMOVED))
    return loss


# Erasing


def forget_member(
    db: Database, chat: int | None, member: int, now: float, last: int = HIGHEST_ID
) -> Loss:
    """Hides a member's messages up to an id at once, and writes down that they are to be erased."""
    if member == ALL:
        raise ValueError("0 is no member's id")
    loss = Loss()
    with db.transaction():
        for each in [chat] if chat else discarding.chats_of(db, member):
            loss.add(_hide_member(db, each, member, Cause.ERASING, last=last))
        erasure.begin(db, chat or ALL, member, now, last)
    return loss


def forget_chat(db: Database, chat: int, now: float) -> None:
    """Writes down that all of a chat is to be erased, and discards what was made from it."""
    if chat == ALL:
        raise ValueError("0 is no chat's id")
    with db.transaction():
        erasure.begin(db, chat, ALL, now)
        discarding.delete_summaries(db, chat)
        end_epochs(db, chat, Ending.REMOVED)


def drop_message(db: Database, chat: int, id: int) -> Loss:
    """Erases one message, with the bot's replies to it and the forwards of it."""
    with db.transaction():
        gone = erasure.drop(db, chat, id)
        return _discard_what_came_from(db, chat, gone)


async def delete_erased_rows(db: Database) -> int:
    """Carries out the erasures that are written down. Returns how many messages went."""
    return await erasure.finish(db, partial(_discard_what_came_from, db))


async def finish_erasures(db: Database) -> int:
    """Does `delete_erased_rows`, and then wipes the bytes from the data folder."""
    erased = await delete_erased_rows(db)
    await purging.purge(db)
    return erased


async def erase_expired(db: Database, now: float) -> None:
    """Erases the messages whose chat's auto-delete timer has run out."""

    def discard(chat: int, gone: Sequence[Gone]) -> None:
        loss = _discard_what_came_from(db, chat, gone)
        # The next summary leaves out what goes soon, or each such message would cost a new one.
        soon = now + expiry.timer(db, chat) / SUMMARIES_A_TIMER
        if loss.summaries and (left_out := expiry.newest_due_by(db, chat, soon)) is not None:
            for place in loss.summaries:
                summaries.put(db, place, Summary(through=left_out, since=left_out + 1))

    await erasure.run_in_steps(db, expiry.erase_what_is_due(db, now, discard))


# Edits


def forget_old_words(db: Database, old: Message, new: Message, now: float) -> Loss:
    """Discards what was made from the words that an edit has taken back.

    The summary goes at once. An epoch that showed them goes on for a while, for its cache's sake.
    """
    gone = erasure.drop_outdated_quotes(db, new.chat, new.id, new.text)
    if old.media and old.media.key:
        erasure.drop_file(db, old.media.key)
    if not takes_words_back(old, new):
        return Loss()
    outside.blank_hosts(db, new.chat, old.text, kept=new.text)
    purging.request(db, old.date)
    gone.append(Gone(new.topic, new.id))
    return _discard_what_came_from(db, new.chat, gone, epochs_end_at=now + EDIT_GRACE)


def still_stand(db: Database, read: Sequence[Message]) -> bool:
    """Whether nothing in these messages of one chat has been hidden, erased or edited out since."""
    now = messages.get(db, read[0].chat, [message.id for message in read]) if read else {}
    return all(
        (current := now.get(message.id))
        and (current.quote or not message.quote)
        # A poll changes only by its votes.
        and (not takes_words_back(message, current) or polls.is_poll(db, message.chat, message.id))
        for message in read
    )


def next_end_of_epoch(db: Database) -> float | None:
    """When the next epoch ends that holds words which were edited out."""
    return discarding.next_end(db)


def end_outdated_epochs(db: Database, now: float) -> None:
    for conversation in discarding.due_to_end(db, now):
        end_epoch(db, conversation, Ending.REMOVED)
        purging.request(db, purging.AFTER_ANY_COPY)


# Summaries and epochs


def drop_summary(db: Database, place: Place, reason: Ending) -> None:
    """Forgets the summary for good: what it covered is not summarised again."""
    newest = messages.newest(db, place, 1)
    with db.transaction():
        if newest:
            summaries.put(db, place, Summary(through=newest[0].id, since=newest[0].id + 1))
        end_epochs(db, place.chat, reason, topic=place.topic)


def end_epoch(db: Database, conversation: ConversationId, reason: Ending) -> None:
    """Makes the conversation's next turn start from the summary and the latest messages."""
    discarding.end_epoch(db, conversation, reason)


def end_epochs(db: Database, chat: int, reason: Ending, *, topic: int | None = None) -> None:
    """Ends the epochs of all bots, in one topic or in the whole chat."""
    with db.transaction():
        for conversation in discarding.conversations_in(db, chat):
            if topic in (None, conversation.topic):
                end_epoch(db, conversation, reason)


def _hide_member(
    db: Database,
    chat: int,
    member: int,
    cause: Cause,
    *,
    last: int = HIGHEST_ID,
    until: float | None = None,
) -> Loss:
    with db.transaction():
        gone = hiding.ignore(db, chat, member, cause, last=last, until=until)
        loss = _discard_what_came_from(db, chat, gone)
        for conversation, shown in discarding.open_epochs(db, chat).items():
            if member in shown.notes_for:
                loss.epochs.append(discarding.end_epoch(db, conversation, Ending.REMOVED))
    return loss


def _discard_what_came_from(
    db: Database,
    chat: int,
    gone: Sequence[Gone],
    *,
    epochs_end_at: float | None = None,
) -> Loss:
    """Discards the files, digests, summaries, epochs and results that drew on these messages.

    With `epochs_end_at` the epochs go on until then.
    """
    loss = Loss(hidden=len(gone) if epochs_end_at is None else 0)
    if not gone:
        return loss
    for owner in searched_from.take(db, chat):
        end_epochs(db, owner, Ending.REMOVED)
    ids = sorted(message.id for message in gone)
    if db.folder:
        attachments.remove(db.folder / "workspaces" / str(chats.state(db, chat).slot), ids)
    for topic in {message.topic for message in gone}:
        place = Place(chat, topic)
        summary = summaries.get(db, place)
        in_topic = sorted(message.id for message in gone if message.topic == topic)
        digests.discard(db, place, in_topic)
        if summary.text and summary.sources.holds_any(in_topic):
            discarding.delete_summary(db, place)
            loss.summaries.append(place)
    for conversation, shown in discarding.open_epochs(db, chat).items():
        if conversation.place not in loss.summaries and not _has_shown(shown, ids):
            continue
        if epochs_end_at is None:
            loss.epochs.append(discarding.end_epoch(db, conversation, Ending.REMOVED))
        else:
            discarding.end_epoch_later(db, conversation, epochs_end_at)
    for key, sources in results.sources(db, chat).items():
        if sources.holds_any(ids):
            posts = hiding.hide(db, chat, results.withdraw(db, key))
            loss.add(_discard_what_came_from(db, chat, posts, epochs_end_at=epochs_end_at))
    return loss


def _has_shown(shown: LineIndex, sorted_ids: Sequence[int]) -> bool:
    singly = (IdRange(id, id) for id in shown.shown_after(0))
    return any(sources.holds_any(sorted_ids) for sources in (*singly, *shown.drawn_on))
