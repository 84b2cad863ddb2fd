"""What the panel draws and `why` lists. The rows go straight to them, and are read by the names given here."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Row
from typing import NamedTuple

from tuppence.archive.conversations import HEAD, IN_CONVERSATION, FixedPrefix, load_steps
from tuppence.archive.database import FILE_NAME, Database
from tuppence.archive.reports import PROMPT, REUSED, UNREPORTED
from tuppence.core.chat import ConversationId
from tuppence.models.types import Step

PAGE = 25
BINS = 20
CALLS = (
    f"SELECT c.*, {PROMPT} AS prompt, {REUSED} AS reused, (SELECT id FROM conversations WHERE (chat, topic, bot, epoch)"
    " = (c.chat, c.topic, c.bot, c.epoch) AND head IS NOT NULL) AS conversation FROM calls c"
)
"""`conversation` is NULL unless the call's epoch is still open."""
FIRST_KEYS = "(SELECT chat, min(first) AS first FROM days WHERE day >= CAST(:since / 86400 AS INT) GROUP BY chat)"
VERDICTS = f"{FIRST_KEYS} CROSS JOIN verdicts v USING (chat) WHERE message >= first % 4294967296 - 2147483648"
"""Verdicts have no index by time, so the search starts at each chat's first message of the period."""
DECISIONS = f"{VERDICTS} AND probability IS NOT NULL AND reason != 'same burst'"


class Scope(NamedTuple):
    chat: int | None
    since: float
    before: int | None = None  # the id below which a page of a list starts

    def rows(self, db: Database, query: str) -> list[Row]:
        """In the query, `{chat}`, `{period}` (which implies the chat) and `{page}` stand for conditions."""
        chat = "chat = :chat" if self.chat else "true"
        page = "id < :before" if self.before else "true"
        return db.rows(
            query.format(chat=chat, period=f"{chat} AND at >= :since", page=page), self._asdict()
        )


class Sent(NamedTuple):
    call: Row
    head: FixedPrefix
    steps: list[Step]


@contextmanager
def snapshot(folder: Path) -> Iterator[Database]:
    """The archive at one moment. It cannot write, and under WAL no writer waits for it."""
    with closing(Database(folder if (folder / FILE_NAME).exists() else None)) as db:
        db.run("PRAGMA query_only = ON")
        db.run("BEGIN")
        yield db


def titles(db: Database) -> dict[int, str]:
    return dict(map(tuple, db.rows("SELECT id, title FROM chats WHERE title != ''")))


def by_day(db: Database, scope: Scope) -> list[Row]:
    figures = f"sum({PROMPT}) AS prompt, sum({REUSED}) AS reused, max({UNREPORTED}) AS guessed"
    query = f"SELECT day, purpose, total(dollars) AS dollars, {figures} FROM calls WHERE {{period}} GROUP BY 1, 2"
    return scope.rows(db, query)


def by_month(db: Database, scope: Scope) -> list[Row]:
    query = "SELECT substr(day, 1, 7) AS month, total(dollars) AS dollars FROM spent WHERE chat = coalesce(:chat, 0)"
    return scope.rows(db, f"{query} GROUP BY 1 ORDER BY 1 DESC LIMIT 12")


def by_chat(db: Database, first_day: str) -> list[Row]:
    query = "SELECT chat, total(dollars) AS dollars FROM chats CROSS JOIN spent ON chat = id WHERE day >= ?"
    return db.rows(f"{query} GROUP BY chat ORDER BY 2 DESC", (first_day,))


def heard(db: Database, scope: Scope) -> int:
    """Messages that came in live, other than our bots' own."""
    query = (
        f"SELECT count(*) FROM (SELECT first FROM {FIRST_KEYS} WHERE {{chat}}) CROSS JOIN messages "
        "WHERE key BETWEEN first AND first | 4294967295 AND date >= CAST(:since AS INT) AND arrival IS NOT NULL "
        "AND sender NOT IN (SELECT bot FROM standings)"
    )
    return int(scope.rows(db, query)[0][0])


def reasons(db: Database, scope: Scope) -> list[Row]:
    query = f"SELECT reason, count(*) AS count FROM {VERDICTS} AND {{period}} GROUP BY 1 ORDER BY 2 DESC"
    return scope.rows(db, query)


def causes(db: Database, scope: Scope) -> list[Row]:
    query = (
        "SELECT cause, count(*) AS turns, sum(posts) AS posts FROM turns WHERE {period} GROUP BY 1"
    )
    return scope.rows(db, query)


def scores(db: Database, scope: Scope) -> list[Row]:
    """A burst's messages share one decision. A bin includes its upper edge, since a score must exceed a threshold."""
    query = f"SELECT DISTINCT chat, at, probability, reason FROM {DECISIONS} AND {{period}}"
    bins = f"CAST(probability * {BINS} - 1e-9 AS INT) AS bin"
    return scope.rows(
        db, f"SELECT {bins}, reason, count(*) AS count, min(at) AS at FROM ({query}) GROUP BY 1, 2"
    )


def decisions(db: Database, scope: Scope) -> list[Row]:
    """The latest, each with its message unless that is hidden or erased."""
    latest = f"SELECT v.*, ((first >> 32) << 32) + 2147483648 + message AS key FROM {DECISIONS} AND {{period}}"
    query = f"SELECT d.*, name, text FROM ({latest} ORDER BY at DESC LIMIT {PAGE}) d"
    return scope.rows(
        db, f"{query} LEFT JOIN (SELECT key, name, text FROM visible) USING (key) ORDER BY at DESC"
    )


def miss_causes(db: Database, scope: Scope) -> list[Row]:
    query = "SELECT miss, count(*) AS count, total(dollars) AS dollars FROM calls WHERE miss IS NOT NULL AND {period}"
    return scope.rows(db, f"{query} GROUP BY 1 ORDER BY 3 DESC")


def misses(db: Database, scope: Scope, most: int = PAGE) -> list[Row]:
    query = f"{CALLS} WHERE miss IS NOT NULL AND {{period}} AND {{page}}"
    return scope.rows(db, f"{query} ORDER BY at DESC, id DESC LIMIT {most:d}")


def requests(db: Database, scope: Scope, bot: int, topic: int, most: int) -> list[Row]:
    """One conversation's latest, oldest first."""
    query = f"{CALLS} WHERE bot = {bot:d} AND topic = {topic:d} AND epoch AND outcome = 'ok' AND {{period}}"
    return scope.rows(db, f"{query} AND {{page}} ORDER BY at DESC, id DESC LIMIT {most:d}")[::-1]


def turns(db: Database, scope: Scope) -> list[Row]:
    order = "at DESC, id DESC" if scope.chat else "id DESC"  # whichever an index gives
    return scope.rows(
        db, f"SELECT * FROM turns WHERE {{chat}} AND {{page}} ORDER BY {order} LIMIT {PAGE}"
    )


def calls_of(db: Database, turn: int) -> list[Row]:
    return db.rows(f"{CALLS} WHERE turn = ? ORDER BY id", (turn,))


def steps_by_turn(db: Database, conversation: ConversationId) -> dict[int, list[Step]]:
    """Only the current epoch has any."""
    row_id = db.value(f"SELECT id FROM conversations WHERE {IN_CONVERSATION}", conversation)
    owners = db.rows("SELECT turn FROM steps WHERE conversation = ? ORDER BY position", (row_id,))
    steps: dict[int, list[Step]] = {}
    for (turn,), step in zip(owners, load_steps(db, row_id), strict=True):
        steps.setdefault(turn, []).append(step)
    return steps


def sent(db: Database, call: int) -> Sent | None:
    """Within an epoch steps are only appended, so a request is the head and as many steps as there were."""
    if not (row := db.row(f"{CALLS} WHERE id = ?", (call,))) or not row["conversation"]:
        return None
    head = HEAD.validate_json(
        db.value("SELECT head FROM conversations WHERE id = ?", (row["conversation"],))
    )
    return Sent(row, head, load_steps(db, row["conversation"])[: row["steps"]])
