"""A real `tuppence run`, killed at chosen moments and at random ones."""

import asyncio
import os
import random
import re
import resource
import signal
from itertools import pairwise

import pytest
from aiohttp import web

from tests.fakes.provider import call, say, send
from tests.fakes.server import serve
from tests.fakes.telegram import BO, GROUP, person
from tests.stage import eventually

KILLS = int(os.environ.get("KILLS", 3))


def texts(group):
    return [post.text for post in group.telegram.posts]


def keeps_the_prefix(requests):
    return len(requests) > 1 and all(later.extends(earlier) for earlier, later in pairwise(requests))


async def recover(group):
    """The next question shows that no call was left open: the fake provider refuses a request with one."""
    await group.kill()
    await group.start()
    await group.settled()
    posts, calls = texts(group), len(group.turns)
    assert len(await group.ask("still there?")) == 1
    return posts, calls


async def test_a_kill_during_the_model_call_leaves_the_question_owed_and_the_call_in_the_ledger(group):
    group.provider.script(send("Never seen").after(asyncio.Event()), send("Noon"))
    await group.spawn()
    group.telegram.say("@mochi_bot lunch?")
    await group.provider.wait_for_requests(1)
    assert await recover(group) == (["Noon"], 2)
    assert keeps_the_prefix(group.turns) and group.turns[0].raw == group.turns[1].raw
    lost, answered, _ = (dollars for (dollars,) in group.rows("SELECT dollars FROM calls ORDER BY id"))
    assert lost > answered


@pytest.mark.parametrize(
    ("fault", "posts"), [("hang_before", []), ("hang_after", ["Noon"]), (None, ["Noon"])], ids=["on", "in", "after"]
)
async def test_a_kill_around_the_send_never_repeats_it(group, fault, posts):
    group.provider.script(send("Noon"))
    group.telegram.faults.append(fault)
    await group.spawn()
    group.telegram.say("@mochi_bot lunch?")
    await group.telegram.until(lambda: group.telegram.called("sendMessage"))
    assert await recover(group) == (posts, 1)
    assert keeps_the_prefix(group.turns)


async def test_a_kill_in_a_tool_closes_the_call_and_does_not_run_it_again(group):
    visits = []

    async def hang(request):
        visits.append(request)
        await asyncio.Event().wait()

    site = web.Application()
    site.router.add_get("/menu", hang)
    async with serve(site) as url:
        group.provider.script(send("One moment") + call("web", url=f"{url}/menu"), send("It is closed"))
        await group.spawn(web={"allow_networks": ["127.0.0.1/32"]})
        group.telegram.say("@mochi_bot what is on the menu?")
        await eventually(lambda: visits)
        assert await recover(group) == (["One moment", "It is closed"], 2)
    assert len(visits) == 1 and "interrupted" in group.turns[1].last
    assert keeps_the_prefix(group.turns)


async def test_a_kill_during_the_summary_changes_nothing(group):
    group.provider.script(send("Noon"), say("Never seen").after(asyncio.Event()))
    for number in range(20):
        group.telegram.say(f"remark {number}", sender=BO)
    await group.spawn(context={"keep_messages": 3, "span": 10})
    group.telegram.say("@mochi_bot lunch?")
    await group.provider.wait_for_requests(2)
    assert await recover(group) == (["Noon"], 1)
    assert keeps_the_prefix(group.turns)
    assert "remark 0" in group.provider.requests[-1].text and not group.provider.requests[-1].tools
    assert "A short plain text." in group.rows("SELECT points FROM digests")[0][0]


@pytest.mark.timeout(120 + 20 * KILLS)
async def test_kills_at_random_moments_lose_nothing_and_repeat_nothing(group):
    dice, telegram = random.Random(7), group.telegram
    chats = [GROUP, telegram.add_chat(), telegram.add_chat()]
    said, questions, answers = set(), {}, {}

    async def respond(request):
        await asyncio.sleep(dice.random() / 20)
        if dice.random() < 0.2:
            return call("history", query="remark")
        answers[text := f"Answer {len(answers)}."] = request
        return send(text)

    async def talk():
        while True:
            chat, number = dice.choice(chats), len(said)
            text = f"@mochi_bot question {number}." if dice.random() < 0.5 else f"remark {number}."
            message = telegram.say(text, chat=chat, sender=person(1000 + number, "Someone"))
            said.add((chat, message["message_id"], text))
            questions[f"question {number}."] = text.startswith("@")
            await asyncio.sleep(dice.random() / 15)

    group.provider.respond = respond
    for _ in range(KILLS):
        await group.spawn(telegram={"chats": chats}, context={"span": 10**6}, budget={"daily": 100})
        talking, posts = asyncio.create_task(talk()), len(telegram.posts)
        await telegram.wait_for_posts(posts + 1)
        await asyncio.sleep(dice.random())
        await group.kill()
        talking.cancel()
    await group.start()
    await group.settled()

    assert said <= set(group.rows("SELECT chat, id, text FROM messages"))
    assert len(set(texts(group))) == len({(p.chat, p.reply_to) for p in telegram.posts}) == len(telegram.posts)
    # A send that a kill cut short may or may not have arrived, and is the only excuse for silence.
    unknown = group.rows("SELECT chat, reply_to FROM outbox WHERE state = 'unknown'")
    assert len(unknown) <= KILLS * len(chats)
    excused = [text for chat, id, text in said if any(chat == there and id <= last for there, last in unknown)]
    seen = "\n".join([*excused, *(answers[text].text for text in texts(group))])
    assert all(question in seen for question, is_owed in questions.items() if is_owed)
    for chat in chats:
        words = {text.removeprefix("@mochi_bot ") for there, _, text in said if there == chat}
        assert keeps_the_prefix([r for r in group.turns if words & set(re.findall(r"question \d+\.", r.text))])
    assert "Traceback" not in group.log


async def test_one_copy_runs_waits_out_a_full_disk_and_stops_cleanly(group):
    await group.spawn()
    await group.ask()
    status, _, errors = await group.cli("run")
    assert status == 1 and "already running" in errors

    limits = resource.prlimit(group.process.pid, resource.RLIMIT_FSIZE)
    log_room = len(group.log) + 4000  # far less than the archive's journal holds already
    resource.prlimit(group.process.pid, resource.RLIMIT_FSIZE, (log_room, limits[1]))
    polls = len(group.telegram.called("getUpdates"))
    group.telegram.say("@mochi_bot lunch?")
    await group.telegram.until(lambda: len(group.telegram.called("getUpdates")) >= polls + 2)
    assert len(group.bot.updates) == 1 and len(group.telegram.posts) == 1 and "could not be stored" in group.log
    resource.prlimit(group.process.pid, resource.RLIMIT_FSIZE, limits)
    await group.settled()
    assert len(group.telegram.posts) == 2

    group.provider.script(send("Never seen").after(asyncio.Event()))
    group.telegram.say("@mochi_bot and dinner?")
    await group.provider.wait_for_requests(3)
    group.process.send_signal(signal.SIGTERM)
    assert await group.process.wait() == 0
    assert group.log.endswith("stopped\n") and "Traceback" not in group.log
    posts, _ = await recover(group)
    assert len(posts) == 3


async def test_eight_who_ask_during_a_stop_of_seventy_minutes_all_hear_something(group):
    asked = {}
    for number, minutes in enumerate([70, 69, 67, 65, 63, 61, 61, 55, 20]):
        asker = person(600 + number, f"Member {number}", f"member{number}")
        asked[number] = group.telegram.say("@mochi_bot lunch?", sender=asker, date=group.clock() - 60 * minutes)
    await group.start()
    await group.settled()
    notice, answer = group.telegram.posts
    assert "in time" in notice.text and all(f"@member{number}" in notice.text for number in range(8))
    assert answer.reply_to == asked[8]["message_id"] and "@member8" not in notice.text


async def test_after_long_downtime_recent_questions_share_one_answer_and_stale_ones_one_notice(group):
    def talk(label, age):
        for number in range(180):
            text = f"@mochi_bot {label} {number}?" if number % 60 == 59 else "chatter"
            message = group.telegram.say(text, date=group.clock() - age)
        return message

    talk("stale", 5 * 3600)
    newest = talk("recent", 600)
    await group.start()
    await group.settled()
    [notice, post], [request] = group.telegram.posts, group.turns
    assert "in time" in notice.text
    assert post.reply_to == newest["message_id"]
    assert all(f"recent {number}?" in request.last for number in (59, 119, 179))
    assert "Leave unanswered: 60, 120, 180." in request.last
