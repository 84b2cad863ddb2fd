"""Finds turns, and what was asked and answered in them, for the panel. These queries only read."""

from typing import NamedTuple

from tuppence.archive import messages
from tuppence.archive.conversations import IN_CONVERSATION, load_steps
from tuppence.archive.database import Database
from tuppence.archive.figures.charts import NEWEST_FIRST, Scope
from tuppence.core.chat import ConversationId, Message
from tuppence.models.types import Step

TURNS = "SELECT id, at, bot, chat, topic, cause, outcome, posts, cap FROM turns t"


class Turn(NamedTuple):
    id: int
    at: float
    bot: int
    chat: int
    topic: int
    cause: str
    outcome: str | None
    posts: int
    cap: str | None  # that ended it

    @property
    def conversation(self) -> ConversationId:
        return ConversationId(self.bot, self.chat, self.topic)


class Exchange(NamedTuple):
    """A turn's messages. None stands for one that is hidden or erased."""

    asked: list[Message | None]
    posted: list[Message | None]


def turns(db: Database, scope: Scope, most: int, words: str = "") -> list[Turn]:
    """A page of turns, newest first. Each word must be in its messages or their senders' names."""
    patterns = {f"word{index}": _in_any_case(word) for index, word in enumerate(words.split())}
    holding = "".join(
        f""" AND EXISTS (
            SELECT 1 FROM turn_messages m CROSS JOIN chats ON chats.id = m.chat
            CROSS JOIN visible ON key = (slot << 32) + 2147483648 + message
            WHERE turn = t.id
            AND lower(printf('%s @%s %s %s', name, username, text, description)) GLOB :{name})"""
        for name in patterns
    )
    query = f"{TURNS} WHERE {{period}} AND {{page}} {holding} {NEWEST_FIRST} LIMIT {most:d}"
    return scope.select(db, Turn, query, **patterns)


def _in_any_case(word: str) -> str:
    """A GLOB pattern for a text that SQLite has lowered, which it does for A to Z only."""
    pieces = []
    for letter in word:
        if letter.isascii():
            pieces.append(f"[{letter}]" if letter in "*?[" else letter.lower())
        else:
            cases = {case for case in (letter, letter.lower(), letter.upper()) if len(case) == 1}
            pieces.append(f"[{''.join(cases)}]" if len(cases) > 1 else letter)
    return f"*{''.join(pieces)}*"


def dearest(db: Database, scope: Scope, most: int) -> list[tuple[Turn, float]]:
    """The turns that cost most in the period, each with its dollars."""
    query = f"""
        SELECT turn, total(dollars) AS dollars FROM calls WHERE {{period}} AND +turn IS NOT NULL
        GROUP BY +turn ORDER BY 2 DESC LIMIT {most:d}"""
    return [
        (Turn(*row), dollars)
        for turn, dollars in scope.select(db, lambda turn, dollars: (turn, dollars), query)
        for row in db.rows(f"{TURNS} WHERE id = ?", (turn,))
    ]


def exchange(db: Database, turn: Turn) -> Exchange:
    query = "SELECT message, is_post FROM turn_messages WHERE turn = ? ORDER BY message"
    is_post: dict[int, bool] = dict(db.run(query, (turn.id,)))
    visible = messages.get(db, turn.chat, is_post)
    return Exchange(
        asked=[visible.get(id) for id in is_post if not is_post[id]],
        posted=[visible.get(id) for id in is_post if is_post[id]],
    )


def other_tries(db: Database, turn: Turn) -> list[int]:
    """The other turns in which the bot took up one of this turn's questions, oldest first."""
    query = """
        SELECT DISTINCT other.turn FROM turn_messages own
        CROSS JOIN turn_messages other USING (chat, message) CROSS JOIN turns t ON t.id = other.turn
        WHERE own.turn = :id AND other.turn != :id AND NOT own.is_post AND NOT other.is_post
            AND (t.bot, t.cause) = (:bot, :cause) AND t.cause = 'addressed' ORDER BY 1"""
    return [row[0] for row in db.rows(query, turn._asdict())]


def steps_by_turn(db: Database, conversation: ConversationId) -> dict[int, list[Step]]:
    """The steps of the conversation's current epoch, by the id of their turn."""
    row_id = db.value(f"SELECT id FROM conversations WHERE {IN_CONVERSATION}", conversation)
    owners = db.rows("SELECT turn FROM steps WHERE conversation = ? ORDER BY position", (row_id,))
    steps: dict[int, list[Step]] = {}
    for (turn,), step in zip(owners, load_steps(db, row_id), strict=True):
        steps.setdefault(turn, []).append(step)
    return steps
