"""What reading a file gives, and how its text is cut."""

from dataclasses import dataclass

LOCKED = "it is locked with a password"
SCAN_SIDE = 1536  # pixels; small print needs more than a photo does


@dataclass(frozen=True)
class Document:
    """Markdown, pictures for a vision model, or both.

    Headings begin with `#`, and so do the names of sheets and the numbers of slides. In a PDF a
    line such as `[page 3]` begins each page.
    """

    text: str = ""
    pictures: tuple[bytes, ...] = ()  # the file itself, or a JPEG of each scanned page


def cut(text: str, most: int) -> str:
    """The text, or its start and a note that says so."""
    return text if len(text) <= most else f"{text[:most]}…\n[cut after {most} characters]\n"
