"""Dollars that an owner has added to a cap for one day or month."""

from typing import NamedTuple

from tuppence.archive.database import Database


class TopUp(NamedTuple):
    period: str
    chat: int
    dollars: float


def add(db: Database, alert: str, top_up: TopUp) -> bool:
    """Stores a top-up. False if this alert has had one."""
    insert = "INSERT OR IGNORE INTO top_ups (alert, period, chat, dollars) VALUES (?, ?, ?, ?)"
    return db.run(insert, (alert, *top_up)).rowcount > 0


def during(db: Database, month: str) -> list[TopUp]:
    """The top-ups for a month, and for its days."""
    query = "SELECT period, chat, dollars FROM top_ups WHERE period >= ?"
    return [TopUp(*row) for row in db.rows(query, (month,))]
