"""Digests: what a model made of stretches of a place, kept so that each is read only once.

They lie side by side. Two overlap only where a reader could not use the older one, such as a
newcomer whose joining it spans.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

from tuppence.archive.database import Database
from tuppence.archive.keys import LOWEST_ID, between
from tuppence.archive.talk.messages import HERE
from tuppence.context.digest import Point
from tuppence.core.chat import IdRange, Place

POINTS = TypeAdapter(list[Point])


class Digest(NamedTuple):
    id: int
    covers: IdRange
    points: list[Point]
    is_cut_off: bool = False  # the model had more to say


def add(
    db: Database, place: Place, ids: IdRange, messages: int, points: list[Point], is_cut_off: bool
) -> None:
    db.insert(
        "digests", None, *place, *ids, messages, POINTS.dump_json(points).decode(), is_cut_off
    )


def overlapping(db: Database, place: Place, ids: IdRange, since: int) -> list[Digest]:
    """The digests of these messages that read nothing before `since`, and lack no later import."""
    count = f"SELECT count(*) FROM visible WHERE {HERE} AND {between('first', 'last')}"
    condition = f"last >= :first AND first BETWEEN :since AND :last AND messages = ({count})"
    return _select(db, place, condition, since=since, **ids._asdict())


def after(
    db: Database, place: Place, since: int, *, digest: int = 0, message: int = LOWEST_ID
) -> list[Digest]:
    """The digests after another or beyond a message, that read nothing before `since`."""
    condition = "id > :digest AND last > :message AND first >= :since"
    return _select(db, place, condition, digest=digest, message=message, since=since)


def all_stored(db: Database, digests: Sequence[Digest]) -> bool:
    """Whether none has been discarded since they were fetched."""
    return all(db.value("SELECT 1 FROM digests WHERE id = ?", (one.id,)) for one in digests)


def remove_through(db: Database, place: Place, message: int) -> None:
    db.run("DELETE FROM digests WHERE (chat, topic) = (?, ?) AND first <= ?", (*place, message))


def _select(db: Database, place: Place, condition: str, **values: int) -> list[Digest]:
    query = f"SELECT id, first, last, points, is_cut_off FROM digests WHERE {HERE} AND {condition}"
    rows = db.rows(f"{query} ORDER BY id", place._asdict() | values)
    return [
        Digest(id, IdRange(first, last), POINTS.validate_json(points), is_cut_off)
        for id, first, last, points, is_cut_off in rows
    ]
