"""The talk around some messages, laid out in a row so that a score can spread along it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.searching.search import FITS_THE_FILTERS, IS_NEW, Query

REACH = 24  # lines on either side for which a word still counts
READ = 20  # lines that are read on either side of a promising one
MOST_REPLIES = 100

LINES = f"""
    SELECT topic, key, id, sender, date, key - id + reply_to,
        octet_length(text) + coalesce(length(description), 0), {FITS_THE_FILTERS}
    FROM visible WHERE {IS_NEW} AND
"""
ITS_TOPIC = f"(SELECT topic FROM visible WHERE key = :key AND {IS_NEW})"
IN_ITS_TOPIC = f"{LINES} chat = :chat AND topic = {ITS_TOPIC}"
BEFORE = f"{IN_ITS_TOPIC} AND key < :key ORDER BY key DESC LIMIT {READ}"
FROM = f"{IN_ITS_TOPIC} AND key >= :key ORDER BY key LIMIT {READ + 1}"
LINKED = f"""
    {LINES} key IN (SELECT value FROM json_each(:parents)) UNION ALL
    {LINES} chat = :chat AND reply_to IN (SELECT value FROM json_each(:ids)) LIMIT {MOST_REPLIES}
"""


class Line(NamedTuple):
    """What ranking needs to know of a visible message."""

    topic: int
    key: int
    id: int
    sender: int
    date: int
    parent: int | None  # the key of what it replies to
    length: int
    fits: bool  # the query's filters; if not, it still lends its words to its neighbours


class Passages:
    def __init__(self, db: Database, chat: int, query: Query, seeds: Sequence[int], most: int):
        """Reads at most so many passages around these keys, and what replies link to them."""
        self.lines: dict[int, Line] = {}
        unbroken: set[int] = set()  # the lines that follow the one before them in their topic
        well_inside: set[int] = set()
        for seed in seeds:
            if most and seed not in well_inside:
                values = vars(query) | {"chat": chat, "key": seed}
                keys = self._add(db.rows(BEFORE, values)[::-1] + db.rows(FROM, values))
                most -= bool(keys)
                unbroken.update(keys[1:])
                well_inside.update(keys[READ // 2 : -READ // 2])
        read = [self.lines[key] for key in seeds if key in self.lines][:MOST_REPLIES]
        links = {"parents": [line.parent for line in read], "ids": [line.id for line in read]}
        self._add(db.rows(LINKED, vars(query) | links | {"chat": chat}))

        self._places: dict[int, int] = {}
        self._end = 0
        for line in sorted(self.lines.values()):  # Passages are set too far apart to touch.
            self._end += 1 if line.key in unbroken else REACH + 1
            self._places[line.key] = self._end

    def spread(self, strengths: Mapping[int, float], shape: Sequence[float]) -> dict[int, float]:
        """Gives each line the most that it gets from any of these, by key.

        `shape` is what a line of strength 1, in its middle, gives to itself and its neighbours.
        """
        scores = [0.0] * (self._end + REACH + 1)
        for key, strength in strengths.items():
            if place := self._places.get(key):
                around = slice(place - len(shape) // 2, place + len(shape) // 2 + 1)
                scores[around] = map(max, scores[around], [strength * each for each in shape])
        return {key: scores[place] for key, place in self._places.items() if scores[place]}

    def _add(self, rows: Iterable[Sequence[object]]) -> list[int]:
        lines = {line.key: line for line in map(Line._make, rows)}
        self.lines |= lines
        return list(lines)
