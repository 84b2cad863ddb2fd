"""The ledger's calls, as the panel and `tuppence why` show them."""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.figures.reports import PROMPT, REUSED
from tuppence.archive.figures.scope import Scope
from tuppence.core.chat import ConversationId


class Call(NamedTuple):
    id: int
    at: float
    purpose: str
    model: str
    outcome: str
    bot: int
    chat: int
    topic: int
    epoch: int | None
    steps: int | None  # how many of the epoch's steps the request held
    miss: str | None  # why the cache missed
    extra: float | None  # the dollars that a hit would have saved, if that is known
    prompt: int
    cached: int | None  # None: the provider did not say
    reused: int  # `cached`, or else what the request shared with the one before
    output: int
    reasoning: int
    latency: float | None
    dollars: float

    @property
    def conversation(self) -> ConversationId:
        return ConversationId(self.bot, self.chat, self.topic)


CALLS = f"""
    SELECT {", ".join(Call._fields)}
    FROM (SELECT *, {PROMPT} AS prompt, {REUSED} AS reused FROM calls) WHERE"""


class Cost(NamedTuple):
    chat: int | None  # None: the calls belong to no chat
    purpose: str
    dollars: float


class MissTotal(NamedTuple):
    cause: str
    calls: int
    extra: float | None  # None: it is known of none of them
    unpriced: int  # calls whose extra cost is not known


def costs(db: Database, scope: Scope) -> list[Cost]:
    query = f"SELECT chat, purpose, total(dollars) FROM calls WHERE {scope.where} GROUP BY +chat, 2"
    return scope.select(db, Cost, query)


def by_month(db: Database, chat: int) -> dict[str, float]:
    """The dollars of the last twelve months, newest first."""
    query = """
        SELECT substr(day, 1, 7), total(dollars) FROM spent WHERE chat = ?
        GROUP BY 1 ORDER BY 1 DESC LIMIT 12"""
    return dict(db.rows(query, (chat,)))


def miss_totals(db: Database, scope: Scope) -> list[MissTotal]:
    """Cache misses by their cause, the dearest first."""
    query = f"""
        SELECT miss, count(*), sum(extra), sum(extra IS NULL) FROM calls
        WHERE miss NOT NULL AND {scope.where} GROUP BY 1 ORDER BY 3 DESC, 2 DESC"""
    return scope.select(db, MissTotal, query)


def misses(db: Database, scope: Scope, most: int) -> list[Call]:
    return scope.select(db, Call, f"{CALLS} miss NOT NULL AND {scope.page(most)}")


def last_try_to_answer(db: Database, scope: Scope) -> list[Call]:
    query = f"{CALLS} purpose = 'reply' AND outcome != 'pending' AND {scope.page(1)}"
    return scope.select(db, Call, query)


def requests(
    db: Database, scope: Scope, most: int, conversation: ConversationId | None = None
) -> list[Call]:
    """The latest calls that were part of an epoch, newest first."""
    bot, chat, topic = conversation or (None, scope.chat, None)
    scope = scope._replace(chat=chat)
    query = f"""{CALLS} epoch AND (:bot IS NULL OR (bot, topic) = (:bot, :topic))
        AND {scope.page(most)}"""
    return scope.select(db, Call, query, bot=bot, topic=topic)


def of_turn(db: Database, turn: int) -> list[Call]:
    return db.records(Call, f"{CALLS} turn = ? ORDER BY id", (turn,))
