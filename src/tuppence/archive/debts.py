"""What the bots owe an answer to."""

from collections.abc import Iterable
from typing import NamedTuple

from tuppence.archive.conversations import AT_SEAT
from tuppence.archive.database import Database
from tuppence.core.chat import HOUR, Seat

LIFETIME = HOUR


class Debt(NamedTuple):
    id: int
    member: int
    date: float
    message: int | None
    note: str | None  # in place of a message: a reminder or a task's result
    epoch: int | None  # the epoch that has shown it to the model
    turn: int | None  # the last turn that took it up


def add(
    db: Database, seat: Seat, member: int, date: float, *, message: int | None = None, note: str | None = None
) -> None:
    db.run(
        "INSERT INTO debts (bot, chat, topic, member, date, message, note) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (*seat, member, date, message, note),
    )


def owed(db: Database, seat: Seat) -> list[Debt]:
    rows = db.rows(f"SELECT id, member, date, message, note, epoch, turn FROM debts WHERE {AT_SEAT} ORDER BY id", seat)
    return [Debt(*row) for row in rows]


def seats(db: Database) -> list[Seat]:
    return [Seat(*row) for row in db.rows("SELECT DISTINCT bot, chat, topic FROM debts")]


def assign(db: Database, debts: Iterable[Debt], epoch: int, turn: int) -> None:
    for debt in debts:
        db.run("UPDATE debts SET epoch = ?, turn = ? WHERE id = ?", (epoch, turn, debt.id))


def settle(db: Database, turn: int) -> None:
    db.run("DELETE FROM debts WHERE turn = ?", (turn,))


def write_off(db: Database, debt: Debt) -> None:
    db.run("DELETE FROM debts WHERE id = ?", (debt.id,))
