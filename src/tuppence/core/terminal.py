"""Makes other people's text safe to print: it must not steer the terminal or reorder a line."""

import json
import re

UNSAFE = re.compile(
    "["
    "\x00-\x1f\x7f-\x9f\u2028\u2029"  # control characters and line breaks
    "\u061c\u200e\u200f\u202a-\u202e\u2066-\u206f"  # marks that change the direction of writing
    "\ud800-\udfff"  # stray bytes, which Python holds as half surrogates
    "]"
)


def printable(text: str) -> str:
    """The text as one line, with a space for each unsafe character."""
    return UNSAFE.sub(" ", text)


def printable_lines(text: str) -> str:
    """Like `printable`, but it keeps the line breaks."""
    return "\n".join(map(printable, text.split("\n")))


def printable_json(value: object) -> str:
    """One line of JSON. Letters of every script stay readable, and all unseen ones are escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
