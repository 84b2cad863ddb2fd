"""The confirmations that are owed for commands to erase, until the erasure is done."""

from typing import NamedTuple

from tuppence.archive.database import Database


class Confirmation(NamedTuple):
    bot: int
    chat: int
    topic: int
    message: int  # the command
    reader: int | None  # the person who gave it
    phrase: str  # its key


def add(db: Database, confirmation: Confirmation) -> None:
    db.insert("confirmations", *confirmation, on_conflict="REPLACE")


def owed(db: Database) -> list[Confirmation]:
    return db.records(Confirmation, "SELECT * FROM confirmations")


def remove(db: Database, confirmation: Confirmation) -> None:
    query = "DELETE FROM confirmations WHERE chat = ? AND message = ?"
    db.run(query, (confirmation.chat, confirmation.message))
