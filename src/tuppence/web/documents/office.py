"""Reads Word, Excel, PowerPoint and OpenDocument files, RTF and EPUB, all with anydoc.

No library reads all that matters in docx, xlsx and pptx, so what anydoc would get wrong is first
spelled out in a copy of the file.
"""

import io
import re
from copy import deepcopy
from zipfile import ZipFile

import anydoc
from lxml import etree

from tuppence.core.isolated import Unreadable
from tuppence.web.documents.document import LOCKED, cut

MAX_UNPACKED_BYTES = 200 << 20
RAISED = str.maketrans("0123456789+-−()nxstdhr", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾ⁿˣˢᵗᵈʰʳ")
HIDDEN_TEXT = "//w:r[w:rPr/w:vanish[not(@w:val='0' or @w:val='false')]]/w:t"
RAISED_TEXT = "//w:r[w:rPr/w:vertAlign/@w:val='superscript']/w:t[text()]"
WORD_MARGIN = re.compile(r"word/(header|footer|comments)\d*\.xml")
SLIDE_TITLE = (
    b'<p:sp><p:nvSpPr><p:nvPr><p:ph type="title"/></p:nvPr></p:nvSpPr>'
    b"<p:txBody><a:p><a:r><a:t>Slide %b</a:t></a:r></a:p></p:txBody></p:sp><p:nvGrpSpPr>"
)
CHINESE_DATE_FORMAT = re.compile(rb'(?<=numFmtId=")(2[7-9]|3[016]|5[0-478])(?=")')
# Programs that write a workbook without computing it leave the value out.
UNCOMPUTED = re.compile(rb'(<c r="\w+"(?: s="\d+")?)><f>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>')
ROW_NUMBER = re.compile(rb'(?:(?<= r=")|(?<=[A-Z]))\d+(?=[":][^<]*>)')
XML_A_CHARACTER = 20  # bytes; a cell takes about 40, and gives at least 3 characters
LAST_ROW = b'<row><c t="str"><v>cut here: the sheet has more rows</v></c></row>'
EMPTY_COLUMNS = re.compile(r"(?:\| (?:---)? ){100,}")


def read(content: bytes, most: int) -> str:
    # Nothing shows the kind of a file that has a password, and any name finds the lock.
    kind = anydoc.format_from_bytes(content) or "docx"
    margins = ""
    if content.startswith(b"PK"):
        content, margins = _spelled_out(ZipFile(io.BytesIO(content)), most)
    try:
        text = anydoc.to_markdown_bytes(content, kind, ocr="reject")  # "hosted" would upload it.
    except anydoc.EncryptedError:
        raise Unreadable(LOCKED) from None
    except anydoc.MissingPartError:
        raise Unreadable("it is an archive, but not a document") from None
    except anydoc.ResourceLimitError as error:
        raise Unreadable(f"it is too large: {error}") from None
    if kind not in ("xlsx", "ods"):
        return cut(text + margins, most)
    # A long sheet must not crowd out the others.
    sheets = re.split(r"(?m)^(?=## )", EMPTY_COLUMNS.sub("| … ", text))
    short = [len(sheet) for sheet in sheets if len(sheet) <= most / len(sheets)]
    share = (most - sum(short)) // max(1, len(sheets) - len(short))
    return "".join(cut(sheet, max(share, *short)) for sheet in sheets)


def _spelled_out(package: ZipFile, most: int) -> tuple[bytes, str]:
    """The file for anydoc, and the text of Word's margins, which anydoc leaves out."""
    if sum(file.file_size for file in package.filelist) > MAX_UNPACKED_BYTES:
        raise Unreadable(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MB")
    margins = ""
    file = io.BytesIO()
    with ZipFile(file, "w") as copy:
        for name in package.namelist():
            part = package.read(name)
            if name == "word/document.xml" or "/charts/chart" in name:
                part = _as_shown(part.replace(b"<w:noBreakHyphen/>", b"<w:t>-</w:t>"))
            elif margin := WORD_MARGIN.match(name):
                for paragraph in etree.fromstring(part).iter("{*}p"):
                    if words := "".join(paragraph.itertext("{*}t", with_tail=False)):
                        margins += f"\n[{margin[1]}] {words}"
            elif slide := re.match(r"ppt/slides/slide(\d+)", name):
                number = slide[1] + (", hidden" if b' show="0"' in part else "")
                part = part.replace(b"<p:nvGrpSpPr>", SLIDE_TITLE % number.encode(), 1)
            elif name == "xl/styles.xml":
                part = CHINESE_DATE_FORMAT.sub(b"14", part)
            elif re.match(r"xl/worksheets/\w+\.xml", name):
                part = _without_gaps(_first_rows(part, most))
                part = UNCOMPUTED.sub(rb'\1 t="str"><v>=\2</v></c>', part)
            copy.writestr(name, part)
    return file.getvalue(), margins


def _as_shown(xml: bytes) -> bytes:
    """Leaves out hidden text, keeps 10⁶ from becoming 106, and keeps a chart's values in place."""
    body = etree.fromstring(xml)
    find = etree.XPathEvaluator(body, namespaces={"w": etree.QName(body).namespace})
    for words in find(RAISED_TEXT):
        words.text = words.text.translate(RAISED)
    for words in find(HIDDEN_TEXT):
        words.text = ""
    # A chart leaves out its empty points, and anydoc would move the later values up.
    for point in body.findall(".//{*}numCache/{*}pt"):
        for _ in range(int(point.getprevious().get("idx", -1)) + 1, int(point.get("idx"))):
            point.addprevious(blank := deepcopy(point))
            blank[0].text = " "
    return bytes(etree.tostring(body))


def _first_rows(sheet: bytes, most: int) -> bytes:
    """anydoc would hold every row in memory, wanted or not."""
    end = sheet.find(b"<row ", most * XML_A_CHARACTER)
    return sheet if end < 0 else sheet[:end] + LAST_ROW + sheet[sheet.rindex(b"</sheetData>") :]


def _without_gaps(sheet: bytes) -> bytes:
    """Numbers the rows afresh, since one stray cell far below would make a million of them."""
    rows = sorted(set(ROW_NUMBER.findall(sheet)), key=int)
    numbers = {row: b"%d" % number for number, row in enumerate(rows, 1)}
    return ROW_NUMBER.sub(lambda row: numbers[row[0]], sheet)
