"""Splits long text into messages that Telegram takes. Only the white space at a cut is lost."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tuppence.core.messenger import Entity, Text
from tuppence.telegram.raw import narrow, widen

MOST_UNITS = 4096
MOST_ENTITIES = 100
# Where to cut, the best first. The last is anywhere but within a surrogate pair.
BREAKS = (r"\n\n", r"\n", r"[.?!] |[。？！]", r"[ \t，、]", r"[^\ud800-\udbff]")
FIRST_LINE = re.compile(r"^[^\S\n]*+\S|\S", re.MULTILINE)  # with its indentation


def split(whole: Text) -> Iterator[Text]:
    """Cuts a wide text into parts that fit. Its entities must be in order of offset."""
    text = whole.text.rstrip()
    stop = 0
    while line := FIRST_LINE.search(text, stop):
        start = line.start()
        ahead = [entity for entity in whole.entities if entity.end > start]
        stop = _cut(text, start, _furthest(ahead, start))
        if piece := text[start:stop].rstrip():
            yield Text(narrow(piece), tuple(_clip(ahead, start, start + len(piece))))


def _furthest(entities: Iterable[Entity], start: int) -> int:
    """How far a part that begins at `start` may reach.

    Links' addresses count as text, so that the part still fits if they must be spelled out.
    """
    limit = start + MOST_UNITS
    for count, entity in enumerate(entities):
        address = len(widen(f" ({entity.url})")) if entity.url else 0
        if count == MOST_ENTITIES or entity.offset >= limit - address:
            return max(min(limit, entity.offset), start + 3)
        limit -= address
    return limit


def _cut(text: str, start: int, limit: int) -> int:
    """Picks the best break in the second half of the span."""
    for mark in BREAKS if limit < len(text) else ():
        if found := re.compile(f"(?s).*(?:{mark})").match(text, (start + limit) // 2, limit):
            return found.end()
    return limit


def _clip(entities: Iterable[Entity], start: int, stop: int) -> Iterator[Entity]:
    """The entities' shares of the span, with offsets that count from its start."""
    for entity in entities:
        first, end = max(entity.offset, start), min(entity.end, stop)
        if first < end:
            yield replace(entity, offset=first - start, length=end - first)
