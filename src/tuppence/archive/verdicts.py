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
    COMMAND = "command"
    OLD = "old"
    LOW_SCORE = "low score"
    OFF_HOURS = "off hours"
    COOLDOWN = "cooldown"
    BUSY = "busy"
    TALKATIVE = "talkative"
    SAVING = "saving"
    DECIDER_FAILED = "decider failed"
    BELOW_THRESHOLD = "below threshold"
    SAME_BURST = "same burst"  # another message of its burst stands for it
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
    query = f"SELECT message FROM verdicts WHERE chat = ? AND message >= ? AND bot = ? AND {_one_of(LAPSED)}"
    return {row[0] for row in db.rows(query, (chat, oldest, bot))}


def answers_to_bots(db: Database, chat: int, since: float, most: int) -> int:
    """How many of the last `most` addressed messages came from other bots, not long ago."""
    query = (
        f"SELECT count(*) FROM (SELECT message, at FROM verdicts WHERE chat = :chat AND {_one_of(ADDRESSED)} "
        f"ORDER BY message DESC LIMIT :most) JOIN messages ON key = {KEY_OF_ID_ZERO} + message "
        "WHERE kind = 'bot' AND at > :since"
    )
    return int(db.value(query, {"chat": chat, "since": since, "most": most}))


def last_joined(db: Database, chat: int, most: int) -> list[tuple[int, float]]:
    """The messages on which a bot last spoke unprompted, is about to, or would have in shadow mode; and when."""
    query = (
        "SELECT message, v.at FROM verdicts v INDEXED BY verdicts_to_join LEFT JOIN turns t ON t.id = v.turn "
        f"WHERE v.chat = ? AND {_one_of((Reason.JOINED, Reason.SHADOW))} AND (t.outcome IS NULL OR t.posts) "
        "ORDER BY message DESC LIMIT ?"
    )
    return [(message, at) for message, at in db.rows(query, (chat, most))]


def _one_of(reasons: Iterable[Reason]) -> str:
    return f"reason IN ({', '.join(repr(reason.value) for reason in reasons)})"
