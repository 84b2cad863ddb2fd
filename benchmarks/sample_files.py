"""Made-up files for `benchmarks.documents`: a small and a large one of each kind."""

import io
import random

from PIL import Image

from tests.fakes.web import article, pdf
from tests.web.samples import slides, word, workbook, zipped

DICE = random.Random(1)
WORDS = ["tide", "ferry", "noon", "harbour", "café", "ticket", "north", "the", "and", "of"]


def sentence():
    return " ".join(DICE.choices(WORDS, k=12)) + f" {DICE.random():.6f}."


def rows(count):
    return [[f"张{number}", number, DICE.random(), sentence()] for number in range(count)]


def photo(size):
    """Smooth, with some grain, so that it packs about as well as a real one."""
    coarse = (size[0] // 8, size[1] // 8)
    return Image.frombytes("RGB", coarse, DICE.randbytes(3 * coarse[0] * coarse[1])).resize(size)


def saved(format, size, count=1):
    file = io.BytesIO()
    if count == 1:
        photo(size).save(file, format, speed=10, compress_level=1)
    else:
        photo(size).save(file, format, save_all=True, append_images=[photo(size) for _ in range(count - 1)])
    return file.getvalue()


def csv(count, encoding):
    return "\r\n".join(",".join(map(str, row)) for row in rows(count)).encode(encoding)


def files():
    """Yields a name, what the large file holds, and both files."""
    yield "CSV, UTF-8", "180,000 rows", csv(20, "utf-8"), csv(180_000, "utf-8")
    yield "CSV, GBK", "180,000 rows", csv(20, "gbk"), csv(180_000, "gbk")
    pages = (article("Tides", [sentence() for _ in range(count)]).encode() for count in (20, 100_000))
    yield "HTML", "100,000 paragraphs", *pages
    yield "docx", "10,000 paragraphs", *(word(*(sentence() for _ in range(count))) for count in (20, 10_000))
    yield "xlsx", "3 sheets of 50,000 rows", *(workbook(A=rows(n), B=rows(n), C=rows(n)) for n in (20, 50_000))
    yield "pptx", "500 slides", *(slides(*(sentence() for _ in range(count))) for count in (5, 500))
    yield "PDF", "2,000 pages", *(pdf(*["The ferry leaves at noon. " * 70] * count) for count in (2, 2000))
    yield "Scanned PDF", "20 pages", saved("PDF", (1240, 1754)), saved("PDF", (1240, 1754), 20)
    for format in ("JPEG", "AVIF", "WEBP"):
        yield format, "12 million pixels", saved(format, (640, 480)), saved(format, (4000, 3000))
    for format in ("PNG", "BMP", "TIFF"):
        yield format, "6 million pixels", saved(format, (640, 480)), saved(format, (3000, 2000))
    yield "Animated GIF", "100 frames", saved("GIF", (160, 120), 5), saved("GIF", (480, 360), 100)
    bombs = (zipped({"word/document.xml": bytes(size << 20)}) for size in (201, 1000))
    yield "Zip bomb", "1,000 MB unpacked", *bombs
