"""Why a bot answered each message, or did not."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from tuppence.archive.database import Database, sql_list
from tuppence.archive.keys import key_of, key_range
from tuppence.archive.talk.messages import HERE, select
from tuppence.core.chat import Message, Place


class AttentionReason(StrEnum):
    # Addressed
    MENTION = "mention"
    REPLY = "reply"
    NAME = "name"
    PRIVATE = "private"
    FOLLOW_UP = "follow-up"
    HELP = "help"  # a question to the room, at a help desk
    # Addressed, and left unanswered
    STALE = "stale"
    CAPPED = "capped"
    PAUSED = "paused"
    MUTED = "muted"
    OFF = "off"
    HIDDEN = "hidden"
    BOT_LOOP = "bot loop"
    FAILED = "failed"
    # Not addressed
    COMMAND = "command"
    OLD = "old"
    LOW_SCORE = "low score"
    ASIDE = "aside"  # it was meant for another member
    TOO_SHORT = "too short"
    ANSWERED = "answered"  # already
    HUSHED = "hushed"
    OFF_HOURS = "off hours"
    COOLDOWN = "cooldown"
    UNWELCOME = "unwelcome"
    BUSY = "busy"
    TALKATIVE = "talkative"
    SAVING = "saving"
    DECIDER_FAILED = "decider failed"
    BELOW_THRESHOLD = "below threshold"
    SAME_BURST = "same burst"  # another message of its burst stands for it
    SHADOW = "shadow"
    JOINED = "joined"


ADDRESSED = (
    AttentionReason.MENTION,
    AttentionReason.REPLY,
    AttentionReason.NAME,
    AttentionReason.PRIVATE,
    AttentionReason.FOLLOW_UP,
    AttentionReason.HELP,
)
LAPSED = (
    AttentionReason.STALE,
    AttentionReason.CAPPED,
    AttentionReason.PAUSED,
    AttentionReason.MUTED,
    AttentionReason.OFF,
    AttentionReason.BOT_LOOP,
    AttentionReason.FAILED,
)
ASSENTED = (AttentionReason.JOINED, AttentionReason.SHADOW)
# A message with one of these is not judged again.
TAKEN = (*ADDRESSED, *LAPSED, *ASSENTED, AttentionReason.SAME_BURST)

THE_ONE = "(chat, message, bot) = (?, ?, ?)"
# The verdicts on which a bot joined in, is about to, or would have in shadow mode
JOINED = f"""
    FROM verdicts v INDEXED BY verdicts_to_join LEFT JOIN turns t ON t.id = v.turn
    WHERE v.chat = :chat AND reason IN {sql_list(ASSENTED)} AND (t.outcome IS NULL OR t.posts)"""


class AttentionVerdict(NamedTuple):
    chat: int
    message: int
    bot: int
    at: float
    reason: AttentionReason
    score: float | None = None
    probability: float | None = None
    threshold: float | None = None
    dollars: float = 0
    turn: int | None = None


def put(db: Database, verdict: AttentionVerdict) -> None:
    """Stores a verdict. It replaces the bot's earlier one on the message; their costs add up."""
    earlier = db.value(f"SELECT dollars FROM verdicts WHERE {THE_ONE}", verdict[:3]) or 0
    db.insert(
        "verdicts", *verdict._replace(dollars=earlier + verdict.dollars), on_conflict="REPLACE"
    )


def on(db: Database, chat: int, message: int) -> list[AttentionVerdict]:
    """Each bot's verdict on a message."""
    query = "SELECT * FROM verdicts WHERE chat = ? AND message = ?"
    found = db.records(AttentionVerdict, query, (chat, message))
    return [each._replace(reason=AttentionReason(each.reason)) for each in found]


def unjudged(db: Database, chat: int, since: int) -> list[Message]:
    """What was said to the room from about that time on, and has no verdict."""
    condition = (
        "key BETWEEN :first AND :last AND reply_to IS NULL "
        "AND id NOT IN (SELECT message FROM verdicts WHERE chat = :chat)"
    )
    return select(db, condition, chat=chat, **key_range(db, chat, since)._asdict())


def revise(db: Database, chat: int, message: int, bot: int, reason: AttentionReason) -> None:
    db.run(f"UPDATE verdicts SET reason = ? WHERE {THE_ONE}", (reason, chat, message, bot))


def link(db: Database, chat: int, messages: Iterable[int], bot: int, turn: int) -> None:
    """Records which turn took up these messages."""
    for message in messages:
        db.run(f"UPDATE verdicts SET turn = ? WHERE {THE_ONE}", (turn, chat, message, bot))


def lapsed(db: Database, chat: int, bot: int, oldest: int) -> set[int]:
    """Messages from `oldest` on that addressed the bot and are not to be answered any more."""
    query = (
        "SELECT message FROM verdicts WHERE chat = ? AND message >= ? AND bot = ? "
        f"AND reason IN {sql_list(LAPSED)}"
    )
    return set(db.column(query, (chat, oldest, bot)))


def answers_to_bots(db: Database, chat: int, since: float, most: int) -> int:
    """How many of the last `most` addressed messages came from other bots, after `since`."""
    addressed = (
        "SELECT message, at FROM verdicts WHERE chat = :chat "
        f"AND reason IN {sql_list(ADDRESSED)} ORDER BY message DESC LIMIT :most"
    )
    query = (
        f"SELECT count(*) FROM ({addressed}) JOIN messages ON key = {key_of('message')} "
        "WHERE kind = 'bot' AND at > :since"
    )
    return int(db.value(query, chat=chat, since=since, most=most))


def joins(db: Database, place: Place, recent: int, since: float) -> int:
    """How many of the `recent` newest messages a bot has joined in on since that time."""
    oldest = (
        f"SELECT min(id) FROM (SELECT id FROM visible WHERE {HERE} ORDER BY key DESC LIMIT :recent)"
    )
    topic = f"SELECT topic FROM messages WHERE key = {key_of('message')}"
    query = f"SELECT count(*) {JOINED} AND message >= ({oldest}) AND :topic = ({topic})"
    return int(
        db.value(f"{query} AND v.at > :since", **place._asdict(), recent=recent, since=since)
    )


def last_join(db: Database, chat: int) -> float:
    """When a bot last joined in, or 0."""
    # A bot joins in late on an open question, so the newest message need not be the last one.
    query = f"SELECT max(at) FROM (SELECT v.at {JOINED} ORDER BY message DESC LIMIT 10)"
    return float(db.value(query, chat=chat) or 0)
