"""Nothing is posted twice, and only what certainly did not arrive is tried again."""

import asyncio

import pytest

from tests.fakes.provider import send
from tests.fakes.telegram import ANA, BO, GROUP, bad_request
from tests.stage import eventually

UNSENT = "SELECT 1 FROM outbox WHERE state = 'queued'"


def attempts(group):
    return group.telegram.called("sendMessage")


async def test_each_outcome_of_a_send_is_final_unless_it_certainly_did_not_arrive(group):
    await group.start()
    seen = {"502_before": 0, "drop_before": 0, "502_after": 1, "drop_after": 1, "junk": 1, "odd": 1, None: 1}
    for count, (fault, posts) in enumerate(seen.items(), 1):
        group.telegram.faults.append(fault)
        assert len(await group.ask()) == posts, fault
        assert len(attempts(group)) == len(group.provider.requests) == count, fault


async def test_a_429_is_retried_from_the_stored_reply_even_after_a_restart(group):
    await group.start()
    group.telegram.faults += ["429", "429"]
    group.telegram.say("@mochi_bot lunch?")
    await eventually(lambda: attempts(group) and group.rows(UNSENT))
    await group.start()
    await group.settled()
    assert [post.text for post in group.telegram.posts] == ["Reply number 1."]
    assert len(group.provider.requests) == 1
    await group.ask()
    assert group.provider.requests[1].extends(group.provider.requests[0])


async def test_a_refused_post_goes_back_to_the_model(group):
    await group.start()
    group.telegram.faults.append(bad_request("something new"))
    assert [post.text for post in await group.ask()] == ["Reply number 2."]
    assert group.provider.requests[1].last.startswith("not posted")


async def test_partial_success_ends_the_turn(group):
    await group.start()
    group.provider.script(send("Here", react="👍"))
    group.telegram.faults += [None, bad_request("REACTION_INVALID")]
    assert [post.text for post in await group.ask()] == ["Here"]
    assert len(group.provider.requests) == 1


@pytest.mark.parametrize("silence", ["mute", "kick"])
async def test_a_bot_that_is_told_it_may_not_post_spends_nothing_until_it_may(group, silence):
    await group.start()
    group.telegram.say("@mochi_bot still there?")
    getattr(group.telegram, silence)(group.bot)
    await group.settled()
    assert await group.ask() == [] and not group.provider.requests
    group.telegram.admit(group.bot)
    assert len(await group.ask()) == 1


async def test_a_mute_that_nobody_announces_costs_one_call_and_its_end_is_found(group):
    await group.start()
    group.telegram.mute(group.bot, announce=False)
    assert [await group.ask() for _ in range(3)] == [[], [], []]
    group.skip(700)
    assert await group.ask() == []
    assert len(group.provider.requests) == 1
    group.telegram.admit(group.bot, announce=False)
    group.skip(700)
    assert len(await group.ask()) == 1


async def test_an_owner_whom_an_alert_could_not_reach_is_answered_when_they_write(group):
    await group.start(telegram={"chats": [GROUP, ANA["id"]], "owners": [ANA["id"]]})
    group.app.alerts.tell("once", "alert-mended")
    await group.settled()
    assert attempts(group) and not group.telegram.posts
    assert len(await group.ask(chat=ANA["id"])) == 1


@pytest.mark.parametrize("announced", [True, False])
async def test_a_group_that_becomes_a_supergroup_during_a_turn_is_answered_there_and_stays_served(group, announced):
    old = group.telegram.add_chat("basic")
    await group.start(telegram={"chats": [old]})
    await group.ask("my cat is called Miso", chat=old)
    thinking = asyncio.Event()
    group.provider.script(send("Early").after(thinking))
    group.telegram.say("@mochi_bot what is it called?", chat=old)
    await group.provider.wait_for_requests(2)
    new = group.telegram.migrate(old, announce=announced)
    await group.telegram.acknowledged()
    thinking.set()
    await group.settled()
    assert [(post.chat, post.reply_to) for post in group.telegram.posts[1:]] == [(new, None)]
    assert len(group.provider.requests) == (3 if announced else 2)
    await group.start()
    [post] = await group.ask(chat=new)
    assert post.reply_to == group.asked["message_id"] and "Miso" in group.provider.requests[-1].text


async def test_an_edit_never_causes_a_second_answer(group):
    await group.start()
    await group.ask("lunch at noon?")
    group.telegram.edit(group.asked, "@mochi_bot lunch at one?")
    await group.settled()
    await group.start()
    group.telegram.edit(group.asked, "@mochi_bot lunch at two?")
    await group.settled()
    assert len(group.telegram.posts) == 1
    await group.ask("well?")
    first, second = group.provider.requests
    assert second.extends(first) and "lunch at two" in second.last


@pytest.mark.parametrize("when", ["during a stop", "while the model writes"])
async def test_a_question_that_has_no_answer_yet_is_answered_as_edited(group, when):
    edited = asyncio.Event()
    group.provider.respond = lambda request: send("At one" if "one?" in request.text else "At noon").after(edited)
    question = group.telegram.say("@mochi_bot lunch at noon?")
    if when == "while the model writes":
        await group.start()
        await group.provider.wait_for_requests(1)
    group.telegram.edit(question, "@mochi_bot lunch at one?")
    if when == "during a stop":
        await group.start()
    await group.telegram.acknowledged()
    edited.set()
    await group.settled()
    assert [(post.text, post.reply_to) for post in group.telegram.posts] == [("At one", question["message_id"])]


async def test_an_album_of_replies_gets_one_answer(group):
    await group.start(media={"mode": "off"})
    [post] = await group.ask()
    for number in range(3):
        group.telegram.send_photo(bytes([number]), reply_to=post, media_group_id="holiday")
        await group.telegram.acknowledged()
    await group.settled()
    assert len(group.telegram.posts) == 2
    assert group.provider.requests[1].last.count("[photo]") == 3


async def test_an_exchange_with_another_bot_ends_until_a_member_asks_something(group):
    await group.start()
    other = {"id": 555, "is_bot": True, "first_name": "Echo", "username": "echo_bot"}
    assert [len(await group.ask(sender=other)) for _ in range(7)] == [1, 1, 1, 1, 0, 0, 0]
    assert len(await group.ask(sender=BO)) == len(await group.ask(sender=other)) == 1


@pytest.mark.parametrize("is_deleted", [False, True])
async def test_a_post_for_a_topic_that_is_gone_comes_in_general(group, is_deleted):
    forum = group.telegram.chats[group.telegram.add_chat("forum")]
    topic = group.telegram.add_topic(forum.id)
    await group.start(telegram={"chats": [forum.id]})
    group.telegram.say("@mochi_bot lunch?", chat=forum.id, topic=topic)
    forum.topics.remove(topic) if is_deleted else forum.closed_topics.add(topic)
    await group.settled()
    assert [(post.topic, post.text) for post in group.telegram.posts] == [(0, "Reply number 1.")]
    assert len(group.provider.requests) == 1


async def test_the_owner_is_told_once_if_general_is_closed_too(group):
    forum = group.telegram.chats[group.telegram.add_chat("forum")]
    topic = group.telegram.add_topic(forum.id)
    forum.closed_topics |= {topic, 0}
    await group.start(telegram={"chats": [forum.id], "owners": [ANA["id"]]})
    group.telegram.say("/start", chat=ANA["id"])
    for _ in range(2):
        group.telegram.say("/help", chat=forum.id, topic=topic, sender=BO)
    await group.settled()
    assert [post.chat for post in group.telegram.posts if "General" in post.text] == [ANA["id"]]
