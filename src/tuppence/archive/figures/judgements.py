"""What the bots decided about members' messages, for the panel. These queries only read."""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.figures.charts import PAGE, Scope
from tuppence.archive.messages import KEY_OF_ID_ZERO

BINS = 20  # of the decider's scores
# Each chat's first message of the period. Messages and verdicts have no index by time, so a search
# starts from there. A key is the chat's slot in its upper 32 bits, and 2^31 + the id in its lower.
FIRST_KEYS = """(
    SELECT chat, min(first) AS first FROM days WHERE day >= CAST(:since / 86400 AS INT)
    GROUP BY chat)"""
VERDICTS = f"""{FIRST_KEYS} CROSS JOIN verdicts v USING (chat)
    WHERE message >= first % 4294967296 - 2147483648"""
DECISIONS = f"{VERDICTS} AND probability IS NOT NULL AND reason != 'same burst'"
KEY = "((first >> 32) << 32) + 2147483648 + message"
ONE_BURST = "chat, CAST(at AS INT), probability"  # Its messages share one answer.


class ReasonTotal(NamedTuple):
    reason: str
    messages: int


class ScoreBin(NamedTuple):
    bin: int
    reason: str
    decisions: int


class Decision(NamedTuple):
    """One answer of the decider. `name` and `text` are None if the message is hidden or erased."""

    chat: int
    at: float
    reason: str
    probability: float
    threshold: float
    name: str | None
    text: str | None


class Chance(NamedTuple):
    """A moment at which a bot could have joined in."""

    at: float
    message: int
    topic: int
    probability: float | None  # None: it had just spoken, so the decider was not asked
    reason: str


class Said(NamedTuple):
    id: int
    topic: int
    date: int


class Remarks(NamedTuple):
    """The turns that nobody asked for, and how many of them posted."""

    turns: int
    posted: int


def messages_received(db: Database, scope: Scope) -> int:
    """Counts the messages that came in live, other than our bots' own."""
    query = f"""
        SELECT count(*) AS messages
        FROM (SELECT first FROM {FIRST_KEYS} WHERE {{chat}}) CROSS JOIN messages
        WHERE key BETWEEN first AND first | 4294967295 AND date >= CAST(:since AS INT)
            AND arrival IS NOT NULL AND sender NOT IN (SELECT bot FROM standings)"""
    return scope.select(db, lambda messages: int(messages), query)[0]


def reasons(db: Database, scope: Scope) -> list[ReasonTotal]:
    """Why the bots spoke or kept quiet, the commonest reason first."""
    query = f"""
        SELECT reason, count(*) AS messages FROM {VERDICTS} AND {{period}}
        GROUP BY reason ORDER BY 2 DESC"""
    return scope.select(db, ReasonTotal, query)


def scores(db: Database, scope: Scope) -> list[ScoreBin]:
    """Counts the decider's answers by score.

    A bin includes its upper edge, because a score must exceed the threshold.
    """
    query = f"""
        SELECT CAST(probability * {BINS} - 1e-9 AS INT) AS bin, reason, count(*) AS decisions
        FROM (SELECT probability, reason FROM {DECISIONS} AND {{period}} GROUP BY {ONE_BURST})
        GROUP BY bin, reason"""
    return scope.select(db, ScoreBin, query)


def decisions(db: Database, scope: Scope) -> list[Decision]:
    """The decider's latest answers, newest first."""
    query = f"""
        SELECT chat, at, reason, probability, threshold, name, text
        FROM (
            SELECT v.*, {KEY} AS key
            FROM {DECISIONS} AND {{period}} ORDER BY at DESC LIMIT {PAGE})
        LEFT JOIN (SELECT key, name, text FROM visible) USING (key)
        ORDER BY at DESC"""
    return scope.select(db, Decision, query)


def most_judged_chat(db: Database, scope: Scope) -> int | None:
    query = f"SELECT chat FROM {DECISIONS} AND {{period}} GROUP BY chat ORDER BY count(*) DESC"
    return next(iter(scope.select(db, lambda chat: int(chat), query)), None)


def chances(db: Database, scope: Scope, most: int) -> list[Chance]:
    """One chat's latest chances to join in, oldest first."""
    query = f"""
        SELECT at, message, topic, probability, reason FROM (
            SELECT at, max(message) AS message, probability, reason, {KEY} AS key
            FROM {VERDICTS} AND {{period}} AND reason != 'same burst'
                AND (probability IS NOT NULL OR reason IN ('cooldown', 'talkative', 'old', 'busy'))
            GROUP BY {ONE_BURST} ORDER BY at DESC LIMIT {most:d})
        CROSS JOIN messages USING (key) ORDER BY at"""
    return scope.select(db, Chance, query)


def talk_from(db: Database, chat: int, first: int) -> list[Said]:
    """The chat's messages from this id on, without the remarks that nobody asked for."""
    query = f"""
        SELECT id, topic, date FROM messages m
        WHERE key BETWEEN {KEY_OF_ID_ZERO} + :first AND {KEY_OF_ID_ZERO} + 2147483647
        AND NOT hidden AND NOT (kind = 'bot' AND EXISTS (
            SELECT 1 FROM turn_messages post JOIN turns ON turns.id = turn
            WHERE (post.chat, message) = (:chat, m.id) AND is_post AND cause = 'unprompted'))
        ORDER BY key"""
    return [Said(*row) for row in db.rows(query, {"chat": chat, "first": first})]


def remarks(db: Database, scope: Scope) -> Remarks:
    query = """
        SELECT count(*) AS turns, count(nullif(posts, 0)) AS posted FROM turns
        WHERE {period} AND cause = 'unprompted' AND outcome IS NOT NULL"""
    return scope.select(db, Remarks, query)[0]
