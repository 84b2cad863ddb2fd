"""The queries behind the panel's pages and `tuppence why`. They only read."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from tuppence.archive.conversations import HEAD, IN_CONVERSATION, FixedPrefix, load_steps
from tuppence.archive.database import FILE_NAME, Database
from tuppence.archive.reports import PROMPT, REUSED, UNREPORTED
from tuppence.core.chat import ConversationId
from tuppence.models.types import Step

T = TypeVar("T")

PAGE = 25  # rows of a list
BINS = 20  # of the decider's scores
CALLS = f"""
    SELECT id, at, purpose, model, outcome, bot, chat, topic, epoch, steps, miss, extra, cached,
        output, reasoning, latency, dollars, {PROMPT} AS prompt, {REUSED} AS reused,
        (SELECT id FROM conversations
         WHERE (chat, topic, bot, epoch) = (c.chat, c.topic, c.bot, c.epoch) AND head IS NOT NULL
        ) AS open_conversation
    FROM calls c"""
NEWEST_FIRST = "ORDER BY at DESC, id DESC"
# Each chat's first message of the period. Messages and verdicts have no index by time, so a search
# starts from there. A key is the chat's slot in its upper 32 bits, and 2^31 + the id in its lower.
FIRST_KEYS = """(
    SELECT chat, min(first) AS first FROM days WHERE day >= CAST(:since / 86400 AS INT)
    GROUP BY chat)"""
VERDICTS = f"""{FIRST_KEYS} CROSS JOIN verdicts v USING (chat)
    WHERE message >= first % 4294967296 - 2147483648"""
DECISIONS = f"{VERDICTS} AND probability IS NOT NULL AND reason != 'same burst'"


class Scope(NamedTuple):
    """The chat, period and page that a query covers."""

    chat: int | None
    since: float
    before: int | None = None  # the id below which a page of a list starts

    def select(self, db: Database, row_type: Callable[..., T], query: str) -> list[T]:
        """Runs a query, and passes each row's columns to `row_type` by name.

        In the query, `{chat}`, `{period}` (which implies the chat) and `{page}` are conditions.
        """
        chat = "chat = :chat" if self.chat else "true"
        page = "id < :before" if self.before else "true"
        query = query.format(chat=chat, period=f"{chat} AND at >= :since", page=page)
        return [row_type(**row) for row in db.rows(query, self._asdict())]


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


class Turn(NamedTuple):
    id: int
    at: float
    bot: int
    chat: int
    topic: int
    cause: str
    outcome: str | None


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


class ChatTotal(NamedTuple):
    chat: int
    dollars: float


class ReasonTotal(NamedTuple):
    reason: str
    messages: int


class CauseTotal(NamedTuple):
    cause: str
    turns: int
    posts: int


class MissTotal(NamedTuple):
    miss: str
    calls: int
    dollars: float


class ScoreBin(NamedTuple):
    bin: int
    reason: str
    decisions: int
    first_at: float


class Decision(NamedTuple):
    """One answer of the decider. `name` and `text` are None if the message is hidden or erased."""

    chat: int
    at: float
    reason: str
    probability: float
    threshold: float
    name: str | None
    text: str | None


@contextmanager
def snapshot(folder: Path) -> Iterator[Database]:
    """Opens the archive as it is at this moment. It cannot write, and no writer waits for it."""
    with closing(Database(folder if (folder / FILE_NAME).exists() else None)) as db:
        db.run("PRAGMA query_only = ON")
        db.run("BEGIN")
        yield db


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


def by_chat(db: Database, first_day: str) -> list[ChatTotal]:
    """What each chat has spent since that day, the dearest first."""
    query = """
        SELECT chat, total(dollars) FROM chats CROSS JOIN spent ON chat = id
        WHERE day >= ? GROUP BY chat ORDER BY 2 DESC"""
    return [ChatTotal(*row) for row in db.rows(query, (first_day,))]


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


def causes(db: Database, scope: Scope) -> list[CauseTotal]:
    query = """
        SELECT cause, count(*) AS turns, sum(posts) AS posts FROM turns
        WHERE {period} GROUP BY cause"""
    return scope.select(db, CauseTotal, query)


def scores(db: Database, scope: Scope) -> list[ScoreBin]:
    """Counts the decider's answers by score. All messages of a burst share one answer.

    A bin includes its upper edge, because a score must exceed the threshold.
    """
    query = f"""
        SELECT CAST(probability * {BINS} - 1e-9 AS INT) AS bin, reason, count(*) AS decisions,
            min(at) AS first_at
        FROM (SELECT DISTINCT chat, at, probability, reason FROM {DECISIONS} AND {{period}})
        GROUP BY bin, reason"""
    return scope.select(db, ScoreBin, query)


def decisions(db: Database, scope: Scope) -> list[Decision]:
    """The decider's latest answers, newest first."""
    query = f"""
        SELECT chat, at, reason, probability, threshold, name, text
        FROM (
            SELECT v.*, ((first >> 32) << 32) + 2147483648 + message AS key
            FROM {DECISIONS} AND {{period}} ORDER BY at DESC LIMIT {PAGE})
        LEFT JOIN (SELECT key, name, text FROM visible) USING (key)
        ORDER BY at DESC"""
    return scope.select(db, Decision, query)


def miss_causes(db: Database, scope: Scope) -> list[MissTotal]:
    """Cache misses by their cause, the dearest first."""
    query = """
        SELECT miss, count(*) AS calls, total(dollars) AS dollars FROM calls
        WHERE miss IS NOT NULL AND {period} GROUP BY miss ORDER BY 3 DESC"""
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


def turns(db: Database, scope: Scope) -> list[Turn]:
    """A page of turns, newest first. The period does not count."""
    order = NEWEST_FIRST if scope.chat else "ORDER BY id DESC"  # whichever an index gives
    query = f"""
        SELECT id, at, bot, chat, topic, cause, outcome FROM turns
        WHERE {{chat}} AND {{page}} {order} LIMIT {PAGE}"""
    return scope.select(db, Turn, query)


def calls_of(db: Database, turn: int) -> list[Call]:
    return [Call(**row) for row in db.rows(f"{CALLS} WHERE turn = ? ORDER BY id", (turn,))]


def steps_by_turn(db: Database, conversation: ConversationId) -> dict[int, list[Step]]:
    """The steps of the conversation's current epoch, by the id of their turn."""
    row_id = db.value(f"SELECT id FROM conversations WHERE {IN_CONVERSATION}", conversation)
    owners = db.rows("SELECT turn FROM steps WHERE conversation = ? ORDER BY position", (row_id,))
    steps: dict[int, list[Step]] = {}
    for (turn,), step in zip(owners, load_steps(db, row_id), strict=True):
        steps.setdefault(turn, []).append(step)
    return steps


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
