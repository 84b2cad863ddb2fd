"""Every paid call, and the sums that the caps are checked against."""

from collections.abc import Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from tuppence.archive.conversations import IN_CONVERSATION
from tuppence.archive.database import Database, sql_list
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
    query = (
        "INSERT INTO calls (at, day, purpose, model, account, bot, chat, topic, member, turn, "
        "epoch, steps, expected, dollars) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
        "RETURNING id"
    )
    what = at, day, charge.purpose, model.name, model.account
    where = charge.conversation or (None, None, None)
    return int(db.value(query, (*what, *where, charge.main_payer, charge.turn, *position, dollars)))


def settle(
    db: Database, call: int, outcome: str, usage: Usage, latency: float, dollars: float
) -> None:
    """Replaces a call's worst case with what it really cost."""
    tokens = usage.fresh, usage.cached, usage.written, usage.output, usage.reasoning
    db.run(
        "UPDATE calls SET (outcome, fresh, cached, written, output, reasoning, latency, dollars) "
        "= (?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?",
        (outcome, *tokens, latency, dollars, call),
    )


def charge_member(
    db: Database, member: int, at: float, dollars: float, replying_turn: int | None = None
) -> None:
    db.run("INSERT INTO shares VALUES (?, ?, ?, ?)", (member, at, dollars, replying_turn))


def prepay(db: Database, conversation: ConversationId, dollars: float) -> None:
    """Notes that a member was charged this much for ending the conversation's epoch."""
    query = f"UPDATE conversations SET prepaid = prepaid + ? WHERE {IN_CONVERSATION}"
    db.run(query, (dollars, *conversation))


def take_prepaid(db: Database, conversation: ConversationId) -> float:
    """What has been paid towards the conversation's next reply. It can be taken once."""
    query = f"SELECT prepaid FROM conversations WHERE {IN_CONVERSATION}"
    if dollars := float(db.value(query, conversation) or 0):
        prepay(db, conversation, -dollars)
    return dollars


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


def has_had_replies(db: Database, member: int, since: float, turns: int) -> bool:
    """Whether a model has worked for this member in at least so many turns."""
    rows = "FROM shares WHERE member = ? AND at > ?"
    # The first count is much quicker, and nearly always settles it.
    counts = f"SELECT count(*) {rows}", f"SELECT count(DISTINCT turn) {rows}"
    return all(db.value(count, (member, since)) >= turns for count in counts)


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
    rows = db.rows(query, (*conversation, CallPurpose.REPLY, CallPurpose.UNPROMPTED, most))
    return [at for (at,) in reversed(rows)]


def calls_to(db: Database, model: Metered, since: float) -> int:
    """How many calls the model's account has taken. Calls of older formats name no account."""
    query = (
        "SELECT count(*) FROM calls WHERE at >= ? AND coalesce(account, model) IN (?, ?) "
        f"AND {NO_OUTAGE}"
    )
    return int(db.value(query, (since, model.account, model.name)))
