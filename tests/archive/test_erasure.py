import asyncio
import itertools
import os
import random
from codecs import BOM_UTF8
from contextlib import closing
from datetime import UTC

import pytest

from tests.archive.talk import ANA, BO, CHAT, DATE, DAY, OTHER_CHAT, erase_before, erase_member, find, message, say
from tests.stage import bytes_in
from tuppence.archive.chat_archive import ChatArchive
from tuppence.archive.database import Database
from tuppence.archive.memory import summaries
from tuppence.archive.memory.digests import Digest
from tuppence.archive.searching import search, search_index
from tuppence.archive.talk import chats, files, messages, pins, renumbering
from tuppence.archive.talk.importing import import_messages
from tuppence.archive.work import conversations, posts, results, tasks
from tuppence.context.digest import Point
from tuppence.core.chat import ConversationId, FileHandle, IdRange, Media, Place, Sender
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import File, Text, Upload
from tuppence.models.types import Image, Prompt
from tuppence.services.privacy import forgetting

# Everything of hers holds the mark. It is inside the words, because the index leaves out the starts that they share.
MARK = "zqxj"
ZOE = Sender(7, f"Zoe A{MARK}", f"b{MARK}")
NOW = DATE + DAY


def summarise(db, place, text, through):
    summaries.add_merge(db, place, Digest(1, IdRange(messages.LOWEST_ID, through), [Point("news", text, None)]))


def traces(db):
    return bytes_in(db.folder).lower().count(MARK.encode())


def open_epoch(db, chat, prompt):
    epoch = conversations.load(db, ConversationId(99, chat))
    summarise(db, Place(chat), prompt.text, 1)
    summaries.show(db, Place(chat), epoch.line_index, None)
    conversations.begin(db, epoch, conversations.FixedPrefix("", "", ()), prompt)
    return epoch


def is_current(db, epoch):
    return conversations.load(db, epoch.conversation).number == epoch.number


def crowd(db, count):
    """A chat in which every third message or so is hers."""
    dice = random.Random(1)
    senders = [dice.choice([ANA, BO, ZOE]) for _ in range(count)]
    texts = [f"tea {n}{MARK if who == ZOE else ''} " * dice.randint(1, 30) for n, who in enumerate(senders)]
    import_messages(db, CHAT, CHAT, map(message, range(1, count + 1), texts, senders))
    search_index.catch_up(db)
    return [id for id, who in enumerate(senders, 1) if who != ZOE]


async def test_no_byte_of_a_member_is_left_in_the_data_folder(db):
    photo = Media("photo", f"key{MARK}")
    say(db, 1, f"first c{MARK}", ZOE)
    say(db, 1, f"second d{MARK}", ZOE, edited=DATE + 5)
    say(db, 2, "", Sender(ZOE.id, f"Renamed e{MARK}"), media=photo)
    files.keep_handle(db, 99, photo, FileHandle(f"file{MARK}"))
    files.describe(db, photo.key, f"a f{MARK}")
    say(db, 3, "indeed", reply_to=1, quote=f"d{MARK}")
    say(db, 4, "passed on", forwarded_from=ZOE.name)
    say(db, 1, f"in private g{MARK}", ZOE, chat=ZOE.id)
    chats.seen(db, ZOE.id, ZOE.name, 99)
    pins.add(db, CHAT, ZOE.id, f"I am {MARK}")
    db.run("INSERT INTO reminders VALUES (1, 99, ?, 0, ?, 1, ?, 0, NULL, 0, NULL)", (CHAT, ZOE.id, MARK))
    epoch = open_epoch(db, CHAT, Prompt(f"Zoe said {MARK}", (Image(MARK.encode() * 5000, 1, 1),)))
    db.copy_to(db.folder / "before-migration-2.db")
    assert traces(db)

    with closing(Database(db.folder)) as beside_the_bot:
        assert await erase_member(beside_the_bot, None, ZOE.id, NOW) == 4

    assert traces(db) == 0
    assert not is_current(db, epoch)
    assert find(db) == [3]


async def test_no_byte_is_left_among_many_pages_and_the_rest_is_still_found(db):
    say(db, 9000, "milk")  # Storing rows before others makes SQLite move them between pages, and leave copies.
    others = crowd(db, 3000)
    await erase_member(db, CHAT, ZOE.id, NOW)
    assert traces(db) == 0
    assert find(db, "tea", limit=3000) == others


async def test_what_others_share_stays(db):
    photo, sticker = Media("photo", "shared"), Media("sticker", "catalogued")
    files.keep_sticker_set(db, 99, "set", [(sticker, FileHandle("file"))])
    for id, sender, media in (1, ZOE, photo), (2, ANA, photo), (3, ZOE, sticker):
        say(db, id, "", sender, media=media)
    files.describe(db, "shared", "a heron")
    say(db, 1, "elsewhere", ZOE, chat=OTHER_CHAT)
    untouched = open_epoch(db, OTHER_CHAT, Prompt("elsewhere"))
    await erase_member(db, CHAT, ZOE.id, NOW)
    assert (find(db, "heron"), find(db, "elsewhere", chat=OTHER_CHAT)) == ([2], [1])
    assert files.description(db, "shared") and files.handles(db, "catalogued")
    assert is_current(db, untouched)


async def test_erased_messages_do_not_come_back_but_new_ones_are_stored(db):
    old = message(1, MARK, ZOE, date=NOW + 60)  # Telegram's clock is ahead.
    messages.store(db, old)
    await erase_member(db, CHAT, ZOE.id, NOW)
    import_messages(db, CHAT, CHAT, [old])
    messages.store_parent(db, old)
    say(db, 1, MARK, ZOE, date=old.date, edited=NOW + 99)
    assert traces(db) == 0
    assert say(db, 2, "back again", ZOE, date=old.date) == messages.Stored.NEW
    assert find(db) == [2]


async def test_an_erasure_follows_the_group_into_its_supergroup(db):
    await erase_member(db, -5, ZOE.id, NOW)
    renumbering.migrate(db, -5, CHAT)
    assert import_messages(db, CHAT, -5, [message(1, MARK, ZOE)]).stored == 0


@pytest.mark.parametrize("chat", [-5, None])
async def test_an_erasure_is_whole_though_the_group_migrates_in_the_middle_of_it(db, monkeypatch, chat):
    monkeypatch.setattr(forgetting, "TRANSACTION", 0)
    import_messages(db, -5, -5, [message(id, MARK, ZOE) for id in range(1, 600)])
    job = asyncio.create_task(erase_member(db, chat, ZOE.id, NOW))
    await asyncio.sleep(0)
    renumbering.migrate(db, -5, CHAT)
    assert (await job, traces(db)) == (599, 0)


async def test_retention_erases_by_age(db):
    say(db, 1, f"old a{MARK}", ZOE)
    say(db, 2, "just old", date=NOW - 1)
    say(db, 3, "kept", date=NOW, reply_to=1, quote=MARK)
    say(db, 1, "young", chat=OTHER_CHAT, date=NOW + DAY)
    open_epoch(db, CHAT, Prompt(MARK))
    untouched = open_epoch(db, OTHER_CHAT, Prompt("young"))
    assert await erase_before(db, NOW) == 2
    messages.store_parent(db, message(1, MARK, ZOE))
    assert (traces(db), find(db), search.members(db, CHAT, "Ana")) == (0, [3], (ANA.id,))
    assert is_current(db, untouched)


async def test_an_erasure_that_is_cut_short_again_and_again_is_finished_while_the_chat_goes_on(db, monkeypatch):
    monkeypatch.setattr(forgetting, "TRANSACTION", 0)  # one step at a time
    kept, steps, interruptions = crowd(db, 700), itertools.count(1), 0

    async def dying(**how):
        if next(steps) in (1, 3, 7, 12, 15, 18):
            raise InterruptedError

    monkeypatch.setattr(db, "sync", dying)
    forgetting.forget_member(db, CHAT, ZOE.id, NOW)
    while db.value("SELECT NOT finished FROM erasures"):
        try:
            await forgetting.finish_erasures(db)
        except InterruptedError:
            interruptions += 1
            say(db, 1000 + interruptions, "tea")
            kept.append(1000 + interruptions)
            say(db, kept.pop(0), "milk", edited=NOW)
            assert set(find(db, "tea", limit=2000)) >= set(kept)
    assert interruptions > 1
    assert (traces(db), find(db, "tea", limit=2000)) == (0, kept)


async def test_two_erasures_at_once_both_leave_nothing(db, monkeypatch):
    monkeypatch.setattr(forgetting, "TRANSACTION", 0)
    crowd(db, 700)
    anas = find(db, senders=(ANA.id,), limit=700)
    first = asyncio.create_task(erase_member(db, CHAT, BO.id, NOW))
    while not (db.folder / "search.db-wal").exists() and not first.done():  # until it is at work on the index
        await asyncio.sleep(0.002)
    with closing(Database(db.folder)) as other:
        await asyncio.gather(first, erase_member(other, CHAT, ZOE.id, NOW))
    assert (traces(db), find(db, "tea", limit=700)) == (0, anas)


async def test_a_reader_that_keeps_old_pages_alive_is_reported(db, monkeypatch):
    monkeypatch.setattr("tuppence.archive.upkeep.WAIT_FOR_READERS", 0)
    say(db, 1, MARK, ZOE)
    with closing(Database(db.folder)) as reader:
        reader.run("BEGIN")
        reader.rows("SELECT * FROM messages")
        with pytest.raises(OwnerError, match="keeps reading"):
            await erase_member(db, CHAT, ZOE.id, NOW)
    await forgetting.finish_erasures(db)
    assert traces(db) == 0


@pytest.mark.parametrize("state", ["queued", "held"])
def test_the_waiting_files_of_a_result_go_with_it_when_what_it_read_is_hidden(db, state):
    say(db, 1, MARK, ZOE)
    key, conversation = results.key_of(5), ConversationId(99, CHAT)
    results.add(db, key, tasks.Task(5, *conversation, ANA.id, NOW, "count", None), "See /work/chat.csv", IdRange(1, 1))
    table = Upload((File("chat.csv", MARK.encode()),))
    [entry] = posts.enqueue(db, posts.Post(results.files_key(key), conversation, [table], NOW, member=ANA.id), DATE)
    posts.mark(db, entry, state)

    forgetting.ignore_member(db, CHAT, ZOE.id)

    posts.release(db, CHAT, NOW)
    assert posts.next_entry(db, conversation) is None


async def test_copies_of_the_chats_table_leave_the_workspace_with_a_member(db, tmp_path_factory):
    say(db, 1, "=1+1", Sender(ZOE.id, f"@SUM({MARK})"))
    given = await ChatArchive(db, CHAT).table(0, UTC)
    table = given.content
    assert f",'@SUM({MARK}),False,'=1+1,".encode() in table
    work = db.folder / "workspaces" / str(chats.state(db, CHAT).slot)
    (work / "deep").mkdir(parents=True)
    (work / "chat.csv").write_bytes(table)
    (work / "deep/for excel.txt").write_bytes(BOM_UTF8 + table)
    (work / "notes.csv").write_text("date,amount")
    (outside := tmp_path_factory.mktemp("elsewhere") / "chat.csv").write_bytes(table)
    (work / "link").symlink_to(outside.parent)
    os.mkfifo(work / "pipe")
    await erase_member(db, CHAT, ZOE.id, NOW)
    assert {path.name for path in work.rglob("*")} == {"deep", "notes.csv", "link", "pipe"} and outside.exists()
    (work / "late.csv").write_bytes(table)  # by a command that was still running
    assert not await ChatArchive(db, CHAT).still_stands(given) and not (work / "late.csv").exists()


def test_an_unsent_answer_goes_with_its_dropped_question(db):
    say(db, 1, "well?", ZOE)
    conversation = ConversationId(99, CHAT)
    posts.enqueue(db, posts.Post("answer", conversation, [Text(MARK)], NOW, reply_to=1), DATE)
    forgetting.drop_message(db, CHAT, 1)
    assert [tuple(row) for row in db.rows("SELECT state, part FROM outbox")] == [("dropped", None)]


def test_an_edit_takes_only_the_quotes_and_summaries_that_it_outdates(db):
    say(db, 2, "tea at five", ZOE)
    say(db, 3, "yes", reply_to=2, quote="tea")
    say(db, 4, "no", reply_to=2, quote="five")
    summarise(db, Place(CHAT, 9), "another topic", 5)
    forgetting.forget_old_words(db, message(2, "tea at five", ZOE), message(2, "tea at six", ZOE), NOW)
    assert [each.quote for each in messages.get(db, CHAT, [3, 4]).values()] == ["tea", None]
    assert summaries.get(db, Place(CHAT, 9)).merges


async def test_an_erasure_ends_at_its_command_even_within_one_second(db):
    for id in 1, 2, 3:
        say(db, id, "tea", ZOE, date=NOW)
    forgetting.forget_member(db, CHAT, ZOE.id, NOW, last=2)
    await forgetting.delete_erased_rows(db)
    assert find(db) == [3]
