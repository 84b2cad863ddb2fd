"""One summary for each place, shared by its bots."""

from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.messages import LOWEST_ID
from tuppence.core.chat import Place


class Summary(NamedTuple):
    text: str = ""
    through: int = LOWEST_ID  # the id of the newest message that it covers
    failures: int = 0
    retry_at: float = 0


def get(db: Database, place: Place) -> Summary:
    row = db.row(
        "SELECT text, coalesce(through, ?), failures, retry_at FROM summaries WHERE chat = ? AND topic = ?",
        (LOWEST_ID, *place),
    )
    return Summary(*row) if row else Summary()


def put(db: Database, place: Place, summary: Summary) -> None:
    db.run("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?, ?, ?, ?)", (*place, *summary))
