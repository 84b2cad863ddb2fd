"""Reads one message of the Bot API: who said what, in reply to what, and whose words it holds."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from zlib import crc32

from tuppence.core.chat import FileHandle, Media, MediaKind, Message, Sender, Source
from tuppence.core.messenger import FIRST_WHISPER, IncomingMessage
from tuppence.telegram.raw import UNREADABLE, Raw
from tuppence.telegram.words import Words, read_words

# The fields of service messages that no conversation needs.
NOISE = re.compile(
    r"pinned_message|(new|delete)_chat_(title|photo)|\w+_created|(general_)?forum_topic_"
    r"|video_chat_|boost_added|message_auto_delete|chat_(background|owner)_|proximity_alert"
    r"|write_access|checklist_tasks_|poll_option_|\w+_price_changed|suggested_post_(?!info)"
    r"|connected_website|migrate_"
)
LARGEST_SIDE = 1280  # of a photo that is worth fetching for a model
# A GIF is a document as well, so the order matters.
MEDIA_KINDS: dict[str, MediaKind] = {
    "photo": "photo",
    "sticker": "sticker",
    "animation": "gif",
    "video": "video",
    "voice": "voice",
    "video_note": "video_note",
    "audio": "audio",
    "document": "file",
}
IMPLIED_MIMES = {"sticker": "image/webp", "photo": "image/jpeg", "video_note": "video/mp4"}


def read_message(raw: Raw) -> IncomingMessage | None:
    """Reads a message. None if it is noise, only scheduled (no id) or inaccessible (no date)."""
    id = raw.message_id
    if "ephemeral_message_id" in raw:  # Telegram uses these numbers again, hence the date.
        id = FIRST_WHISPER + crc32(f"{raw.ephemeral_message_id} {raw.date}".encode()) % 10**8
    if not id or not raw.date or (not raw.text and any(map(NOISE.match, raw))):
        return None
    # Beside `sender_chat`, `from` is a stand-in that all anonymous admins or channels share.
    sender = read_party(raw.sender_chat or raw["from"], raw.author_signature)
    words = read_words(raw, is_from_bot=sender.kind == "bot")
    text = _with_links(_spelled_out(raw) or words.text, raw)
    if raw.forward_origin:
        words = Words(text)  # Someone else's words address nobody here.

    file = _file_in(raw)
    quote = raw.quote and read_words(raw.quote).text
    sources = list(_people_in(raw))
    if elsewhere := raw.external_reply:
        author = _author(elsewhere.origin)
        is_here = elsewhere.chat and elsewhere.chat.id == raw.chat.id
        said = author.id, elsewhere.origin.date or 0, elsewhere.message_id if is_here else None
        sources.append(Source(*said, is_quote=True))
        thing = _spelled_out(elsewhere).strip("[]") or "a message"
        # What it replies to is stored nowhere, so the reply carries its file.
        if not file and (file := _file_in(elsewhere)):
            sources.append(Source(*said))
            thing = "this file"
        quote = f"[{thing} from {name_of(author)}, elsewhere] {quote or ''}"
        quote = _with_links(quote.rstrip(), elsewhere)
    media, handle = file or (None, None)

    topic = topic_of(raw)
    above = raw.reply_to_message or Raw()
    message = Message(
        raw.chat.id,
        topic,
        id,
        raw.date,
        sender,
        text or ("" if media else "[unsupported message]"),
        # In a topic, a message that is no reply "replies" to the topic's first message.
        reply_to=None if above.message_id in (0, topic) else above.message_id,
        quote=quote or None,
        forwarded_from=raw.forward_origin and name_of(_author(raw.forward_origin)),
        media=media,
        album=raw.media_group_id,
        edited=raw.edit_date or 0,
    )
    parent = None
    with suppress(*UNREADABLE):
        parent = read_message(above) if message.reply_to else None
    left = raw.left_chat_member and raw.left_chat_member.id
    return IncomingMessage(
        message,
        words.prose,
        words.mentions,
        parent=parent.message if parent else None,
        command=words.command,
        handle=handle,
        parent_handle=parent.handle if parent else None,
        chat_title=name_of(raw.chat),
        sources=tuple(sources),
        parent_sources=parent.sources if parent else (),
        removed=None if left == sender.id else left,
        is_in_forum=bool(topic or raw.chat.is_forum),
        topic_name=above.forum_topic_created.name if above.forum_topic_created else "",
    )


def topic_of(raw: Raw) -> int:
    # Reply chains outside forums have a thread id too.
    return int(raw.message_thread_id) if raw.is_topic_message else 0


def read_party(party: Raw, signature: str | None = None) -> Sender:
    """Reads a user, or a chat in whose name someone speaks."""
    who = party["id"], signature or name_of(party), party.username
    return Sender(*who, "chat" if party.type else "bot" if party.is_bot else "person")


def name_of(party: Raw) -> str:
    """The display name of a user or a chat."""
    name = " ".join(filter(None, (party.title, party.first_name, party.last_name)))
    return name or party.username or "Someone"


def read_file(kind: MediaKind, file: Raw) -> tuple[Media, FileHandle]:
    song = " – ".join(filter(None, (file.performer, file.title)))
    label = file.emoji or song or file.file_name or ""
    mime = file.mime_type or IMPLIED_MIMES.get(kind, "")
    if file.is_animated or file.is_video:
        mime = "video/webm" if file.is_video else "application/x-tgsticker"
    media = Media(kind, file.file_unique_id, label, mime, file.file_size or 0, file.duration or 0)
    return media, FileHandle(file.file_id, file.thumbnail and file.thumbnail.file_id)


def _file_in(raw: Raw) -> tuple[Media, FileHandle] | None:
    for field, kind in MEDIA_KINDS.items():
        if file := raw.get(field):
            return read_file(kind, min(file, key=_misfit) if kind == "photo" else file)
    return None


def _misfit(size: Raw) -> int:
    """Ranks a photo's sizes: the largest that is not too large is best, or else the smallest."""
    side: int = max(size.width, size.height)
    return side if side > LARGEST_SIDE else -side


def _author(origin: Raw) -> Raw:
    party = origin.sender_user or origin.sender_chat or origin.chat
    return party or Raw(id=0, title=origin.sender_user_name)


def _people_in(raw: Raw) -> Iterator[Source]:
    """Those who joined or left, and the author of a forward."""
    for member in filter(None, raw.new_chat_members or [raw.left_chat_member]):
        yield Source(member.id, raw.date)
    if origin := raw.forward_origin:
        yield Source(_author(origin).id, origin.date or 0)


def _with_links(text: str, raw: Raw) -> str:
    """Adds the addresses that show only as a preview or as buttons, as in many channels' posts."""
    rows = raw.reply_markup.inline_keyboard if raw.reply_markup else []
    for link in chain([raw.link_preview_options], *rows):
        if link and link.url and link.url.partition("//")[2].rstrip("/") not in text:
            text += f"\n{link.text or 'link'} ({link.url})"
    return text


def _spelled_out(raw: Raw) -> str:
    """A few words for what is neither text nor a file, or "" if there is no such thing."""
    if poll := raw.poll:
        return f"[poll: {poll.question} ({' / '.join(option.text for option in poll.options)})]"
    if todo := raw.checklist:
        return f"[checklist: {todo.title} ({' / '.join(task.text for task in todo.tasks)})]"
    if raw.venue:
        return f"[place: {raw.venue.title}, {raw.venue.address}]"
    if raw.location:
        return f"[location: {raw.location.latitude:.4f}, {raw.location.longitude:.4f}]"
    if raw.contact:
        return f"[contact: {name_of(raw.contact)}]"
    if raw.dice:
        return f"[dice {raw.dice.emoji}: {raw.dice.value}]"
    if raw.new_chat_members:
        return f"[joined: {', '.join(map(name_of, raw.new_chat_members))}]"
    if raw.left_chat_member:
        return f"[left: {name_of(raw.left_chat_member)}]"
    return ""
