import asyncio
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.fakes.provider import call, send
from tests.fakes.telegram import ANA, BO, CY, GROUP, person
from tests.stage import eventually
from tuppence.archive.erasing.hiding import Cause
from tuppence.bot.reminders.tool import FORMS, PER_MEMBER
from tuppence.services.privacy import forgetting

LONDON = ZoneInfo("Europe/London")
NOW = datetime(2027, 3, 27, 12, 0, 1, tzinfo=LONDON).timestamp()  # The clocks go forward that night.


async def use(group, sender=None, **arguments):
    group.provider.script(call("remind", **arguments), send("Noted"))
    await group.ask("remind me", **({"sender": sender} if sender else {}))
    return group.provider.requests[-1].results[-1]


async def test_each_form_of_time_is_read_in_the_chats_zone_and_an_error_teaches_them(group):
    group.skip(NOW - group.clock())
    await group.start(defaults={"timezone": "Europe/London"})
    results = {
        "in 24 hours": "reminder 1, Sun 2027-03-28 13:00: ",
        "tomorrow 12:00": "reminder 2, Sun 2027-03-28 12:00: ",
        "2027-04-01T09:00Z": "reminder 3, Thu 2027-04-01 10:00: ",
        "0 9 * * mon": "reminder 4, Mon 2027-03-29 09:00, then every week, on Monday, at 09:00: ",
        "RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=FR": "reminder 5, Fri 2027-04-02 09:00, then every 2 weeks",
        "2020-01-01 09:00": "error: that is past",
        "RRULE:FREQ=DAILY;UNTIL=20200101": "error: that is past",
        "9" * 99 + "w": "error: that is past, or too far off",
        "0 9 1-7 * 1": "error: when: cron",
    }
    for when, result in results.items():
        assert (await use(group, text="Tea", when=when)).startswith(result)
    for when in ("every other Friday", "0 9 1-7 * 1"):
        assert (await use(group, text="Tea", when=when)).endswith(FORMS)


async def test_a_plain_reminder_is_formatted_like_any_post_with_no_model_call(group):
    await group.start()
    await use(group, text="Tea **now**", when="0.3s")
    *_, post = await group.telegram.wait_for_posts(2)
    assert (post.text, post.reply_to) == ("⏰ Tea now", group.asked["message_id"])
    assert post.entities[-1]["type"] == "bold" and len(group.provider.requests) == 2


async def test_cancel_with_a_time_moves_a_reminder_and_a_mistake_leaves_it(group):
    await group.start()
    await use(group, text="Tea", when="1h", think=True)
    before = group.rows("SELECT * FROM reminders")
    for mistake in ({"text": "Cake", "when": "soon"}, {"when": "2020-01-01 09:00"}, {"text": "Cake"}):
        assert (await use(group, cancel=1, **mistake)).startswith("error")
    assert (await use(group, BO, cancel=1, text="Cake", when="2h")).startswith("error")
    assert group.rows("SELECT * FROM reminders") == before
    assert (await use(group, cancel=1, when="0 7 * * *")).endswith("at 07:00: Tea")
    assert (await use(group, cancel=1, text="Cake", when="18:30")).endswith("18:30: Cake")
    assert group.rows("SELECT id, text, rule, thinks FROM reminders") == [(1, "Cake", None, 1)]


async def test_one_that_needs_thought_wakes_the_bot(group):
    await group.start()
    await use(group, text="check the weather", when="0.3s", think=True)
    await group.telegram.wait_for_posts(2)
    assert "Act on this reminder" in group.turns[-1].last and "check the weather" in group.turns[-1].last


async def test_a_recurring_one_missed_for_days_fires_once_and_says_it_is_late(group):
    await group.start()
    await use(group, text="Stand-up", when="0 9 * * *")
    await group.stop()
    group.skip(5 * 86400)
    group.skip(-group.clock() % 86400)  # midnight, far from the next time
    await group.start()
    await group.telegram.wait_for_posts(2)
    await group.settled()
    [_, post] = group.telegram.posts
    assert post.text.startswith("⏰ Stand-up\n(Late")
    assert "09:00, then every day, at 09:00: Stand-up" in await use(group)


async def test_members_list_and_cancel_only_their_own(group):
    await group.start()
    await use(group, text="Tea", when="1h")
    assert await use(group, BO) == "the asker has none; an admin's /reminders shows everyone's"
    assert "no reminder 1" in await use(group, BO, cancel=1)
    assert await use(group, cancel=1) == "cancelled"
    assert await use(group) == "the asker has none; an admin's /reminders shows everyone's"


async def test_a_member_has_only_so_many(group):
    await group.start()
    results = [await use(group, text=f"Tea {number}", when="1h") for number in range(PER_MEMBER + 1)]
    assert [result.startswith("error") for result in results] == [False] * PER_MEMBER + [True]


async def both_ask(group, *replies):
    """Ana and then Bo, in one turn. Returns her message."""
    await group.stop()
    hers = group.telegram.say("@mochi_bot remind me of tea")
    group.telegram.say("@mochi_bot hello", sender=BO)
    group.provider.script(*replies, send("Noted, both") + send("pass"))
    await group.start()
    await group.settled()
    return hers


async def test_in_a_turn_for_two_a_reminder_goes_to_the_one_who_asked(group):
    hers = await both_ask(group, call("remind", text="Tea", when="1h"), call("remind", text="1: Tea", when="1h"))
    assert '"1: " or "2: "' in group.turns[1].results[-1]
    assert group.rows("SELECT member, message, text FROM reminders") == [(ANA["id"], hers["message_id"], "Tea")]
    await both_ask(group, call("remind"), call("remind", cancel=1))
    *_, listed, cancelled = group.turns[-1].results
    assert listed.startswith("reminder 1, ") and listed.endswith(": Tea (for Ana)")
    assert cancelled == "cancelled"


async def test_the_same_words_can_be_set_for_two_near_times(group):
    await group.start()
    group.provider.script(call("remind", text="Eggs", when="5m") + call("remind", text="Eggs", when="6m"), send("OK"))
    await group.ask()
    assert group.rows("SELECT count(*) FROM reminders") == [(2,)]


async def test_one_that_is_asked_for_again_after_a_long_restart_is_set_once(group):
    await group.start()
    group.provider.script(call("remind", text="Tea", when="2h"), send("never").after(asyncio.Event()))
    group.telegram.say("@mochi_bot remind me")
    await group.provider.wait_for_requests(2)
    await group.stop()
    group.skip(600)
    group.provider.script(call("remind", text="Tea", when="2h"), send("Noted"))
    await group.start()
    await group.settled()
    assert (len(group.provider.requests), group.rows("SELECT count(*) FROM reminders")) == (4, [(1,)])


@pytest.mark.parametrize("by_admin", [False, True])
async def test_an_ignored_members_reminder_reaches_no_model_and_an_admin_can_silence_it(group, by_admin):
    await group.start()
    await use(group, BO, text="Pills", when="1h")
    forgetting.ignore_member(group.app.db, GROUP, BO["id"], Cause.ADMIN if by_admin else Cause.OWN_WISH)
    group.skip(3600)
    await group.start()
    await eventually(lambda: not group.rows("SELECT 1 FROM reminders"))
    await group.settled()
    await group.ask()
    assert any("Pills" in post.text for post in group.telegram.posts) is not by_admin
    assert "Pills" not in group.turns[-1].text


async def test_a_reminder_outlives_the_bot_that_took_it(group):
    await group.start()
    await use(group, text="Tea", when="1h")
    group.env["TELEGRAM_BOT_TOKEN"] = group.telegram.add_bot("Mochi", "mochi2_bot").token
    group.skip(3600)
    await group.start()
    *_, post = await group.telegram.wait_for_posts(2)
    assert post.text == "⏰ Tea"


async def test_one_that_is_late_in_the_hour_that_the_clocks_repeat_fires_once(group):
    night = datetime(datetime.now(LONDON).year + 1, 10, 31, 1, 10, tzinfo=LONDON, fold=1)
    night -= timedelta(days=night.isoweekday() % 7)  # the last Sunday
    await group.start(defaults={"timezone": "Europe/London"})
    await use(group, text="Backups", when="30 1 * * *", think=True)
    await group.stop()
    group.skip(night.replace(fold=1).timestamp() - group.clock())
    await group.start()
    await group.telegram.wait_for_posts(2)
    [(due,)] = group.rows("SELECT due FROM reminders")
    assert due == (night + timedelta(days=1, minutes=20)).timestamp()


async def test_a_reminder_mentions_members_who_have_no_username(group):
    await group.start()
    group.telegram.say("hello", sender=person(104, "小明"))
    await use(group, sender=CY, text="🍵 with @小明 and @ana, *now*", when="0.3s")
    del group.telegram.chats[GROUP].messages[group.asked["message_id"]]
    *_, post = await group.telegram.wait_for_posts(2)
    assert (post.text, post.pinged) == ("⏰ 🍵 with @小明 and @ana, now", {CY["id"], 104, "@ana"})
    assert [(each["offset"], each["length"]) for each in post.entities] == [(0, 1), (10, 3), (24, 3)]
