"""Works out which stored digests serve a period, and which stretches are still to be read."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from tuppence.archive.digests import Digest
from tuppence.archive.periods import Entry
from tuppence.context.digest import MOST_LINES
from tuppence.core.chat import IdRange

BYTES_A_TOKEN = 3
LINE_FRAMING = 5  # tokens

Stretch = Sequence[Entry]


class Plan(NamedTuple):
    stored: list[Digest]
    unread: list[Stretch]  # oldest first; each fits one request


def plan(entries: Sequence[Entry], digests: Sequence[Digest], tokens: int) -> Plan:
    """Covers the messages with as few stored digests as it can, and cuts up the rest.

    A digest serves if the period holds at least half of it. With less, too few of its points
    would be about the period.
    """
    spans = []
    for digest in digests:
        held = span(entries, digest.covers)
        if 2 * (held.stop - held.start) >= digest.messages:
            spans.append((held.start, held.stop, digest))
    found = Plan([], [])
    covered = 0
    for start, stop, digest in sorted(spans, key=lambda each: (each[0], -each[1])):
        if stop > covered:
            found.unread.extend(_stretches(entries[covered:start], tokens))
            found.stored.append(digest)
            covered = stop
    found.unread.extend(_stretches(entries[covered:], tokens))
    return found


def span(entries: Sequence[Entry], ids: IdRange) -> slice:
    """Where these messages lie among the entries."""
    by_id = attrgetter("id")
    start = bisect_left(entries, ids.first, key=by_id)
    return slice(start, bisect_right(entries, ids.last, key=by_id))


def _stretches(entries: Sequence[Entry], tokens: int) -> Iterator[Stretch]:
    start = 0
    used = 0
    for position, entry in enumerate(entries):
        size = entry.bytes // BYTES_A_TOKEN + LINE_FRAMING
        if position > start and (used + size > tokens or position - start == MOST_LINES):
            yield entries[start:position]
            start = position
            used = 0
        used += size
    if entries:
        yield entries[start:]
