"""What came from what. An edit, a hiding, an erasure and a renumbering all follow this list.

Every table that has a `chat` column needs a line in `TABLES`, and a test checks that. Messages that
came from other messages are the subject of `borrowings.py`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.keys import IDS, among
from tuppence.core.chat import IdRange
from tuppence.core.messenger import FIRST_WHISPER


class Table(NamedTuple):
    """A table, and those of its columns that say where a row came from."""

    name: str
    author: str = ""  # The row goes when this member is erased.
    request: str = ""  # It goes when this message is dropped.
    part_of: str = ""  # It goes when this message is deleted for any reason, also by its age.
    covers: tuple[str, ...] = ()  # It goes when a message in this range is edited, hidden or erased
    across_topics: bool = False  # in any topic, and not only in the row's own `topic`.
    names: tuple[str, ...] = ()  # More columns with message ids, which only a renumbering changes.
    key: str = "rowid"

    @property
    def id_columns(self) -> set[str]:
        return {self.request, self.part_of, *self.covers, *self.names} - {""}


TABLES = (
    Table("pins", author="member", request="message"),  # `pins.py` follows an edit.
    Table("documents", "member", "message", covers=("answer", "answer"), across_topics=True),
    Table("reminders", author="member", request="message"),
    Table("debts", author="member", request="message"),
    Table("tasks", author="member", request="message", names=("read_from", "read_through")),
    Table(
        "results",
        author="member",
        covers=("read_from", "read_through"),
        across_topics=True,
        key="key",
    ),
    Table("reactions", author="member"),
    Table("withheld", author="member"),
    Table("summaries", covers=("since", "through")),
    Table("digests", covers=("first", "last")),
    Table("exports", covers=("first", "last"), across_topics=True),
    Table("borrowings", part_of="message", names=("original",)),
    Table("expiries", part_of="message"),
    Table("pinned", part_of="message"),
    Table("topics"),  # `erasure.py` deletes them with their chat.
    Table("outbox", names=("reply_to", "message", "request")),  # `erasure.py` blanks its words.
    Table("conversations"),  # Its epoch knows what it has shown, and `forgetting.py` asks it.
    Table("past_epochs", names=("last",)),  # `forgetting.py` discards them.
    # The rest hold no words.
    Table("summary_progress", names=("since", "through")),
    Table("caught_up", author="member", names=("last",)),
    Table("redos", names=("first", "last")),
    Table("ignored", names=("last",)),
    Table("joins", names=("message",)),
    Table("erased", names=("message",)),
    Table("turn_messages", names=("message",)),
    Table("verdicts", names=("message",)),
    Table("hushes"),
    Table("standings"),
    Table("turns"),
    Table("calls"),
    Table("spent"),
    Table("top_ups"),
    Table("searched_from"),
)

THEIRS = ":chat IN (0, chat) AND :member IN (0, {})"
"""SQL for a member's rows in a chat, given the column of the member. 0 stands for any of either."""


class Gone(NamedTuple):
    """A message that a model could read until now, or whose quote it could."""

    topic: int
    id: int


class Made(NamedTuple):
    """A row that was made from a range of messages."""

    table: str
    topic: int
    covers: IdRange
    key: Any


def remove_words_of(db: Database, chat: int, member: int, last: int) -> None:
    """Spares what a message after `last` asked for. A whisper is never stored ahead of its turn."""
    for table in TABLES:
        if table.author:
            is_later = f"{table.request or 'NULL'} BETWEEN :last + 1 AND {FIRST_WHISPER - 1}"
            rows = f"{THEIRS.format(table.author)} AND ({is_later}) IS NOT TRUE"
            db.run(f"DELETE FROM {table.name} WHERE {rows}", chat=chat, member=member, last=last)


def remove_requests(db: Database, chat: int, ids: Collection[int]) -> None:
    """Deletes what these messages asked for."""
    for table in TABLES:
        _remove(db, table.name, table.request, chat, ids)


def remove_parts(db: Database, chat: int, ids: Collection[int]) -> None:
    for table in TABLES:
        _remove(db, table.name, table.part_of, chat, ids)


def made_from(db: Database, chat: int, gone: Collection[Gone]) -> Iterator[Made]:
    """The rows that cover any of these messages."""
    by_topic = defaultdict[int | None, list[int]](list)  # None stands for any.
    for topic, id in sorted(gone, key=lambda each: each.id):
        by_topic[topic].append(id)
        by_topic[None].append(id)
    for table in TABLES:
        if gone and table.covers:
            first, last = table.covers
            columns = f"{table.key}, {'NULL' if table.across_topics else 'topic'}, {first}, {last}"
            query = f"SELECT {columns} FROM {table.name} WHERE chat = ? AND {last} >= ?"
            for key, topic, *ids in db.rows(query, (chat, by_topic[None][0])):
                if (covers := IdRange(*ids)).holds_any(by_topic[topic]):
                    yield Made(table.name, topic or 0, covers, key)


def remove(db: Database, made: Made) -> None:
    db.run(f"DELETE FROM {made.table} WHERE rowid = ?", (made.key,))


def _remove(db: Database, table: str, column: str, chat: int, ids: Collection[int]) -> None:
    if column:
        db.run(f"DELETE FROM {table} WHERE chat = :chat AND {column} IN {IDS}", among(chat, ids))
