"""Whose reminders fire, and when."""

import asyncio
import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.fakes.provider import call, say, send
from tests.fakes.telegram import ANA, BO, CY, GROUP
from tests.stage import eventually

OWNED = {"telegram": {"owners": [ANA["id"]]}}


async def set_reminder(group, sender, text, when="1h", **more):
    group.provider.script(call("remind", when=when, text=text, **more), send("Set."))
    await group.ask(sender=sender)


def posted(group, words):
    return [post.text for post in group.telegram.posts if words in post.text]


async def test_members_reach_their_own_reminders_and_an_owner_everyones(group, command):
    await group.start(**OWNED)
    await set_reminder(group, BO, "stretch", "0 * * * *")
    await set_reminder(group, CY, "call home", "2h")
    assert "stretch" not in await command("/reminders", sender=CY)
    assert "no such" in await command("/reminders cancel 1", sender=CY)
    first, second, _ = (await command("/reminders")).splitlines()
    assert first.startswith("1. Bo") and "every hour" in first and second.endswith("call home")
    assert await command("/reminders cancel 1") == await command("/reminders cancel 2", sender=CY) == "Cancelled."
    assert await command("/reminders") == "There are no reminders."


@pytest.mark.parametrize("how", ["kicked", "left", "removed in sight", "commenting from outside"])
async def test_the_reminders_of_one_who_is_out_of_the_chat_stop(group, how):
    await group.start()
    await set_reminder(group, BO, "buy my coins", "0 * * * *")
    await set_reminder(group, CY, "call home", "90m")
    chat = group.telegram.chats[GROUP]
    if how == "removed in sight":
        group.telegram.say(left_chat_member=BO)
        await group.settled()
    else:
        chat.statuses[BO["id"]] = "kicked" if how == "kicked" else "left"
        chat.channel = -1009999999999 if how == "commenting from outside" else None
    group.skip(7200)
    await group.start()
    await eventually(lambda: posted(group, "call home"))
    left = len(group.rows("SELECT 1 FROM reminders"))
    assert len(posted(group, "coins")) == left == (how == "commenting from outside")
    assert len(posted(group, "every hour, at minute 0")) == len(posted(group, "Bo has left")) == 1 - left


async def test_reminders_follow_the_chats_zone_and_are_listed_in_its_language(group, command):
    await group.start(**OWNED)
    day = f"{datetime.fromtimestamp(group.clock() + 20 * 86400, UTC):%Y-%m-%d}"
    for when in ("0 9 * * *", "RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=FR;BYHOUR=9", f"{day} 09:00", "30d"):
        await set_reminder(group, BO, "stretch", when)
    before = group.rows("SELECT due FROM reminders ORDER BY id")
    await command("/start", chat=ANA["id"])
    await command("/set timezone Asia/Tehran", chat=ANA["id"])
    after = await eventually(lambda: (due := group.rows("SELECT due FROM reminders ORDER BY id")) != before and due)
    assert [f"{datetime.fromtimestamp(due, ZoneInfo('Asia/Tehran')):%H:%M}" for (due,) in after[:3]] == ["09:00"] * 3
    assert after[3] == before[3]
    assert "2. Bo, every 2 weeks, on Friday, at 09:00 (next: Fri " in await command("/reminders")
    await group.start(defaults={"language": "zh", "timezone": "Asia/Tehran"})
    assert re.search(r"每2周 周五 09:00（下次：\d+年\d+月\d+日 周五 09:00）", await command("/reminders"))


async def test_a_reminder_whose_topic_has_closed_comes_in_general(group):
    forum = group.telegram.chats[group.telegram.add_chat("forum")]
    topic = group.telegram.add_topic(forum.id)
    await group.start(telegram={"chats": [forum.id]})
    group.provider.script(call("remind", when="1h", text="Tea"), send("Set."))
    await group.ask(chat=forum.id, topic=topic)
    forum.closed_topics.add(topic)
    group.skip(3600)
    await group.start()
    *_, post = await group.telegram.wait_for_posts(2)
    assert (post.topic, post.text) == (0, "⏰ Tea")


async def test_what_falls_due_in_a_pause_comes_after_it_unless_it_repeats(group, command):
    await group.start(**OWNED)
    await set_reminder(group, BO, "take the bread out")
    await set_reminder(group, BO, "tell a joke", think=True)
    await set_reminder(group, BO, "stretch", "0 * * * *")
    await command("/pause")
    group.skip(3 * 86400)
    await group.start()
    await eventually(lambda: group.rows("SELECT 1 FROM reminders WHERE due > ?", group.clock()))
    assert not posted(group, "⏰")
    group.provider.script(send("A late joke."))
    await command("/resume")
    await eventually(lambda: posted(group, "A late joke."))
    [reminder] = posted(group, "⏰")
    assert "take the bread out\n(Late" in reminder and "it is late" in group.turns[-1].last


async def test_a_reminder_that_a_pause_overtakes_is_acted_on_afterwards(group, command):
    await group.start(**OWNED)
    await set_reminder(group, BO, "tell a joke", think=True)
    group.skip(3600)
    group.provider.script(send("Too soon.").after(gate := asyncio.Event()))
    asked = len(group.turns)
    await group.start()
    await eventually(lambda: len(group.turns) > asked)
    group.telegram.say("/pause")
    await group.telegram.acknowledged()
    gate.set()
    await eventually(lambda: group.rows("SELECT 1 FROM debts WHERE is_postponed"))
    group.skip(86400)
    group.provider.script(send("A late joke."))
    await command("/resume")
    assert posted(group, "A late joke.") and not posted(group, "Too soon.")


async def test_a_tasks_result_waits_out_a_pause_and_a_restart(group, command):
    await group.start(**OWNED)
    turn = iter([call("task", goal="count sheep"), send("On it.")])
    result = say("Nine sheep.").after(gate := asyncio.Event())
    group.provider.respond = lambda request: next(turn) if "send" in request.tools else result
    await group.ask(sender=BO)
    await command("/pause")
    gate.set()
    await eventually(lambda: group.rows("SELECT 1 FROM outbox WHERE state = 'held'"))
    group.skip(3 * 86400)
    await group.start()
    assert not posted(group, "Nine sheep.")
    await command("/resume")
    assert posted(group, "Nine sheep.") == ["Nine sheep."]
