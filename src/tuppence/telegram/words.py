"""Reads a message's text, mentions and command from its entities or its rich blocks."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from tuppence.core.messenger import Command
from tuppence.telegram.raw import Raw, narrow, widen

NOT_PROSE = re.compile("url|text_link|email.*|.*mention|bot_command|code|pre|media")
# The styles that change what words mean. They are kept as Markdown, the inner one first.
MARKS = {"strikethrough": ("~~", "~~"), "spoiler": ("||", "||"), "blockquote": ("> ", "")}
LINE = re.compile(r"\S(?:.*\S)?")
RICH_MEDIA = {"photo", "video", "animation", "audio", "voice_note", "map"}
# The fields of a rich block that hold words, as the Bot API or an export names them.
RICH_FIELDS = """label title summary text alternative_text expression block blocks items rows cells
    source caption credit""".split()  # noqa: SIM905
SEPARATORS = {"blocks": "\n", "items": "\n", "rows": "\n", "cells": " | "}


class Words(NamedTuple):
    text: str
    prose: str = ""
    mentions: frozenset[str | int] = frozenset()
    command: Command | None = None


class Styled(NamedTuple):
    text: str  # wide
    entities: list[Raw]


def read_words(message: Raw, *, is_from_bot: bool = False) -> Words:
    """Reads a message, or a quote of one."""
    if rich := message.rich_message or message.rich_texts:
        text, entities = _flatten(rich)
    else:
        text = widen(message.text or message.caption or "")
        entities = message.entities or message.caption_entities or []
    if is_from_bot:  # A bot folds its own words, and quotes nobody so.
        entities = [each for each in entities if each.type != "expandable_blockquote"]
    marked = _with_marks(text, entities)
    prose = list(text)
    command = None
    mentions: set[str | int] = set()
    for entity in entities:
        span = _span(entity)
        if NOT_PROSE.fullmatch(entity.type):
            prose[span] = " " * len(text[span])
        if entity.type == "mention":
            mentions.add((entity.username or text[span]).lower().removeprefix("@"))
        elif entity.type == "text_mention":
            mentions.add((entity.user.username or "").lower() or entity.user.id)
        elif entity.type == "bot_command" and not entity.offset:
            name, _, bot = text[span].lower().removeprefix("/").partition("@")
            command = Command(name, bot or None, _whole(marked[span.stop :]).strip())
    return Words(_whole(marked), _whole(prose), frozenset(mentions), command)


def rich_text(node: object) -> str:
    """The words of a text, a list of pieces or a tree of blocks, as an export holds them."""
    return node if isinstance(node, str) else _whole(_with_marks(*_flatten(node)))


def _with_marks(text: str, entities: list[Raw]) -> list[str]:
    """The text's characters, each with the marks and the hidden address that stand beside it."""
    cells = list(text)
    for entity in entities:
        span = _span(entity)
        if (url := entity.url or entity.href) and text[span] not in ("", url):
            cells[span.stop - 1] += f" ({url})"
    for style, (before, after) in MARKS.items():
        for span in (_span(entity) for entity in entities if entity.type.endswith(style)):
            for line in LINE.finditer(text, span.start, span.stop):  # Marks end with the line.
                cells[line.start()] = before + cells[line.start()]
                cells[line.end() - 1] += after
    return cells


def _span(entity: Raw) -> slice:
    return slice(entity.offset, entity.offset + entity.length)


def _whole(cells: Iterable[str]) -> str:
    return narrow("".join(cells))


def _flatten(node: Any, separator: str = "") -> Styled:
    """The text under a node, also of a type that we do not know. Each node becomes an entity."""
    match node:
        case [list(), *_] if separator:  # The Bot API's table is a list of rows of cells.
            return _joined((_flatten(row, separator) for row in node), "\n")
        case list():
            return _joined(map(_flatten, node), separator)
        case Raw(type=kind):
            parts = [
                _flatten(node[key], SEPARATORS.get(key, "")) for key in RICH_FIELDS if key in node
            ]
            if kind in RICH_MEDIA:  # The label is our word, so it is no prose of the sender's.
                parts.insert(0, _flatten(Raw(type="media", text=f"[{kind}]")))
            text, entities = _joined(parts, " ")
            return Styled(text, [Raw(node, type=kind or "", offset=0, length=len(text)), *entities])
    return Styled(widen(node or ""), [])


def _joined(pieces: Iterable[Styled], separator: str) -> Styled:
    text = ""
    entities: list[Raw] = []
    for piece in pieces:
        if text and piece.text:
            text += separator
        entities += [Raw(each, offset=len(text) + each.offset) for each in piece.entities]
        text += piece.text
    return Styled(text, entities)
