"""Digests: what a model made of stretches of a chat, kept so that each is read only once."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

from tuppence.archive.database import Database
from tuppence.archive.messages import HERE
from tuppence.archive.periods import IN_RANGE
from tuppence.context.digest import Point
from tuppence.core.chat import IdRange, Place

POINTS = TypeAdapter(list[Point])


class Digest(NamedTuple):
    covers: IdRange
    messages: int
    points: list[Point]
    is_cut_off: bool  # the model had more to say
    id: int = 0


def add(db: Database, place: Place, digest: Digest) -> Digest:
    """Stores a digest, and returns it with its id."""
    points = POINTS.dump_json(digest.points).decode()
    row = (*place, *digest.covers, digest.messages, points, digest.is_cut_off)
    query = "INSERT INTO digests VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING id"
    return digest._replace(id=db.value(query, row))


def overlapping(db: Database, place: Place, ids: IdRange) -> list[Digest]:
    """The digests that cover some of these messages, and to whose stretch nothing was added."""
    values = place._asdict() | ids._asdict()
    query = f"SELECT * FROM digests WHERE {HERE} AND last >= :first AND first <= :last"
    count = f"SELECT count(*) FROM visible WHERE {HERE} AND {IN_RANGE}"
    return [
        Digest(
            covers=IdRange(row["first"], row["last"]),
            messages=row["messages"],
            points=POINTS.validate_json(row["points"]),
            is_cut_off=bool(row["is_cut_off"]),
            id=row["id"],
        )
        for row in db.rows(query, values)
        if db.value(count, dict(row)) == row["messages"]
    ]


def still_stored(db: Database, digests: Sequence[Digest]) -> list[Digest]:
    """The digests among these that have not been discarded since they were fetched."""
    query = "SELECT id FROM digests WHERE id IN (SELECT value FROM json_each(?))"
    stored = {id for (id,) in db.rows(query, (str([digest.id for digest in digests]),))}
    return [digest for digest in digests if digest.id in stored]


def discard(db: Database, place: Place, gone: Collection[int]) -> None:
    """Deletes the digests that cover any of these messages. Only `services.forgetting` uses it."""
    ids = sorted(gone)
    query = "SELECT id, first, last FROM digests WHERE (chat, topic) = (?, ?) AND last >= ?"
    for digest, first, last in db.rows(query, (*place, ids[0])):
        if IdRange(first, last).holds_any(ids):
            db.run("DELETE FROM digests WHERE id = ?", (digest,))
