"""Converts to and from *wide* strings, in which each UTF-16 unit is one character.

Telegram counts text in those units, so its offsets are indices of a wide string.
"""

import re

ASTRAL = re.compile("[\U00010000-\U0010ffff]")


def widen(text: str) -> str:
    """Writes each character beyond U+FFFF as its two surrogates."""
    return ASTRAL.sub(_surrogate_pair, text)


def narrow(text: str) -> str:
    """Joins surrogate pairs. A lone surrogate, which cannot be stored, becomes U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _surrogate_pair(found: re.Match[str]) -> str:
    high, low = divmod(ord(found[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)
