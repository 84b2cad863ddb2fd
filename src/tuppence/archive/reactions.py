"""Members' reactions to our bots' posts."""

from collections.abc import Collection

from tuppence.archive.database import Database
from tuppence.archive.messages import KEY_OF_ID_ZERO
from tuppence.core.chat import DAY
from tuppence.core.messenger import Reacted

THUMBS_DOWN = "👎"
HEEDED = "NOT EXISTS (SELECT 1 FROM ignored WHERE chat = r.chat AND member = r.member)"


def put(db: Database, reacted: Reacted, at: float, *, is_unprompted: bool) -> None:
    """Replaces a member's reactions to a stored post. Those that stay keep their time."""
    post = f"{KEY_OF_ID_ZERO} + :message"
    values = {
        "chat": reacted.chat,
        "message": reacted.message,
        "member": reacted.member,
        "at": at,
        "unprompted": is_unprompted,
    }
    theirs = f"FROM reactions WHERE post = {post} AND member = :member"
    with db.transaction():
        before = {row["emoji"] for row in db.rows(f"SELECT emoji {theirs}", values)}
        for emoji in before - reacted.emoji:
            db.run(f"DELETE {theirs} AND emoji = :emoji", {**values, "emoji": emoji})
        for emoji in reacted.emoji - before:
            db.run(
                f"INSERT INTO reactions VALUES ({post}, :member, :emoji, :chat, :at, :unprompted)",
                {**values, "emoji": emoji},
            )


def counts(db: Database, chat: int, posts: Collection[int]) -> dict[str, int]:
    """How often each emoji was given to these posts, the commonest first."""
    keys = f"SELECT {KEY_OF_ID_ZERO} + value FROM json_each(:ids)"
    query = (
        f"SELECT emoji, count(*) FROM reactions r WHERE post IN ({keys}) AND {HEEDED} "
        "GROUP BY emoji ORDER BY 2 DESC, 1"
    )
    return dict(db.run(query, {"chat": chat, "ids": str(list(posts))}))


def objectors(db: Database, chat: int, now: float) -> int:
    """How many members have given an unprompted remark a thumbs down in the last day.

    Only one given within a day of the remark counts, so that giving it again renews nothing.
    """
    query = (
        "SELECT count(DISTINCT member) FROM reactions r JOIN messages m ON m.key = post "
        f"WHERE r.chat = ? AND at > ? AND emoji = ? AND unprompted AND at < date + ? AND {HEEDED}"
    )
    return int(db.value(query, (chat, now - DAY, THUMBS_DOWN, DAY)))
