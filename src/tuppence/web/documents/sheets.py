"""Reads a workbook: every sheet as CSV, with the values that its formulas had when it was saved."""

import csv
import io
import re
from typing import TYPE_CHECKING, NamedTuple
from zipfile import ZipFile

from tuppence.core.isolated import Unreadable
from tuppence.web.documents.document import MAX_CHARACTERS

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

ROOM_FOR_NOTES = 150  # characters for each sheet
# Programs that write a workbook without computing it leave the value out.
FORMULA_WITHOUT_VALUE = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


class Sheet(NamedTuple):
    name: str
    rows: list[str]  # as CSV; no more than could be kept
    total_rows: int

    @property
    def length(self) -> int:
        return sum(map(len, self.rows))


def read(content: bytes) -> str:
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError:
        raise Unreadable("it is locked with a password") from None
    sheets = [
        _read_sheet(workbook.get_sheet_by_name(sheet.name, load_merged_cells=False))
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    ]
    room = _room_for_each(sheets)
    texts = [_as_text(sheet, room) for sheet in sheets]
    if len(sheets) > 1:  # The model reads a part at a time, and must know what comes later.
        texts.insert(0, f"[sheets: {', '.join(sheet.name for sheet in sheets)}]\n")
    return "\n".join(texts)


def note_on_formulas(package: ZipFile) -> str:
    """A line that warns of formulas without values, or "" if there are none."""
    for name in package.namelist():
        if name.startswith("xl/worksheets/"):
            xml = package.read(name)
            for found in FORMULA_WITHOUT_VALUE.finditer(xml):
                cell = xml[xml.rfind(b"<c ", 0, found.start()) : found.start()]
                if b't="str"' not in cell:  # That one's value is an empty text.
                    return "[some formulas were saved without their values, and are empty here]\n"
    return ""


def _read_sheet(sheet: "CalamineSheet") -> Sheet:
    rows = []
    length = 0
    total = 0
    for cells in sheet.iter_rows(preserve_errors=True) if sheet.height else ():
        if cells.count("") == len(cells):
            continue
        total += 1
        if length <= MAX_CHARACTERS:
            line = io.StringIO()
            csv.writer(line, lineterminator="\n").writerow(map(_value, cells))
            rows.append(line.getvalue())
            length += len(rows[-1])
    return Sheet(sheet.name, rows, total)


def _value(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # as a spreadsheet shows it: 0.3, not 0.30000000000000004
    return str(getattr(cell, "value", cell))  # An error's value is such as "#DIV/0!".


def _room_for_each(sheets: list[Sheet]) -> int:
    """The most characters that one sheet may take, so that a long one crowds out no other."""
    room = MAX_CHARACTERS - ROOM_FOR_NOTES * len(sheets)
    lengths = sorted(sheet.length for sheet in sheets)
    for done, length in enumerate(lengths):
        share = room // (len(lengths) - done)
        if length > share:
            return share
        room -= length
    return MAX_CHARACTERS


def _as_text(sheet: Sheet, room: int) -> str:
    """A sheet under its name. It is cut between rows, so that no value is cut in two."""
    kept = []
    for row in sheet.rows:
        room -= len(row)
        if room < 0:
            break
        kept.append(row)
    if len(kept) < sheet.total_rows:
        size = f"only the first {len(kept)} of its {sheet.total_rows} rows"
    else:
        size = f"{sheet.total_rows} row{'' if sheet.total_rows == 1 else 's'}"
    return f"[sheet {sheet.name}: {size}]\n{''.join(kept)}"
