"""The texts that a model's provider refuses. Only their fingerprints are stored."""

from tuppence.archive.database import Database
from tuppence.context.screening import Filter, fingerprint


def add(db: Database, chat: int, account: str, text: str, member: int | None, until: float) -> None:
    db.insert("withheld", chat, account, fingerprint(text), member, until, on_conflict="REPLACE")


def filter_of(db: Database, chat: int, account: str | None, now: float) -> Filter:
    """What is kept from one model, or with None, from any."""
    query = (
        "SELECT fingerprint FROM withheld WHERE chat = ? AND account = coalesce(?, account) "
        "AND until > ?"
    )
    return Filter(set(db.column(query, (chat, account, now))))


def prune(db: Database, now: float) -> None:
    db.run("DELETE FROM withheld WHERE until <= ?", (now,))
