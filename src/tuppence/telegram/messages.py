"""Reads one message of the Bot API: who said what, in reply to what, and whose words it holds."""

import re
from collections.abc import Iterator
from contextlib import suppress
from zlib import crc32

from tuppence.core.chat import Message, Sender, Source
from tuppence.core.messenger import FIRST_WHISPER, IncomingMessage
from tuppence.telegram.files import read_media
from tuppence.telegram.words import Json, Words, read_words

UNREADABLE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
"""What reading JSON of the wrong shape raises."""

# The fields of service messages that no conversation needs.
NOISE = re.compile(
    r"pinned_message|(new|delete)_chat_(title|photo)|\w+_created|(general_)?forum_topic_"
    r"|video_chat_|boost_added|message_auto_delete|chat_(background|owner)_|proximity_alert"
    r"|write_access|checklist_tasks_|poll_option_|\w+_price_changed|suggested_post_(?!info)"
    r"|connected_website|migrate_"
)
# The fields that say where a message is from, not what it holds.
ENVELOPE = re.compile(
    r"from$|chat$|origin|sender_|receiver_|forward_|reply_|external_reply|quote|via_bot"
    r"|link_preview|rich_message"
)


def read_message(raw: Json) -> IncomingMessage | None:
    """Reads a message. None if it is noise, only scheduled (no id) or inaccessible (no date)."""
    id = int(raw["message_id"])
    if "ephemeral_message_id" in raw:  # Telegram uses these numbers again, hence the date.
        id = FIRST_WHISPER + crc32(f"{raw['ephemeral_message_id']} {raw['date']}".encode()) % 10**8
    if not id or not raw["date"] or ("text" not in raw and any(map(NOISE.match, raw))):
        return None
    words = read_words(raw)
    elsewhere = raw.get("external_reply", {})
    own_file = read_media(raw)
    # What it replies to in another chat is stored nowhere, so the reply carries its file.
    borrowed_file = None if own_file else read_media(elsewhere)
    media, handle = own_file or borrowed_file or (None, None)
    thing = "" if own_file or "text" in raw else _spell_out(raw)
    text = _with_links(f"[{thing}] {words.text}".rstrip() if thing else words.text, raw)
    if origin := raw.get("forward_origin"):
        words = Words(text)  # Someone else's words address nobody here.
    topic = topic_of(raw)
    above = raw.get("reply_to_message", {})
    # In a topic, a message that is no reply "replies" to the topic's first message.
    reply_to = int(above.get("message_id", 0))
    message = Message(
        chat=int(raw["chat"]["id"]),
        topic=topic,
        id=id,
        date=int(raw["date"]),
        # Beside `sender_chat`, `from` is a stand-in that all anonymous admins or channels share.
        sender=read_party(raw.get("sender_chat") or raw["from"], raw.get("author_signature")),
        text=text or ("" if media else "[unsupported message]"),
        reply_to=None if reply_to in (0, topic) else reply_to,
        quote=_quote(raw, bool(borrowed_file)),
        forwarded_from=name_of(_author(origin)) if origin else None,
        media=media,
        album=raw.get("media_group_id"),
        edited=int(raw.get("edit_date", 0)),
    )
    parent = None
    with suppress(*UNREADABLE):
        parent = read_message(above) if message.reply_to else None
    left = int(raw.get("left_chat_member", {}).get("id", message.sender.id))
    return IncomingMessage(
        message,
        words.prose,
        words.mentions,
        parent=parent.message if parent else None,
        command=words.command,
        handle=handle,
        parent_handle=parent.handle if parent else None,
        chat_title=name_of(raw["chat"]),
        sources=tuple(_sources(raw, bool(borrowed_file))),
        parent_sources=parent.sources if parent else (),
        removed=None if left == message.sender.id else left,
        is_in_forum=bool(topic or raw["chat"].get("is_forum")),
        topic_name=above.get("forum_topic_created", {}).get("name", ""),
    )


def topic_of(raw: Json) -> int:
    # Reply chains outside forums have a thread id too.
    return int(raw.get("message_thread_id", 0)) if raw.get("is_topic_message") else 0


def read_party(party: Json, signature: str | None = None) -> Sender:
    """Reads a user, or a chat in whose name someone speaks."""
    who = int(party["id"]), signature or name_of(party), party.get("username")
    return Sender(*who, "chat" if "type" in party else "bot" if party.get("is_bot") else "person")


def name_of(party: Json) -> str:
    """The display name of a user or a chat."""
    name = " ".join(filter(None, map(party.get, ("title", "first_name", "last_name"))))
    return name or party.get("username") or "Someone"


def _author(origin: Json) -> Json:
    party = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat")
    return party or {"id": 0, "title": origin.get("sender_user_name")}


def _with_links(text: str, raw: Json) -> str:
    """Adds the addresses that show only as a preview or as buttons, as in many channels' posts."""
    preview = raw.get("link_preview_options", {})
    rows = raw.get("reply_markup", {}).get("inline_keyboard", [])
    for link in [preview, *(button for row in rows for button in row)]:
        if "url" in link and link["url"].partition("//")[2].rstrip("/") not in text:
            text += f"\n{link.get('text', 'link')} ({link['url']})"
    return text


def _sources(raw: Json, has_borrowed_file: bool) -> Iterator[Source]:
    """The other people whose words, files or names a message holds."""
    for member in filter(None, [*raw.get("new_chat_members", ()), raw.get("left_chat_member")]):
        yield Source(int(member["id"]), int(raw["date"]))
    if origin := raw.get("forward_origin"):
        yield Source(int(_author(origin)["id"]), int(origin.get("date", 0)))
    if elsewhere := raw.get("external_reply"):
        origin = elsewhere.get("origin", {})
        is_here = elsewhere.get("chat", {}).get("id") == raw["chat"]["id"]
        id = int(elsewhere.get("message_id", 0)) if is_here else 0
        said = int(_author(origin)["id"]), int(origin.get("date", 0)), id or None
        yield Source(*said, is_quote=True)
        if has_borrowed_file:
            yield Source(*said)


def _quote(raw: Json, has_borrowed_file: bool) -> str | None:
    quote = read_words(raw.get("quote", {})).text
    if elsewhere := raw.get("external_reply"):
        thing = "this file" if has_borrowed_file else _spell_out(elsewhere) or "a message"
        author = name_of(_author(elsewhere.get("origin", {})))
        quote = _with_links(f"[{thing} from {author}, elsewhere] {quote}".rstrip(), elsewhere)
    return quote or None


def _spell_out(raw: Json) -> str:
    """A few words for what is neither text nor a file, or "" if there is no such thing."""
    match raw:
        case {"poll": {"question": question, "options": options}}:
            return f"poll: {question} ({' / '.join(option['text'] for option in options)})"
        case {"checklist": {"title": title, "tasks": tasks}}:
            return f"checklist: {title} ({' / '.join(task['text'] for task in tasks)})"
        case {"venue": {"title": title, "address": address}}:
            return f"place: {title}, {address}"
        case {"location": {"latitude": latitude, "longitude": longitude}}:
            return f"location: {latitude:.4f}, {longitude:.4f}"
        case {"contact": contact}:
            return f"contact: {name_of(contact)}"
        case {"dice": {"emoji": emoji, "value": value}}:
            return f"dice {emoji}: {value}"
        case {"new_chat_members": members}:
            return f"joined: {', '.join(map(name_of, members))}"
        case {"left_chat_member": member}:
            return f"left: {name_of(member)}"
    unknown = (key for key in raw if isinstance(raw[key], dict) and not ENVELOPE.match(key))
    return next(unknown, "").replace("_", " ")
