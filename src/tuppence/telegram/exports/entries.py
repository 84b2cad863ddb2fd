"""Turns the entries of an export's `messages` list into our messages."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from functools import lru_cache

from tuppence.core.chat import EARLIER_ERA, Media, MediaKind, Message, Sender
from tuppence.core.errors import OwnerError
from tuppence.telegram.messages import name_of
from tuppence.telegram.raw import UNREADABLE, Raw
from tuppence.telegram.words import rich_text

IS_TALK = {"message": True, "service": False, "unsupported": False}
COMMAND = re.compile(r"/[A-Za-z0-9_]+(@\w+)?(\s|$)")
PEER = re.compile(r"^(user|chat|channel)?(\d{1,18})$")
MEDIA_KINDS: dict[str, MediaKind] = {
    "sticker": "sticker",
    "animation": "gif",
    "video_file": "video",
    "video_message": "video_note",
    "voice_message": "voice",
    "audio_file": "audio",
}


def marked_id(kind: str, bare: int) -> int:
    """The Bot API's id for a peer: its range tells users, basic groups and supergroups apart."""
    return {"user": bare, "chat": -bare, "channel": -(10**12 + bare)}[kind]


def to_messages(entries: Iterable[Raw], chat: int, zone: tzinfo) -> Iterator[Message]:
    """Yields what members said. Service messages and commands to bots are left out."""
    topics: dict[int, int] = {}  # by message
    for number, entry in enumerate(entries, 1):
        try:
            if message := _read_entry(entry, chat, zone, topics):
                yield message
        except UNREADABLE:
            raise OwnerError(
                f"Message number {number} of the export has a missing or malformed id, type, "
                "date, sender or text; use the file as Telegram Desktop wrote it."
            ) from None


def _read_entry(entry: Raw, chat: int, zone: tzinfo, topics: dict[int, int]) -> Message | None:
    ids = entry.id, entry.reply_to_message_id or 0
    id, parent = (_within(int(each), 1 - EARLIER_ERA, 2**31) for each in ids)
    if entry.reply_to_peer_id and _sender(entry.reply_to_peer_id, None).id != chat:
        parent = 0
    elif id < 0 < parent:
        parent -= EARLIER_ERA
    # An export names no topics. A post "answers" its topic's first message, or another in it.
    if topic := id if entry.action == "topic_created" else topics.get(parent, 0):
        topics[id] = topic
    if not IS_TALK[entry.type]:
        return None
    text, media = _text(entry), _media(entry)
    if not (text or media) or COMMAND.match(text):
        return None
    is_edited = (entry.edited or "") > "1971"  # Old exports write 1970 for "never".
    return Message(
        chat,
        topic,
        id,
        _date(entry.date_unixtime, entry.date, zone),
        _sender(entry.from_id or 0, entry.get("from")),
        text,
        reply_to=None if parent in (0, topic) else parent,
        forwarded_from=entry.forwarded_from or ("someone" if "forwarded_from" in entry else None),
        media=media,
        edited=_date(entry.edited_unixtime, entry.edited, zone) if is_edited else 0,
    )


def _within(number: int, lowest: int, highest: int) -> int:
    if not lowest <= number < highest:
        raise ValueError
    return number


def _date(seconds: str | None, local_time: str, zone: tzinfo) -> int:
    """Old exports have only the local time."""
    moment = seconds or datetime.fromisoformat(local_time).replace(tzinfo=zone).timestamp()
    return _within(int(moment), 0, 2**33)


@lru_cache(maxsize=4096)
def _sender(peer: str | int, name: str | None) -> Sender:
    [(kind, digits)] = PEER.findall(str(peer))
    bare = int(digits)
    if not kind:
        # Old exports have bare numbers: an id of 32 bits, with the kind in the bits above.
        kind = "channel" if bare >= 2**33 else "user"
        bare %= 2**32
    return Sender(
        marked_id(kind, bare),
        name or "Deleted Account",
        kind="person" if kind == "user" else "chat",
    )


def _media(entry: Raw) -> Media | None:
    if "photo" in entry:
        return Media("photo")
    if not entry.file and not entry.media_type:
        return None
    kind = MEDIA_KINDS.get(entry.media_type, "file")
    song = " – ".join(filter(None, (entry.performer, entry.title)))
    name = entry.file_name if kind in ("file", "audio") else None
    label = entry.sticker_emoji or song or name or ""
    size, seconds = int(entry.file_size or 0), int(entry.duration_seconds or 0)
    return Media(kind, None, label, entry.mime_type or "", size, seconds)


def _text(entry: Raw) -> str:
    if poll := entry.poll or entry.todo_list:
        question = rich_text(poll.question or poll.title)
        options = " / ".join(map(rich_text, poll.answers or ()))
        return f"[{'poll' if entry.poll else 'checklist'}: {question} ({options})]"
    if contact := entry.contact_information:
        return f"[contact: {name_of(contact)}]"
    if entry.place_name:
        return f"[place: {entry.place_name}, {entry.address or ''}]"
    if point := entry.location_information:
        return f"[location: {point.latitude:.4f}, {point.longitude:.4f}]"
    return rich_text(entry.text or entry.rich_message or entry.text_entities)
