"""Reads text files and HTML, in whatever encoding they were saved."""

import re

import chardet
import webencodings

from tuppence.core.isolated import Unreadable

UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# What Windows, spreadsheets and older sites write. More candidates would only make worse guesses.
LEGACY = (
    "gb18030 big5 cp932 euc-jp cp949 cp874 koi8-r cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256"
)
# Control characters other than those of layout and colour, and what could not be decoded.
NOT_TEXT = re.compile("[\1-\6\x0e-\x19\x80-\x9f\ufffd]")
HTML = re.compile(r"(?i)\s*(<[?!][^>]*>\s*)*<(html|head|meta|style|body|table|div|h1|p)\b")


def read(content: bytes, charset: str | None, is_web_page: bool) -> str:
    # As in a browser, "gb2312" means GBK and "latin1" means Windows-1252.
    declared = webencodings.lookup(charset or "")
    candidates = UNICODE + ([declared.codec_info.name] if declared else LEGACY.split())
    found = chardet.detect(
        content, include_encodings=candidates, max_bytes=len(content) + 1, no_match_encoding=None
    )
    text = content.decode(found["encoding"] or "utf-8", "replace")
    if is_garbled(text):
        raise Unreadable("it is not a document, a picture or text in a known encoding")
    if is_web_page:
        from trafilatura import extract

        return extract(text, output_format="markdown") or ""
    if HTML.match(text):
        from html_to_markdown import ConversionOptions, convert

        plain = ConversionOptions(
            compact_tables=True, extract_metadata=False, skip_images=True, sup_symbol="^"
        )
        return convert(text, plain).content or ""
    return re.sub("\r\n?", "\n", text).replace("\0", "")  # Exports with fixed widths pad with NUL.


def is_garbled(text: str) -> bool:
    """Whether too much of this is no text at all. A stray byte in a long text is forgiven."""
    return len(NOT_TEXT.findall(text)) > len(text) / 50
