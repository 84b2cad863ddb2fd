"""Telegram's own forms of data: its JSON objects, and its text, which it counts in UTF-16 units.

In a *wide* string each such unit is one character, so Telegram's offsets are indices of it.
"""

import re
from typing import Any

Json = dict[str, Any]

UNREADABLE = (LookupError, TypeError, ValueError, AttributeError, RecursionError)
"""What reading JSON of the wrong shape raises."""


class Raw(Json):
    """An object from Telegram. Its fields are attributes, and one that is left out is None."""

    def __getattr__(self, field: str) -> Any:
        return self.get(field)


def widen(text: str) -> str:
    """Writes each character beyond U+FFFF as its two surrogates."""
    return re.sub("[\U00010000-\U0010ffff]", _surrogate_pair, text)


def narrow(text: str) -> str:
    """Joins surrogate pairs. A lone surrogate, which cannot be stored, becomes U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _surrogate_pair(found: re.Match[str]) -> str:
    high, low = divmod(ord(found[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)
