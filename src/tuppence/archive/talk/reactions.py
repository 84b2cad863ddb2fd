"""Members' reactions to our bots' posts."""

from tuppence.archive.database import Database
from tuppence.archive.keys import ITS_KEY
from tuppence.archive.work.turns import TurnCause
from tuppence.core.chat import DAY
from tuppence.core.messenger import Reacted

THUMBS_DOWN = "👎"
HEEDED = "NOT EXISTS (SELECT 1 FROM ignored WHERE chat = r.chat AND member = r.member)"


def put(db: Database, reacted: Reacted, at: float, turn: int | None) -> None:
    """Replaces a member's reactions to a stored post. Those that stay keep their time."""
    post = db.value(f"SELECT {ITS_KEY}", chat=reacted.chat, id=reacted.message)
    others = "emoji NOT IN (SELECT value FROM json_each(?))"
    with db.transaction():
        query = f"DELETE FROM reactions WHERE post = ? AND member = ? AND {others}"
        db.run(query, (post, reacted.member, reacted.emoji))
        for emoji in reacted.emoji:
            db.insert(
                "reactions",
                post,
                reacted.member,
                emoji,
                reacted.chat,
                at,
                turn,
                on_conflict="IGNORE",
            )


def on_post(db: Database, chat: int, post: int) -> dict[str, int]:
    return _counts(db, f"post = {ITS_KEY}", chat=chat, id=post)


def on_turn(db: Database, turn: int) -> dict[str, int]:
    """The reactions to all of a turn's posts."""
    return _counts(db, "turn = :turn", turn=turn)


def _counts(db: Database, condition: str, **values: int) -> dict[str, int]:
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
