"""What a bot was asked lately, what it answered and what that took."""

from collections.abc import Collection
from typing import NamedTuple

from tuppence.archive import messages
from tuppence.archive.conversations import IN_CONVERSATION
from tuppence.archive.database import Database, sql_list
from tuppence.archive.figures.reports import PROMPT, REUSED
from tuppence.archive.ledger import DEPLOYMENT
from tuppence.archive.verdicts import ADDRESSED
from tuppence.core.chat import ConversationId, Message
from tuppence.models.types import Usage

LOOKBACK = 2000  # turns, or verdicts


class Traffic(NamedTuple):
    """Some calls added up. What was not read from the cache counts as written to it."""

    calls: int
    usage: Usage
    dollars: float = 0
    first_at: float | None = None


class PastAnswer(NamedTuple):
    bot: int
    question: Message
    answer: str
    traffic: Traffic


def traffic(
    db: Database, chat: int, bot: int | None, since: float, purposes: Collection[str]
) -> Traffic:
    """The successful calls of one chat or of all, and of one bot or of all."""
    where = f"at >= :since AND purpose IN {sql_list(purposes)}"
    where += "" if chat == DEPLOYMENT else " AND chat = :chat"
    where += " AND bot = :bot" if bot else ""
    return _traffic(db, where, {"chat": chat, "bot": bot, "since": since})


def lately_addressed(db: Database, since: float) -> list[int]:
    """Each chat that has had a question, the latest first."""
    latest = f"SELECT * FROM turns ORDER BY id DESC LIMIT {LOOKBACK}"
    query = (
        f"SELECT chat FROM ({latest}) WHERE cause = 'addressed' AND at >= ? "
        "GROUP BY chat ORDER BY max(id) DESC"
    )
    return db.column(query, (since,))


def latest(
    db: Database, chat: int, bots: Collection[int], since: float, most: int
) -> list[PastAnswer]:
    """The last visible questions to these bots, oldest first."""
    query = (
        "SELECT message, bot, turn, reason FROM verdicts "
        f"WHERE chat = ? AND turn IS NOT NULL AND at >= ? ORDER BY message DESC LIMIT {LOOKBACK}"
    )
    found: list[PastAnswer] = []
    for message, bot, turn, reason in db.rows(query, (chat, since)):
        if len(found) == most or bot not in bots or reason not in ADDRESSED:
            continue
        if question := messages.get(db, chat, [message]).get(message):
            answer = _answer(db, ConversationId(bot, *question.place), turn, message)
            used = _traffic(db, "turn = :turn", {"turn": turn})
            found.append(PastAnswer(bot, question, answer, used))
    return found[::-1]


def _answer(db: Database, conversation: ConversationId, turn: int, question: int) -> str:
    """What the turn posted in reply to the question, or else all that it posted."""
    query = f"SELECT message FROM outbox WHERE {IN_CONVERSATION} AND turn = ? AND message NOT NULL"
    ids = db.column(query, (*conversation, turn))
    posted = list(messages.get(db, conversation.chat, ids).values())
    replies = [post for post in posted if post.reply_to == question]
    return " ".join(post.text for post in replies or posted)


def _traffic(db: Database, where: str, parameters: dict[str, object]) -> Traffic:
    query = (
        f"SELECT count(*), total({PROMPT}), total({REUSED}), total(output), total(dollars), "
        f"min(at) FROM calls WHERE outcome = 'ok' AND {where}"
    )
    calls, prompt, cached, output, dollars, first_at = db.rows(query, parameters)[0]
    usage = Usage(cached=int(cached), written=int(prompt - cached), output=int(output))
    return Traffic(calls, usage, dollars, first_at)
