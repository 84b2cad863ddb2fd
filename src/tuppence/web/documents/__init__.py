"""Reads a file or a page for the model. Parsers are imported and run only in a worker process.

The content decides how a file is read, since its name and its stated type are often wrong.
"""

import io
import mimetypes
from dataclasses import replace
from email.message import Message
from zipfile import ZipFile

from tuppence.core.isolated import Unreadable, run_isolated
from tuppence.core.pictures import open_picture
from tuppence.web.documents.document import MAX_CHARACTERS, Document, cut

__all__ = ["Document", "read_document"]

MAX_BYTES = 20 << 20
MAX_UNPACKED_BYTES = 100 << 20
MAX_PACKED_FILES = 10_000
SECONDS = 30

ZIP = b"PK\3\4"
OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
ODS_TYPE = b"application/vnd.oasis.opendocument.spreadsheet"


async def read_document(content: bytes, mime: str, name: str = "") -> Document:
    """Reads a PDF, an office file, a web page, a text file or a picture. Raises `Unreadable`.

    `mime` may hold a charset, as in an HTTP header. Text that was cut ends by saying so.
    """
    if len(content) > MAX_BYTES:
        raise Unreadable(f"it is over {MAX_BYTES >> 20} MB")
    if not mime or "octet-stream" in mime:
        mime = mimetypes.guess_type(name)[0] or ""
    return await run_isolated(_read, content, mime, seconds=SECONDS)


def _read(content: bytes, mime: str) -> Document:
    document = _read_by_kind(content, mime)
    text = document.text.strip()
    if not text and not document.pictures:
        raise Unreadable("it holds no text")
    return replace(document, text=cut(text, MAX_CHARACTERS))


def _read_by_kind(content: bytes, mime: str) -> Document:
    from tuppence.web.documents import pdf, text

    header = Message()
    header["content-type"] = mime
    kind = header.get_content_type()
    if content.lstrip().startswith(b"%PDF-") or ("pdf" in kind and b"%PDF-" in content[:1024]):
        return pdf.read(content)
    if content.startswith(ZIP):
        return Document(_read_zip(content))
    if content.startswith(OLD_OFFICE):
        return Document(_read_old_office(content))
    if _is_picture(content):
        return Document(pictures=(content,))
    if "html" in kind or content[:100].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return Document(text.read_page(content, header.get_content_charset()))
    return Document(text.read_plain(content, header.get_content_charset()))


def _is_picture(content: bytes) -> bool:
    try:
        open_picture(content)
    except OSError:
        return False
    return True


def _read_zip(content: bytes) -> str:
    """Reads an office file, which is a zip of XML files."""
    from tuppence.web.documents import office, sheets

    with ZipFile(io.BytesIO(content)) as package:
        files = package.infolist()
        if sum(file.file_size for file in files) > MAX_UNPACKED_BYTES:
            raise Unreadable(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MB")
        if len(files) > MAX_PACKED_FILES:
            raise Unreadable(f"it holds over {MAX_PACKED_FILES:,} files")
        folders = {file.filename.partition("/")[0] for file in files}
        if "word" in folders:
            return office.read_word(content)
        if "ppt" in folders:
            return office.read_slides(content)
        if "xl" in folders or ODS_TYPE in content[:100]:
            return sheets.note_on_formulas(package) + sheets.read(content)
    raise Unreadable("it is a zip archive, but not a docx, xlsx, pptx or ods file")


def _read_old_office(content: bytes) -> str:
    """Reads the container of Office 97, which newer files with a password also use."""
    from tuppence.web.documents import sheets

    def has_stream(name: str) -> bool:
        return f"{name}\0".encode("utf-16-le") in content

    if has_stream("EncryptedPackage"):
        raise Unreadable("it is locked with a password")
    if has_stream("Workbook") and not has_stream("WordDocument"):
        return sheets.read(content)
    raise Unreadable("it is in an old Office format; it can be read as docx, pptx or PDF")
