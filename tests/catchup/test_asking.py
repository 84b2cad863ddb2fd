import asyncio
import re

import pytest

from tests.catchup.readers import careful, is_merge, link, links
from tests.fakes.provider import call, fail, say, send
from tests.fakes.telegram import ANA, BO, CY, GROUP, entity, person
from tests.stage import eventually


async def test_every_message_is_read_once_and_a_decision_links_to_its_message(club, group):
    await club.start()
    club.say("agreed: too long ago", hours_ago=200)
    decision = club.say("agreed: picnic on Sunday", hours_ago=160)
    club.talk(500)
    post = await club.ask()
    assert "picnic on Sunday" in post.text and "too long ago" not in post.text
    assert "(messages: 501)" in post.text and "Left out" not in post.text
    assert links(post) == [link(decision)]
    read = re.findall(r"remark number (\d+)", "\n".join(request.last for request in club.requests))
    assert sorted(map(int, read)) == list(range(500)) and len(club.readings) == 3
    assert all(not request.tools and "summarise" in request.system.lower() for request in club.requests)

    late = club.say("agreed: bring cake", hours_ago=0)
    await club.start()
    assert links(await club.ask(sender=CY)) == [link(decision), link(late)]
    assert len(club.readings) == 4 and "remark" not in club.readings[-1].last
    assert group.rows("SELECT member, count(*) FROM calls GROUP BY member") == [(BO["id"], 3), (CY["id"], 2)]


async def test_many_points_are_merged_and_keep_their_links(club):
    await club.start()
    decisions = []
    for number in range(20):
        decisions.append(club.say(f"agreed: item {number}"))
        club.talk(12)
    post = await club.ask()
    assert sum(map(is_merge, club.requests)) == 1
    assert links(post) == [link(decision) for decision in decisions[:15]]


async def test_a_plan_is_told_once_in_its_last_state(club):
    await club.start()
    club.say("agreed: picnic on Sunday")
    await club.ask()
    changed = club.say("agreed: picnic moved to Monday")
    club.digest = lambda request: say("planned [2] Picnic on Monday.") if is_merge(request) else careful(request)
    post = await club.ask()
    assert "Sunday" not in post.text and links(post) == [link(changed)]


async def test_fifteen_askers_at_once_share_one_reading_and_are_each_served(club, group):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await club.start()
    club.say("agreed: picnic")
    gate = asyncio.Event()
    club.digest = lambda request: careful(request).after(gate)
    for number in range(15):
        group.telegram.say("/catchup", sender=person(200 + number, f"Guest {number}"))
    await group.settled()
    gate.set()
    await club.done()
    assert sorted(post.only_for for post in group.telegram.posts if "picnic" in post.text) == list(range(200, 215))
    assert len(club.requests) == 1


async def test_it_begins_where_their_last_whole_one_ended(club):
    await club.start()
    club.say("agreed: picnic")
    club.digest = lambda request: fail(400)
    assert "Left out" in (await club.ask("/catchup")).text
    club.digest = careful
    assert "picnic" in (await club.ask("/catchup")).text
    club.say("agreed: cake", hours_ago=0)
    post = await club.ask("/catchup")
    assert "cake" in post.text and "picnic" not in post.text
    assert "picnic" in (await club.ask("/catchup", sender=CY)).text


@pytest.mark.parametrize("asked", ["/catchup 30d", "/report week", "@mochi_bot what did I miss?"])
async def test_a_newcomer_hears_nothing_from_before_they_joined(club, group, asked):
    def carelessly(request):  # It cites the last line for what the first one says.
        lines = re.findall(r"^(\d+)", request.last, re.MULTILINE)
        return say(f"decided [{lines[-1]}] {', '.join(re.findall('agreed.*', request.last))}")

    await club.start()
    club.digest = carelessly
    club.say("agreed: Cy is a bore")
    group.telegram.join(CY)
    club.say("agreed: picnic", hours_ago=0)
    assert "bore" in (await club.ask()).text
    post = await club.ask(asked, sender=CY)
    assert "picnic" in post.text and "bore" not in post.text


async def test_a_spoiler_stays_hidden_though_the_model_drops_its_marks(club):
    await club.start()
    text = "the butler did it"
    club.say(text, entities=[entity("spoiler", text, "butler")])
    club.digest = lambda request: say("news [1] Ana says that the butler did it.")
    post = await club.ask()
    [hidden] = (each for each in post.entities if each["type"] == "spoiler")
    assert "butler" in post.text[hidden["offset"] :][: hidden["length"]]


async def test_alone_it_starts_where_they_left_and_names_who_asked_for_them(club, group):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await club.start()
    club.say("agreed: before Bo left", hours_ago=9)
    goodbye = club.say("off to bed", sender=BO, hours_ago=8)
    calls = [club.say("sleep well", reply_to=goodbye), club.say("@BOBO keys? @ana has none"), club.say("ask Bo")]
    club.say("agreed: Bolivia, with @bobonne")
    club.say("morning all", sender=BO, hours_ago=0)
    post = await club.ask("/catchup")
    assert "Bolivia" in post.text and "before Bo left" not in post.text
    assert links(post)[1:] == [link(message) for message in calls]
    assert post.only_for == BO["id"] and not post.pinged


async def test_a_shorter_period_tells_nothing_from_outside_it(club):
    await club.start()
    club.say("agreed: old matter", hours_ago=50)
    club.talk(10, hours_ago=30)
    club.say("agreed: new matter")
    await club.ask()
    post = await club.ask("/catchup 2d")
    assert "new matter" in post.text and "old matter" not in post.text
    assert len(club.requests) == 1


async def test_what_needs_no_model_calls_none(club, group):
    await club.start(telegram={"owners": [ANA["id"]]})
    assert "Nothing was said" in (await club.ask("/catchup")).text
    club.say("hello")
    assert "which period" in (await club.ask("/catchup a while")).text
    await club.ask("/ignoreme")
    assert "hidden from me" in (await club.ask()).text
    await club.ask("/pause", sender=ANA)
    assert "paused" in (await club.ask(sender=ANA)).text
    assert not group.provider.requests


async def test_no_model_sees_the_answer_to_the_command(club, group):
    await club.start()
    club.say("agreed: picnic")
    post = await club.ask()
    await group.ask("is that so?", reply_to=post, quote={"text": "Decided", "position": 0})
    assert "Decided" not in group.turns[-1].text


async def test_asked_in_words_it_is_posted_to_the_group_and_takes_one_call_of_the_main_model(club, group):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await club.start()
    decision = club.say("agreed: picnic", hours_ago=24)
    club.say("agreed: something else", hours_ago=0)
    club.period = "yesterday"
    post = await club.ask("@mochi_bot what did I miss yesterday?")
    assert links(post) == [link(decision)] and post.only_for is None
    assert len(group.turns) == 1 and len(club.requests) == 1
    assert group.rows("SELECT outcome FROM turns") == [("answered",)] * 2
    await group.ask("thanks")
    assert "Decided" in group.turns[-1].last


async def test_in_a_turn_for_two_the_catch_up_is_for_the_one_who_asked(club, group):
    club.say("agreed: picnic", sender=CY)
    asked = group.telegram.say("@mochi_bot recap please", sender=BO)
    hello = group.telegram.say("@mochi_bot hello")
    group.provider.script(call("catchup"), call("catchup", period="2:") + send("Hi", reply_to="3"))
    await club.start()
    await club.done()
    answers = {post.reply_to: post.text for post in group.telegram.posts}
    assert answers[hello["message_id"]] == "Hi" and "picnic" in answers[asked["message_id"]]
    assert len(group.turns) == 2


async def test_a_period_that_the_model_gets_wrong_holds_back_its_promise(club, group):
    await club.start()
    club.say("agreed: picnic")
    group.provider.script(send("One moment") + call("catchup", period="lately"), call("catchup", period="3 days"))
    assert "picnic" in (await club.ask("@mochi_bot recap please")).text
    assert "period is like" in group.turns[1].results[-1]


async def test_a_recurring_reminder_posts_a_digest_for_everyone(club, group):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await club.start()
    group.provider.script(call("remind", text="post what we missed", when="0 9 * * *", think=True) + send("Will do"))
    await group.ask("a digest every morning, please")
    club.period = "1d"
    for day in range(2):
        group.skip(86400 + 60)
        decision = club.say(f"agreed: matter of day {day}")
        await club.start()
        *_, post = await group.telegram.wait_for_posts(2 + day)
        await club.done()
        assert links(post) == [link(decision)] and post.only_for is None
    assert len(group.turns) == 3


async def test_a_restart_loses_neither_the_request_nor_what_was_read(club, group):
    await club.start()
    club.say("agreed: picnic")
    club.talk(300)
    club.digest = lambda request: (
        careful(request).after(asyncio.Event()) if "picnic" in request.last else careful(request)
    )
    await club.held(calls=2)
    await eventually(lambda: group.rows("SELECT 1 FROM digests"))
    club.digest = careful
    await club.start()
    await club.done()
    assert ["picnic" in post.text for post in group.telegram.posts] == [True]
    assert len(club.requests) == 3


async def test_a_basic_group_gets_times_and_no_links_even_after_it_migrates(club, group):
    old = group.telegram.add_chat("basic")
    await club.start(telegram={"chats": [old]}, defaults={"language": "zh"})
    club.say("agreed: 周六吃火锅", chat=old)
    post = await club.ask("/catchup 3天", chat=old)
    assert re.search(r"已决定\n• agreed: 周六吃火锅 · \d+:\d+", post.text) and not links(post)
    post = await club.ask(chat=group.telegram.migrate(old))
    assert "火锅" in post.text and not links(post)


async def test_it_covers_the_other_topics_and_counts_the_voice_messages(club, group):
    forum = group.telegram.add_chat("forum")
    await club.start(telegram={"chats": [forum]})
    topic = group.telegram.add_topic(forum)
    club.say("agreed: elsewhere", chat=forum)
    club.say("agreed: here", chat=forum, topic=topic)
    group.telegram.send_voice(b"OggS", chat=forum, topic=topic)
    post = await club.ask(chat=forum, topic=topic)
    assert post.topic == topic and "General: agreed: elsewhere" in post.text
    assert "Plans: agreed: here" in post.text and "no transcript of: 1." in post.text
