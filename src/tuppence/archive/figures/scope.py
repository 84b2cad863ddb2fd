"""The chat and the period that a figure covers."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple, TypeVar

from tuppence.archive.database import Database

T = TypeVar("T")


class Scope(NamedTuple):
    chat: int | None = None  # None: all chats
    since: float = 0
    until: float = inf
    before: float = inf  # the id below which a page of a list starts

    @property
    def where(self) -> str:
        """The SQL condition, for a table with `chat` and `at`."""
        return "at >= :since AND at < :until" + (" AND chat = :chat" if self.chat else "")

    def page(self, most: int) -> str:
        """The same, as the end of a query for one page of a list, newest first."""
        return f"{self.where} AND +id < :before ORDER BY at DESC, id DESC LIMIT {most:d}"

    def select(
        self, db: Database, row_type: Callable[..., T], query: str, **values: object
    ) -> list[T]:
        return db.records(row_type, query, self._asdict() | values)
