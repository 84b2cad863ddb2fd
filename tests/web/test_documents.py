"""The files in `files/` are made up. LibreOffice wrote most of them."""

import io
import random
import sys
from datetime import date, time
from pathlib import Path
from subprocess import run
from zipfile import ZipFile

import docx
import pptx
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from tests.fakes.web import article, pdf
from tests.media.samples import colour_of, picture
from tests.web.samples import bound, saved, scan, slides, word, workbook, zipped
from tuppence.core.isolated import Unreadable
from tuppence.web import documents
from tuppence.web.documents import MAX_CHARACTERS, Document, office, read_document
from tuppence.web.documents.pdf import MAX_SCANS

FILES = Path(__file__).with_name("files")
WORD = nsdecls("w", "m", "r")
CHINESE = "今天的天气很好，我们一起去公园散步，然后在湖边的小饭馆吃午饭。" * 5


@pytest.fixture
def read(monkeypatch):
    """Reads in this process: a new worker for each test would take most of the time."""

    async def here(function, *arguments, seconds):
        return function(*arguments)

    monkeypatch.setattr(documents, "run_isolated", here)
    return read_document


@pytest.fixture
def text_of(read):
    async def text_of(*file, **options):
        return (await read(*file, **options)).text

    return text_of


async def test_a_web_page_gives_its_main_text_and_an_html_file_all_of_its_text(text_of):
    html = article("Tides", ["High water is at noon. " * 20]).encode()
    page = await text_of(html, "text/html", is_from_web=True)
    assert page.startswith("# Tides\n\nHigh water is at noon.")
    assert not any(clutter in page for clutter in ("track(", "Shop", "Cookie"))
    file = await text_of(html, "text/html")
    assert "# Tides" in file and "Cookie" in file and "track(" not in file


async def test_the_content_counts_for_more_than_the_stated_type(read, text_of):
    assert await text_of(pdf("One", "Two"), "text/html") == "[page 1]\nOne\n\n[page 2]\nTwo"
    assert await text_of(b"BMW,5\r\nVW,7\r\n", "application/vnd.ms-excel") == "BMW,5\nVW,7"
    assert await text_of(b"<svg/>", "image/svg+xml") == "<svg/>"
    assert await read(picture(), "text/plain") == Document(pictures=(picture(),))
    table = "<table><tr><td>名<td>In<td>Out<tr><td>Bo<td><td>7<tr><td>Bo<td><td>7</table>".encode("utf-16")
    assert await text_of(table, "application/vnd.ms-excel", is_from_web=True) == (
        "| 名 | In | Out |\n| --- | --- | --- |\n| Bo |  | 7 |\n| Bo |  | 7 |"
    )


@pytest.mark.parametrize(
    ("text", "encoding", "charset"),
    [
        *(("Müller;明天", encoding, None) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
        ("\x1b[31mfailed\x1b[0m 1+1-2 +ABC-", "ascii", None),
        ("朱镕基", "gbk", "GB2312"),
        ("“año” 5 €", "cp1252", '"ISO-8859-1"'),
        ("Привет", "koi8-r", "koi8-r"),
        ("明日①", "cp932", "Shift_JIS"),
        ("明天 in spite of the header", "utf-8", "iso-8859-1"),
        ("明天", "utf-8", "nonsense"),
    ],
)
async def test_unicode_and_declared_encodings_are_read_exactly(text_of, text, encoding, charset):
    assert await text_of(text.encode(encoding), f"text/csv; charset={charset}" if charset else "text/csv") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("明天下午三点开会", "gbk"),
        ("姓名,金额\n张三,12\n李四,30", "gbk"),
        ("明天下午三點開會", "big5"),
        ("Müller;12,50 €", "cp1252"),
        ("Встреча завтра в три", "cp1251"),
        ("明日の午後三時に会議", "cp932"),
    ],
)
async def test_a_short_file_in_an_old_encoding_is_read(text_of, text, encoding):
    assert await text_of(text.encode(encoding), "text/plain") == text


async def test_a_pages_charset_comes_from_its_header_or_else_from_the_page(text_of):
    for text, encoding in [("Съешь ещё этих булок. " * 9, "koi8-r"), (CHINESE, "gbk")]:
        for meta, header in [("", encoding), ("latin1", encoding), (encoding, "")]:
            page = article("1", [text]).replace("<head>", f'<head><meta charset="{meta}">').encode(encoding)
            found = await text_of(page, f"text/html; charset={header}")
            assert text.strip() in found


async def test_garbage_is_refused_but_one_stray_byte_is_not(text_of):
    for noise in (random.Random(1).randbytes(3000), "明天下午三点开会".encode("gbk")):
        with pytest.raises(Unreadable, match="not a document"):
            await text_of(noise, "text/plain; charset=utf-8")
    assert await text_of("张三\0\0,北京,12.5".encode()) == "张三,北京,12.5"
    assert await text_of(CHINESE.encode() + b"\xff!", "text/plain; charset=utf-8") == CHINESE + "\ufffd!"


def run_of(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


@pytest.mark.parametrize(
    ("xml", "shown"),
    [
        (run_of("80", "<w:strike/>") + run_of("65"), "~~80~~65"),
        (run_of("5") + "<w:r><w:noBreakHyphen/></w:r>" + run_of("7 days"), "5-7 days"),
        (run_of("10") + run_of("-3", '<w:vertAlign w:val="superscript"/>'), "10⁻³"),
        (run_of("a") + run_of("secret", "<w:vanish/>") + run_of("b", '<w:vanish w:val="0"/>'), "ab"),
        (
            run_of("Add ") + "<m:oMath><m:f><m:num><m:r><m:t>3</m:t></m:r></m:num>"
            "<m:den><m:r><m:t>4</m:t></m:r></m:den></m:f></m:oMath>" + run_of(" cup"),
            r"Add $\frac{3}{4}$ cup",
        ),
        (f"<w:del><w:r><w:delText>two</w:delText></w:r></w:del><w:ins>{run_of('three')}</w:ins>", "three"),
        (f"<w:r><w:pict><w:txbxContent><w:p>{run_of('boxed')}</w:p></w:txbxContent></w:pict></w:r>", "boxed"),
    ],
)
async def test_a_word_file_gives_its_words_as_they_are_shown(text_of, xml, shown):
    document = docx.Document()
    document.element.body.insert(0, parse_xml(f"<w:p {WORD}>{xml}</w:p>"))
    assert await text_of(saved(document)) == shown


async def test_a_word_file_keeps_its_headings_numbers_links_columns_and_margins(text_of):
    document = docx.Document()
    document.add_heading("旅行计划", 2)
    document.add_paragraph("tent", "List Number")
    link = document.part.relate_to("https://example.org/a_b", docx.opc.constants.RELATIONSHIP_TYPE.HYPERLINK, True)
    document.add_paragraph()._p.append(parse_xml(f'<w:hyperlink {WORD} r:id="{link}">{run_of("map")}</w:hyperlink>'))
    document.add_comment(document.add_paragraph("stove", "List Number").runs, "Too heavy")
    table = document.add_table(2, 3)
    table.cell(1, 0).merge(table.cell(1, 1)).text = "All"
    table.cell(1, 2).text = "12"
    document.sections[0].footer.paragraphs[0].text = "Draft"
    lines = (await text_of(saved(document))).splitlines()
    assert lines[:7:2] == ["## 旅行计划", "1. tent", "[map](https://example.org/a_b)", "2. stove"]
    assert {"| All |  | 12 |", "[comments] Too heavy", "[footer] Draft"} < set(lines)


async def test_slides_give_their_numbers_groups_charts_and_notes(text_of):
    deck = pptx.Presentation()
    first, second = (deck.slides.add_slide(deck.slide_layouts[layout]) for layout in (5, 6))
    first.shapes.title.text = "Budget"
    first.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "预算"
    first.notes_slide.notes_text_frame.text = "Speak slowly"
    second.element.set("show", "0")
    figures = CategoryChartData()
    figures.categories = ["March", "April", "May"]
    figures.add_series("Sales", [None, None, 19.2])
    second.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, figures)
    assert await text_of(saved(deck)) == (
        "## Slide 1\n\n## Budget\n\n预算\n\n> Speak slowly\n\n"
        "## Slide 2, hidden\n\n|  | Sales |\n| --- | --- |\n| March |  |\n| April |  |\n| May | 19.2 |"
    )


async def test_a_workbook_gives_what_its_cells_show_and_nothing_that_is_hidden(text_of):
    cells = [
        (0.075, "0.0%", "7.5%"),
        (1200, '"€"#,##0.00', "€1,200.00"),
        (501, "00000", "00501"),
        (0.1 + 0.2, "General", "0.3"),
        (13800138000, "General", "13800138000"),
        (time(9, 30), "h:mm", "09:30:00"),
        *((date(2026, 3, 4), style, "2026-03-04") for style in ("dd/mm/yyyy", 31, 58)),  # Chinese Excel's own
    ]
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet, hidden = book.add_worksheet(), book.add_worksheet()
        for column, (value, style, _) in enumerate(cells):
            sheet.write(0, column, value, book.add_format({"num_format": style}))
        sheet.write("A5", "secret")
        sheet.set_row(4, options={"hidden": True})
        hidden.write("A1", "secret")
        hidden.hide()
    text = await text_of(file.getvalue())
    assert text.endswith(f"| {' | '.join(shown for *_, shown in cells)} |") and "secret" not in text


async def test_a_formula_gives_its_value_or_itself_if_it_was_never_computed(text_of):
    row = [1, ("=A1*2", 2), ("=1/0", "#DIV/0!"), ("=A1*3", "")]
    assert (await text_of(workbook(Sums=[row]))).endswith("| 1 | 2 | #DIV/0! | =A1*3 |")


@pytest.mark.parametrize("cell", ["XFD1048576", "B900000", "ALL3000"])
async def test_one_far_cell_makes_no_empty_grid(text_of, cell):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A9:A10", "near", book.add_format())
        sheet.write(cell, "far")
    text = await text_of(file.getvalue())
    assert "| near |" in text and text.endswith("| far |") and len(text) < 100


async def test_a_long_sheet_hides_no_other(text_of):
    text = await text_of(workbook(Long=[[number, "x" * 100] for number in range(50)], Last=[["the end"]]), most=2000)
    assert text.count("x" * 100) == 17 and "…\n[cut after" in text
    assert "\n## Last\n" in text and text.endswith("| the end |")


async def test_rows_that_are_left_unread_are_pointed_out(text_of):
    text = await text_of(workbook(Sums=[[(f"={'1+' * 900}1", 901)]] * 99), most=500)
    assert text.endswith("| 901 |\n| cut here: the sheet has more rows |")


async def test_strict_office_files_are_read_like_the_usual_ones(text_of):
    for usual in (word("Tent"), slides("Tent"), workbook(Kit=[["Tent"]])):
        parts = {name: ZipFile(io.BytesIO(usual)).read(name) for name in ZipFile(io.BytesIO(usual)).namelist()}
        for kind in (b"wordprocessingml", b"spreadsheetml", b"presentationml", b"drawingml", b"officeDocument"):
            old, new = b"schemas.openxmlformats.org/%b/2006" % kind, b"purl.oclc.org/ooxml/%b" % kind
            parts = {name: part.replace(old, new) for name, part in parts.items()}
        assert "Tent" in await text_of(zipped(parts))


@pytest.mark.parametrize("kind", ["doc", "odt", "rtf", "epub", "pdf"])
async def test_other_formats_are_read_also_in_chinese_and_persian(text_of, kind):
    text = await text_of((FILES / f"notice.{kind}").read_bytes())
    assert "~~500~~350" in text or "<s>500</s>350" in text
    assert "明天下午三点开会。" in text and "اجاره ۴۵۰ تومان است" in text


@pytest.mark.parametrize("kind", ["xls", "ods"])
async def test_other_workbooks_show_their_formats(text_of, kind):
    assert (await text_of((FILES / f"rates.{kind}").read_bytes())).endswith("| 15% | 01234 |")


async def test_a_pdf_gives_a_forms_values_and_keeps_a_tables_columns(text_of):
    lines = set((await text_of((FILES / "form.pdf").read_bytes())).splitlines())
    assert {"name: Ana Lopez", "vegetarian: Yes", "[page 2]", "# Statement"} < lines
    assert {"|3 Jan|Salary|900.00||", "|4 Jan|Rent||350.00|"} < lines


async def test_scanned_pages_become_pictures_and_a_large_picture_is_marked(read):
    stamped = bound(scan("blue"), stamp=pdf("Scanned by Pocket"))
    captioned = bound(scan("lime"), stamp=pdf("The plan of the second floor. " * 4))
    found = await read(bound(pdf("Cover"), scan("red"), stamped, captioned))
    marks = [line for line in found.text.splitlines() if line.startswith("[")]
    assert marks == ["[page 1]", "[page 2: a scan]", "[page 3: a scan]", "[page 4: mostly a picture]"]
    assert "second floor" in found.text and list(map(colour_of, found.pictures)) == ["red", "blue"]


async def test_long_documents_are_cut_where_the_caller_wants_and_say_so(read, text_of):
    book = pdf(*(f"Stop number {number} is by the sea." for number in range(1, 121)))
    assert (await text_of(book)).endswith("[page 120]\nStop number 120 is by the sea.")
    assert (await text_of(book, most=100)).endswith("[cut after 100 characters]\n[that is page 3 of 120]")
    log = "字" * (MAX_CHARACTERS + 1)
    assert await text_of(log.encode()) == f"{log[1:]}…\n[cut after {MAX_CHARACTERS} characters]"
    assert await text_of(log.encode(), most=len(log)) == log
    scans = await read(scan(*["red"] * (MAX_SCANS + 1)))
    assert len(scans.pictures) == MAX_SCANS and scans.text.endswith(f"[page {MAX_SCANS + 1}: a scan, not read]")


async def test_a_pdf_that_only_forbids_copying_is_read(text_of):
    assert await text_of(bound(pdf("Open"), password="")) == "[page 1]\nOpen"


async def test_what_cannot_be_read_says_why():
    for content, reason in [
        (b"%PDF-1.4 torn", "damaged"),
        (bound(pdf("Pay"), password="sesame"), "locked with a password"),
        ((FILES / "locked.xlsx").read_bytes(), "locked with a password"),
        (pdf(""), "no text"),
        (b"", "no text"),
        (workbook(Cut=[[1]])[:-40], "damaged"),
        (zipped({"a.txt": "hi"}), "an archive, but not"),
    ]:
        with pytest.raises(Unreadable, match=reason):
            await read_document(content)


async def test_a_file_that_unpacks_to_too_much_is_refused(read, monkeypatch):
    monkeypatch.setattr(office, "MAX_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(Unreadable, match="unpacks to over 1 MB"):
        await read(zipped({"word/document.xml": bytes(2 << 20)}))


def test_the_parsers_stay_out_of_the_calling_process():
    heavy = {"pypdfium2", "lxml", "ddgs", "PIL", "chardet", "anydoc", "pdf_inspector"}
    script = (
        "import asyncio, sys, tuppence.web.client, tuppence.web.documents as d;"
        f"print(asyncio.run(d.read_document(b'hi', 'text/plain')).text, {heavy} & set(sys.modules))"
    )
    assert run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "hi set()\n"
