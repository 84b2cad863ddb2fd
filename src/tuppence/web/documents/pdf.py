"""Reads a PDF. pdf-inspector finds its headings and tables, and PDFium draws its scans."""

import io
from collections.abc import Iterator

import pdf_inspector
import pypdfium2

from tuppence.core.isolated import Unreadable
from tuppence.web.documents.document import LOCKED, SCAN_SIDE, Document, cut
from tuppence.web.documents.text import is_garbled

MAX_SCANS = 8  # Each costs about as much as a photo.
STAMP_CHARACTERS = 100  # A scanner may add a page number or its own name as text.
BATCH = 50  # pages


def read(content: bytes, most: int) -> Document:
    try:
        pdf = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise Unreadable(LOCKED) from None
        raise
    text = ""
    scans: list[bytes] = []
    for number, (page, words) in enumerate(_pages(pdf), 1):
        is_picture = _is_mostly_pictures(page)
        is_drawn = not words and any(page.get_objects())  # Its letters may be shapes.
        mark = ": mostly a picture" if is_picture else ""
        if is_drawn or (is_picture and len(words) < STAMP_CHARACTERS):
            mark = ": a scan, not read"
            if len(scans) < MAX_SCANS:
                mark = ": a scan"
                scans.append(_as_jpeg(page))
        if words or mark:
            text += f"[page {number}{mark}]\n{words}".rstrip() + "\n\n"
        if len(text) > most:
            text = f"{cut(text, most)}[that is page {number} of {len(pdf)}]"
            break
    return Document(text.strip(), tuple(scans))


def _pages(pdf: pypdfium2.PdfDocument) -> Iterator[tuple[pypdfium2.PdfPage, str]]:
    """Yields each page with its words."""
    for part in _batches(pdf):
        file = io.BytesIO()
        part.save(file)
        read = pdf_inspector.extract_pages_markdown_bytes(file.getvalue())
        for page, found in zip(part, read.pages, strict=True):
            # It declines tables of contents, and the text that a scanner has recognised.
            words = found.markdown or page.get_textpage().get_text_bounded()
            yield page, "" if is_garbled(words) else words.replace("\r", "").strip()


def _batches(pdf: pypdfium2.PdfDocument) -> Iterator[pypdfium2.PdfDocument]:
    """pdf-inspector takes time and memory for all that it is handed, wanted or not."""
    if pdf.get_formtype():  # Copied pages would lose the values of their fields.
        yield pdf
        return
    for start in range(0, len(pdf), BATCH):
        part = pypdfium2.PdfDocument.new()
        part.import_pages(pdf, list(range(len(pdf))[start : start + BATCH]))
        yield part


def _is_mostly_pictures(page: pypdfium2.PdfPage) -> bool:
    bounds = (each.get_bounds() for each in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(covered > page.get_width() * page.get_height() / 2)


def _as_jpeg(page: pypdfium2.PdfPage) -> bytes:
    jpeg = io.BytesIO()
    page.render(scale=SCAN_SIDE / max(page.get_size())).to_pil().save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()
