"""Builds a formatted text from smaller ones."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from tuppence.core.messenger import Entity, Text
from tuppence.telegram.utf16 import widen


def joined(pieces: Iterable[Text], separator: str = "") -> Text:
    texts = []
    entities: list[Entity] = []
    offset = 0
    for piece in pieces:
        texts.append(piece.text)
        entities += [replace(each, offset=offset + each.offset) for each in piece.entities]
        offset += len(widen(piece.text + separator))
    return Text(separator.join(texts), tuple(entities))


def marked(
    inner: Text,
    kind: str,
    *,
    url: str | None = None,
    language: str | None = None,
    user: int | None = None,
) -> Text:
    """Covers a text with one more entity. Telegram takes none around blank text."""
    if not inner.text.strip():
        return inner
    outer = Entity(kind, 0, len(widen(inner.text)), url, language, user)
    return Text(inner.text, (outer, *(each for each in inner.entities if each.type != kind)))


def substitute(
    pattern: re.Pattern[str],
    source: str,
    convert: Callable[[re.Match[str]], Text],
    between: Callable[[str], Text] = Text,
) -> Text:
    """Like `re.sub`, but builds formatted text. `between` converts what lies between matches."""
    pieces = []
    position = 0
    for found in pattern.finditer(source):
        pieces += [between(source[position : found.start()]), convert(found)]
        position = found.end()
    return joined([*pieces, between(source[position:])])
