"""The talk around some messages, laid out in a row so that a score can spread along it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import add
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.searching.search import FITS_THE_FILTERS, Query
from tuppence.archive.searching.stretches import key_of_id_zero

REACH = 24  # lines on either side for which a word still counts
READ = 20  # lines that are read on either side of a promising one
MOST_PASSAGES = 50
MOST_REPLIES = 100

LINE = (
    "key, topic, sender, date, key - id + reply_to, "
    f"length(CAST(text AS BLOB)) + coalesce(length(description), 0), {FITS_THE_FILTERS}"
)
IN_ITS_TOPIC = "chat = :chat AND topic = (SELECT topic FROM visible WHERE key = :key)"
UP_TO = (
    f"SELECT {LINE} FROM visible WHERE {IN_ITS_TOPIC} AND key < :key ORDER BY key DESC LIMIT {READ}"
)
FROM = (
    f"SELECT {LINE} FROM visible WHERE {IN_ITS_TOPIC} AND key >= :key ORDER BY key LIMIT {READ + 1}"
)
LINKED = f"""
    SELECT {LINE} FROM visible WHERE key IN (SELECT value FROM json_each(:parents))
    UNION ALL
    SELECT {LINE} FROM visible
    WHERE chat = :chat AND reply_to IN (SELECT value FROM json_each(:ids))
    LIMIT {MOST_REPLIES}
"""


class Line(NamedTuple):
    """What ranking needs to know of a visible message."""

    key: int
    topic: int
    sender: int
    date: int
    parent: int | None  # the key of what it replies to
    length: int
    fits: bool  # the query's filters; if not, it still lends its words to its neighbours


class Passages:
    def __init__(self, runs: Iterable[Sequence[Line]]) -> None:
        """Each run is unbroken talk in one topic. Runs are set far enough apart not to touch."""
        self.lines: dict[int, Line] = {}
        self._places: dict[int, int] = {}
        self._size = REACH
        for run in runs:
            keys = [line.key for line in run]
            self.lines.update(zip(keys, run, strict=True))
            self._places.update(zip(keys, range(self._size, self._size + len(run)), strict=True))
            self._size += len(run) + REACH

    def blank(self) -> list[float]:
        """A score of nothing for each place in the row."""
        return [0.0] * self._size

    def by_key(self, scores: list[float]) -> dict[int, float]:
        return {key: scores[place] for key, place in self._places.items() if scores[place]}

    def near(self, keys: Iterable[int], lines: int) -> set[int]:
        """The keys of the messages within so many lines of any of these."""
        places = {self._places[key] + step for key in keys for step in range(-lines, lines + 1)}
        return {key for key, place in self._places.items() if place in places}

    def spread(self, scores: list[float], own: Mapping[int, float], shape: list[float]) -> None:
        """Adds `own` to those messages, and `shape` around them; only the nearest one counts.

        `shape` has a value for each line from REACH before a message to REACH after it.
        """
        hits = sorted((self._places[key], score) for key, score in own.items())
        start = 0
        for (place, score), (following, _) in zip(
            hits, [*hits[1:], (2 * self._size, 0)], strict=False
        ):
            start = max(start, place - REACH)
            end = min(place + REACH, (place + following) // 2) + 1
            piece = shape[start - place + REACH : end - place + REACH]
            piece[place - start] = score
            scores[start:end] = map(add, scores[start:end], piece)
            start = end

    def strongest(self, strengths: Mapping[int, float], shape: list[float]) -> list[float]:
        """Scores in which each place has the most that `shape` gives it around any such message."""
        scores = self.blank()
        for key in strengths.keys() & self._places.keys():
            around = slice(self._places[key] - REACH, self._places[key] + REACH + 1)
            scores[around] = map(max, scores[around], (strengths[key] * each for each in shape))
        return scores


def read_around(
    db: Database,
    chat: int,
    query: Query,
    seeds: Sequence[int],
    skipped: Collection[int],
    extra: int,
) -> Passages:
    """The lines around the first of these keys, and those that replies link to them.

    It reads MOST_PASSAGES and `extra` more, without the keys in `skipped`.
    """
    parameters = {**query.filters, "chat": chat}
    runs: list[list[Line]] = []
    well_inside: set[int] = set()
    for key in seeds:
        if key not in well_inside and len(runs) < MOST_PASSAGES + extra:
            rows = db.rows(UP_TO, {**parameters, "key": key})[::-1]
            rows += db.rows(FROM, {**parameters, "key": key})
            run = [Line._make(row) for row in rows if row[0] not in skipped]
            well_inside.update(line.key for line in run[READ // 2 : -READ // 2])
            runs.append(run)
    runs = _joined(runs)
    lines = {line.key: line for run in runs for line in run}
    seeds = [key for key in seeds if key in lines][:MOST_REPLIES]
    linked = db.rows(
        LINKED,
        {
            **parameters,
            "parents": str([lines[key].parent or 0 for key in seeds]),
            "ids": str([key - key_of_id_zero(key) for key in seeds]),
        },
    )
    far = {row[0]: Line._make(row) for row in linked if row[0] not in lines}
    return Passages([*runs, *([line] for key, line in far.items() if key not in skipped)])


def _joined(runs: list[list[Line]]) -> list[list[Line]]:
    """Joins the runs that overlap."""
    joined: list[list[Line]] = []
    for run in sorted(filter(None, runs), key=lambda run: (run[0].topic, run[0].key)):
        last = joined[-1][-1] if joined else None
        if last and last.topic == run[0].topic and run[0].key <= last.key:
            joined[-1] += [line for line in run if line.key > last.key]
        else:
            joined.append(run)
    return joined
