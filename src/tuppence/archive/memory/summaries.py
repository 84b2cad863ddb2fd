"""A place's summary, which its bots share: the newest merge, and the digests written after it.

Older merges are kept. When one goes with a message, the one before it takes over.
"""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.keys import LOWEST_ID
from tuppence.archive.memory import digests
from tuppence.archive.memory.digests import POINTS, Digest
from tuppence.archive.memory.periods import NO_MESSAGES
from tuppence.context.digest import Point, in_order, most_lasting, size
from tuppence.context.line_index import LineIndex
from tuppence.core.chat import IdRange, Place

SHOWN_TOKENS = 550  # Every cold turn pays for them in full.
LEAST_LOOSE_TOKENS = 200  # of those, however long the merge is
HERE = "(chat, topic) = (?, ?)"


class Progress(NamedTuple):
    """How far a summary has got. When a digest goes, a trigger sets it back."""

    since: int = LOWEST_ID  # It never reads a message before this id.
    through: int = LOWEST_ID  # Up to this id, all is read or given up.
    lost: int = 0  # stretches that have been discarded since then


class Summary(NamedTuple):
    merges: list[Digest]  # one or none. Its id is that of the newest digest in it.
    loose: list[Digest]

    @property
    def covers(self) -> IdRange:
        ends = [id for digest in self.merges + self.loose for id in digest.covers]
        return IdRange(min(ends), max(ends)) if ends else NO_MESSAGES

    @property
    def merged_points(self) -> list[Point]:
        return [point for merge in self.merges for point in merge.points]

    @property
    def loose_points(self) -> list[Point]:
        return [point for one in self.loose for point in one.points if point.kind != "quote"]

    def sentences(self, before: int | None) -> list[str]:
        """What a bot is told, if it has the messages from `before` on word for word."""
        loose = [
            point
            for point in in_order(self.loose_points)
            if not point.source or before is None or point.source.id < before
        ]
        room = max(SHOWN_TOKENS - size(self.merged_points), LEAST_LOOSE_TOKENS)
        return [point.text for point in self.merged_points + most_lasting(loose, room)]


def get(db: Database, place: Place) -> Summary:
    query = f"SELECT digest, since, through, points FROM summaries WHERE {HERE}"
    merges = [
        Digest(id, IdRange(first, last), POINTS.validate_json(points))
        for id, first, last, points in db.rows(f"{query} ORDER BY digest DESC LIMIT 1", place)
    ]
    newest = merges[0].id if merges else 0
    return Summary(merges, digests.after(db, place, progress(db, place).since, digest=newest))


def show(db: Database, place: Place, index: LineIndex, before: int | None) -> list[str]:
    """The summary's sentences for an epoch, which must then end with anything behind them."""
    summary = get(db, place)
    if sentences := summary.sentences(before):
        index.add_summarised(summary.covers)
    return sentences


def add_merge(db: Database, place: Place, merge: Digest) -> None:
    db.insert("summaries", *place, merge.id, *merge.covers, POINTS.dump_json(merge.points).decode())


def progress(db: Database, place: Place) -> Progress:
    row = db.row(f"SELECT since, through, lost FROM summary_progress WHERE {HERE}", place)
    return Progress(*row or ())


def set_progress(db: Database, place: Place, new: Progress) -> None:
    db.insert("summary_progress", *place, *new, on_conflict="REPLACE")


def start_after(db: Database, place: Place, message: int) -> None:
    """Deletes all that was made from the messages up to this one. No summary reads them again."""
    digests.remove_through(db, place, message)
    db.run(f"DELETE FROM summaries WHERE {HERE} AND since <= ?", (*place, message))
    since = max(progress(db, place).since, message + 1)
    set_progress(db, place, Progress(since, since - 1))
