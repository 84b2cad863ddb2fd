"""The queries behind /status and /why. Only sums over all time slow down as the archive grows."""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.figures.scope import Scope
from tuppence.archive.keys import WITH_ID
from tuppence.archive.talk import messages

PROMPT = "fresh + written + coalesce(cached, 0)"
# If the provider does not say how much it read from its cache, what it could have read stands in.
REUSED = "coalesce(cached, min(expected, fresh))"


class Envelope(NamedTuple):
    """A message without its words, which may be hidden."""

    topic: int
    date: int
    sender: int
    kind: str
    live: bool
    visible: bool


class TurnRecord(NamedTuple):
    cause: str
    ending: str | None
    calls: int
    dollars: float


class Sums(NamedTuple):
    calls: int = 0
    failures: int = 0
    turns: int = 0
    dollars: float = 0
    prompt: int = 0
    cached: int = 0  # where it was not reported, the tokens shared with the request before
    unreported: int = 0  # such calls
    output: int = 0


class ContextSize(NamedTuple):
    bot: int
    chat: int
    topic: int
    epoch: int
    tokens: int


def envelope(db: Database, chat: int, message: int) -> Envelope | None:
    is_visible = "EXISTS (SELECT 1 FROM visible WHERE key = m.key)"
    row = db.row(
        f"SELECT topic, date, sender, kind, arrival IS NOT NULL, {is_visible} "
        f"FROM messages m WHERE {WITH_ID} AND chat = :chat",
        chat=chat,
        id=message,
    )
    return Envelope(*row) if row else None


def name_of(db: Database, chat: int, member: int) -> str:
    """The member's latest name, or else their id. A regular report belongs to no member."""
    return messages.latest_name(db, chat, member) or str(member or "📰")


def woken_by(db: Database, turn: int, post: int) -> int:
    """The newest message that the turn took up before it made this post, or 0."""
    query = "SELECT max(message) FROM turn_messages WHERE turn = ? AND NOT is_post AND message < ?"
    return db.value(query, (turn, post)) or 0


def turn_record(db: Database, turn: int) -> TurnRecord:
    query = (
        "SELECT cause, t.outcome, count(c.id), total(dollars) "
        "FROM turns t LEFT JOIN calls c ON turn = t.id WHERE t.id = ?"
    )
    return db.records(TurnRecord, query, (turn,))[0]


def sums(db: Database, scope: Scope) -> dict[str, Sums]:
    """The ledger's totals for each purpose."""
    query = f"""
        SELECT purpose, count(*), sum(outcome NOT IN ('ok', 'pending')), count(DISTINCT turn),
            total(dollars), sum({PROMPT}), sum({REUSED}), sum(cached IS NULL AND fresh > 0),
            sum(output)
        FROM calls WHERE {scope.where} GROUP BY purpose"""
    return {purpose: Sums(*figures) for purpose, *figures in db.rows(query, scope._asdict())}


def replies(db: Database, scope: Scope) -> int:
    """How many turns posted something."""
    query = f"SELECT count(*) FROM turns WHERE posts AND cause != 'task' AND {scope.where}"
    return scope.select(db, int, query)[0]


def contexts(db: Database, chat: int | None) -> list[ContextSize]:
    """Each open epoch with the size of its last request, largest first."""
    query = """
        SELECT bot, chat, topic, epoch, max(meter ->> 'prompt', meter ->> 'start')
        FROM conversations WHERE head NOT NULL AND chat = coalesce(?, chat) ORDER BY 5 DESC"""
    return db.records(ContextSize, query, (chat,))
