"""A stretch of one chat as a CSV table, for programs to work on."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, tzinfo
from pathlib import Path
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.keys import key_range
from tuppence.archive.talk import chats
from tuppence.workspace import attachments

COLUMNS = ("date", "sender", "is_bot", "text", "attachment")
HEADER = ",".join(COLUMNS).encode()  # by which a copy is known
# A spreadsheet would run such a cell. A mere mention calls no function, and stays as it was said.
FORMULA = re.compile(r"[-=+\t\r]|@.*[(|]", re.DOTALL)
MOST_MESSAGES = 100_000
MOST_CHARACTERS = 16_000_000


class ChatTable(NamedTuple):
    content: bytes  # UTF-8, oldest first
    ids: list[int]  # of its messages, newest first
    first_date: str
    is_whole: bool  # else older messages did not fit


def read(db: Database, chat: int, since: float, earliest: int, zone: tzinfo) -> ChatTable:
    """The visible messages of all topics since a time and an id. Too slow for the event loop."""
    query = (
        "SELECT id, date, sender, name, kind = 'bot', text, media ->> 'kind' "
        "FROM visible WHERE key BETWEEN ? AND ? AND date >= ? ORDER BY key DESC"
    )
    rows: dict[int, tuple[object, ...]] = {}
    names: dict[int, str] = {}  # A member goes by their latest name throughout.
    namesakes = Counter[str]()
    room = MOST_CHARACTERS
    first_date = ""
    is_whole = True
    keys = key_range(db, chat, int(since), earliest=earliest)
    for id, date, sender, name, is_bot, text, attachment in db.each(query, (*keys, since)):
        room -= len(text)
        if room < 0 or len(rows) == MOST_MESSAGES:
            is_whole = False
            break
        if sender not in names:
            namesakes[name] += 1
            names[sender] = f"{name}#{namesakes[name]}" if namesakes[name] > 1 else name
        first_date = f"{datetime.fromtimestamp(date, zone):%F %T}"
        rows[id] = first_date, _as_text(names[sender]), bool(is_bot), _as_text(text), attachment
    content = io.StringIO()
    csv.writer(content).writerows([COLUMNS, *reversed(rows.values())])
    return ChatTable(content.getvalue().encode(), list(rows), first_date, is_whole)


def note_export(db: Database, chat: int, ids: Sequence[int]) -> None:
    """Notes that a workspace may hold a table of these messages, which must go when one does."""
    if ids:
        db.insert("exports", chat, min(ids), max(ids))


def was_exported(db: Database, chat: int, before: int) -> bool:
    return bool(db.value("SELECT 1 FROM exports WHERE chat = ? AND first < ?", (chat, before)))


def remove_copies(db: Database, chat: int) -> None:
    if workspace := workspace_of(db, chat):
        attachments.remove_beginning_with(workspace, HEADER)


def workspace_of(db: Database, chat: int) -> Path | None:
    return db.folder and db.folder / "workspaces" / str(chats.state(db, chat).slot)


def _as_text(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell
