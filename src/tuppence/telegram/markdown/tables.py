"""Lays a table out for a phone. Telegram has no tables, and wraps a line that is too long."""

import re
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size

PHONE_COLUMNS = 34  # of a fixed-width font
# The parser would cut code at its bars, and drop the cells that have no heading.
CELL = re.compile(r"((?:\\\||`[^`\n]*+`|[^|])*+)\|")

Row = list[str]


def cells(line: str) -> Row:
    inner = re.sub(r"^[\s>]*\|?|(?<!\\)\|\s*$", "", line)
    return [
        re.sub("<br ?/?>", " ", cell.strip().replace(r"\|", "|"))
        for cell in CELL.findall(f"{inner}|")
    ]


def in_columns(rows: list[Row]) -> str | None:
    """The table with its columns lined up, or None if that would not fit."""
    widths = [max(map(cell_len, column)) for column in zip_longest(*rows, fillvalue="")]
    lines = ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
    return "\n".join(lines) if max(map(cell_len, lines)) <= PHONE_COLUMNS else None


def in_paragraphs(header: Row, *rows: Row) -> str:
    """Markdown with a paragraph for each row, and a line for each cell after its column's name."""
    paragraphs = []
    for row in rows or [header]:
        named = zip_longest(header if rows else (), row)
        lines = [f"{name}: {cell}" if name else cell for name, cell in named if cell] or [""]
        paragraphs.append("\n".join([f"<b>{lines[0]}</b>", *lines[1:]]))
    return "\n\n".join(paragraphs)
