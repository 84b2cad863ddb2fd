import sys
import tempfile
from subprocess import run

import pytest

from tests.fakes.web import article, pdf
from tuppence.core.isolated import LARGEST_PIPED, Unreadable
from tuppence.web.documents import MAX_CHARACTERS, MAX_PAGES, read_document

CHINESE = "今天的天气很好，我们一起去公园散步，然后在湖边的小饭馆吃午饭。" * 5


async def test_pages_pdfs_and_text_files_give_their_text():
    page = await read_document(article("Tides", ["High water is at noon. " * 20]).encode(), "text/html")
    assert "High water is at noon." in page
    assert not any(clutter in page for clutter in ("track(", "Shop", "Cookie"))
    assert CHINESE in await read_document(article("天气", [CHINESE]).encode("gbk"), "text/html; charset=gbk")
    assert await read_document(pdf("One", "Two"), "application/octet-stream", "notes.PDF") == "One\n\nTwo"
    assert await read_document(pdf("From S3"), "binary/octet-stream", "/a.pdf") == "From S3"
    assert await read_document(pdf("Old"), "application/x-pdf") == "Old"
    assert await read_document('{"é": 1}'.encode(), "application/json") == '{"é": 1}'


async def test_long_documents_are_cut_and_say_so():
    book = await read_document(pdf(*(f"Page {n}" for n in range(1, 151))), "application/pdf")
    assert book.endswith(f"Page {MAX_PAGES}\n[cut after page {MAX_PAGES} of 150]")
    log = await read_document(b"x" * 10 * MAX_CHARACTERS, "text/plain")
    assert log == "x" * MAX_CHARACTERS + f"\n[cut after {MAX_CHARACTERS} characters]"


async def test_what_cannot_be_read_says_why():
    for content, mime, reason in [
        (b"%PDF-1.4 torn", "application/pdf", "damaged"),
        (pdf(""), "application/pdf", "no text"),
        (b"<html><script>app()</script></html>", "text/html", "no text"),
        (b"PK\3\4\0\0", "application/zip", "not a PDF"),
    ]:
        with pytest.raises(Unreadable, match=reason):
            await read_document(content, mime)


async def test_a_large_file_leaves_nothing_on_disk_and_says_so_if_there_is_no_room_for_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert await read_document(b"End" + b" " * LARGEST_PIPED, "text/plain") == "End"
    with pytest.raises(Unreadable, match="not a PDF"):
        await read_document(bytes(LARGEST_PIPED), "text/plain")
    tmp_path.rmdir()  # Only an empty folder can be removed.
    with pytest.raises(Unreadable, match="could not start"):
        await read_document(bytes(LARGEST_PIPED), "text/plain")


def test_the_parsers_stay_out_of_the_calling_process():
    script = (
        "import asyncio, sys, tuppence.web.client, tuppence.web.documents as d;"
        "print(asyncio.run(d.read_document(b'hi', 'text/plain')), {'pypdf', 'lxml', 'ddgs'} & set(sys.modules))"
    )
    assert run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "hi set()\n"
