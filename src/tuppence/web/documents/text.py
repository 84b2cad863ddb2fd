"""Reads text files and web pages, in whatever encoding they were saved."""

import re

from tuppence.core.isolated import Unreadable
from tuppence.web.documents.document import MAX_CHARACTERS

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What Windows, spreadsheets and older sites write. More candidates would only make worse guesses.
LEGACY = (
    *("gb18030", "big5", "cp932", "euc-jp", "cp949", "cp874", "koi8-r", "iso8859-2"),
    *(f"cp{number}" for number in range(1250, 1259)),
)
SURE = 0.5  # The detector's confidence: it gives a page of prose about this much,
NOISE = 0.005  # and random bytes less than this.
# Control characters other than those of layout and colour, and what could not be decoded.
NOT_TEXT = re.compile("[\0-\x06\x0e-\x19\x1c-\x1f\x80-\x9f\ufffd]")
MOST_NOT_TEXT = 0.02  # of the characters
MOST_UNDECODED = 0.1  # of the characters beyond ASCII


def read_plain(content: bytes, charset: str | None) -> str:
    # This is enough for all that is kept, in any encoding.
    text, note = _decode(content[: 4 * (MAX_CHARACTERS + 2)], charset)
    return note + text.replace("\r\n", "\n").replace("\r", "\n")


def read_page(content: bytes, charset: str | None) -> str:
    """The main text of an HTML page."""
    from trafilatura import extract

    html, note = _decode(content, charset)
    text = extract(html)
    return note + text if text else ""


def _decode(content: bytes, charset: str | None) -> tuple[str, str]:
    """Returns the text, and a line that names its encoding if that is a weak guess."""
    import chardet
    import webencodings

    # As in a browser, "gb2312" means GBK and "latin1" means Windows-1252.
    label = webencodings.lookup(charset or "")
    declared = label.codec_info.name if label else None
    found = chardet.detect(
        content,
        include_encodings=[*UNICODE, *([declared] if declared else LEGACY)],
        max_bytes=len(content) + 1,
        no_match_encoding=None,
    )
    encoding = found["encoding"] or declared or "utf-8"
    text = content.decode(encoding, "replace")
    if text.count("\0") < len(text) / 4:  # Exports with fixed widths pad with them.
        text = text.replace("\0", "")
    is_guess = not declared and encoding.lower() not in UNICODE and found["confidence"] < SURE
    is_noise = is_guess and found["confidence"] < NOISE and _beyond_ascii(text) > len(text) / 4
    if is_noise or is_garbled(text):
        if b"\0" in content:
            raise Unreadable("it is not a document, a picture or a text file")
        raise Unreadable(f"it is not readable as {encoding} text; it can be read if saved as UTF-8")
    note = f"[read as {encoding}, a weak guess: some letters may be wrong]\n"
    return text, note if is_guess else ""


def is_garbled(text: str) -> bool:
    """Whether too much of this is no text at all. A stray byte in a long text is forgiven."""
    undecoded = text.count("\ufffd")
    if undecoded > 2 and undecoded > MOST_UNDECODED * _beyond_ascii(text):
        return True
    return len(NOT_TEXT.findall(text)) > MOST_NOT_TEXT * len(text)


def _beyond_ascii(text: str) -> int:
    return len(text) - len(text.encode("ascii", "ignore"))
