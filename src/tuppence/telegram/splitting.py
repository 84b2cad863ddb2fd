"""Splits long text into messages that Telegram takes. Only the white space at a cut is lost."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from tuppence.core.messenger import Entity, Text
from tuppence.telegram.utf16 import narrow, widen

MOST_UNITS = 4096
MOST_ENTITIES = 100
# Where to cut, the best first.
BREAKS = (
    ("\n\n",),
    ("\n",),
    (". ", "? ", "! ", "。", "？", "！"),
    (" ", "\t", "，", "、"),
)
FIRST_LINE = re.compile(r"^[^\S\n]*+\S|\S", re.MULTILINE)  # with its indentation


def split(whole: Text) -> list[Text]:
    """Cuts a text into parts that fit. Its entities must be in order of offset."""
    text = widen(narrow(whole.text)).rstrip()
    pending = deque(whole.entities)
    parts = []
    start = 0
    while line := FIRST_LINE.search(text, start):
        start = line.start()
        stop = _cut(text, start, _furthest(pending, start))
        piece = text[start:stop].rstrip()
        inside = []
        while pending and pending[0].offset < stop:
            inside.append(pending.popleft())
        pending.extendleft(each for each in reversed(inside) if each.offset + each.length > stop)
        if piece:
            parts.append(Text(narrow(piece), _clip(inside, start, start + len(piece))))
        start = stop
    return parts


def _furthest(entities: Iterable[Entity], start: int) -> int:
    """How far a part that begins at `start` may reach.

    Links' addresses count as text, so that the part still fits if they must be spelled out.
    """
    limit = start + MOST_UNITS
    for count, entity in enumerate(entities):
        address = len(widen(f" ({entity.url})")) if entity.url else 0
        if count == MOST_ENTITIES or entity.offset >= limit - address:
            return min(limit, entity.offset)
        limit -= address
    return limit


def _cut(text: str, start: int, limit: int) -> int:
    """Picks the best break in the second half of the span. It never splits a surrogate pair."""
    if limit >= len(text):
        return len(text)
    for marks in BREAKS:
        ends = [
            at + len(mark)
            for mark in marks
            if (at := text.rfind(mark, (start + limit) // 2, limit)) >= 0
        ]
        if ends:
            return max(ends)
    return limit - 1 if "\udc00" <= text[limit] <= "\udfff" else limit


def _clip(entities: list[Entity], start: int, stop: int) -> tuple[Entity, ...]:
    """The entities' shares of the span, with offsets that count from its start."""
    clipped = []
    for entity in entities:
        first = max(entity.offset, start)
        end = min(entity.offset + entity.length, stop)
        if first < end:
            clipped.append(replace(entity, offset=first - start, length=end - first))
    return tuple(clipped)
