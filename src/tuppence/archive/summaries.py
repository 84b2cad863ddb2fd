"""One summary for each place, shared by its bots."""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.keys import LOWEST_ID
from tuppence.core.chat import IdRange, Place


class Summary(NamedTuple):
    text: str = ""
    through: int = LOWEST_ID  # the id of the newest message that it covers
    failures: int = 0
    retry_at: float = 0
    since: int = LOWEST_ID  # the id of the oldest

    @property
    def sources(self) -> IdRange:
        return IdRange(self.since, self.through)


def get(db: Database, place: Place) -> Summary:
    row = db.row(
        "SELECT text, coalesce(through, :lowest), failures, retry_at, coalesce(since, :lowest) "
        "FROM summaries WHERE chat = :chat AND topic = :topic",
        {"lowest": LOWEST_ID, **place._asdict()},
    )
    return Summary(*row) if row else Summary()


def put(db: Database, place: Place, summary: Summary) -> None:
    db.run("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?, ?, ?, ?, ?)", (*place, *summary))
