"""Telegram counts text in UTF-16 units. In a *wide* string each unit is one character, so its offsets are indices."""

import re

ASTRAL = re.compile("[\U00010000-\U0010ffff]")


def widen(text: str) -> str:
    return ASTRAL.sub(_surrogate_pair, text)


def narrow(text: str) -> str:
    """Joins surrogate pairs. A lone surrogate, which nothing can encode or store, becomes U+FFFD."""
    return (
        text
        if text.isascii()
        else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    )


def _surrogate_pair(found: re.Match[str]) -> str:
    high, low = divmod(ord(found[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)
