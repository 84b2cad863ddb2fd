"""Reads Word and PowerPoint files.

The libraries find the parts. Their own `text` leaves out text boxes, form fields, groups and
tracked insertions, so the XML is walked here. Both formats name its elements alike.
"""

import io
from collections.abc import Iterable, Iterator
from typing import Any

from tuppence.web.documents.document import MAX_CHARACTERS

Element = Any  # lxml's

# Settings, the old place of moved text, and a second copy of a shape for older programs.
SKIPPED = {"pPr", "rPr", "moveFrom", "Fallback"}
SIGNS = {
    "tab": "\t",
    "br": "\n",
    "cr": "\n",
    "noBreakHyphen": "-",
    "blip": "[picture]",
    "chart": "[chart]",
}
WORD_EXTRAS = ("header", "footer", "footnotes", "endnotes", "comments")


def read_word(content: bytes) -> str:
    import docx
    from docx.oxml import parse_xml

    document = docx.Document(io.BytesIO(content))
    sections = [_joined(_lines(document.element))]
    for relation in document.part.rels.values():
        kind = relation.reltype.rpartition("/")[2]
        if kind in WORD_EXTRAS:
            text = _joined(_lines(parse_xml(relation.target_part.blob)))
            sections.append(text and f"[{kind}] {text}")
    return _joined(dict.fromkeys(sections), "\n\n")


def read_slides(content: bytes) -> str:
    import pptx

    slides = pptx.Presentation(io.BytesIO(content)).slides
    return _joined((_slide(slide, number) for number, slide in enumerate(slides, 1)), "\n\n")


def _slide(slide: Any, number: int) -> str:
    lines = [f"[slide {number}]", *_lines(slide.element)]
    notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
    if notes and notes.text.strip():
        lines.append(f"[notes] {notes.text}")
    return _joined(lines)


def _joined(texts: Iterable[str], separator: str = "\n") -> str:
    """Joins the texts that are not blank. It stops once there is more than is kept."""
    kept = []
    length = 0
    for text in texts:
        if text.strip():
            kept.append(text)
            length += len(text)
        if length > MAX_CHARACTERS:
            break
    return separator.join(kept)


def _name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _lines(parent: Element) -> Iterator[str]:
    """Yields a line for each paragraph, and for each row of a table."""
    for element in parent:
        name = _name(element)
        if name == "p":
            words = _words(element)
            yield words and _paragraph_mark(element) + words
        elif name == "tr":
            yield " | ".join(_cells(element))
        elif name in ("blip", "chart"):
            yield SIGNS[name]
        elif name not in SKIPPED:
            yield from _lines(element)


def _cells(row: Element) -> Iterator[str]:
    for element in row:
        if _name(element) == "tc":
            yield _joined(_lines(element), " ")
            span = element.find("{*}tcPr/{*}gridSpan")
            if span is not None:  # Empty cells keep the next ones under their headings.
                yield from [""] * (min(int(span.values()[0]), 64) - 1)
        else:
            yield from _cells(element)


def _paragraph_mark(paragraph: Element) -> str:
    """Marks Word's headings and list items, as Markdown does."""
    style = paragraph.find("{*}pPr/{*}pStyle")
    style_name = "".join(style.values()) if style is not None else ""
    if style_name.startswith(("Heading", "Title")):
        return "# "
    if style_name.startswith("List") or paragraph.find("{*}pPr/{*}numPr") is not None:
        return "- "
    return ""


def _words(parent: Element) -> str:
    pieces = []
    for element in parent:
        name = _name(element)
        if name == "t":
            pieces.append(element.text or "")
        elif name == "txbxContent":
            pieces.append(f"\n{_joined(_lines(element))}\n")
        elif name not in SKIPPED:
            pieces.append(SIGNS.get(name) or _words(element))
    return "".join(pieces)
