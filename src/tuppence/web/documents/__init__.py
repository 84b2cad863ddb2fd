"""Reads a file or a page for the model. Parsers are imported and run only in a worker process.

The content decides how a file is read, since its name and its stated type are often wrong.
"""

from contextlib import suppress
from email.message import Message

from tuppence.core.isolated import Unreadable, run_isolated
from tuppence.core.pictures import open_picture
from tuppence.web.documents.document import Document, cut

__all__ = ["Document", "read_document"]

MAX_CHARACTERS = 200_000
SECONDS = 30  # for that many; a caller that wants more gets more time
OFFICE_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"{\\rtf")


async def read_document(
    content: bytes, mime: str = "", *, most: int = MAX_CHARACTERS, is_from_web: bool = False
) -> Document:
    """Reads a PDF, an office file, an e-book, HTML, a text file or a picture. Raises `Unreadable`.

    `mime` may hold a charset, as in an HTTP header. Text past `most` characters is cut, and says
    so. A page that `is_from_web` loses its menus and other clutter.
    """
    seconds = SECONDS * max(1, most // MAX_CHARACTERS)
    document = await run_isolated(_read, content, mime, most, is_from_web, seconds=seconds)
    if not document.text and not document.pictures:
        raise Unreadable("it holds no text")
    return document


def _read(content: bytes, mime: str, most: int, is_from_web: bool) -> Document:
    if content.startswith(OFFICE_SIGNATURES):
        from tuppence.web.documents import office

        return Document(office.read(content, most).strip())
    if b"%PDF-" in content[: 1024 if "pdf" in mime else 16]:
        from tuppence.web.documents import pdf

        return pdf.read(content, most)
    with suppress(OSError):
        open_picture(content)
        return Document(pictures=(content,))
    from tuppence.web.documents import text

    header = Message()
    header["content-type"] = mime
    words = text.read(content, header.get_content_charset(), is_from_web and "html" in mime)
    return Document(cut(words, most).strip())
