"""Members' reactions to our bots' posts."""

import json
from dataclasses import asdict

from tuppence.archive.database import Database
from tuppence.archive.keys import key_of
from tuppence.archive.turns import TurnCause
from tuppence.core.chat import DAY
from tuppence.core.messenger import Reacted

THUMBS_DOWN = "👎"
HEEDED = "NOT EXISTS (SELECT 1 FROM ignored WHERE chat = r.chat AND member = r.member)"


def put(db: Database, reacted: Reacted, at: float, turn: int | None) -> None:
    """Replaces a member's reactions to a stored post. Those that stay keep their time."""
    post = key_of(":message")
    emoji = json.dumps(list(reacted.emoji))
    values = asdict(reacted) | {"emoji": emoji, "at": at, "turn": turn}
    with db.transaction():
        db.run(
            f"DELETE FROM reactions WHERE post = {post} AND member = :member "
            "AND emoji NOT IN (SELECT value FROM json_each(:emoji))",
            values,
        )
        db.run(
            f"INSERT OR IGNORE INTO reactions SELECT {post}, :member, value, :chat, :at, :turn "
            "FROM json_each(:emoji)",
            values,
        )


def on_post(db: Database, chat: int, post: int) -> dict[str, int]:
    return _counts(db, f"post = {key_of(':id')}", {"chat": chat, "id": post})


def on_turn(db: Database, turn: int) -> dict[str, int]:
    """The reactions to all of a turn's posts."""
    return _counts(db, "turn = :turn", {"turn": turn})


def _counts(db: Database, condition: str, values: dict[str, int]) -> dict[str, int]:
    """How often each emoji was given, the commonest first."""
    query = (
        f"SELECT emoji, count(*) FROM reactions r WHERE {condition} AND {HEEDED} "
        "GROUP BY emoji ORDER BY 2 DESC, 1"
    )
    return dict(db.rows(query, values))


def objectors(db: Database, chat: int, now: float) -> int:
    """How many members have given an unprompted remark a thumbs down in the last day.

    Only one given within a day of the remark counts, so that giving it again renews nothing.
    """
    query = (
        "SELECT count(DISTINCT r.member) FROM reactions r JOIN messages m ON m.key = post "
        "JOIN turns t ON t.id = turn WHERE r.chat = ? AND r.at > ? AND emoji = ? "
        f"AND r.at < date + ? AND t.cause = ? AND {HEEDED}"
    )
    return int(db.value(query, (chat, now - DAY, THUMBS_DOWN, DAY, TurnCause.UNPROMPTED)))
