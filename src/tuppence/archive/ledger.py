"""Every paid call, and the sums that the caps are checked against."""

from collections.abc import Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from tuppence.archive.database import Database, sql_list
from tuppence.archive.erasing.redos import Redo
from tuppence.core.chat import ConversationId
from tuppence.models.types import Failure, Metered, Usage

DEPLOYMENT = 0
"""Stands for all chats together."""

OUTAGES = (Failure.TRANSIENT, Failure.NO_MONEY, Failure.BAD_KEY)
# What an outage or a restart may have cost counts against the deployment and the chat. It is no
# member's doing.
NOBODYS_DOING = ("pending", "interrupted", *OUTAGES)
SOMEBODYS_DOING = f"outcome NOT IN {sql_list(NOBODYS_DOING)}"
NO_OUTAGE = f"outcome NOT IN {sql_list(OUTAGES)}"

TOKEN_COLUMNS = "fresh", "cached", "written", "output", "reasoning"


class CallPurpose(StrEnum):
    REPLY = "reply"
    UNPROMPTED = "unprompted"
    WARMING = "warming"  # a repeat of the last request, which keeps it in the cache
    SUMMARY = "summary"
    DECIDER = "decider"
    VISION = "vision"
    TRANSCRIPTION = "transcription"
    IMAGE = "image"
    SEARCH = "search"
    EMBEDDING = "embedding"
    TASK = "task"
    RECOVERY = "recovery"
    DOCTOR = "doctor"
    TRIAL = "trial"  # of a model or a persona, by an owner


class Charge(NamedTuple):
    """What a call is for, and whose caps it counts against."""

    purpose: CallPurpose
    conversation: ConversationId | None = None
    payers: Mapping[int, float] = MappingProxyType({})  # each member's share; they add up to 1
    turn: int | None = None
    turn_cap: float | None = None  # None: the configured `per_turn`
    makes: Redo | None = None  # If a member had it discarded, they pay in the payers' place.

    @property
    def chat(self) -> int | None:
        return self.conversation.chat if self.conversation else None

    @property
    def main_payer(self) -> int | None:
        return max(self.payers, key=self.payers.__getitem__, default=None)


class Position(NamedTuple):
    """Where in its conversation a request stands."""

    epoch: int | None = None
    steps: int | None = None
    expected: int = 0  # tokens shared with the request before


def reserve(
    db: Database,
    at: float,
    day: str,
    model: Metered,
    charge: Charge,
    position: Position,
    dollars: float,
) -> int:
    """Enters a call at its worst-case cost, and returns its row."""
    call = db.insert(
        "calls",
        at=at,
        day=day,
        purpose=charge.purpose,
        model=model.name,
        account=model.account,
        member=charge.main_payer,
        turn=charge.turn,
        dollars=dollars,
        **position._asdict(),
        **charge.conversation._asdict() if charge.conversation else {},
    )
    return int(call)


def settle(
    db: Database, call: int, outcome: str, usage: Usage, latency: float, dollars: float
) -> None:
    """Replaces a call's worst case with what it really cost."""
    tokens = {name: getattr(usage, name) for name in TOKEN_COLUMNS}
    db.update("calls", call, outcome=outcome, latency=latency, dollars=dollars, **tokens)


def call_before(db: Database, call: int, since: float) -> tuple[int, int] | None:
    """The epoch and the prompt's tokens of the last accepted request in a call's conversation."""
    return db.row(
        "SELECT last.epoch, last.fresh + coalesce(last.cached, 0) + last.written "
        "FROM calls this CROSS JOIN calls last USING (bot, chat, topic) WHERE this.id = ?1 "
        "AND last.id < ?1 AND last.at >= ?2 AND last.epoch AND last.outcome = 'ok' "
        "ORDER BY last.at DESC LIMIT 1",
        (call, since),
    )


def charge_member(
    db: Database, member: int, at: float, dollars: float, turn: int | None = None
) -> None:
    """Books dollars to a member's hourly share. `turn` is one that worked for them."""
    db.insert("shares", member, at, dollars, turn)


def move_turn(db: Database, turn: int, member: int) -> None:
    db.run("UPDATE shares SET member = ?, turn = NULL WHERE turn = ?", (member, turn))


def prune_shares(db: Database, before: float) -> None:
    db.run("DELETE FROM shares WHERE at < ?", (before,))


def explain_miss(db: Database, call: int, why: str, extra: float | None) -> None:
    """Notes why a call missed the cache, and the dollars that a hit would have saved."""
    db.run("UPDATE calls SET miss = ?, extra = min(?, dollars) WHERE id = ?", (why, extra, call))


def spent(db: Database, chat: int, first_day: str) -> float:
    query = "SELECT total(dollars) FROM spent WHERE chat = ? AND day >= ?"
    return float(db.value(query, (chat, first_day)))


def spent_by_member(db: Database, member: int, since: float) -> float:
    query = "SELECT total(dollars) FROM shares WHERE member = ? AND at > ?"
    return float(db.value(query, (member, since)))


def turns_for_member(db: Database, member: int, since: float) -> int:
    query = "SELECT count(DISTINCT turn) FROM shares WHERE member = ? AND at > ?"
    return int(db.value(query, (member, since)))


def spent_in_turn(db: Database, turn: int) -> float:
    query = f"SELECT total(dollars) FROM calls WHERE turn = ? AND {SOMEBODYS_DOING}"
    return float(db.value(query, (turn,)))


def calls_in_turn(db: Database, turn: int, purpose: CallPurpose) -> int:
    query = f"SELECT count(*) FROM calls WHERE turn = ? AND purpose = ? AND {NO_OUTAGE}"
    return int(db.value(query, (turn, purpose)))


def times_of_turn_calls(db: Database, conversation: ConversationId, most: int) -> list[float]:
    """When the conversation's turns last called the model, oldest first."""
    query = (
        "SELECT at FROM calls WHERE (bot, chat, topic) = (?, ?, ?) AND purpose IN (?, ?) "
        "AND outcome = 'ok' ORDER BY at DESC LIMIT ?"
    )
    return db.column(query, (*conversation, CallPurpose.REPLY, CallPurpose.UNPROMPTED, most))[::-1]


def calls_to(db: Database, model: Metered, since: float) -> int:
    """How many calls the model's account has taken. Calls of older formats name no account."""
    query = (
        "SELECT count(*) FROM calls WHERE at >= ? AND coalesce(account, model) IN (?, ?) "
        f"AND {NO_OUTAGE}"
    )
    return int(db.value(query, (since, model.account, model.name)))


def top_up(db: Database, period: str, alert: str, chat: int, dollars: float) -> bool:
    """Adds to a cap for one day or month. False if this alert has had a top-up."""
    return bool(db.insert("top_ups", period, alert, chat, dollars, on_conflict="IGNORE"))


def topped_up(db: Database, periods: str, chat: int) -> float:
    """The dollars that owners have added for the periods that match a pattern."""
    query = f"SELECT total(dollars) FROM top_ups WHERE period GLOB ? AND ? IN ({DEPLOYMENT}, chat)"
    return float(db.value(query, (periods, chat)))
