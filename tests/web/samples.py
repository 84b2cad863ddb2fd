"""Made-up files of each kind that the bot reads."""

import io
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import pptx
import pypdf
import xlsxwriter
from PIL import Image


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def word(*paragraphs):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    return saved(document)


def slides(*titles):
    deck = pptx.Presentation()
    for title in titles:
        deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = title
    return saved(deck)


def workbook(**sheets):
    """Each sheet is a list of rows. A cell that is a pair is a formula and its saved value."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    if isinstance(cell, tuple):
                        sheet.write_formula(row, column, cell[0], value=cell[1])
                    else:
                        sheet.write(row, column, cell)
    return file.getvalue()


def scan(*colours):
    """A PDF with a picture of one colour on each page."""
    first, *others = (Image.new("RGB", (210, 297), colour) for colour in colours)
    file = io.BytesIO()
    first.save(file, "PDF", save_all=True, append_images=others)
    return file.getvalue()


def bound(*pdfs, password=None, stamp=None):
    """The PDFs as one, perhaps locked, or with the first page of `stamp` laid over each page."""
    writer = pypdf.PdfWriter()
    for pdf in pdfs:
        writer.append(io.BytesIO(pdf))
    for page in writer.pages if stamp else ():
        page.merge_translated_page(pypdf.PdfReader(io.BytesIO(stamp)).pages[0], 0, -700)
    if password is not None:
        writer.encrypt(password, "the owner's")
    file = io.BytesIO()
    writer.write(file)
    return file.getvalue()


def zipped(files):
    file = io.BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as package:
        for name, content in files.items():
            package.writestr(name, content)
    return file.getvalue()
