"""Turns the Bot API's updates into events. It reads plain JSON, so a new kind breaks nothing."""

import logging
from collections.abc import Iterator

from tuppence.core.chat import Place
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
from tuppence.telegram.messages import UNREADABLE, name_of, read_message, read_party, topic_of
from tuppence.telegram.words import Json

log = logging.getLogger(__name__)

UPDATE_KINDS = (
    "message",
    "edited_message",
    "my_chat_member",
    "poll",
    "poll_answer",
    "message_reaction",
    "callback_query",
)
GONE = ("left", "kicked")
STAND_INS = {"custom_emoji": "🙂", "paid": "⭐"}  # for reactions that are no plain emoji


def read_updates(updates: list[Json]) -> list[Event]:
    events: list[Event] = []
    for update in updates:
        try:
            events += _read_update(update)  # What it yields before a fault is kept.
        except UNREADABLE as error:
            log.warning("Skipped update %s (%s)", update.get("update_id"), type(error).__name__)
    return events


def may_post(member: Json) -> bool:
    """Whether a ChatMember's own status lets them post."""
    return is_in(member) and bool(member.get("can_send_messages", member["status"] != "restricted"))


def is_in(member: Json) -> bool:
    return member["status"] not in GONE and member.get("is_member", True)


def _read_update(update: Json) -> Iterator[Event]:
    match update:
        case {"my_chat_member": {"chat": chat, "new_chat_member": member} as change}:
            is_added = is_in(member) and not is_in(change["old_chat_member"])
            adder = int(change["from"]["id"]) if is_added and "group" in chat["type"] else None
            yield PostingRightChanged(int(chat["id"]), may_post(member), adder, name_of(chat))
        case {"callback_query": {"id": id, "from": user, "message": post, "data": data}}:
            yield ButtonPressed(str(id), *_where(post), int(user["id"]), data)
        case {"poll": poll}:
            yield _read_poll(poll)
        case {"poll_answer": vote}:
            voter = read_party(vote.get("voter_chat") or vote["user"])
            yield Voted(vote["poll_id"], voter, tuple(map(int, vote["option_ids"])))
        case {"message_reaction": change}:
            member = change.get("user") or change["actor_chat"]
            now = change["new_reaction"]
            emoji = frozenset(each.get("emoji") or STAND_INS[each["type"]] for each in now)
            yield Reacted(*_where(change), int(member["id"]), int(change["date"]), emoji)
        case {"message": message}:
            yield from _read_service(message)
            # One that was edited before we fetched it is new to us all the same.
            yield from _read_talk(message | {"edit_date": 0})
        case {"edited_message": {"poll": poll} as message}:  # Only votes change a poll.
            yield _read_poll(poll, *_where(message))
        # A live location is edited at every step.
        case {"edited_message": message} if "location" not in message:
            yield from _read_talk({"edit_date": message["date"]} | message)


def _read_service(message: Json) -> Iterator[Event]:
    chat, id = _where(message)
    match message:
        case {"migrate_to_chat_id": new}:
            yield Migrated(chat, int(new))
        case {"migrate_from_chat_id": old}:
            yield Migrated(int(old), chat)
        case {"message_auto_delete_timer_changed": {"message_auto_delete_time": seconds}}:
            yield TimerChanged(chat, max(int(seconds), 0))
        case {"new_chat_members": members}:
            ids = tuple(int(member["id"]) for member in members)
            yield MembersJoined(chat, id, int(message["date"]), ids)
        case {"pinned_message": raw} if pinned := read_message(raw):
            yield MessagePinned(pinned)
        case {"forum_topic_created": {"name": name}} | {"forum_topic_edited": {"name": name}}:
            yield TopicNamed(Place(chat, topic_of(message)), name)


def _read_talk(message: Json) -> Iterator[Event]:
    """The message, and the polls that it holds or replies to."""
    if incoming := read_message(message):
        yield incoming
    for each in (message, message.get("reply_to_message", {})):
        if "poll" in each:
            yield _read_poll(each["poll"], *_where(each))


def _where(message: Json) -> tuple[int, int]:
    return int(message["chat"]["id"]), int(message["message_id"])


def _read_poll(poll: Json, chat: int | None = None, message: int | None = None) -> PollCounted:
    counts = [(option["text"], int(option["voter_count"])) for option in poll["options"]]
    voters = int(poll["total_voter_count"])
    votes = ""
    if any(count for _, count in counts):
        votes = f"{' / '.join(f'{text}: {count}' for text, count in counts)}; {voters} voted"
    elif voters:  # Telegram gives 0 for a count that it hides.
        votes = f"{voters} voted; the counts are hidden"
    return PollCounted(poll["id"], votes, bool(poll["is_closed"]), chat, message)
