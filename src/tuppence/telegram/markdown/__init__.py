"""Turns a model's Markdown into text with Telegram's entities.

Whatever is not plainly markup stays as typed. A CommonMark parser cannot promise that: it eats the
stars of `2**3**4`, the underscores of `__init__.py`, backslashes and list numbers.
"""

from tuppence.core.messenger import Text
from tuppence.telegram.markdown.blocks import parse_blocks
from tuppence.telegram.utf16 import narrow


def parse(source: str) -> Text:
    """The result's entities nest properly, and are in order of offset."""
    return parse_blocks(narrow(source))
