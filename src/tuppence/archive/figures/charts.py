"""The ledger as the panel's pages and `tuppence why` show it. These queries only read."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from tuppence.archive.conversations import HEAD, IN_CONVERSATION, FixedPrefix, load_steps
from tuppence.archive.database import Database
from tuppence.archive.figures.reports import PROMPT, REUSED, UNREPORTED
from tuppence.core.chat import ConversationId
from tuppence.models.types import Step

T = TypeVar("T")

PAGE = 25  # rows of a list
CALLS = f"""
    SELECT id, at, purpose, model, outcome, bot, chat, topic, epoch, steps, miss, extra, cached,
        output, reasoning, latency, dollars, {PROMPT} AS prompt, {REUSED} AS reused,
        (SELECT id FROM conversations
         WHERE (chat, topic, bot, epoch) = (c.chat, c.topic, c.bot, c.epoch) AND head IS NOT NULL
        ) AS open_conversation
    FROM calls c"""
NEWEST_FIRST = "ORDER BY at DESC, id DESC"


class Scope(NamedTuple):
    """The chat, period and page that a query covers."""

    chat: int | None
    since: float
    before: int | None = None  # the id below which a page of a list starts
    until: float | None = None

    def select(
        self, db: Database, row_type: Callable[..., T], query: str, **values: object
    ) -> list[T]:
        """Runs a query, and passes each row's columns to `row_type` by name.

        In the query, `{chat}`, `{period}` (which implies the chat) and `{page}` are conditions.
        """
        chat = "chat = :chat" if self.chat else "true"
        page = "id < :before" if self.before else "true"
        period = f"{chat} AND at >= :since" + (" AND at < :until" if self.until else "")
        query = query.format(chat=chat, period=period, page=page)
        return [row_type(**row) for row in db.rows(query, self._asdict() | values)]


class Call(NamedTuple):
    """One call to a model, as the ledger has it."""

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
    open_conversation: int | None  # its conversation's row, while the epoch is still open

    @property
    def uncached(self) -> int:
        return self.prompt - (self.cached or 0)


class SentRequest(NamedTuple):
    call: Call
    head: FixedPrefix
    steps: list[Step]


class DayTotal(NamedTuple):
    day: str
    purpose: str
    dollars: float
    prompt: int
    reused: int
    guessed: bool  # some of `reused` was not reported


class MonthTotal(NamedTuple):
    month: str
    dollars: float


class Cost(NamedTuple):
    chat: int | None  # None: the calls belong to no chat
    purpose: str
    dollars: float


class CappedChat(NamedTuple):
    """A chat whose last question met a cap."""

    chat: int
    at: float
    cap: str
    dollars: float


class Silenced(NamedTuple):
    chat: int
    is_paused: bool  # or else a bot is muted there


class CauseTotal(NamedTuple):
    cause: str
    turns: int
    posts: int


class MissTotal(NamedTuple):
    miss: str
    calls: int
    extra: float
    unpriced: int  # calls whose extra cost is not known


def titles(db: Database) -> dict[int, str]:
    return {id: title for id, title in db.rows("SELECT id, title FROM chats WHERE title != ''")}


def by_day(db: Database, scope: Scope) -> list[DayTotal]:
    query = f"""
        SELECT day, purpose, total(dollars) AS dollars, sum({PROMPT}) AS prompt,
            sum({REUSED}) AS reused, max({UNREPORTED}) AS guessed
        FROM calls WHERE {{period}} GROUP BY day, purpose"""
    return scope.select(db, DayTotal, query)


def by_month(db: Database, scope: Scope) -> list[MonthTotal]:
    """The last twelve months, newest first."""
    query = """
        SELECT substr(day, 1, 7) AS month, total(dollars) AS dollars FROM spent
        WHERE chat = coalesce(:chat, 0) GROUP BY month ORDER BY month DESC LIMIT 12"""
    return scope.select(db, MonthTotal, query)


def costs(db: Database, scope: Scope) -> list[Cost]:
    query = """
        SELECT chat, purpose, total(dollars) AS dollars FROM calls
        WHERE {period} GROUP BY +chat, purpose"""
    return scope.select(db, Cost, query)


def spent_by_chat(db: Database, day: str) -> dict[int, float]:
    query = "SELECT chat, dollars FROM chats CROSS JOIN spent ON chat = id WHERE day = ?"
    return dict(db.run(query, (day,)))


def capped_chats(db: Database, since: float) -> list[CappedChat]:
    """The chats in which a cap has stopped an answer since then, and nothing was answered after."""
    query = """
        SELECT * FROM (
            SELECT chat, max(at) AS at, cap, cap_dollars FROM turns INDEXED BY turns_capped
            WHERE at >= ? AND cap IS NOT NULL AND cap NOT IN ('member', 'turn')
                AND cause != 'unprompted' GROUP BY chat) capped
        WHERE NOT EXISTS (
            SELECT 1 FROM turns WHERE chat = capped.chat AND at > capped.at AND posts
                AND cause != 'task')"""
    return [CappedChat(*row) for row in db.rows(query, (since,))]


def silenced_chats(db: Database) -> list[Silenced]:
    query = """
        SELECT id, paused FROM chats WHERE paused
        OR EXISTS (SELECT 1 FROM standings WHERE chat = id AND muted_at IS NOT NULL)"""
    return [Silenced(*row) for row in db.rows(query)]


def last_try_to_answer(db: Database, scope: Scope) -> Call | None:
    query = f"""{CALLS} WHERE {{period}} AND purpose = 'reply' AND outcome != 'pending'
        {NEWEST_FIRST} LIMIT 1"""
    return next(iter(scope.select(db, Call, query)), None)


def has_heard_anything(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM chats WHERE arrivals"))


def has_called_anything(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM calls LIMIT 1"))


def is_known(db: Database, conversation: ConversationId) -> bool:
    return bool(db.value(f"SELECT 1 FROM conversations WHERE {IN_CONVERSATION}", conversation))


def causes(db: Database, scope: Scope) -> list[CauseTotal]:
    query = """
        SELECT cause, count(*) AS turns, sum(posts) AS posts FROM turns
        WHERE {period} GROUP BY cause"""
    return scope.select(db, CauseTotal, query)


def miss_causes(db: Database, scope: Scope) -> list[MissTotal]:
    """Cache misses by their cause."""
    query = """
        SELECT miss, count(*) AS calls, total(extra) AS extra, sum(extra IS NULL) AS unpriced
        FROM calls WHERE miss IS NOT NULL AND {period} GROUP BY miss"""
    return scope.select(db, MissTotal, query)


def misses(db: Database, scope: Scope, most: int) -> list[Call]:
    """The latest calls that missed the cache, newest first."""
    query = f"{CALLS} WHERE miss IS NOT NULL AND {{period}} AND {{page}}"
    return scope.select(db, Call, f"{query} {NEWEST_FIRST} LIMIT {most:d}")


def requests(db: Database, scope: Scope, conversation: ConversationId, most: int) -> list[Call]:
    """One conversation's latest successful calls, oldest first."""
    query = f"""{CALLS}
        WHERE bot = {conversation.bot:d} AND topic = {conversation.topic:d} AND epoch
            AND outcome = 'ok' AND {{period}} AND {{page}}
        {NEWEST_FIRST} LIMIT {most:d}"""
    return scope._replace(chat=conversation.chat).select(db, Call, query)[::-1]


def calls_of(db: Database, turn: int) -> list[Call]:
    return [Call(**row) for row in db.rows(f"{CALLS} WHERE turn = ? ORDER BY id", (turn,))]


def sent_request(db: Database, call_id: int) -> SentRequest | None:
    """Rebuilds a call's request, or returns None if its epoch is over.

    Within an epoch steps are only appended, so a request is the head and the first so many steps.
    """
    row = db.row(f"{CALLS} WHERE id = ?", (call_id,))
    call = Call(**row) if row else None
    if not call or not call.open_conversation:
        return None
    head = db.value("SELECT head FROM conversations WHERE id = ?", (call.open_conversation,))
    steps = load_steps(db, call.open_conversation)[: call.steps]
    return SentRequest(call, HEAD.validate_json(head), steps)
