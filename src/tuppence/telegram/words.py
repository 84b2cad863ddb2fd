"""Reads a message's text, mentions and command from its entities or its rich blocks."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tuppence.core.messenger import Command
from tuppence.telegram.utf16 import narrow, widen

Json = dict[str, Any]

NOT_PROSE = re.compile("url|text_link|email.*|.*mention|bot_command|code|pre|media")
# The styles that change what words mean. They are kept as Markdown, the inner one first.
MARKS = {
    "strikethrough": ("~~", "~~"),
    "spoiler": ("||", "||"),
    "blockquote": ("> ", ""),
    "expandable_blockquote": ("> ", ""),
}
LINE = re.compile(r"\S(?:.*\S)?")
RICH_MEDIA = {"photo", "video", "animation", "audio", "voice_note", "map"}
CELLS = " | "
# The fields of a rich block, as the Bot API or an export names them, each with what parts its list.
RICH_FIELDS = {
    **dict.fromkeys(("label", "title", "summary", "text", "alternative_text", "expression"), ""),
    **dict.fromkeys(("block", "blocks", "items", "rows"), "\n"),
    "cells": CELLS,
    **dict.fromkeys(("source", "caption", "credit"), ""),
}


class Words(NamedTuple):
    text: str
    prose: str = ""
    mentions: frozenset[str | int] = frozenset()
    command: Command | None = None


class Styled(NamedTuple):
    text: str  # wide
    entities: Sequence[Json] = ()


def read_words(message: Json) -> Words:
    """Reads a message, or a quote of one."""
    if rich := message.get("rich_message") or message.get("rich_texts"):
        text, entities = _flatten(rich)
    else:
        text = widen(message.get("text") or message.get("caption") or "")
        entities = message.get("entities") or message.get("caption_entities") or []
    if message.get("from", {}).get("is_bot"):  # A bot folds its own words, and quotes nobody so.
        entities = [each for each in entities if each["type"] != "expandable_blockquote"]
    marked = _with_marks(text, entities)
    prose = list(text)
    command = None
    mentions: set[str | int] = set()
    for entity in entities:
        if NOT_PROSE.fullmatch(entity["type"]):
            span = _span(entity)
            covered = narrow(text[span]).lower()
            prose[span] = " " * len(text[span])
        match entity:
            case {"type": "mention"}:
                mentions.add(entity.get("username", covered).lower().removeprefix("@"))
            case {"type": "text_mention", "user": user}:
                mentions.add(user.get("username", "").lower() or int(user["id"]))
            case {"type": "bot_command", "offset": 0}:
                name, _, bot = covered.removeprefix("/").partition("@")
                command = Command(name, bot or None, _whole(marked[span.stop :]).strip())
    return Words(_whole(marked), _whole(prose), frozenset(mentions), command)


def rich_text(node: object) -> str:
    """The words of a text, a list of pieces or a tree of blocks, as an export holds them."""
    return node if isinstance(node, str) else _whole(_with_marks(*_flatten(node)))


def _with_marks(text: str, entities: Sequence[Json]) -> list[str]:
    """The text's characters, each with the marks and the hidden address that stand beside it."""
    cells = list(text)
    for entity in entities:
        span = _span(entity)
        if (url := entity.get("url") or entity.get("href")) and text[span] not in ("", url):
            cells[span.stop - 1] += f" ({url})"
    for style, (before, after) in MARKS.items():
        for span in (_span(entity) for entity in entities if entity["type"] == style):
            for line in LINE.finditer(text, span.start, span.stop):  # Marks end with the line.
                cells[line.start()] = before + cells[line.start()]
                cells[line.end() - 1] += after
    return cells


def _span(entity: Json) -> slice:
    return slice(entity["offset"], entity["offset"] + entity["length"])


def _whole(cells: Iterable[str]) -> str:
    return narrow("".join(cells))


def _flatten(node: Any, separator: str = "") -> Styled:
    """The text under a node, also of a type that we do not know. Each node becomes an entity."""
    if isinstance(node, list):
        # The Bot API's table is a list of rows, each a list of cells.
        if separator == CELLS and isinstance(node[0], list):
            return _joined((_flatten(row, CELLS) for row in node if row), "\n")
        return _joined(map(_flatten, node), separator)
    if not isinstance(node, dict):
        return Styled(widen(node or ""))
    kind = node.get("type", "")
    # The label is our word, so it is no prose of the sender's.
    label = [_flatten({"type": "media", "text": f"[{kind}]"})] if kind in RICH_MEDIA else []
    parts = (_flatten(node[key], gap) for key, gap in RICH_FIELDS.items() if node.get(key))
    text, entities = _joined([*label, *parts], " ")
    return Styled(text, [node | {"type": kind, "offset": 0, "length": len(text)}, *entities])


def _joined(pieces: Iterable[Styled], separator: str) -> Styled:
    text = ""
    entities: list[Json] = []
    for piece in pieces:
        if text and piece.text:
            text += separator
        entities += [each | {"offset": len(text) + each["offset"]} for each in piece.entities]
        text += piece.text
    return Styled(text, entities)
