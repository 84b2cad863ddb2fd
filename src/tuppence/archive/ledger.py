"""Every paid call, and the sums that the caps are checked against."""

from enum import StrEnum
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.core.chat import ConversationId
from tuppence.models.types import Usage

DEPLOYMENT = 0
"""Stands for all chats together."""

OUTAGES = "'transient', 'no money', 'bad key'"
# What an outage or a restart may have cost counts against the deployment and the chat, but is no member's doing.
COMPLETED = f"outcome NOT IN ('pending', 'interrupted', {OUTAGES})"


class CallPurpose(StrEnum):
    REPLY = "reply"
    UNPROMPTED = "unprompted"
    SUMMARY = "summary"
    DECIDER = "decider"
    VISION = "vision"
    TRANSCRIPTION = "transcription"
    IMAGE = "image"
    SEARCH = "search"
    TASK = "task"
    RECOVERY = "recovery"
    DOCTOR = "doctor"


class Charge(NamedTuple):
    """What a call is for, and whose caps it counts against."""

    purpose: CallPurpose
    conversation: ConversationId | None = None
    member: int | None = None
    turn: int | None = None
    turn_cap: float | None = None  # None: the configured `per_turn`


class Position(NamedTuple):
    """Where in its conversation a request stands."""

    epoch: int | None = None
    steps: int | None = None
    expected: int = 0  # tokens shared with the request before


def reserve(
    db: Database,
    at: float,
    day: str,
    model: str,
    charge: Charge,
    position: Position,
    dollars: float,
) -> int:
    query = (
        "INSERT INTO calls (at, day, purpose, model, bot, chat, topic, member, turn, epoch, steps, expected, dollars) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id"
    )
    conversation = charge.conversation or (None, None, None)
    return int(
        db.value(
            query,
            (
                at,
                day,
                charge.purpose,
                model,
                *conversation,
                charge.member,
                charge.turn,
                *position,
                dollars,
            ),
        )
    )


def settle(
    db: Database, call: int, outcome: str, usage: Usage, latency: float, dollars: float
) -> None:
    db.run(
        "UPDATE calls SET (outcome, fresh, cached, written, output, reasoning, latency, dollars) "
        "= (?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?",
        (
            outcome,
            usage.fresh,
            usage.cached,
            usage.written,
            usage.output,
            usage.reasoning,
            latency,
            dollars,
            call,
        ),
    )


def explain_miss(db: Database, call: int, why: str) -> None:
    db.run("UPDATE calls SET miss = ? WHERE id = ?", (why, call))


def spent(db: Database, chat: int, first_day: str) -> float:
    return float(
        db.value("SELECT total(dollars) FROM spent WHERE chat = ? AND day >= ?", (chat, first_day))
    )


def has_spent(db: Database, member: int, since: float, dollars: float) -> bool:
    """The first sum reads the index alone, and nearly always settles it."""
    query = "SELECT total(dollars) FROM calls WHERE member = ? AND at > ?"
    return all(
        db.value(each, (member, since)) >= dollars for each in (query, f"{query} AND {COMPLETED}")
    )


def spent_in_turn(db: Database, turn: int) -> float:
    return float(
        db.value(f"SELECT total(dollars) FROM calls WHERE turn = ? AND {COMPLETED}", (turn,))
    )


def calls_in_turn(db: Database, turn: int, purpose: CallPurpose) -> int:
    return int(
        db.value("SELECT count(*) FROM calls WHERE turn = ? AND purpose = ?", (turn, purpose))
    )


def calls_to(db: Database, model: str, since: float) -> int:
    query = f"SELECT count(*) FROM calls WHERE at >= ? AND model = ? AND outcome NOT IN ({OUTAGES})"
    return int(db.value(query, (since, model)))
