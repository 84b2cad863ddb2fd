"""Builds the Bot API request that posts a part."""

from collections.abc import Sequence
from dataclasses import asdict
from io import BytesIO
from typing import Literal

from telegram import InputFile, InputMediaPhoto

from tuppence.core.chat import Place
from tuppence.core.messenger import (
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
    is_whisper,
)
from tuppence.telegram.utf16 import narrow
from tuppence.telegram.words import Json

MB = 1024 * 1024
LARGEST_ALBUM = 10


def pack(files: Sequence[File]) -> list[Upload]:
    """Groups photos into albums. Every other file is a post of its own."""
    photos: list[File] = []
    others: list[File] = []
    for file in files:
        if not file.content:
            raise Unavailable(f"{file.name} is empty")
        if len(file.content) > 50 * MB:
            raise Unavailable(f"{file.name} is larger than the 50 MB that a bot may send")
        (photos if _shown_as(file) == "photo" else others).append(file)
    albums = [
        Upload(tuple(photos[first : first + LARGEST_ALBUM]))
        for first in range(0, len(photos), LARGEST_ALBUM)
    ]
    return albums + [Upload((file,)) for file in others]


def _shown_as(file: File) -> Literal["photo", "animation", "document"]:
    """Picks how to send a file, by its content and Telegram's limits for photos."""
    from PIL import Image

    if file.content.startswith((b"GIF87a", b"GIF89a")):
        return "animation"
    try:
        # This reads only the header.
        width, height = Image.open(BytesIO(file.content), formats=("JPEG", "PNG", "WEBP")).size
    except (OSError, ValueError, Image.DecompressionBombError):
        return "document"
    fits = (
        len(file.content) <= 10 * MB
        and width + height <= 10_000
        and max(width, height) <= 20 * min(width, height)
    )
    return "photo" if fits else "document"


def given(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def address(place: Place) -> Json:
    return {"chat_id": place.chat, "message_thread_id": place.topic or None}


def request_for(place: Place, part: Part, reply_to: int | None) -> tuple[str, Json]:
    """The method that posts this part, and its parameters."""
    where = address(place)
    # The ids of whispers, and those of an earlier era, mean nothing to Telegram.
    if reply_to and reply_to > 0 and not is_whisper(reply_to):
        where["reply_parameters"] = {"message_id": reply_to, "allow_sending_without_reply": True}
    match part:
        case Text(text, entities):
            words = {
                "text": narrow(text),
                "entities": [_entity(each) for each in entities] or None,
                "link_preview_options": {"is_disabled": True},
                "reply_markup": _markup(part),
                "disable_notification": part.is_silent or None,
            }
            if part.only_for:
                where["ephemeral_message_parameters"] = {"receiver_user_id": part.only_for}
            return "sendMessage", where | words
        case Edit(message, text):
            _, words = request_for(Place(place.chat), text, None)
            return "editMessageText", words | {"message_id": message}
        case Deletion(message):
            return "deleteMessage", {"chat_id": place.chat, "message_id": message}
        case Poll(question, options):
            return "sendPoll", where | {
                "question": narrow(question),
                "options": [{"text": narrow(option)} for option in options],
                "allows_multiple_answers": part.allows_several,
                "is_anonymous": not part.shows_names,
                "open_period": part.open_for,
            }
        case TextFile(name, content):
            # Without the byte order mark, phones guess at the encoding.
            file = File(name, narrow(content).encode("utf-8-sig"))
            return "sendDocument", where | {"document": _streamed(file, attach=False)}
        case Sticker(file_id):
            return "sendSticker", where | {"sticker": file_id}
        case Reaction(emoji, message):
            reaction = [{"type": "emoji", "emoji": emoji}]
            return "setMessageReaction", {
                "chat_id": place.chat,
                "message_id": message,
                "reaction": reaction,
            }
        case Upload([file]):
            kind = _shown_as(file)
            return f"send{kind.title()}", where | {kind: _streamed(file, attach=False)}
    photos = [InputMediaPhoto(_streamed(file, attach=True)) for file in part.files]
    return "sendMediaGroup", where | {"media": photos}


def _markup(text: Text) -> Json | None:
    if text.wants_reply:
        return {"force_reply": True}
    rows = [
        [{"text": narrow(button.label), "callback_data": button.data} for button in row]
        for row in text.buttons
    ]
    return {"inline_keyboard": rows} if rows else None


def _entity(entity: Entity) -> Json:
    fields = given(asdict(entity))
    if entity.user:  # The Bot API asks for a whole User, and reads only its id.
        fields["user"] = {"id": entity.user, "is_bot": False, "first_name": "Member"}
    return fields


def _streamed(file: File, *, attach: bool) -> InputFile:
    """Wraps a file to be sent in pieces. Encrypting 50 MB at once would stall the event loop."""
    return InputFile(BytesIO(file.content), narrow(file.name), attach, read_file_handle=False)
