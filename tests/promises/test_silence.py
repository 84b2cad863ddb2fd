"""The seventh promise, for every cause but the provider. The chats are made up."""

import asyncio
import os
import time
from contextlib import closing

import pytest

from tests.fakes.provider import call, say, send
from tests.fakes.telegram import ANA, BO, GROUP, Rejection
from tests.stage import eventually
from tests.tools.test_mcp import SERVER
from tests.tools.test_task import in_task, play
from tuppence.archive.connection import Connection
from tuppence.archive.database import FILE_NAME
from tuppence.archive.searching import search_index
from tuppence.archive.talk import messages
from tuppence.archive.work import reminders
from tuppence.bot import serve
from tuppence.bot.health import watch
from tuppence.bot.health.troubles import Marker, Trouble
from tuppence.config.files import load
from tuppence.core import background
from tuppence.core.chat import DAY, HOUR
from tuppence.core.errors import OwnerError
from tuppence.owner.setup import doctor
from tuppence.services import outbox
from tuppence.telegram import polling

OWNER = ANA["id"]
YEAR = 365 * DAY
CONFLICT = Rejection(409, "Conflict: terminated by other getUpdates request")


@pytest.fixture(autouse=True)
def owned(group, monkeypatch):
    monkeypatch.setattr(watch, "PAUSE", 0.02)
    monkeypatch.setattr(polling, "SHORTEST_PAUSE", 0.01)
    monkeypatch.setattr(polling, "LONGEST_PAUSE", 0.02)
    monkeypatch.setattr(outbox, "STORAGE_PAUSE", 0.02)
    group.bot.known_users.add(OWNER)
    group.telegram.add_chat("private", "Ana", id=OWNER)
    group.telegram.clock = time.time  # `skip` now makes only the bot's clock wrong.
    group.configure(telegram={"owners": [OWNER]})


@pytest.fixture
def examine(group, capsys, monkeypatch):
    """What `doctor` finds wrong, without trying the models."""
    monkeypatch.setattr(doctor, "probe_models", lambda *_: asyncio.sleep(0))

    async def examined():
        await doctor.examine(load(group.folder / "tuppence.toml"))
        return [line for line in capsys.readouterr().out.splitlines() if line.startswith("FAIL")]

    return examined


def alerts(group):
    return [post.text for post in group.telegram.posts if post.chat == OWNER and "is a test" not in post.text]


def answers(group):
    return [post.text for post in group.telegram.posts if post.chat == GROUP]


async def polled(group, times=5):
    before = len(group.telegram.called("getUpdates"))
    await group.telegram.until(lambda: len(group.telegram.called("getUpdates")) >= before + times)


def fill_disk(group, full=True):
    group.app.db.run(f"PRAGMA query_only = {int(full)}")


def zero_table(group, table):
    file = group.folder / "data" / FILE_NAME
    with closing(Connection(file)) as db:
        while db.value("PRAGMA wal_checkpoint(TRUNCATE)"):  # A thread may still be reading.
            time.sleep(0.01)
        [(page, size)] = db.rows(
            "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?", (table,)
        )
    with file.open("r+b") as archive:
        archive.seek((page - 1) * size)
        archive.write(bytes(size))


async def run_until_it_stops(group):
    with pytest.raises(OwnerError) as stop:
        await serve.serve(load(group.folder / "tuppence.toml"))
    return str(stop.value)


async def test_a_full_disk_is_told_once_across_restarts_and_nothing_is_lost(group):
    for _ in range(2):
        await group.start()
        fill_disk(group)
        group.telegram.say("@mochi_bot lunch?")
        await eventually(lambda: alerts(group))
        await polled(group)
    [alert] = alerts(group)
    assert "cannot store" in alert and "MB free" in alert
    fill_disk(group, False)
    await group.settled()
    assert {post.reply_to for post in group.telegram.posts if post.chat == GROUP} & {1, 2}


async def test_a_trouble_that_comes_back_after_an_hour_is_told_again(group):
    for times in (1, 2):
        await group.start()
        fill_disk(group)
        group.telegram.say("hello")
        await eventually(lambda: len(alerts(group)) == times)  # noqa: B023
        marker = await eventually(lambda: next((group.folder / "data").glob("trouble-*"), None))
        await group.stop()
        os.utime(marker, (0, time.time() - 2 * HOUR))


def test_a_trouble_that_lasts_is_told_again_each_day(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 20_000 * DAY - 60)
    Marker(tmp_path, Trouble.CLOCK).renew()
    assert Marker(tmp_path, Trouble.CLOCK).is_known and not Marker(tmp_path, Trouble.RIVAL).is_known
    monkeypatch.setattr(time, "time", lambda: 20_000 * DAY + 60)
    assert not Marker(tmp_path, Trouble.CLOCK).is_known


async def test_a_task_that_ends_on_a_full_disk_is_posted_later_and_paid_once(group, monkeypatch):
    monkeypatch.setattr("tuppence.bot.tasks.runner.STORAGE_PAUSE", 0.02)
    await group.start()
    gate = asyncio.Event()
    play(group, lambda request: say("Found it.").after(gate))
    await group.ask("what did I miss?")
    await eventually(lambda: any(map(in_task, group.provider.requests)))
    fill_disk(group)
    gate.set()
    await eventually(lambda: alerts(group))
    fill_disk(group, False)
    await eventually(lambda: any("Found it." in text for text in answers(group)))
    assert sum(map(in_task, group.provider.requests)) == 1
    assert group.rows("SELECT * FROM tasks") == []


@pytest.mark.parametrize("table", ["messages", "tasks", "pins"])
async def test_a_damaged_archive_is_told_even_where_nobody_looks(group, monkeypatch, caplog, table):
    await group.start()
    await group.ask()
    await group.stop()
    zero_table(group, table)
    monkeypatch.setattr(watch, "FIRST_FULL_CHECK", 0 if table == "pins" else HOUR)
    await group.start()
    group.telegram.say("hello", sender=BO)
    [alert] = await eventually(lambda: alerts(group))
    assert "is damaged" in alert and "restore a backup" in alert
    status, _, errors = await group.cli("doctor")
    assert status == 1 and "damaged" in errors and "backup" in errors
    await group.stop()
    caplog.clear()


async def test_settings_that_were_broken_before_a_restart_are_told_to_the_last_owners(group):
    await group.start()
    await group.stop()
    (group.folder / "tuppence.toml").write_text("[telegram\n")
    status, _, errors = await group.cli("run")
    [alert] = alerts(group)
    assert status == 1 and "not valid TOML" in errors and "not valid TOML" in alert


@pytest.mark.parametrize("what", ["header", "chats", "webhook", "key"])
async def test_why_it_cannot_start_is_told_once(group, what):
    await group.start()
    await group.stop()
    if what == "header":
        (group.folder / "data" / FILE_NAME).write_bytes(b"not an archive" * 500)
    elif what == "chats":
        zero_table(group, "chats")
    elif what == "webhook":
        group.bot.webhook = "https://example.org/hook"
    else:
        del group.env["OPENAI_API_KEY"]
        group.configure()
    cause = await run_until_it_stops(group)
    await run_until_it_stops(group)
    assert alerts(group) == [f"I have stopped, and cannot answer until this is mended: {cause}"]


async def test_a_revoked_token_is_told_by_another_bot(group):
    other = group.telegram.add_bot("Taro")
    other.known_users.add(OWNER)
    group.env["TARO_TOKEN"] = other.token
    group.configure(bots=[{"name": "Mochi"}, {"name": "Taro", "token_env": "TARO_TOKEN"}])
    group.bot.revoked = True
    await run_until_it_stops(group)
    [alert] = alerts(group)
    assert "rejected the token" in alert and "@BotFather" in alert


async def test_a_damaged_search_index_is_made_again_and_silences_nothing(group):
    await group.start()
    for number in range(300):
        group.telegram.say(f"remark {number}" if number else "the quince is ripe")
    await group.settled()
    search_index.catch_up(group.app.db)
    await group.stop()
    index = group.folder / "data" / search_index.FILE.name
    index.write_bytes(index.read_bytes()[:4096].ljust(index.stat().st_size, b"\0"))
    await group.start()
    group.provider.script(call("code", script="await history(query='quince')"))
    assert len(await group.ask()) == 1
    assert "quince is ripe" in group.turns[-1].results[0]
    await eventually(lambda: index.exists() and b"quinc" in index.read_bytes())


async def test_a_second_poller_is_told_and_doctor_sees_it_but_one_overlap_is_not(group, examine):
    group.telegram.poll_faults.append(CONFLICT)
    await group.start()
    await group.ask()
    assert await examine() == alerts(group) == []
    group.telegram.poll_faults.extend([CONFLICT] * 6)
    await group.ask()
    await group.ask()
    [alert] = await eventually(lambda: alerts(group))
    assert "Another program" in alert
    [finding] = await examine()
    assert "another program polled" in finding


async def test_an_outage_of_telegram_is_told_when_it_is_over(group, monkeypatch):
    monkeypatch.setattr(watch, "DEAF_AFTER", 0.01)
    group.telegram.poll_faults.extend(["502_before"] * 6)
    group.telegram.faults.extend(["429"] * 3)
    await group.start()
    await eventually(lambda: alerts(group) and not group.telegram.poll_faults)
    await group.ask()
    [alert] = alerts(group)
    assert "could not receive" in alert and "502" in alert


@pytest.mark.parametrize(("how", "announce"), [("kick", True), ("mute", False)])
async def test_each_muting_is_told_once(group, how, announce):
    await group.start()
    await group.ask()
    getattr(group.telegram, how)(group.bot, announce=announce)
    await group.ask()
    [alert] = await eventually(lambda: alerts(group))
    assert "Lunch Club" in alert and "Unmute" in alert
    await group.settled()
    await group.start()
    group.telegram.admit(group.bot)
    await group.ask()
    assert len(alerts(group)) == 1
    group.telegram.kick(group.bot)
    await eventually(lambda: len(alerts(group)) == 2)


async def test_a_job_that_dies_is_started_again_and_told(group, examine, monkeypatch, caplog):
    monkeypatch.setattr(background, "FIRST_PAUSE", 0.01)
    soonest = reminders.soonest
    faults = [KeyError("a member's words")] * 2

    def failing(db):
        if faults:
            raise faults.pop()
        return soonest(db)

    monkeypatch.setattr(reminders, "soonest", failing)
    await group.start()
    group.provider.script(call("remind", when="1s", text="Tea") + send("Set"))
    await group.ask()
    await eventually(lambda: "⏰ Tea" in answers(group))
    [alert] = alerts(group)
    assert "ReminderScheduler.run: KeyError" in alert and "member's words" not in alert
    assert "jobs failed" in (await examine())[0]
    caplog.clear()


@pytest.mark.parametrize(("error", "words"), [(2 * HOUR, "+2.0 h"), (-2 * HOUR, "-2.0 h"), (YEAR, "+365.0 d")])
async def test_with_a_wrong_clock_it_answers_what_is_new_and_says_so(group, error, words):
    group.skip(error)
    stale = group.telegram.say("@mochi_bot long ago", sender=BO, date=time.time() - 5 * HOUR)
    waiting = group.telegram.say("@mochi_bot just before the start")
    await group.start()
    await group.settled()
    await group.ask()
    answered = [post.reply_to for post in group.telegram.posts if post.chat == GROUP]
    assert len(group.turns) == 2 and len(answered) == 3 and stale["message_id"] in answered
    assert waiting["message_id"] in answered
    [alert] = await eventually(lambda: alerts(group))
    assert words in alert


async def test_a_clock_that_is_set_back_while_an_album_arrives_delays_no_answer(group):
    await group.start()
    group.telegram.send_document(b"a", "a.txt", "@mochi_bot look", media_group_id="a")
    await group.telegram.acknowledged()
    group.skip(-2 * HOUR)
    assert await group.telegram.wait_for_posts(1)


async def test_the_dates_of_new_messages_show_a_fast_clock_without_help(group):
    await group.start()
    await group.ask()
    for _ in range(3):
        await group.ask(date=time.time() - 2 * HOUR)
    assert len(group.turns) == 4
    assert "+2.0 h" in (await eventually(lambda: alerts(group)))[0]


async def test_messages_that_are_dated_ahead_show_no_wrong_clock(group):
    await group.start()
    for _ in range(4):
        await group.ask(date=time.time() + 30 * DAY)
    await asyncio.sleep(0.1)
    assert len(answers(group)) == 4 and alerts(group) == []


async def test_doctor_finds_a_wrong_clock(group, examine):
    group.telegram.clock = lambda: time.time() - 2 * HOUR
    [finding] = await examine()
    assert "+2.0 h" in finding


@pytest.mark.parametrize("ahead", [YEAR, 9 * DAY])
async def test_one_start_far_ahead_moves_no_daily_reminder_and_erases_nothing(group, ahead):
    await group.start(archive={"retention_days": 7})
    group.provider.script(
        call("remind", when="0 9 * * *", text="Pills") + call("remind", when="3h", text="Tea") + send("Set")
    )
    await group.ask("keep this")
    daily = "SELECT due FROM reminders WHERE rule IS NOT NULL"
    due = group.rows(daily)
    group.skip(ahead)
    await group.start()
    await group.ask("and this")
    group.skip(-ahead)
    await group.start()
    await group.ask("and this too")
    assert group.rows(daily) == due
    assert ("Tea" in "".join(answers(group))) == (ahead < YEAR)
    assert len(group.rows("SELECT 1 FROM messages WHERE sender = ? AND chat = ?", OWNER, GROUP)) == 3


@pytest.mark.parametrize("kind", ["basic", "private"])
async def test_another_bots_token_loses_neither_old_messages_nor_new_ones(group, kind):
    chat = OWNER if kind == "private" else group.telegram.add_chat("basic")
    group.configure(telegram={"chats": [chat]})
    for number in range(3):
        group.bot = group.telegram.add_bot(f"Bot{number}")
        group.telegram.bots[:] = [group.bot] * (number + 2)  # Only it hears, under an id of its own.
        group.env["TELEGRAM_BOT_TOKEN"] = group.bot.token
        group.telegram.chats[chat].last_id = 0  # Each account numbers the chat by itself.
        await group.start()
        [post] = await group.ask(f"question {number}", chat=chat, bot=group.bot)
        assert post.bot is group.bot
    said = messages.newest(group.app.db, messages.Place(chat), 10)
    assert [message.text[-10:] for message in said[::2]] == [f"question {number}" for number in range(3)]
    assert all(answer.reply_to in (None, asked.id) for asked, answer in zip(said[::2], said[1::2], strict=True))
    assert "question 0" in group.turns[-1].text


async def test_doctor_names_each_mcp_tool_that_the_bot_would_lack(group, examine):
    shop = {"name": "shop", "command": SERVER, "tools": ["stock", "absent"]}
    group.configure(mcp=[shop, {"name": "gone", "command": [str(group.folder / "gone")], "tools": ["any"]}])
    absent, gone = await examine()
    assert "no tool absent" in absent and "gone is down" in gone
