import io
import random
import sys
import tempfile
from datetime import date
from subprocess import run

import docx
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tests.fakes.web import article, pdf
from tests.media.samples import colour_of, picture
from tests.web.samples import bound, saved, scan, workbook, zipped
from tuppence.core.isolated import LARGEST_PIPED, Unreadable
from tuppence.web import documents
from tuppence.web.documents import Document, read_document
from tuppence.web.documents.document import MAX_CHARACTERS
from tuppence.web.documents.pdf import MAX_PAGES, MAX_SCANS

CHINESE = "今天的天气很好，我们一起去公园散步，然后在湖边的小饭馆吃午饭。" * 5


@pytest.fixture
def read(monkeypatch):
    """Reads in this process: a new worker for each test would take most of the time."""

    async def here(function, *arguments, seconds):
        return function(*arguments)

    monkeypatch.setattr(documents, "run_isolated", here)
    return lambda content, mime="", name="": read_document(content, mime, name)


@pytest.fixture
def text_of(read):
    async def text_of(*file):
        return (await read(*file)).text

    return text_of


async def test_a_page_gives_its_main_text(text_of):
    page = await text_of(article("Tides", ["High water is at noon. " * 20]).encode(), "text/html")
    assert "High water is at noon." in page
    assert not any(clutter in page for clutter in ("track(", "Shop", "Cookie"))


async def test_the_content_counts_for_more_than_the_stated_type(read, text_of):
    assert await text_of(pdf("One", "Two"), "application/octet-stream", "notes") == "One\n\nTwo"
    assert await text_of(pdf("Wrong"), "text/html") == "Wrong"
    assert await text_of(b"BMW,5\r\nVW,7\r\n", "application/vnd.ms-excel", "cars.xls") == "BMW,5\nVW,7"
    assert await text_of(b"<svg/>", "image/svg+xml") == "<svg/>"
    assert await read(picture(), "text/plain") == Document(pictures=(picture(),))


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
async def test_a_short_file_in_an_old_encoding_is_read_and_the_guess_is_named(text_of, text, encoding):
    note, _, rest = (await text_of(text.encode(encoding), "text/plain")).partition("\n")
    assert rest == text and "a weak guess" in note
    assert text.encode(note.removeprefix("[read as ").partition(",")[0]) == text.encode(encoding)


async def test_a_pages_charset_comes_from_its_header_or_else_from_the_page(text_of):
    for text, encoding in [("Съешь ещё этих булок. " * 9, "koi8-r"), (CHINESE, "gbk")]:
        for meta, header in [("", encoding), ("latin1", encoding), (encoding, "")]:
            page = article("1", [text]).replace("<head>", f'<head><meta charset="{meta}">').encode(encoding)
            found = await text_of(page, f"text/html; charset={header}")
            assert text.strip() in found and "guess" not in found


async def test_garbage_is_refused_but_one_stray_byte_is_not(text_of):
    with pytest.raises(Unreadable, match="not readable as utf-8"):
        await text_of(b"a long header, " * 500 + "明天下午三点开会".encode("gbk"), "text/plain; charset=utf-8")
    dice = random.Random(1)
    for noise in (dice.randbytes(3000), bytes(dice.choices(range(32, 256), k=3000)), bytes(50)):
        with pytest.raises(Unreadable, match=r"not a document|not readable as"):
            await text_of(noise, "text/plain")
    assert await text_of("张三\0\0,北京,12.5".encode()) == "张三,北京,12.5"
    assert await text_of(CHINESE.encode() + b"\xff!", "text/plain; charset=utf-8") == CHINESE + "\ufffd!"


async def test_a_word_file_gives_all_of_its_words_in_order(text_of):
    document = docx.Document()
    document.add_heading("旅行计划")
    document.add_paragraph("tent", "List Bullet")
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1))
    for cell, words in zip([(0, 0), (0, 2), (1, 0), (1, 2)], ["Who", "Paid", "Ana", "12"], strict=True):
        table.cell(*cell).text = words
    tracked = "<w:del><w:r><w:delText>two</w:delText></w:r></w:del><w:ins><w:r><w:t>three</w:t></w:r></w:ins>"
    box = "<w:r><w:pict><w:txbxContent><w:p><w:r><w:t>boxed</w:t></w:r></w:p></w:txbxContent></w:pict></w:r>"
    paragraph = document.add_paragraph("Meet\tat ")
    paragraph.paragraph_format.element.extend(parse_xml(f"<w:p {nsdecls('w')}>{tracked}{box}</w:p>"))
    document.add_picture(io.BytesIO(picture()))
    document.sections[0].footer.paragraphs[0].text = "Draft"
    assert await text_of(saved(document)) == (
        "# 旅行计划\n- tent\nWho |  | Paid\nAna |  | 12\nMeet\tat three\nboxed\n\n[picture]\n\n[footer] Draft"
    )


async def test_slides_give_their_groups_tables_and_notes(text_of):
    deck = pptx.Presentation()
    first, second = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(2))
    first.shapes.title.text = "Budget"
    first.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "预算"
    first.notes_slide.notes_text_frame.text = "Speak slowly"
    table = second.shapes.add_table(1, 2, 0, 0, 9, 9).table
    table.cell(0, 0).text = "Rent"
    table.cell(0, 1).text = "900"
    assert await text_of(saved(deck)) == "[slide 1]\nBudget\n预算\n[notes] Speak slowly\n\n[slide 2]\nRent | 900"


async def test_a_workbook_gives_every_sheet_with_its_values(text_of):
    rows = [
        ["Lee, Ana", 12, date(2026, 3, 4)],
        [],
        ["小明", 0.1 + 0.2, True],
        ["", ("=B1+B3", 12.3), ("=1/0", "#DIV/0!")],
    ]
    assert await text_of(workbook(账目=rows, Empty=[], Phones=[["007", 13800138000]])) == (
        "[sheets: 账目, Empty, Phones]\n\n"
        '[sheet 账目: 3 rows]\n"Lee, Ana",12,2026-03-04\n小明,0.3,True\n,12.3,#DIV/0!\n\n'
        "[sheet Empty: 0 rows]\n\n"
        "[sheet Phones: 1 row]\n007,13800138000"
    )


async def test_formulas_that_were_never_computed_are_pointed_out(text_of):
    assert "without their values" in await text_of(workbook(Sums=[[1, ("=A1*2", "")]]))


async def test_a_long_sheet_is_cut_between_rows_and_hides_no_other(text_of):
    text = await text_of(workbook(Long=[[number, "x" * 1000] for number in range(500)], Last=[["the end"]]))
    kept = text.count("x" * 1000)
    assert f"[sheet Long: only the first {kept} of its 500 rows]" in text and kept > 190
    assert text.endswith("x" * 1000 + "\n\n[sheet Last: 1 row]\nthe end")


async def test_scanned_pages_become_pictures_and_the_others_text(read):
    stamped = bound(scan("blue"), stamp=pdf("Scanned by Pocket"))
    found = await read(bound(pdf("Cover"), scan("red"), stamped))
    assert found.text == "Cover\n\n[page 2: a scan]\n\n[page 3: a scan] Scanned by Pocket"
    assert found.is_scan and list(map(colour_of, found.pictures)) == ["red", "blue"]


async def test_long_documents_are_cut_and_say_so(read, text_of):
    book = await text_of(pdf(*(f"Page {n}" for n in range(1, 151))))
    assert book.endswith(f"Page {MAX_PAGES}\n\n[cut after page {MAX_PAGES} of 150]")
    log = await text_of("字".encode() * 10 * MAX_CHARACTERS)
    assert log == "字" * MAX_CHARACTERS + f"\n[cut after {MAX_CHARACTERS} characters]"
    scans = await read(scan(*["red"] * (MAX_SCANS + 1)))
    assert len(scans.pictures) == MAX_SCANS and scans.text.endswith(f"[page {MAX_SCANS + 1}: a scan, not read]")


async def test_a_pdf_that_only_forbids_copying_is_read(text_of):
    assert await text_of(bound(pdf("Open"), password="")) == "Open"


async def test_what_cannot_be_read_says_why():
    old_office = documents.OLD_OFFICE + bytes(600)
    for content, mime, reason in [
        (b"%PDF-1.4 torn", "application/pdf", "damaged"),
        (bound(pdf("Pay"), password="sesame"), "application/pdf", "locked with a password"),
        (old_office + "EncryptedPackage\0".encode("utf-16-le"), "", "locked with a password"),
        (old_office + "WordDocument\0".encode("utf-16-le"), "application/msword", "old Office format"),
        (pdf(""), "application/pdf", "no text"),
        (b"", "text/plain", "no text"),
        (workbook(Cut=[[1]])[:-40], "", "damaged"),
        (zipped({"a.txt": "hi"}), "application/zip", "zip archive, but not"),
        (zipped({"word/document.xml": bytes(documents.MAX_UNPACKED_BYTES + 1)}), "", "unpacks to over 100 MB"),
        (bytes(documents.MAX_BYTES + 1), "text/plain", "over 20 MB"),
    ]:
        with pytest.raises(Unreadable, match=reason):
            await read_document(content, mime)


async def test_a_large_file_leaves_nothing_on_disk_and_says_so_if_there_is_no_room_for_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert await read_document(b"End" + b" " * LARGEST_PIPED, "text/plain") == Document("End")
    with pytest.raises(Unreadable, match="not a document"):
        await read_document(bytes(LARGEST_PIPED), "text/plain")
    tmp_path.rmdir()  # Only an empty folder can be removed.
    with pytest.raises(Unreadable, match="could not start"):
        await read_document(bytes(LARGEST_PIPED), "text/plain")


def test_the_parsers_stay_out_of_the_calling_process():
    heavy = {"pypdfium2", "lxml", "ddgs", "PIL", "chardet", "python_calamine"}
    script = (
        "import asyncio, sys, tuppence.web.client, tuppence.web.documents as d;"
        f"print(asyncio.run(d.read_document(b'hi', 'text/plain')).text, {heavy} & set(sys.modules))"
    )
    assert run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "hi set()\n"
