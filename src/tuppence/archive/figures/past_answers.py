"""What a bot was asked lately, what it answered and what that took."""

from collections.abc import Collection
from typing import NamedTuple

from tuppence.archive.database import Database, sql_list
from tuppence.archive.figures.reports import PROMPT, REUSED
from tuppence.archive.figures.scope import Scope
from tuppence.archive.keys import IDS, key_of
from tuppence.archive.talk import messages
from tuppence.archive.work.verdicts import ADDRESSED
from tuppence.core.chat import Message
from tuppence.models.types import Usage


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
    scope = Scope(chat, since)
    where = f"{scope.where} AND purpose IN {sql_list(purposes)} AND (NOT :bot OR bot = :bot)"
    return _traffic(db, where, **scope._asdict(), bot=bot or 0)


def lately_addressed(db: Database, since: float) -> list[int]:
    """Each chat that has had a question, the latest first."""
    query = "SELECT chat FROM turns WHERE cause = 'addressed' AND at >= ?"
    return db.column(f"{query} GROUP BY +chat ORDER BY max(id) DESC", (since,))


def latest(
    db: Database, chat: int, bots: Collection[int], since: float, most: int
) -> list[PastAnswer]:
    """The last visible questions to these bots, oldest first."""
    asked = f"""
        SELECT message, bot, turn FROM verdicts CROSS JOIN visible ON key = {key_of("message")}
        WHERE verdicts.chat = :chat AND turn AND at >= :since AND bot IN {IDS}
        AND reason IN {sql_list(ADDRESSED)} ORDER BY message DESC LIMIT :most"""
    found = []
    for message, bot, turn in db.rows(asked, chat=chat, ids=bots, since=since, most=most):
        posts = db.column("SELECT message FROM turn_messages WHERE turn = ? AND is_post", (turn,))
        said = messages.get(db, chat, [message, *posts])
        if question := said.pop(message, None):
            # What the turn posted in reply to the question, or else all that it posted
            replies = [post for post in said.values() if post.reply_to == message] or said.values()
            answer = " ".join(post.text for post in replies)
            found.append(PastAnswer(bot, question, answer, _traffic(db, "turn = :id", id=turn)))
    return found[::-1]


def _traffic(db: Database, where: str, /, **values: object) -> Traffic:
    query = (
        f"SELECT count(*), total({PROMPT}), total({REUSED}), total(output), total(dollars), "
        f"min(at) FROM calls WHERE outcome = 'ok' AND {where}"
    )
    [(calls, prompt, cached, output, dollars, first_at)] = db.rows(query, values)
    usage = Usage(cached=int(cached), written=int(prompt - cached), output=int(output))
    return Traffic(calls, usage, dollars, first_at)
