"""The times when a member has told the bots to keep quiet in a place."""

from tuppence.archive.database import Database
from tuppence.core.chat import Place


def add(db: Database, place: Place, member: int, at: float, until: float, by_admin: bool) -> None:
    db.insert("hushes", *place, member, at, until, by_admin)


def asked_by(db: Database, place: Place, now: float, only_admins: bool = False) -> int | None:
    """The member at whose wish the bots keep quiet at this time, if they do."""
    query = "SELECT member FROM hushes WHERE chat = ? AND topic = ? AND at <= ?3 AND until > ?3"
    member: int | None = db.value(
        f"{query} AND by_admin >= ? ORDER BY until DESC", (*place, now, only_admins)
    )
    return member


def seconds_asked(db: Database, place: Place, member: int, since: float) -> float:
    query = (
        "SELECT total(until - at) FROM hushes WHERE (chat, topic, member) = (?, ?, ?) AND until > ?"
    )
    return float(db.value(query, (*place, member, since)))


def end(
    db: Database, chat: int, now: float, topic: int | None = None, member: int | None = None
) -> None:
    """Ends those in a chat, or only one topic's, or only one member's there."""
    db.run(
        "UPDATE hushes SET until = min(until, ?) WHERE chat = ? "
        "AND topic = coalesce(?, topic) AND member = coalesce(?, member)",
        (now, chat, topic, member),
    )
