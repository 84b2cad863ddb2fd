"""Reads a PDF: the text of its pages, and a picture of each page that is a scan."""

import io
from contextlib import closing
from typing import TYPE_CHECKING

from tuppence.core.isolated import Unreadable
from tuppence.web.documents.document import MAX_CHARACTERS, Document
from tuppence.web.documents.text import is_garbled

if TYPE_CHECKING:
    from pypdfium2 import PdfPage

MAX_PAGES = 100
MAX_SCANS = 8  # Each costs about as much as a photo.
SCAN_SIDE = 1536  # pixels; small print needs more than a photo does
STAMP_CHARACTERS = 100  # A scanner may add a page number or its own name as text.


def read(content: bytes) -> Document:
    import pypdfium2

    try:
        pdf = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Unreadable("it is locked with a password") from None
        raise
    texts: list[str] = []
    scans: list[bytes] = []
    length = 0
    with pdf:
        while len(texts) < min(len(pdf), MAX_PAGES) and length <= MAX_CHARACTERS:
            with closing(pdf[len(texts)]) as page:
                text = _read_page(page, len(texts) + 1, scans)
            texts.append(text)
            length += len(text)
        if length and len(texts) < len(pdf):
            texts.append(f"[cut after page {len(texts)} of {len(pdf)}]")
    return Document("\n\n".join(filter(None, texts)), tuple(scans), is_scan=bool(scans))


def _read_page(page: "PdfPage", number: int, scans: list[bytes]) -> str:
    """Returns a page's text. A scan is added to `scans`, and its text is a note that says so."""
    text: str = page.get_textpage().get_text_range()
    # PDFium marks a hyphen at the end of a line with U+FFFE.
    text = text.replace("\r\n", "\n").replace("\ufffe", "-").strip()
    if not _is_scan(page, text):
        return text
    if len(scans) == MAX_SCANS:
        return f"[page {number}: a scan, not read]"
    scans.append(_as_jpeg(page))
    words = "" if is_garbled(text) else text
    return f"[page {number}: a scan] {words}".rstrip()


def _is_scan(page: "PdfPage", text: str) -> bool:
    """Whether the page must be looked at: it is a picture, or its text cannot be extracted."""
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE, FPDF_PAGEOBJ_PATH

    if is_garbled(text):
        return True
    if not text:  # Letters may be drawn as shapes.
        return any(True for _ in page.get_objects([FPDF_PAGEOBJ_IMAGE, FPDF_PAGEOBJ_PATH]))
    if len(text) > STAMP_CHARACTERS:
        return False
    covered = 0
    for image in page.get_objects([FPDF_PAGEOBJ_IMAGE]):
        left, bottom, right, top = image.get_bounds()
        covered += (right - left) * (top - bottom)
    return bool(covered > page.get_width() * page.get_height() / 2)


def _as_jpeg(page: "PdfPage") -> bytes:
    jpeg = io.BytesIO()
    page.render(scale=SCAN_SIDE / max(page.get_size())).to_pil().save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()
