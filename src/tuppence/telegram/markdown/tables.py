"""Lays a table out for a phone. Telegram has no tables, and wraps a line that is too long."""

import re
import unicodedata
from itertools import zip_longest
from typing import NamedTuple

from tuppence.core.messenger import Text
from tuppence.telegram.markdown.inline import parse_inline
from tuppence.telegram.markdown.pieces import joined, marked

PHONE_COLUMNS = 34  # of a fixed-width font
GAP = "  "
WIDE_SPACE = "\u3000"

RULE_CELL = r"[ ]*+ :?-++:? [ ]*+"
TABLE = rf"""^(?P<table> (?=.*\|) .{{1,400}}+ \n
    (?=.*\|) [ ]*+ \|? {RULE_CELL} (?: \| {RULE_CELL} )*+ \|? [ \r]*+ $
    (?: \n (?=.*\|) .*+ )++ )"""
CELL = re.compile(r"((?:\\\||`[^`\n]*+`|[^|])*+)\|")

Row = list[Text]


class Width(NamedTuple):
    """A phone's Chinese characters are not exactly two letters wide, so they are counted apart."""

    wide: int
    narrow: int


def parse_table(source: str) -> Text:
    """A table that fits becomes aligned columns. Any other becomes a paragraph for each row."""
    first, rule, *others = source.split("\n")
    header = _row(first)
    rows = [_row(line) for line in others]
    cells = [cell for row in (header, *rows) for cell in row]
    has_links = any(entity.url or entity.user for cell in cells for entity in cell.entities)
    if not has_links and all(len(row) <= len(header) for row in rows):
        widths = _column_widths([header, *rows])
        needed = sum(2 * wide + narrow + len(GAP) for wide, narrow in widths) - len(GAP)
        if needed <= PHONE_COLUMNS:
            right = {n for n, cell in enumerate(_cells(rule)) if re.fullmatch("-+:", cell)}
            lines = [_aligned(row, widths, right) for row in (header, *rows)]
            return marked(Text("\n".join(lines)), "pre")
    return joined((_paragraph(header, row) for row in rows), "\n\n")


def _cells(line: str) -> list[str]:
    line = line.strip().removeprefix("|")
    if not line.endswith("|") or line.endswith(r"\|"):
        line += "|"
    return [cell.strip() for cell in CELL.findall(line)]


def _row(line: str) -> Row:
    return [
        parse_inline(re.sub("<br ?/?>", " ", cell.replace(r"\|", "|"))) for cell in _cells(line)
    ]


def _width(text: str) -> Width:
    seen = [c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf")]
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in seen)
    return Width(wide, len(seen) - wide)


def _column_widths(rows: list[Row]) -> list[Width]:
    widths = []
    for column in zip_longest(*rows, fillvalue=Text("")):
        cells = [_width(cell.text) for cell in column]
        widths.append(Width(max(each.wide for each in cells), max(each.narrow for each in cells)))
    return widths


def _aligned(row: Row, widths: list[Width], right_aligned: set[int]) -> str:
    """Pads each cell to the same number of wide and of narrow characters, which suits any font."""
    cells = []
    for number, (cell, column) in enumerate(zip(row, widths, strict=False)):
        own = _width(cell.text)
        padding = WIDE_SPACE * (column.wide - own.wide) + " " * (column.narrow - own.narrow)
        cells.append(padding + cell.text if number in right_aligned else cell.text + padding)
    return GAP.join(cells).rstrip()


def _paragraph(header: Row, row: Row) -> Text:
    """A row as one line for each cell, after its column's name. The first line is bold."""
    lines = [
        joined([name, cell], ": ") if name.text else cell
        for name, cell in zip_longest(header, row, fillvalue=Text(""))
        if cell.text
    ]
    return joined([*(marked(line, "bold") for line in lines[:1]), *lines[1:]], "\n")
