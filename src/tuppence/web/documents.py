"""Reads the text of a PDF, a web page or a text file, in a worker process."""

import io
import mimetypes

from tuppence.core.isolated import Unreadable, run_isolated

MAX_PAGES = 100
MAX_CHARACTERS = 200_000
SECONDS = 30


async def read_document(content: bytes, mime: str, name: str = "") -> str:
    """`name` counts only if `mime` says nothing. Text that was cut ends by saying so."""
    if not mime or "octet-stream" in mime:
        mime = mimetypes.guess_type(name)[0] or ""
    return await run_isolated(_text_of, content, mime.lower(), seconds=SECONDS)


def _text_of(content: bytes, mime: str) -> str:
    from pypdf import PdfReader
    from trafilatura import extract
    from trafilatura.utils import decode_file

    if "pdf" in mime:
        pages = PdfReader(io.BytesIO(content)).pages
        text = "\n\n".join(page.extract_text() for page in pages[:MAX_PAGES]).strip()
        if text and len(pages) > MAX_PAGES:
            text += f"\n[cut after page {MAX_PAGES} of {len(pages)}]"
    elif "html" in mime:
        text = extract(content) or ""
    elif b"\0" in content or mime.startswith(("image/", "audio/", "video/")):
        raise Unreadable("it is not a PDF, a web page or a text file")
    else:
        text = decode_file(content).strip()
    if not text:
        raise Unreadable("it holds no text")
    return (
        text
        if len(text) <= MAX_CHARACTERS
        else f"{text[:MAX_CHARACTERS]}\n[cut after {MAX_CHARACTERS} characters]"
    )
