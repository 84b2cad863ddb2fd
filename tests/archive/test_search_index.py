"""The index follows the archive, forgets what it forgets, and survives whatever happens to its file."""

import asyncio
import random
from contextlib import closing
from dataclasses import replace

import pytest

from tests.archive.talk import ANA, BO, CHAT, DATE, OTHER_CHAT, find, message, say
from tuppence.archive.connection import Connection
from tuppence.archive.database import Database
from tuppence.archive.searching import search, search_index, side_file
from tuppence.archive.talk import renumbering
from tuppence.archive.talk.importing import import_messages
from tuppence.core.chat import EARLIER_ERA

PAGE = 4096


@pytest.fixture
def only_the_index(monkeypatch):
    """A search then reads no more by itself than one stretch."""
    monkeypatch.setattr(search_index, "MOST_READ_DIRECTLY", 1)


def fill(db, ids, chat=CHAT):
    import_messages(db, chat, chat, (message(id, f"tea word{id}", chat=chat) for id in ids))
    search_index.catch_up(db)


def is_complete(db):
    return search.search(db, search.Query(CHAT, "tea"), 1).complete


def zero(path, page):
    with path.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(bytes(PAGE))


def delete(db, id):
    db.run("DELETE FROM messages WHERE chat = ? AND id = ?", (CHAT, id))


def steps_taken(db):
    steps = search_index.FILE.steps(db)
    search_index.catch_up(db)
    return len(steps)


def test_a_search_is_right_however_far_behind_the_index_is(db):
    dice, truth = random.Random(3), {}
    for step in range(1, 150):
        id = dice.choice([1, 255, 256, 8191, 8192, 9000, 20_000]) + dice.randrange(3)
        if dice.random() < 0.2:
            delete(db, id)
            truth.pop(id, None)
        else:
            truth[id] = dice.sample(["red", "green", "tea", "火锅"], 2)
            say(db, id, " ".join(truth[id]), edited=DATE + step)
        if dice.random() < 0.15:
            search_index.catch_up(db)
        word = dice.choice(["red", "火锅"])
        assert find(db, word, limit=99) == sorted(id for id in truth if word in truth[id])


def test_only_the_stretch_that_changed_is_written_again(db):
    fill(db, range(1, 40_000, 100))
    assert steps_taken(db) == 0
    delete(db, 101)
    assert steps_taken(db) == 1


async def test_a_purge_leaves_no_byte_of_what_was_deleted_or_edited_out(db, only_the_index):
    say(db, 1, "my password is azqxj")
    say(db, 9000, "秘密 bzqxj")
    fill(db, range(2, 20_000, 7))
    assert b"zqxj" in (db.folder / "search.db").read_bytes()
    say(db, 1, "never mind", edited=DATE + 5)
    delete(db, 9000)
    await search_index.FILE.purge(db)
    left = b"".join(path.read_bytes() for path in db.folder.glob("search.db*"))
    assert b"zqxj" not in left and "秘密".encode() not in left
    assert (find(db, "mind"), find(db, "word9"), is_complete(db)) == ([1], [9], True)


def test_any_zeroed_page_is_noticed_and_meanwhile_messages_are_stored_and_found(db):
    import_messages(db, CHAT, CHAT, (message(id, f"tea word{id % 200}") for id in range(1, 3000)))
    search_index.catch_up(db)
    index = db.folder / "search.db"
    sound = index.read_bytes()
    for page in range(1, len(sound) // PAGE + 1):
        index.write_bytes(sound)
        zero(index, page)
        assert not search_index.check(db), page
        assert not index.exists()
    index.write_bytes(sound)
    zero(index, 2)
    say(db, 3000, "word7")
    assert find(db, "word7", limit=2) == [2807, 3000]
    assert not index.exists()


@pytest.mark.parametrize("who_meets_it", ["a command", "a purge"])
async def test_an_index_whose_pages_are_sound_but_whose_terms_are_not_is_made_again(db, only_the_index, who_meets_it):
    fill(db, range(1, 600))
    fill(db, range(600, 900))
    with closing(Connection(db.folder / "search.db")) as index:
        index.run("DELETE FROM words_data WHERE id > 10" if who_meets_it == "a purge" else "DELETE FROM words_data")
    delete(db, 5)
    if who_meets_it == "a purge":
        await search_index.FILE.purge(db)
        assert not (db.folder / "search.db").exists()
    search_index.catch_up(db)
    assert (find(db, "word5"), find(db, "word6"), is_complete(db)) == ([], [6], True)


async def test_the_running_bot_builds_the_index_and_replaces_a_damaged_one(db, monkeypatch, only_the_index):
    monkeypatch.setattr(side_file, "PAUSE", 0.01)
    import_messages(db, CHAT, CHAT, (message(id, "tea") for id in range(1, 20_000, 50)))
    assert not is_complete(db)
    job = asyncio.create_task(search_index.keep_up(db))
    for _ in range(2):
        while not is_complete(db):
            await asyncio.sleep(0.01)
        assert len(find(db, "tea", limit=999)) == 400
        while (db.folder / "search.db-wal").exists():
            await asyncio.sleep(0.003)
        zero(db.folder / "search.db", 2)
    job.cancel()


def test_an_index_of_another_archive_or_of_other_rules_is_not_believed(db, tmp_path, monkeypatch):
    fill(db, range(1, 600))
    with closing(Database(tmp_path / "other")) as other:
        import_messages(other, CHAT, CHAT, (message(id, "milk") for id in range(1, 600)))
        (other.folder / "search.db").write_bytes((db.folder / "search.db").read_bytes())
        assert (len(find(other, "milk", limit=999)), find(other, "tea")) == (599, [])
    monkeypatch.setattr(
        search_index,
        "FILE",
        replace(search_index.FILE, schema=search_index.SCHEMA.replace("rules", "rules of tomorrow")),
    )
    assert find(db, "word5") == [5]
    assert steps_taken(db) == 1


def test_the_index_keeps_chats_apart_and_follows_a_group_into_its_supergroup(db, only_the_index):
    for id in (1, 300, 600):
        say(db, id, "tea", BO if id == 1 else ANA, chat=-5)
    fill(db, [1, 300], OTHER_CHAT)
    renumbering.migrate(db, -5, CHAT)
    search_index.catch_up(db)
    assert find(db, "tea") == [id - EARLIER_ERA for id in (1, 300, 600)]
    assert find(db, senders=(BO.id,)) == [1 - EARLIER_ERA]
