"""Reads the file that a message holds."""

from tuppence.core.chat import FileHandle, Media, MediaKind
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
        key=file["file_unique_id"],
        label=file.get("emoji") or song or file.get("file_name") or "",
        mime=file.get("mime_type") or _implied_mime(kind, file),
        size=int(file.get("file_size", 0)),
        seconds=int(file.get("duration", 0)),
    )
    thumbnail_id = file.get("thumbnail", {}).get("file_id")
    return media, FileHandle(file["file_id"], thumbnail_id)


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
