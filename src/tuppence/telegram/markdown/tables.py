"""Lays a table out for a phone. Telegram has no tables, and wraps a line that is too long."""

import operator
import re
from collections import Counter
from functools import reduce
from itertools import zip_longest
from unicodedata import category, east_asian_width

PHONE_COLUMNS = 34  # of a fixed-width font
WIDE_SPACE = "\u3000"
# The parser would cut code at its bars, and drop the cells that have no heading.
CELL = re.compile(r"((?:\\\||`[^`\n]*+`|[^|])*+)\|")

Row = list[str]


def cells(line: str) -> Row:
    inner = re.sub(r"^[\s>]*\|?|(?<!\\)\|\s*$", "", line)
    return [
        re.sub("<br ?/?>", " ", cell.strip().replace(r"\|", "|"))
        for cell in CELL.findall(f"{inner}|")
    ]


def in_columns(rows: list[Row], rule: Row) -> str | None:
    """The table with its columns lined up, or None if that would not fit."""
    if max(map(len, rows)) > len(rule):
        return None
    columns = zip_longest(*rows, fillvalue="")
    widths = [reduce(operator.or_, map(_blanks, column)) for column in columns]
    if sum(width.total() + width[WIDE_SPACE] + 2 for width in widths) > PHONE_COLUMNS + 2:
        return None
    return "\n".join("  ".join(map(_padded, row, widths, rule)).rstrip() for row in rows)


def in_paragraphs(header: Row, *rows: Row) -> str:
    """Markdown with a paragraph for each row, and a line for each cell after its column's name."""
    paragraphs = []
    for row in rows or [header]:
        named = zip_longest(header if rows else (), row)
        lines = [f"{name}: {cell}" if name else cell for name, cell in named if cell] or [""]
        paragraphs.append("\n".join([f"<b>{lines[0]}</b>", *lines[1:]]))
    return "\n\n".join(paragraphs)


def _blanks(text: str) -> Counter[str]:
    """The spaces that are as wide as a text. A Chinese character is not exactly two letters."""
    seen = (c for c in text if category(c) not in ("Mn", "Me", "Cf"))
    return Counter(WIDE_SPACE if east_asian_width(c) in "WF" else " " for c in seen)


def _padded(cell: str, width: Counter[str], rule: str) -> str:
    padding = "".join((width - _blanks(cell)).elements())
    return padding + cell if re.fullmatch("-+:", rule) else cell + padding
