import asyncio

from tests.fakes.provider import call, raw_call, say, send
from tests.fakes.telegram import BO, bad_request


async def test_a_mention_gets_one_answer_from_one_call(group):
    await group.start()
    group.provider.script(say("thinking to myself") + send("**Noon** works"))
    [post] = await group.ask("lunch?")
    assert (post.text, post.reply_to) == ("Noon works", group.asked["message_id"])
    assert post.entities == [{"type": "bold", "offset": 0, "length": 4}]
    assert len(group.provider.requests) == 1


async def test_talk_that_addresses_nobody_is_free_and_is_read_with_the_next_question(group):
    await group.start()
    group.telegram.say("I am allergic to peanuts", sender=BO)
    await group.settled()
    assert not group.provider.requests
    await group.ask("what should we cook?")
    assert "Bo (@bobo): I am allergic to peanuts" in group.provider.requests[0].last


async def test_messages_that_arrive_during_a_turn_share_the_next(group):
    await group.start()
    gate = asyncio.Event()
    group.provider.script(send("first").after(gate), send("both", reply_to="3, 4"))
    group.telegram.say("@mochi_bot one")
    await group.provider.wait_for_requests(1)
    group.telegram.say("@mochi_bot two", sender=BO)
    group.telegram.say("@mochi_bot three", sender=BO)
    await group.telegram.acknowledged()
    await group.telegram.until(lambda: group.telegram.called("sendChatAction"))
    gate.set()
    await group.settled()
    first, second = group.provider.requests
    assert [post.text for post in group.telegram.posts] == ["first", "both"]
    assert second.extends(first) and "two" in second.last and "three" in second.last


async def test_private_text_gets_one_nudge(group):
    await group.start()
    group.provider.script(say("Noon, I think"), send("Noon"))
    [post] = await group.ask()
    assert post.text == "Noon"
    assert "Answer with `send`" in group.provider.requests[1].last


async def test_a_model_that_ignores_the_nudge_is_not_asked_again(group):
    await group.start()
    group.provider.script(say("hm"), say(""))
    [notice] = await group.ask()
    assert "could not answer" in notice.text and notice.reply_to == group.asked["message_id"]
    assert len(group.provider.requests) == 2


async def test_one_moment_beside_a_look_up_does_not_end_the_turn(group):
    await group.start()
    group.provider.script(send("One moment") + call("history", query="lunch"), send("Found it"))
    assert [post.text for post in await group.ask()] == ["One moment", "Found it"]


async def test_a_turn_that_never_ends_is_capped_and_says_so(group):
    await group.start(turn={"calls": 3})
    group.provider.respond = lambda request: call("history", query="more")
    [post] = await group.ask()
    assert "more than I may spend" in post.text
    assert len(group.provider.requests) == 3
    assert "answer now" in group.provider.requests[-1].last


async def test_output_is_capped_for_the_whole_turn(group):
    await group.start(turn={"output_tokens": 1000})
    group.provider.respond = lambda request: say("word " * 1000) + call("history", query="more")
    await group.ask()
    assert sum(request.bill.output for request in group.provider.requests) == 1000


async def test_bad_calls_come_back_as_one_line_and_post_nothing(group):
    await group.start()
    bad = raw_call("send", '{"text": "cut of'), call("fly"), call("look", line=99), send(sticker="s7")
    group.provider.script(*bad, send("Sorry"))
    assert [post.text for post in await group.ask()] == ["Sorry"]
    results = group.provider.requests[-1].results
    assert len(results) == len(bad)
    assert all(result.startswith("error: ") and "\n" not in result for result in results)
    assert "no line 99" in results[2]


async def test_the_model_can_reply_to_any_line_and_react(group):
    await group.start()
    earlier = group.telegram.say("pizza", sender=BO)
    group.provider.script(send("Seconded", reply_to=1, react="👍"))
    posts = await group.ask("what do you think?")
    assert [(post.kind, post.reply_to) for post in posts] == [
        ("text", earlier["message_id"]),
        ("reaction", earlier["message_id"]),
    ]


async def test_a_long_answer_is_split_with_nothing_lost(group):
    await group.start()
    words = [f"word{number}" for number in range(1200)]
    group.provider.script(send(" ".join(words)))
    posts = await group.ask()
    assert len(posts) == 3
    assert " ".join(post.text for post in posts).split() == words


async def test_the_same_words_are_not_posted_twice_by_mistake(group):
    await group.start()
    group.provider.script(send("Yes") + send("Yes"), send("Yes"))
    assert len(await group.ask("is it Friday?")) == 1
    assert len(await group.ask("is it raining?")) == 1  # A new question may have the same answer.


async def test_a_post_that_is_refused_twice_is_not_tried_a_third_time(group):
    await group.start()
    group.telegram.faults += [bad_request("TOPIC_CLOSED")] * 8
    assert await group.ask() == []
    assert len(group.provider.requests) == 2
