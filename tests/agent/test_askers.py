"""Each asker is answered under their own message, and pays for their own share."""

import re

import pytest

from tests.fakes.provider import say, send
from tests.fakes.telegram import ANA, BO, person

DEAR = {"input": 3, "cache_read": 0.3, "output": 15}


async def ask_together(group, *askers):
    """Returns the ids of their questions, which arrive in one batch as lines 1, 2, …"""
    asked = [group.telegram.say(f"@mochi_bot question {number}?", sender=who) for number, who in enumerate(askers)]
    await group.start()
    await group.settled()
    return [message["message_id"] for message in asked]


def posted(group):
    return [(post.text, post.reply_to) for post in group.telegram.posts]


@pytest.mark.parametrize(
    "replies",
    [
        [send("Yes") + send("Yes")],
        [send("Yes", reply_to=1) + send("Yes", reply_to=2)],
        [send("Yes", reply_to=1) + send("Yes", reply_to=2, react="great big grin")],
        [send("Yes", reply_to=1), send("Yes")],
        [send("Yes"), send("Yes", reply_to=2)],
    ],
)
async def test_two_askers_are_each_answered_under_their_own_message(group, replies):
    group.provider.script(*replies)
    ana, bo = await ask_together(group, ANA, BO)
    assert posted(group) == [("Yes", ana), ("Yes", bo)]
    assert len(group.turns) == len(replies)


async def test_the_model_is_told_who_waits_and_then_who_is_left(group):
    group.provider.script(send("For Bo", reply_to=2), send("For Ana"))
    ana, bo = await ask_together(group, ANA, BO)
    assert posted(group) == [("For Bo", bo), ("For Ana", ana)]
    first, second = (re.findall("⟦[^⟧]*⟧", request.last)[-1] for request in group.turns)
    assert "1, 2" in first and "line 1." in second


@pytest.mark.parametrize(
    "replies", [[send("Both", reply_to="1, 2")], [send("Both"), send("pass")], [send("Both"), say("I answered both.")]]
)
async def test_one_answer_may_cover_both(group, replies):
    group.provider.script(*replies)
    ana, _ = await ask_together(group, ANA, BO)
    assert (posted(group), len(group.turns)) == ([("Both", ana)], len(replies))


async def test_one_answer_serves_a_thought_sent_in_parts(group):
    *_, last = await ask_together(group, ANA, ANA, ANA)
    assert (posted(group), len(group.turns)) == ([("Reply number 1.", last)], 1)


async def test_an_asker_who_is_left_out_twice_is_told_and_why_does_not_claim_an_answer(group):
    group.provider.script(send("For Ana", reply_to=1), say("Bo should try the other shop"))
    ana, bo = await ask_together(group, ANA, BO)
    [answer, notice] = group.telegram.posts
    assert (answer.reply_to, notice.reply_to) == (ana, bo) and "could not answer" in notice.text
    group.telegram.say("/why", reply_to=bo)
    await group.settled()
    assert "gave up" in group.telegram.posts[-1].text and "I answered" not in group.telegram.posts[-1].text


async def test_thirty_askers_all_get_their_own_answer_from_a_model_that_sends_one_at_a_time(group):
    asked = await ask_together(group, *(person(500 + number, f"Guest{number}") for number in range(30)))
    assert [post.reply_to for post in group.telegram.posts] == asked


async def test_a_flood_is_paid_for_by_its_sender_and_delays_nobody(group):
    mallory = person(666, "Mallory")
    for number in range(260):
        group.telegram.say(f"@mochi_bot {number} " + "blah " * 700, sender=mallory)
    question = group.telegram.say("@mochi_bot what time is it?")
    await group.start(models={"main": group.model("main", price=DEAR)}, budget={"daily": 100})
    await group.settled()
    to_ana = [post.text for post in group.telegram.posts[:3] if post.reply_to == question["message_id"]]
    assert len(to_ana) == 1 and to_ana[0].startswith("Reply")
    assert sum("had your share" in post.text for post in group.telegram.posts) == 1
    assert (await group.ask("and now?"))[0].text.startswith("Reply")
