"""Counting tokens without a tokenizer. Wherever a provider has reported a count, that is used instead."""

from bisect import bisect_right

CUT = "…[cut]"


def estimate(text: str) -> int:
    """A token is near 3.7 bytes of UTF-8 in English and Chinese chat alike, though not 3.7 characters."""
    return int(at_most(text) / 3.7) + 1


def at_most(text: str) -> int:
    """No tokenizer makes more than one token of a byte."""
    return len(text.encode(errors="replace"))


def clip(text: str, tokens: int) -> str:
    if estimate(text) <= tokens:
        return text
    text = text[: tokens * 4]
    return text[: bisect_right(range(len(text)), tokens - 3, key=lambda end: estimate(text[: end + 1]))] + CUT
