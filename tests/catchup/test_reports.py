import asyncio
import re

import pytest

from tests.catchup.readers import is_merge, link, links
from tests.fakes.provider import say
from tests.fakes.telegram import ANA, BO, CY, GROUP, person
from tests.promises import world as made_up
from tests.promises.world import DAY, HOUR, in_virtual_time
from tuppence.models.types import Answer

DAN = person(104, "Dan")


def by_kind(request):
    """Makes a point of each line that begins with a kind, such as "tip: …", in other words."""
    found = re.findall(r"^(\d+).*?(topic|tip|quote|decided|open|person): (.*)", request.last, re.MULTILINE)
    points = "\n".join(f"{kind} [{line}] About {words}" for line, kind, words in found)
    return say(request.last.partition("\n")[2] if is_merge(request) else points or "none")


@pytest.fixture(autouse=True)
def _with_an_admin(club):
    club.telegram.chats[GROUP].admins.add(ANA["id"])
    club.digest = by_kind


def folded(post):
    [fold] = (entity for entity in post.entities if entity["type"] == "expandable_blockquote")
    return post.text.encode("utf-16-le")[2 * fold["offset"] :][: 2 * fold["length"]].decode("utf-16-le")


async def test_a_report_shows_topics_and_a_quote_and_folds_the_rest(club, group):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await club.start()
    club.say("topic: last week", hours_ago=30)
    topics = [club.say(f"topic: tents {number}") for number in range(5)]
    funny = club.say("quote: *my* <b>tent</b> [is](https://evil.example) `a_b_` @bobo \\o/ $1 &amp; 2$", sender=BO)
    for line in ("tip: peg first", "decided: Sunday", "open: who drives", "person: Ana is a vet"):
        club.say(line)
    club.talk(12)
    for _ in range(20):
        club.say("topic: spam", sender=DAN)
    await club.ask("/ignoreme", sender=DAN)
    post = await club.ask("/report")
    details = folded(post)
    above = post.text.removesuffix(details)
    assert all(f"tents {number}" in above for number in range(4)) and "tents 4" in details
    assert "Sunday" in above and "peg first" in above
    assert f"“{funny['text']}” — Bo" in above.replace("\u2060", "")
    assert all(words in details for words in ("who drives", "Cy (12), Ana (9), Bo (1)"))
    assert not re.search("last week|vet|spam|Dan", post.text)
    assert links(post)[:4] == [*map(link, topics[:4])] and link(funny) in links(post)
    assert post.is_silent and post.only_for is None and not post.pinged
    assert "last week" in (await club.ask("/report week")).text
    assert "which period" in (await club.ask("/report soon")).text


async def test_a_report_covers_a_forum_by_topic(club, group):
    forum = group.telegram.add_chat("forum")
    await club.start(telegram={"chats": [forum]})
    boots, maps = (group.telegram.add_topic(forum, name) for name in ("Boots", "Maps"))
    for topic, words in ((boots, "laces"), (maps, "scales"), (0, "weather"), (boots, "soles")):
        club.say(f"topic: {words}", chat=forum, topic=topic)
    post = await club.ask("/report", chat=forum, topic=maps)
    assert post.topic == maps
    assert re.findall(r"• (.*) ·", post.text) == [
        "Boots: About laces",
        "Boots: About soles",
        "Maps: About scales",
        "General: About weather",
    ]


async def test_only_an_admins_press_switches_the_regular_report(club, group):
    await club.start()
    post = await club.ask("/report")

    async def press(label, sender):
        before = len(group.telegram.called("answerCallbackQuery"))
        group.telegram.press(post, post.buttons[label], sender=sender)
        await group.telegram.until(lambda: len(group.telegram.called("answerCallbackQuery")) > before)
        return group.rows("SELECT text, rule FROM reminders")

    assert await press("Every day", BO) == []
    assert await press("Every day", ANA) == [("/report 1d", "0 21 * * *")]
    assert await press("Every week", ANA) == [("/report 7d", "0 21 * * 0")]
    await club.done()
    assert not group.telegram.called("editMessageText") and "each Sunday" in group.telegram.posts[-1].text
    assert "admins" in (await club.ask("/report off")).text
    await club.ask("/report 关", sender=ANA)
    assert not group.rows("SELECT 1 FROM reminders")


async def test_an_owner_gets_any_groups_report_in_private_and_nobody_else_does(club, group):
    hikers = group.telegram.add_chat(title="Hikers")
    await club.start(telegram={"chats": [GROUP, hikers, CY["id"]], "owners": [ANA["id"]]})
    club.say("topic: boots", chat=hikers)
    club.say("topic: last year", hours_ago=9000)
    club.say("topic: noodles")
    private = {"sender": ANA, "chat": ANA["id"]}
    post = await club.ask("/report week hikers", **private)
    assert post.chat == ANA["id"] and "boots" in post.text and "noodles" not in post.text

    choice = await club.ask("/report", **private)
    group.telegram.press(choice, choice.buttons["Lunch Club"])
    *_, post = await group.telegram.wait_for_posts(3)
    assert post.chat == ANA["id"] and "noodles" in post.text and "last year" not in post.text
    group.telegram.press(post, post.buttons["Every day"])
    await group.telegram.wait_for_posts(4)
    await club.done()
    assert group.rows("SELECT chat, text FROM reminders") == [(ANA["id"], f"/report 1d {GROUP}")]
    for sender, chat in ((CY, CY["id"]), (ANA, GROUP)):
        assert "which period" in (await club.ask(f"/report {hikers}", sender=sender, chat=chat)).text


@in_virtual_time
async def test_a_daily_report_comes_once_each_evening_that_had_talk(world):
    world.model.respond = lambda request: Answer("none" if "remark 39" in request.steps[0].text else "topic [1] Tents.")
    await world.start(telegram={"owners": [made_up.ANA.id]})
    world.say("/report daily")
    for messages in (30, 5, 30, 40):
        for number in range(messages):
            world.say(f"remark {number}", made_up.BO)
        await asyncio.sleep(20 * HOUR + 1800)
        await world.start()
        await asyncio.sleep(3 * HOUR + 1800)
    _, *reports = world.messenger.attempts
    assert [(int(post.at - made_up.MIDNIGHT) // HOUR) for post in reports] == [21, 21 + 2 * DAY // HOUR]
    assert all("Tents." in post.text and "Bo (30)" in post.text for post in reports)
    assert [call.request.can_wait for call in world.model.calls] == [True] * 3


@in_virtual_time
async def test_a_members_reminder_that_reads_like_the_command_is_only_a_reminder(world):
    await world.start(defaults={"tools": ["remind"]})
    world.model.faults.append(made_up.calling("remind", text="/report 7d", when="2h"))
    await world.ask()
    await asyncio.sleep(3 * HOUR)
    assert "/report 7d" in world.posts()[-1] and not world.column("SELECT 1 FROM turns WHERE cause = 'task'")
