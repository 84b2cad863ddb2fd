"""Turns the Bot API's updates into events. It reads plain JSON, so a new kind breaks nothing."""

import logging
from contextlib import suppress
from dataclasses import replace

from tuppence.core.chat import Message, Sender, Source
from tuppence.core.messenger import (
    ButtonPressed,
    Event,
    IncomingMessage,
    Migrated,
    PostingRightChanged,
    TimerChanged,
)
from tuppence.telegram.attachments import is_noise, name_of, read_media, spell_out
from tuppence.telegram.feedback import polls_in, read_poll, read_reaction
from tuppence.telegram.utf16 import narrow
from tuppence.telegram.words import Json, Words, read_words

log = logging.getLogger(__name__)

UPDATE_KINDS = (
    "message",
    "edited_message",
    "my_chat_member",
    "poll",
    "message_reaction",
    "callback_query",
)
UNREADABLE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
"""What reading JSON of the wrong shape raises."""


def read_updates(updates: list[Json]) -> list[Event]:
    events = []
    for update in updates:
        try:
            if event := _read_update(update):
                events.append(event)
            events += polls_in(update)
        except UNREADABLE as error:
            log.warning(
                "Skipped update %s, which could not be read (%s)",
                update["update_id"],
                type(error).__name__,
            )
    return events


def _read_update(update: Json) -> Event | None:
    match update:
        case {"my_chat_member": {"chat": chat, "new_chat_member": member}}:
            return PostingRightChanged(int(chat["id"]), may_post(member))
        case {"callback_query": {"id": id, "from": user, "message": post, "data": data}}:
            where = int(post["chat"]["id"]), int(post["message_id"])
            return ButtonPressed(str(id), *where, int(user["id"]), narrow(data))
        case {"poll": poll}:
            return read_poll(poll)
        case {"message_reaction": change}:
            return read_reaction(change)
        case {"message": {"migrate_to_chat_id": new, "chat": chat}}:
            return Migrated(int(chat["id"]), int(new))
        case {"message": {"migrate_from_chat_id": old, "chat": chat}}:
            return Migrated(int(old), int(chat["id"]))
        case {"message": {"message_auto_delete_timer_changed": timer, "chat": chat}}:
            return TimerChanged(int(chat["id"]), max(int(timer["message_auto_delete_time"]), 0))
        case {"message": message}:
            # One that was edited before we fetched it is new to us all the same.
            return _with_parent(message | {"edit_date": 0})
        case {"edited_message": {"location": _} | {"poll": _}}:
            return None  # A live location is edited at every step, and a poll only by votes.
        case {"edited_message": message}:
            return _with_parent({"edit_date": message["date"]} | message)
    return None


def may_post(member: Json) -> bool:
    """Whether a ChatMember's own status lets them post."""
    if member["status"] == "restricted":
        return bool(member.get("is_member") and member.get("can_send_messages"))
    return member["status"] not in ("left", "kicked")


def _with_parent(raw: Json) -> IncomingMessage | None:
    """Reads a message together with the one that it replies to."""
    incoming = read_message(raw)
    if incoming and incoming.message.reply_to:
        with suppress(*UNREADABLE):
            if parent := read_message(raw["reply_to_message"]):
                return replace(
                    incoming,
                    parent=parent.message,
                    parent_handle=parent.handle,
                    parent_sources=parent.sources,
                )
    return incoming


def read_message(raw: Json) -> IncomingMessage | None:
    """Reads a message. None if it is noise, ephemeral (no id) or inaccessible (no date)."""
    if not raw["message_id"] or not raw["date"] or is_noise(raw):
        return None
    words = read_words(raw)
    media, handle = read_media(raw) or (None, None)
    text = words.text
    if not media and "text" not in raw:
        thing = narrow(spell_out(raw))
        if thing or not text:
            text = f"[{thing or 'unsupported message'}] {text}".rstrip()
    origin = raw.get("forward_origin")
    if origin:
        words = Words(text)  # Someone else's words address nobody here.
    # Reply chains outside forums have a thread id too.
    topic = int(raw.get("message_thread_id", 0)) if raw.get("is_topic_message") else 0
    # In a topic, a message that is no reply "replies" to the topic's first message.
    reply_to = int(raw.get("reply_to_message", {}).get("message_id", 0))
    message = Message(
        chat=int(raw["chat"]["id"]),
        topic=topic,
        id=int(raw["message_id"]),
        date=int(raw["date"]),
        sender=_sender(raw),
        text=text,
        reply_to=None if reply_to in (0, topic) else reply_to,
        quote=_quote(raw),
        forwarded_from=_author(origin) if origin else None,
        media=media,
        album=narrow(raw.get("media_group_id", "")) or None,
        edited=int(raw.get("edit_date", 0)),
    )
    left = raw.get("left_chat_member", {}).get("id")
    return IncomingMessage(
        message,
        words.prose,
        words.mentions,
        command=words.command,
        handle=handle,
        chat_title=name_of(raw["chat"]),
        sources=_sources(raw),
        removed=int(left) if left not in (None, message.sender.id) else None,
    )


def read_user(user: Json) -> Sender:
    return Sender(
        int(user["id"]), name_of(user), _username(user), "bot" if user.get("is_bot") else "person"
    )


def _sender(raw: Json) -> Sender:
    # Beside `sender_chat`, `from` is a stand-in that all anonymous admins or all channels share.
    if chat := raw.get("sender_chat"):
        name = narrow(raw.get("author_signature") or name_of(chat))
        return Sender(int(chat["id"]), name, _username(chat), "chat")
    return read_user(raw["from"])


def _username(party: Json) -> str | None:
    return narrow(party.get("username") or "") or None


def _author(origin: Json) -> str:
    party = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat")
    return name_of(party or {"title": origin.get("sender_user_name")})


def _sources(raw: Json) -> tuple[Source, ...]:
    """The other people whose words or names a message holds."""
    named = [*raw.get("new_chat_members", ()), *filter(None, [raw.get("left_chat_member")])]
    sources = [Source(int(member["id"]), int(raw["date"])) for member in named]
    if origin := raw.get("forward_origin"):
        sources.append(Source(_author_id(origin), int(origin.get("date", 0))))
    if elsewhere := raw.get("external_reply"):
        origin = elsewhere.get("origin", {})
        is_here = elsewhere.get("chat", {}).get("id") == raw["chat"]["id"]
        id = int(elsewhere.get("message_id", 0)) if is_here else 0
        date = int(origin.get("date", 0))
        sources.append(Source(_author_id(origin), date, id or None, is_quote=True))
    return tuple(sources)


def _author_id(origin: Json) -> int:
    party = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat") or {}
    return int(party.get("id", 0))


def _quote(raw: Json) -> str | None:
    if quote := raw.get("quote"):
        return narrow(quote["text"])
    if elsewhere := raw.get("external_reply"):
        return f"[a message from {_author(elsewhere.get('origin', {}))}, elsewhere]"
    return None
