"""What the bots heard, decided and posted, for the panel."""

from collections import Counter
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.figures.scope import Scope

# Messages and verdicts have no index by time, so a period's messages are found through `days`.
HEARD = """(
    SELECT d.chat, id AS message, date AS at, sender, arrival FROM days d
    CROSS JOIN messages ON key BETWEEN first AND last AND date / 86400 = day
    WHERE day BETWEEN :since / 86400 - 1 AND :until / 86400)"""
JUDGED = f"""{HEARD} CROSS JOIN (
    SELECT chat, message, at AS judged, reason, probability, threshold FROM verdicts
) USING (chat, message)"""


class Decision(NamedTuple):
    """One answer of the decider."""

    chat: int
    message: int
    at: float
    reason: str
    probability: float
    threshold: float


class TurnCount(NamedTuple):
    chat: int
    is_unasked: bool
    turns: int
    posts: int


def heard(db: Database, scope: Scope) -> int:
    """Counts the messages that came in live, other than our bots' own."""
    query = f"""
        SELECT count(arrival) FROM {HEARD}
        WHERE {scope.where} AND sender NOT IN (SELECT bot FROM standings)"""
    return scope.select(db, int, query)[0]


def reasons(db: Database, scope: Scope) -> Counter[str]:
    """How many messages there were for each reason to speak or to keep quiet."""
    query = f"SELECT reason, count(*) FROM {JUDGED} WHERE {scope.where} GROUP BY 1"
    return Counter(dict(db.rows(query, scope._asdict())))


def decisions(db: Database, scope: Scope) -> list[Decision]:
    """Newest first. The messages of a burst share one answer, and its last stands for them."""
    query = f"""
        SELECT chat, max(message), judged, reason, probability, threshold FROM {JUDGED}
        WHERE {scope.where} AND probability NOT NULL AND reason != 'same burst'
        GROUP BY chat, CAST(judged AS INT), probability ORDER BY judged DESC"""
    return scope.select(db, Decision, query)


def talk(db: Database, scope: Scope) -> list[TurnCount]:
    query = f"""
        SELECT chat, cause = 'unprompted', count(*), sum(posts) FROM turns
        WHERE {scope.where} GROUP BY +chat, 2"""
    return scope.select(db, TurnCount, query)
