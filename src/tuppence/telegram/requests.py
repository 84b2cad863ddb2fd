"""Builds the Bot API request that posts a part."""

from collections.abc import Sequence
from dataclasses import asdict
from io import BytesIO

from tuppence.core.chat import Place
from tuppence.core.messenger import (
    FIRST_WHISPER,
    Deletion,
    Edit,
    Entity,
    File,
    Part,
    Poll,
    Reaction,
    Sticker,
    Text,
    TextFile,
    Unavailable,
    Upload,
)
from tuppence.telegram.api import given
from tuppence.telegram.raw import Json, narrow

MB = 1024 * 1024
LARGEST_ALBUM = 10


def pack(files: Sequence[File]) -> list[Upload]:
    """Groups photos into albums. Every other file is a post of its own."""
    for file in files:
        if not 0 < len(file.content) <= 50 * MB:
            raise Unavailable(f"{file.name} is empty, or over the 50 MB that a bot may send")
    photos = tuple(file for file in files if _shown_as(file) == "photo")
    albums = (photos[n : n + LARGEST_ALBUM] for n in range(0, len(photos), LARGEST_ALBUM))
    return [*map(Upload, albums), *(Upload((file,)) for file in files if file not in photos)]


def _shown_as(file: File) -> str:
    """Picks how to send a file, by its content and Telegram's limits for photos."""
    from PIL import Image

    if file.content.startswith((b"GIF87a", b"GIF89a")):
        return "animation"
    try:
        # This reads only the header.
        short, long = sorted(Image.open(BytesIO(file.content), "r", ("JPEG", "PNG", "WEBP")).size)
    except (OSError, ValueError, Image.DecompressionBombError):
        return "document"
    fits = len(file.content) <= 10 * MB and short + long <= 10_000 and long <= 20 * short
    return "photo" if fits else "document"


def request_for(place: Place, part: Part, reply_to: int | None) -> tuple[str, Json]:
    """The method that posts this part, and its parameters."""
    method, parameters = _content(part)
    if method.startswith("send"):
        parameters["message_thread_id"] = place.topic or None
        parameters["disable_notification"] = getattr(part, "is_silent", False) or None
        # The ids of an earlier era, and those of whispers, mean nothing to Telegram.
        if 0 < (reply_to or 0) < FIRST_WHISPER:
            reply = {"message_id": reply_to, "allow_sending_without_reply": True}
            parameters["reply_parameters"] = reply
    return method, parameters | {"chat_id": place.chat}


def _content(part: Part) -> tuple[str, Json]:
    match part:
        case Text(text, entities, only_for=reader):
            return "sendMessage", {
                "text": text,
                "entities": list(map(_entity, entities)) or None,
                "link_preview_options": {"is_disabled": True},
                "reply_markup": _markup(part),
                "ephemeral_message_parameters": reader and {"receiver_user_id": reader},
            }
        case Edit(message, words):
            return "editMessageText", _content(words)[1] | {"message_id": message}
        case Deletion(message):
            return "deleteMessage", {"message_id": message}
        case Reaction(emoji, message):
            reaction = [{"type": "emoji", "emoji": emoji}]
            return "setMessageReaction", {"message_id": message, "reaction": reaction}
        case Poll(question, options):
            return "sendPoll", {
                "question": question,
                "options": [{"text": option} for option in options],
                "allows_multiple_answers": part.allows_several,
                "is_anonymous": not part.shows_names,
                "open_period": part.open_for,
            }
        case Sticker(file_id):
            return "sendSticker", {"sticker": file_id}
        case TextFile(name, text):
            # Without the byte order mark, phones guess at the encoding.
            return "sendDocument", {"document": File(name, narrow(text).encode("utf-8-sig"))}
        case Upload([file]):
            kind = _shown_as(file)
            return f"send{kind.title()}", {kind: file}
    photos = {f"photo{number}": file for number, file in enumerate(part.files)}
    media = [{"type": "photo", "media": f"attach://{name}"} for name in photos]
    return "sendMediaGroup", {"media": media, **photos}


def _markup(text: Text) -> Json | None:
    if text.wants_reply:
        return {"force_reply": True}
    rows = [[{"text": key.label, "callback_data": key.data} for key in row] for row in text.buttons]
    return {"inline_keyboard": rows} if rows else None


def _entity(entity: Entity) -> Json:
    # The Bot API asks for a whole User, and reads only its id.
    user = entity.user and {"id": entity.user, "is_bot": False, "first_name": "Member"}
    return given(asdict(entity) | {"user": user})
