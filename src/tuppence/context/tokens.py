"""Counts tokens without a tokenizer, for text that no provider has counted yet."""

from bisect import bisect_right

CUT = "…[cut]"


def _hundredths(byte: int) -> int:
    """The hundredths of a token that one byte of UTF-8 takes.

    They are fitted to DeepSeek's tokenizer on chat, code, tables and several scripts.
    """
    if byte >= 0x80:
        return 150 if byte >= 0xF0 else 55 if byte >= 0xE0 else 24 if byte >= 0xC0 else 10
    letter = chr(byte)
    return 18 if letter.islower() else 35 if letter == " " else 85 if letter.isalnum() else 60


WEIGHTS = bytes(map(_hundredths, range(256)))
MOST_CHARACTERS_A_TOKEN = 6


def estimate(text: str) -> int:
    return sum(text.encode(errors="replace").translate(WEIGHTS)) // 100 + 1


def at_most(text: str) -> int:
    """The most tokens that a text can be: no tokenizer makes more than one of a byte."""
    return len(text.encode(errors="replace"))


def clip(text: str, tokens: int) -> str:
    if len(text) * 2 < tokens:
        return text
    head = text[: tokens * MOST_CHARACTERS_A_TOKEN]
    if estimate(head) <= tokens:
        return text
    length = bisect_right(range(len(head)), tokens - 4, key=lambda end: estimate(head[: end + 1]))
    return head[:length] + CUT
