"""Turns the entries of an export's `messages` list into our messages."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, MutableSequence
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import Any

from tuppence.core.chat import EARLIER_ERA, Media, MediaKind, Message, Sender
from tuppence.core.errors import OwnerError
from tuppence.telegram.messages import name_of
from tuppence.telegram.words import rich_text

Entry = dict[str, Any]
Topics = dict[int, MutableSequence[int]]

PAGE = 1024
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


def to_messages(entries: Iterable[Entry], chat: int, zone: tzinfo) -> Iterator[Message]:
    """Yields what members said. Service messages and commands to bots are left out."""
    # Each message's topic, in pages: a dict would take 100 MB for a million messages.
    topics: Topics = defaultdict(lambda: array("i", [0]) * PAGE)
    for number, entry in enumerate(entries, 1):
        try:
            if message := _read_entry(entry, chat, zone, topics):
                yield message
        except (KeyError, TypeError, ValueError, AttributeError):
            raise OwnerError(
                f"Message number {number} of the export has a missing or malformed id, type, "
                "date, sender or text; use the file as Telegram Desktop wrote it."
            ) from None


def _read_entry(entry: Entry, chat: int, zone: tzinfo, topics: Topics) -> Message | None:
    ids = entry["id"], entry.get("reply_to_message_id") or 0
    id, parent = (_within(int(each), 1 - EARLIER_ERA, 2**31) for each in ids)
    if "reply_to_peer_id" in entry and _sender(entry["reply_to_peer_id"], None).id != chat:
        parent = 0
    elif id < 0 < parent:
        parent -= EARLIER_ERA
    # An export names no topics. A post "answers" its topic's first message, or another in it.
    topic = id if entry.get("action") == "topic_created" else topics[parent // PAGE][parent % PAGE]
    if topic:
        topics[id // PAGE][id % PAGE] = topic
    if not IS_TALK[entry["type"]]:
        return None
    text = _text(entry)
    media = _media(entry)
    if not (text or media) or COMMAND.match(text):
        return None
    return Message(
        chat,
        topic,
        id,
        _date(entry, "date", zone),
        _sender(entry.get("from_id") or 0, entry.get("from")),
        text,
        reply_to=None if parent in (0, topic) else parent,
        forwarded_from=(entry["forwarded_from"] or "someone")
        if "forwarded_from" in entry
        else None,
        media=media,
        edited=_date(entry, "edited", zone) if entry.get("edited", "") > "1971" else 0,
    )


def _within(number: int, lowest: int, highest: int) -> int:
    if not lowest <= number < highest:
        raise ValueError
    return number


def _date(entry: Entry, field: str, zone: tzinfo) -> int:
    if not (seconds := int(entry.get(f"{field}_unixtime") or 0)):
        moment = datetime.fromisoformat(entry[field])
        seconds = int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())
    return _within(seconds, 0, 2**33)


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


def _media(entry: Entry) -> Media | None:
    if "photo" in entry:
        return Media("photo")
    if "file" not in entry and "media_type" not in entry:
        return None
    kind = MEDIA_KINDS.get(entry.get("media_type", ""), "file")
    song = " – ".join(filter(None, (entry.get("performer"), entry.get("title"))))
    name = entry.get("file_name") if kind in ("file", "audio") else None
    return Media(
        kind,
        label=entry.get("sticker_emoji") or song or name or "",
        mime=entry.get("mime_type") or "",
        size=int(entry.get("file_size") or 0),
        seconds=int(entry.get("duration_seconds") or 0),
    )


def _text(entry: Entry) -> str:
    if poll := entry.get("poll") or entry.get("todo_list"):
        question = rich_text(poll.get("question") or poll.get("title"))
        options = " / ".join(map(rich_text, poll.get("answers", ())))
        return f"[{'poll' if 'poll' in entry else 'checklist'}: {question} ({options})]"
    if contact := entry.get("contact_information"):
        return f"[contact: {name_of(contact)}]"
    if point := entry.get("location_information"):
        if "place_name" in entry:
            return f"[place: {entry['place_name']}, {entry.get('address', '')}]"
        return f"[location: {point['latitude']:.4f}, {point['longitude']:.4f}]"
    return rich_text(entry.get("text") or entry.get("rich_message") or entry.get("text_entities"))
