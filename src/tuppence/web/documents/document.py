"""What reading a file gives, and how much of it is kept."""

from dataclasses import dataclass

MAX_CHARACTERS = 200_000


@dataclass(frozen=True)
class Document:
    """Text, pictures for a vision model, or both: a PDF can have scans among its pages."""

    text: str = ""
    pictures: tuple[bytes, ...] = ()  # the file itself, or a JPEG of each scanned page
    is_scan: bool = False


def cut(text: str, most: int) -> str:
    """The text, or its start and a note that says so."""
    if len(text) <= most:
        return text
    return f"{text[:most]}\n[cut after {most} characters]"
