"""Turns the Bot API's updates into events. It reads plain JSON, so a new kind breaks nothing."""

from collections.abc import Iterator

from pydantic import TypeAdapter

from tuppence.core.chat import Place
from tuppence.core.log import log
from tuppence.core.messenger import (
    ButtonPressed,
    Event,
    MembersJoined,
    MessagePinned,
    Migrated,
    PollCounted,
    PostingRightChanged,
    Reacted,
    TimerChanged,
    TopicNamed,
    Voted,
)
from tuppence.telegram.messages import name_of, read_message, read_party, topic_of
from tuppence.telegram.raw import UNREADABLE, Raw

UPDATE_KINDS = (
    "message",
    "edited_message",
    "my_chat_member",
    "poll",
    "poll_answer",
    "message_reaction",
    "callback_query",
)
STAND_INS = {"custom_emoji": "🙂", "paid": "⭐"}  # for reactions that are no plain emoji
# A field that is missing, or of another type, could not be stored, and would hold up all the rest.
EVENT = TypeAdapter[Event](
    Event, config={"revalidate_instances": "always", "coerce_numbers_to_str": True}
)


def read_updates(updates: list[Raw]) -> list[Event]:
    events: list[Event] = []
    for update in updates:
        try:  # What it yields before a fault is kept.
            events += map(EVENT.validate_python, _read_update(update))
        except UNREADABLE as error:
            log.warning("Skipped update %s (%s)", update.update_id, type(error).__name__)
    return events


def may_post(member: Raw) -> bool:
    """Whether a ChatMember's own status lets them post."""
    return is_in(member) and (member.status != "restricted" or bool(member.can_send_messages))


def is_in(member: Raw) -> bool:
    return member.status not in ("left", "kicked") and member.is_member is not False


def _read_update(update: Raw) -> Iterator[Event]:
    if change := update.my_chat_member:
        chat, member = change.chat, change.new_chat_member
        is_added = is_in(member) and not is_in(change.old_chat_member) and "group" in chat.type
        adder = change["from"].id if is_added else None
        yield PostingRightChanged(chat.id, may_post(member), adder, name_of(chat))
    elif press := update.callback_query:
        yield ButtonPressed(press.id, *_where(press.message), press["from"].id, press.data)
    elif update.poll:
        yield _read_poll(update.poll)
    elif vote := update.poll_answer:
        yield Voted(vote.poll_id, read_party(vote.voter_chat or vote.user), vote.option_ids)
    elif change := update.message_reaction:
        member = change.user or change.actor_chat
        emoji = frozenset(each.emoji or STAND_INS[each.type] for each in change.new_reaction)
        yield Reacted(*_where(change), member.id, change.date, emoji)
    elif message := update.message:
        yield from _read_service(message)
        # One that was edited before we fetched it is new to us all the same.
        yield from _read_talk(Raw(message, edit_date=0))
    elif message := update.edited_message:
        if message.poll:  # Only votes change a poll.
            yield _read_poll(message.poll, *_where(message))
        elif not message.location:  # A live one is edited at every step.
            yield from _read_talk(Raw(message, edit_date=message.edit_date or message.date))


def _read_service(message: Raw) -> Iterator[Event]:
    chat, id = _where(message)
    if message.migrate_to_chat_id or message.migrate_from_chat_id:
        yield Migrated(message.migrate_from_chat_id or chat, message.migrate_to_chat_id or chat)
    elif timer := message.message_auto_delete_timer_changed:
        yield TimerChanged(chat, timer.message_auto_delete_time)
    elif members := message.new_chat_members:
        yield MembersJoined(chat, id, message.date, tuple(member.id for member in members))
    elif message.pinned_message and (pinned := read_message(message.pinned_message)):
        yield MessagePinned(pinned)
    elif (topic := message.forum_topic_created or message.forum_topic_edited) and topic.name:
        yield TopicNamed(Place(chat, topic_of(message)), topic.name)


def _read_talk(message: Raw) -> Iterator[Event]:
    """The message, and the polls that it holds or replies to."""
    if incoming := read_message(message):
        yield incoming
    for each in (message, message.reply_to_message):
        if each and each.poll:
            yield _read_poll(each.poll, *_where(each))


def _where(message: Raw) -> tuple[int, int]:
    return message.chat.id, message.message_id


def _read_poll(poll: Raw, chat: int | None = None, message: int | None = None) -> PollCounted:
    votes = ""
    if any(option.voter_count for option in poll.options):
        counts = " / ".join(f"{option.text}: {option.voter_count}" for option in poll.options)
        votes = f"{counts}; {poll.total_voter_count} voted"
    elif poll.total_voter_count:  # Telegram gives 0 for a count that it hides.
        votes = f"{poll.total_voter_count} voted; the counts are hidden"
    return PollCounted(poll.id, votes, poll.is_closed, chat, message)
