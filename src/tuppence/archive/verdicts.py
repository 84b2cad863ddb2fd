"""Why a bot woke or slept, message by message."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.messages import KEY_OF_ID_ZERO


class Reason(StrEnum):
    # Addressed
    MENTION = "mention"
    REPLY = "reply"
    NAME = "name"
    PRIVATE = "private"
    # Addressed, and left unanswered
    STALE = "stale"
    CAPPED = "capped"
    PAUSED = "paused"
    MUTED = "muted"
    HIDDEN = "hidden"
    BOT_LOOP = "bot loop"
    FAILED = "failed"
    # Not addressed
    LOW_SCORE = "low score"
    OFF_HOURS = "off hours"
    COOLDOWN = "cooldown"
    BUSY = "busy"
    WAITING = "waiting"
    SAVING = "saving"
    DECIDER_FAILED = "decider failed"
    BELOW_THRESHOLD = "below threshold"
    SHADOW = "shadow"
    JOINED = "joined"


ADDRESSED = (Reason.MENTION, Reason.REPLY, Reason.NAME, Reason.PRIVATE)
LAPSED = (Reason.STALE, Reason.CAPPED, Reason.PAUSED, Reason.MUTED, Reason.BOT_LOOP, Reason.FAILED)


class Verdict(NamedTuple):
    chat: int
    message: int
    bot: int
    at: float
    reason: Reason
    score: float | None = None
    probability: float | None = None
    threshold: float | None = None
    dollars: float = 0
    turn: int | None = None


def put(db: Database, verdict: Verdict) -> None:
    db.run("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", verdict)


def on(db: Database, chat: int, message: int) -> list[Verdict]:
    rows = db.rows("SELECT * FROM verdicts WHERE chat = ? AND message = ?", (chat, message))
    return [Verdict(*row)._replace(reason=Reason(row["reason"])) for row in rows]


def revise(db: Database, chat: int, message: int, bot: int, reason: Reason) -> None:
    db.run("UPDATE verdicts SET reason = ? WHERE chat = ? AND message = ? AND bot = ?", (reason, chat, message, bot))


def link(db: Database, chat: int, messages: Iterable[int], bot: int, turn: int) -> None:
    for message in messages:
        db.run("UPDATE verdicts SET turn = ? WHERE chat = ? AND message = ? AND bot = ?", (turn, chat, message, bot))


def lapsed(db: Database, chat: int, bot: int, oldest: int) -> set[int]:
    """Messages from `oldest` on that addressed the bot and are not to be answered any more."""
    query = f"SELECT message FROM verdicts WHERE chat = ? AND message >= ? AND bot = ? AND reason IN ({_marks(LAPSED)})"
    return {row[0] for row in db.rows(query, (chat, oldest, bot, *LAPSED))}


def answers_to_bots(db: Database, chat: int, since: float, most: int) -> int:
    """How many of the last `most` addressed messages came from other bots, not long ago."""
    reasons = ", ".join(f"'{reason}'" for reason in ADDRESSED)
    query = (
        "SELECT count(*) FROM (SELECT message, at FROM verdicts "
        f"WHERE chat = :chat AND reason IN ({reasons}) ORDER BY message DESC LIMIT :most) "
        f"JOIN messages ON key = {KEY_OF_ID_ZERO} + message WHERE kind = 'bot' AND at > :since"
    )
    return int(db.value(query, {"chat": chat, "since": since, "most": most}))


def _marks(values: tuple[Reason, ...]) -> str:
    return ", ".join("?" * len(values))
