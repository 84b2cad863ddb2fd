"""Finds turns, and what was asked and answered in them, for the panel."""

from collections.abc import Iterable
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.figures.scope import Scope
from tuppence.archive.searching import search
from tuppence.archive.searching.search import Query
from tuppence.archive.talk import messages
from tuppence.core.chat import ConversationId, Message

TURNS = "SELECT id, at, bot, chat, topic, cause, outcome, cap, cap_dollars FROM turns"


class PastTurn(NamedTuple):
    id: int
    at: float
    bot: int
    chat: int
    topic: int
    cause: str
    outcome: str | None
    cap: str | None  # that ended it
    cap_dollars: float | None  # how high that was

    @property
    def conversation(self) -> ConversationId:
        return ConversationId(self.bot, self.chat, self.topic)


def latest(db: Database, scope: Scope, most: int) -> list[PastTurn]:
    return scope.select(db, PastTurn, f"{TURNS} WHERE {scope.page(most)}")


def found(
    db: Database, scope: Scope, most: int, chats: Iterable[int], words: str
) -> list[PastTurn]:
    """The latest turns with a message that the archive's search finds by these words or name."""
    holding = f"""
        {TURNS} JOIN turn_messages USING (chat)
        WHERE id = turn AND chat = :chat AND message = :message AND id < :before AND at < :until
        ORDER BY id DESC"""
    turns: list[PastTurn] = []
    for chat in chats:
        named = search.members(db, chat, words)
        by_name = [Query(chat, senders=named)] if named else []
        for query in Query(chat, words), *by_name:
            hits = (
                turn
                for match in search.matches(db, query)[0]
                for turn in scope.select(db, PastTurn, holding, chat=chat, message=match.id)
            )
            for turn in hits:
                if len(turns) == most and turn < turns[-1]:
                    break  # The rest are older still.
                turns = sorted({*turns, turn}, reverse=True)[:most]
    return turns


def dearest(db: Database, scope: Scope, most: int) -> list[PastTurn]:
    query = f"""
        {TURNS} JOIN (
            SELECT turn, total(dollars) AS cost FROM calls WHERE {scope.where} AND +turn
            GROUP BY +turn ORDER BY cost DESC LIMIT {most:d}
        ) ON id = turn ORDER BY cost DESC"""
    return scope.select(db, PastTurn, query)


def stopped_by_caps(db: Database, since: float) -> list[PastTurn]:
    """The turns that a cap has ended since then, in chats where nothing was answered after."""
    query = f"""
        {TURNS} t INDEXED BY turns_capped WHERE at >= ? AND cap NOT NULL AND cause != 'unprompted'
        AND NOT EXISTS (
            SELECT 1 FROM turns WHERE chat = t.chat AND at > t.at AND posts AND cause != 'task')"""
    return db.records(PastTurn, query, (since,))


def said(db: Database, turn: PastTurn, *, is_post: bool) -> list[Message | None]:
    """What it was asked, or what it posted. None stands for a message that is hidden or erased."""
    query = "SELECT message FROM turn_messages WHERE turn = ? AND is_post = ? ORDER BY 1"
    ids = db.column(query, (turn.id, is_post))
    return list(map(messages.get(db, turn.chat, ids).get, ids))


def other_tries(db: Database, turn: PastTurn) -> list[int]:
    """The other turns in which the bot took up one of this turn's questions, oldest first."""
    query = """
        SELECT id FROM turn_messages own
        CROSS JOIN turn_messages other USING (chat, message, is_post)
        CROSS JOIN turns ON id = other.turn
        WHERE own.turn = :id AND id != :id AND NOT is_post
            AND (bot, cause) = (:bot, :cause) AND cause = 'addressed' ORDER BY 1"""
    return db.column(query, turn._asdict())
