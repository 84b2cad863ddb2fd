"""Reads what a message holds besides words: a file, a poll, a location and the like."""

import re

from tuppence.core.chat import FileHandle, Media, MediaKind
from tuppence.telegram.utf16 import narrow
from tuppence.telegram.words import Json

LARGEST_SIDE = 1280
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
# The fields of service messages that no conversation needs.
NOISE = re.compile(
    r"pinned_message|(new|delete)_chat_(title|photo)|\w+_created|(general_)?forum_topic_"
    r"|video_chat_|boost_added|message_auto_delete|chat_(background|owner)_|proximity_alert"
    r"|write_access|checklist_tasks_|poll_option_|\w+_price_changed|suggested_post_(?!info)"
    r"|connected_website"
)
# The fields that say where a message is from, not what it holds.
ENVELOPE = re.compile(
    r"from$|chat$|sender_|forward_|reply_|external_reply|quote|via_bot|link_preview|rich_message"
)


def read_media(message: Json) -> tuple[Media, FileHandle] | None:
    """The message's file, if it has one."""
    for field, kind in MEDIA_KINDS.items():
        if file := message.get(field):
            return read_file(kind, _best_size(file) if kind == "photo" else file)
    return None


def read_file(kind: MediaKind, file: Json) -> tuple[Media, FileHandle]:
    song = " – ".join(file[field] for field in ("performer", "title") if file.get(field))
    media = Media(
        kind,
        key=narrow(file["file_unique_id"]),
        label=narrow(file.get("emoji") or song or file.get("file_name") or ""),
        mime=narrow(file.get("mime_type") or _implied_mime(kind, file)),
        size=int(file.get("file_size", 0)),
        seconds=int(file.get("duration", 0)),
    )
    thumbnail_id = file.get("thumbnail", {}).get("file_id")
    return media, FileHandle(narrow(file["file_id"]), thumbnail_id)


def _best_size(sizes: list[Json]) -> Json:
    """Picks a photo's largest size that is not too large for a model, or else its smallest."""
    ordered = sorted(sizes, key=lambda size: size["width"] * size["height"], reverse=True)
    fitting = (size for size in ordered if max(size["width"], size["height"]) <= LARGEST_SIDE)
    return next(fitting, ordered[-1])


def _implied_mime(kind: MediaKind, file: Json) -> str:
    if file.get("is_animated"):
        return "application/x-tgsticker"
    if file.get("is_video"):
        return "video/webm"
    return {"sticker": "image/webp", "photo": "image/jpeg", "video_note": "video/mp4"}.get(kind, "")


def is_noise(message: Json) -> bool:
    """Whether this is a service message that no conversation needs, such as a pin."""
    return "text" not in message and any(map(NOISE.match, message))


def name_of(party: Json) -> str:
    """The display name of a user or a chat."""
    name = party.get("title") or " ".join(
        party[field] for field in ("first_name", "last_name") if party.get(field)
    )
    return narrow(name or party.get("username") or "Someone")


def spell_out(message: Json) -> str:
    """A few words for what is neither text nor a file, or "" if there is no such thing."""
    match message:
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
    unknown = (
        field
        for field, value in message.items()
        if isinstance(value, dict) and not ENVELOPE.match(field)
    )
    return next(unknown, "").replace("_", " ")
