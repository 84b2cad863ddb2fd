"""No table is left out of what an edit, a hiding, an erasure and a renumbering follow."""

import pytest

from tests.archive.talk import ANA, CHAT, DATE, erase_member, say
from tuppence.archive.erasing.lineage import TABLES
from tuppence.archive.talk import chats, renumbering
from tuppence.core.chat import EARLIER_ERA
from tuppence.services.privacy import forgetting

# The messages themselves, what their triggers and `erasure.py` keep in step, and what holds nothing of a chat.
APART = {"messages", "chats", "days", "names", "stretches", "descriptions", "file_handles"}
APART |= {"erasures", "purges", "confirmations", "shares", "addresses", "stickers", "changes"}
IDS = {"message", "reply_to", "request", "original", "first", "last", "since", "through", "read_from", "read_through"}
GROUP = -5


def columns(db, table):
    return dict(db.rows("SELECT name, type FROM pragma_table_info(?)", (table,)))


def test_every_table_is_listed_or_goes_with_the_rows_of_another(db):
    tables = db.rows("SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
    unlisted = {name for (name,) in tables} - APART - {table.name for table in TABLES}
    for name in unlisted:
        cascades = "CASCADE" in db.column("SELECT on_delete FROM pragma_foreign_key_list(?)", (name,))
        assert cascades and "chat" not in columns(db, name), f"give {name} a line in archive/erasing/lineage.py"


def test_every_column_of_message_ids_is_listed(db):
    for table in TABLES:
        found = columns(db, table.name).keys()
        assert found & IDS <= table.id_columns <= found, table.name


def add_row(db, table):
    """A row of Ana's that came from message 7."""
    known = {"chat": GROUP, "topic": 0, table.author: ANA.id} | dict.fromkeys(table.id_columns, 7)
    query = 'SELECT name, 1 FROM pragma_table_info(?) WHERE ("notnull" OR pk) AND dflt_value IS NULL'
    needed = dict(db.rows(query, (table.name,)))
    row = needed | {name: value for name, value in known.items() if name in columns(db, table.name)}
    db.run(f"INSERT INTO {table.name} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)


@pytest.mark.parametrize("event", ["edit", "hiding", "drop", "erasure", "renumbering"])
async def test_each_table_follows_what_its_line_says(db, event):
    tables = [table for table in TABLES if table.author or table.covers or table.request or table.part_of]
    chats.state(db, GROUP)
    say(db, 7, chat=GROUP)
    db.run("PRAGMA foreign_keys = OFF")
    for table in tables:
        add_row(db, table)
    [old] = forgetting.messages.get(db, GROUP, [7]).values()
    match event:
        case "edit":
            forgetting.forget_old_words(db, old, old, DATE)
        case "hiding":
            forgetting.ignore_member(db, GROUP, ANA.id)
        case "drop":
            forgetting.drop_message(db, GROUP, 7)
        case "erasure":
            await erase_member(db, GROUP, ANA.id, DATE + 99)
        case "renumbering":
            renumbering.migrate(db, GROUP, CHAT)
    for table in tables:
        goes = {
            "edit": table.covers or table.name == "pins",
            "hiding": table.covers,
            "drop": table.covers or table.request or table.part_of,
            "erasure": True,
            "renumbering": table.name == "digests",  # Its points name messages.
        }[event]
        rows = db.rows(f"SELECT * FROM {table.name}")
        assert len(rows) == (0 if goes else 1), table.name
        for column in table.id_columns if rows and event == "renumbering" else ():
            assert db.rows(f"SELECT chat, {column} FROM {table.name}") == [(CHAT, 7 - EARLIER_ERA)]
        if rows and event == "renumbering":
            assert db.value(f"SELECT chat FROM {table.name}") == CHAT
