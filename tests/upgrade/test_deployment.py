"""Folders that earlier versions left in the middle of their work. write_deployment.py tells their made-up story."""

import re
import tarfile
import time
from contextlib import closing
from functools import reduce
from operator import add
from pathlib import Path

import pytest

from tests.fakes.provider import call, say, send
from tests.fakes.telegram import ANA, GROUP, person
from tests.stage import KEY, bytes_in, eventually
from tuppence.archive.connection import Connection

FORUM, PAUSED = -1002000000001, -1002000000002
FERRIES, TIDES, BOOTS, MAPS = 1, 2, 3, 4
BEN = person(502, "Ben")
DEE = 504
THE_UPGRADE_STEP = ("[models.main]\n", '[models.main]\napi_key_env = "OPENAI_API_KEY"\n')


def respond(request):
    if request.model == "main" and (asked := re.findall(r"look up (.*)", request.last)):
        return reduce(add, (call("history", query=words) for words in asked[-1].split(", ")))
    if "background task" in request.system[:80]:
        return say("The north ferry is faster.")
    return send("The brown boots.") if "which boots" in request.text else None


@pytest.fixture
def version():
    return "0.1.1"


@pytest.fixture
def upgraded(group, version):
    """The folder with the fakes' addresses and pace and the changelog's step taken, two minutes later."""
    with tarfile.open(Path(__file__).with_name(f"deployment_{version}.tar.gz")) as tar:
        for file in filter(tarfile.TarInfo.isfile, tar):
            (group.folder / file.name).parent.mkdir(exist_ok=True)
            (group.folder / file.name).write_bytes(tar.extractfile(file).read())
    settings = (group.folder / "tuppence.toml").read_text()
    for key, url in (("api_url", group.telegram.url), ("base_url", group.provider.url)):
        settings = re.sub(rf'{key} = ".*"', f'{key} = "{url}"', settings)
    settings = settings.replace("[telegram]", "[telegram]\nsends_per_minute = 100_000")
    if version < "0.2":
        settings = settings.replace(*THE_UPGRADE_STEP)
    (group.folder / "tuppence.toml").write_text(settings)
    group.configure = lambda: None
    group.skip(group.rows("SELECT max(at) FROM calls")[0][0] + 120 - time.time())
    group.telegram.add_chat("forum", "Hikers", id=FORUM)
    group.telegram.add_chat(title="Quiet", id=PAUSED)
    group.telegram.chats[FORUM].topics |= {FERRIES, TIDES, BOOTS, MAPS}
    for chat in group.telegram.chats.values():
        chat.last_id = 1000
    group.provider.key = KEY
    group.provider.respond = respond
    return group


async def start(group):
    await group.start()
    await eventually(lambda: not group.rows("SELECT 1 FROM tasks"))
    await group.settled()


async def command(group, text, **how):
    group.telegram.say(text, **how)
    return (await group.telegram.wait_for_posts(len(group.telegram.posts) + 1))[-1].text


@pytest.mark.parametrize("version", ["0.1.0", "0.1.1", "0.2.0"])
async def test_all_that_was_owed_is_posted_once(upgraded, version):
    for _ in range(2):
        await start(upgraded)
    assert sorted((post.chat, post.topic, post.text) for post in upgraded.telegram.posts) == [
        (FORUM, FERRIES, "The north ferry is faster."),
        (FORUM, TIDES, ("Task: read the tide tables\n" if version < "0.2" else "") + "High tide is at 14:05."),
        (FORUM, BOOTS, "The brown boots."),
        (FORUM, MAPS, "The map is in the shed."),
    ]
    assert len(list(upgraded.folder.glob("data/before-migration-*.db"))) == 1


@pytest.mark.parametrize("version", ["0.1.0", "0.1.1", "0.2.0"])
async def test_the_model_is_shown_what_it_knew_and_nothing_that_was_hidden(upgraded):
    await start(upgraded)
    assert len(await upgraded.ask("look up 野餐, secret plan", sender=BEN)) == 1
    request = upgraded.turns[-1]
    assert "fond of otters" in request.system
    for known in ("They chose the lighthouse", "I am vegetarian", "We meet at ten", "A red kite", "周六去野餐吧"):
        assert known in request.text
    assert "my secret plan" not in request.text and "at nine" not in request.text


@pytest.mark.parametrize("version", ["0.2.0"])
async def test_an_old_summary_serves_no_catch_up_and_goes_whole_with_a_message_behind_it(upgraded):
    await start(upgraded)
    upgraded.telegram.say("/catchup 2020-01-01..", sender=BEN)
    await eventually(lambda: any("(messages: " in post.text for post in upgraded.telegram.posts))
    assert not any("They chose" in post.text for post in upgraded.telegram.posts)
    upgraded.telegram.say("/ignoreme", sender=BEN)
    await upgraded.ask()
    await upgraded.settled()
    assert "They chose" not in upgraded.turns[-1].text and not upgraded.rows("SELECT 1 FROM summaries")


async def test_switches_the_ledger_and_verdicts_hold(upgraded):
    spent = upgraded.rows("SELECT * FROM spent WHERE chat = ?", GROUP)
    await start(upgraded)
    assert await upgraded.ask("anyone?", chat=PAUSED) == []
    assert upgraded.app.chats.chattiness(GROUP, upgraded.app.bots[upgraded.bot.id].settings) == 0.3
    assert upgraded.rows("SELECT * FROM spent WHERE chat = ?", GROUP) == spent
    assert "$0.00078 today" in await command(upgraded, "/status")
    where = {"message_id": 48, "date": 0, "chat": upgraded.telegram.chats[GROUP].info, "from": ANA, "text": "where?"}
    assert "mention" in await command(upgraded, "/why", reply_to_message=where)


async def test_an_unfinished_task_keeps_its_period(upgraded):
    upgraded.rows("UPDATE tasks SET since = 1798761600")
    await start(upgraded)
    [task] = [request for request in upgraded.provider.requests if "background task" in request.system[:80]]
    assert "compare the ferries (Read the chat since 2027-01-01 00:00:00 UTC.)" in task.text


async def test_reminders_come_and_the_daily_one_stays(upgraded):
    await start(upgraded)
    times = upgraded.rows("SELECT due FROM reminders ORDER BY id")
    for text, (due,) in zip(("pack the basket", "water the ferns"), times, strict=True):
        upgraded.skip(due - upgraded.clock())
        await upgraded.start()
        await eventually(lambda text=text: text in upgraded.telegram.posts[-1].text)
    assert upgraded.rows("SELECT text, due FROM reminders") == [("water the ferns", due + 86400)]


async def test_an_owed_result_goes_with_the_words_that_it_may_have_read(upgraded):
    status, _, errors = await upgraded.cli("forget", BEN["id"], "--yes")
    assert status == 0, errors
    assert b"14:05" not in (upgraded.folder / "data/tuppence.db").read_bytes()
    await start(upgraded)
    assert not any("14:05" in request.text for request in upgraded.provider.requests)
    assert not any("14:05" in post.text for post in upgraded.telegram.posts)


@pytest.mark.parametrize("version", ["0.2.0"])
async def test_notes_polls_and_settings_from_the_phone_hold_and_what_was_hidden_stays_out(upgraded):
    await start(upgraded)
    assert len(await upgraded.ask("look up pie, dropped remark, spam", sender=BEN)) == 1
    read = upgraded.turns[-1].text
    assert "We hike on Sundays" in read and "Pie: 3" in read and "Europe/London" in read
    assert "my dropped remark" not in read and "buy my spam" not in read
    assert await upgraded.ask("anyone?", chat=PAUSED) == []
    mochi = upgraded.app.bots[upgraded.bot.id].settings
    assert [upgraded.app.chats.chattiness(chat, mochi) for chat in (GROUP, FORUM)] == [0.3, 0.1]
    assert "of at most $1.25" in await command(upgraded, "/status")  # half of the daily cap


@pytest.mark.parametrize("version", ["0.2.0"])
async def test_recurring_reminders_keep_their_times(upgraded):
    before = upgraded.rows("SELECT text, due FROM reminders ORDER BY id")
    await start(upgraded)
    assert upgraded.rows("SELECT text, due FROM reminders ORDER BY id") == before
    text, due = before[-1]
    upgraded.skip(due - upgraded.clock())
    await upgraded.start()
    await eventually(lambda: any("take out the bins" in post.text for post in upgraded.telegram.posts))
    assert upgraded.rows("SELECT due FROM reminders WHERE text = ?", text) == [(due + 7 * 86400,)]


@pytest.mark.parametrize("version", ["0.2.0"])
async def test_vectors_are_not_paid_for_again_and_digests_stay(upgraded):
    def embedded():
        return [each.text for each in upgraded.provider.requests if each.model == "embed"]

    await start(upgraded)
    await upgraded.ask("look up physician")
    assert "doctor Okafor" in upgraded.turns[-1].results[-1]
    assert "The ferry leaves at dawn." in upgraded.rows("SELECT points FROM digests")[0][0]
    await upgraded.start()  # A start embeds what is new at once.
    await eventually(lambda: any("look up physician" in text for text in embedded()))
    assert not any("Packing list" in text for text in embedded())


@pytest.mark.parametrize("version", ["0.2.0"])
async def test_an_erasure_before_the_first_start_reaches_the_old_index_and_vectors(upgraded):
    def vectors(query):
        with closing(Connection(upgraded.folder / "data/vectors.db")) as file:
            return [value for (value,) in file.rows(query)]

    packed = b"".join(vectors("SELECT numbers FROM vectors"))
    assert b"okafor" in (upgraded.folder / "data/search.db").read_bytes()
    status, _, errors = await upgraded.cli("forget", DEE, "--yes")
    assert status == 0, errors
    left = bytes_in(upgraded.folder / "data")
    assert b"okafor" not in left.lower()
    assert not any(packed[start : start + 384] in left for start in range(0, len(packed), 384))
    keys = {key for (key,) in upgraded.rows("SELECT key FROM messages")}
    assert len(kept := vectors("SELECT key FROM meanings")) > 30 and keys.issuperset(kept)
    _, found, _ = await upgraded.cli("search", "کیک 450", "--sender", "علی")
    assert "كيك ۴۵۰" in found


@pytest.mark.parametrize("version", ["0.1.0", "0.1.1"])
async def test_chattiness_from_the_archive_is_in_the_file_and_can_be_edited_there(upgraded):
    await start(upgraded)
    file = upgraded.folder / "tuppence.toml"
    file.write_text(file.read_text().replace("chattiness = 0.3", "chattiness = 0.1"))
    await start(upgraded)
    assert upgraded.app.chats[GROUP].chattiness == 0.1


@pytest.mark.parametrize("version", ["0.2.0"])
async def test_a_message_that_was_hidden_for_a_refusal_comes_back_and_no_command_does(upgraded):
    commands = upgraded.rows("SELECT count(*) FROM messages WHERE hidden AND text LIKE '/%'")
    await start(upgraded)
    assert upgraded.rows("SELECT text FROM visible WHERE text LIKE '%turnip'") == [("the forbidden turnip",)]
    assert upgraded.rows("SELECT count(*) FROM messages WHERE hidden AND text LIKE '/%'") == commands != [(0,)]
