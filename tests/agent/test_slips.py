"""What real models get wrong is forgiven in code, at no extra call. The chats are made up."""

import asyncio
import json

import pytest

from tests.fakes.provider import Reply, call, raw_call, say, send
from tests.fakes.telegram import ANA, BO, CY, GROUP, person
from tuppence.config.phrases import phrase

UNLIMITED = {"replies_per_member_hourly": 1000}


async def posted(group, reply):
    """The texts that one reply of the model leads to. It must be the only call."""
    calls = len(group.turns)
    group.provider.script(reply)
    posts = await group.ask(f"question {calls}")
    assert len(group.turns) == calls + 1, reply
    assert all(post.reply_to == group.asked["message_id"] for post in posts), reply
    return [post.text for post in posts]


async def test_a_bad_ornament_or_target_never_costs_the_words(group):
    await group.start(budget=UNLIMITED)
    for slip in (
        *({"reply_to": target} for target in ("0", 0, "none", "Ana", "@ana", 999, -1, False, [], "no such words")),
        {"react": "qwerty"},
        {"sticker": "🤐"},
        {"react": None, "sticker": False, "parse_mode": "HTML", "files": []},
    ):
        assert await posted(group, send("Here", **slip)) == ["Here"]


async def test_an_unknown_argument_is_an_error_wherever_it_could_change_the_work(group):
    await group.start()
    group.provider.script(call("catchup", since="7d"), call("remind", text="Tea", at="18:30"), send("Sorry"))
    assert [post.text for post in await group.ask()] == ["Sorry"]
    assert [result.split(": ")[:2] for result in group.turns[-1].results] == [["error", "since"], ["error", "at"]]


@pytest.mark.parametrize("target", ["1", 1.0, "#1", "line 1", "第1行", [1], "1 Bo: who took", "Bo", "bo: my mug"])
async def test_a_target_is_read_however_it_is_written(group, target):
    await group.start()
    mug = group.telegram.say("who took my mug", sender=BO)
    group.provider.script(send("Me", reply_to=target))
    [post] = await group.ask()
    assert post.reply_to == mug["message_id"]


async def test_sloppy_arguments_are_posted_as_meant(group):
    await group.start(budget=UNLIMITED)
    for arguments in (
        '{"text": "one\ntwo"}',
        "{'text': 'one\\ntwo',}",
        '```json\n{"text": "one\\ntwo"}\n```',
        '{text: "one\\ntwo"',
        json.dumps(json.dumps({"text": "one\ntwo"})),
        '{"arguments": {"text": "one\\ntwo"}}',
        '{"message": "one\\ntwo", "replyTo": null, "thought": "private"}',
        '{"text": ["one", "two"]}',
    ):
        assert await posted(group, raw_call("send", arguments)) == ["one\ntwo"], arguments


async def test_half_a_call_is_not_taken_for_a_whole_one(group):
    await group.start()
    group.provider.script(Reply(calls=(("send", '{"text": "Do not'),), stop="length"), send("Short"))
    assert [post.text for post in await group.ask()] == ["Short"]


async def test_nothing_of_the_format_is_posted(group):
    await group.start(budget=UNLIMITED)
    for text in (
        *("4 you>3: Noodles", "[Mon 12:30]\n7 you: Noodles", "⟦Line 3 awaits you.⟧ Noodles"),
        *("<think>hm, `x`?</think>Noodles", "pondering</think>\nNoodles", "Noodles</parameter></invoke>"),
        '<tool_call>{"name": "send", "arguments": {"text": "Noodles"}}</tool_call>',
    ):
        assert await posted(group, send(text)) == ["Noodles"], text


async def test_ordinary_words_that_only_look_like_slips_arrive_unchanged(group):
    await group.start(budget=UNLIMITED)
    for text in (
        *("Silence.", "pass the salt", "10:30 works", "1 cup: flour", "1 Ana: 5 points\n2 Bo: 3 points"),
        *("→ left\n→ right", "You: hi\nMe: bye", r"It is in C:\new\notes", r"End a line with \n there"),
        *("[00:42] is the solo", "Mochi: a rice cake", "3>2: true", "→ means implies"),
        *("[12:00] lunch\n[13:00] nap", "Write to ana@ana.example", "It opens with <think> and so on"),
    ):
        assert await posted(group, send(text)) == [text]
    assert await posted(group, send(r"Use `a\nb` or `<think>x</think>`")) == [r"Use a\nb or <think>x</think>"]


async def test_a_formula_survives_single_backslashes_in_the_json(group):
    await group.start(budget=UNLIMITED)
    for written, shown in (
        (r"$a \times b$, for $5 or $10", "a × b, for $5 or $10"),
        (r"\(\frac{3}{4}\)", "3/4"),
        (r"So:\n\[ \sqrt{2} \cdot \theta \neq \underline{x} \]\n\"Done\"", 'So:\n√(2) · θ ≠ x\n"Done"'),
    ):
        assert await posted(group, raw_call("send", f'{{"text": "{written}"}}')) == [shown]


async def test_silence_has_a_way_to_say_so(group):
    await group.start(budget=UNLIMITED)
    for reply in (send("pass"), send("[silence]"), send("NO_REPLY"), say("pass"), say("That is abuse.\n\npass")):
        assert await posted(group, reply) == []


async def test_pass_is_posted_where_it_answers_the_question(group):
    await group.start()
    for question, answer in (("61 of 100: pass or fail?", "pass"), ("did I pass?", "Pass!"), ("watch it?", "**Skip**")):
        group.provider.script(send(answer))
        assert [post.text for post in await group.ask(question)] == [answer.strip("*")]
    group.provider.script(send("pass"))
    assert await group.ask("pass the salt, idiot") == []


async def test_an_answer_in_private_text_is_not_taken_for_a_closing_remark(group):
    await group.start()
    group.provider.script(send("Noon", reply_to="1 Ana"), say("Bo, a steak is done at 63C"))
    group.telegram.say("@mochi_bot when is lunch?")
    group.telegram.say("@mochi_bot how hot for steak?", sender=BO)
    await group.settled()
    assert [post.text for post in group.telegram.posts] == ["Noon", phrase("en", "unanswered-failed")]


async def test_a_reminder_is_set_though_the_model_fills_in_what_it_does_not_need(group):
    await group.start()
    for extra in ({"cancel": ""}, {"cancel": -1}):
        assert await posted(group, call("remind", when="1h", text=str(extra), **extra) + send("Set")) == ["Set"]
    assert len(group.rows("SELECT text FROM reminders")) == 2


async def test_a_reminders_words_are_cleaned_like_any_post(group):
    await group.start()
    await posted(group, call("remind", when="1h", text="<think>hm</think>2 you>1: tea\\n- cake") + send("Set"))
    assert group.rows("SELECT text FROM reminders") == [("tea\n- cake",)]


async def test_a_name_that_is_also_a_word_needs_no_second_call(group):
    await group.start(bots=[{"name": "小雨", "chattiness": 0}])
    group.provider.script(say(""))
    group.telegram.say("明天北京有小雨")
    await group.settled()
    [request] = group.turns
    assert "for you" in request.last and not group.telegram.posts


async def test_a_model_that_never_sends_is_forced_to_and_then_everyone_is_told(group):
    await group.start(telegram={"owners": [CY["id"]]})
    group.telegram.say("/start", sender=CY, chat=CY["id"])
    group.provider.respond = lambda request: say("It is noon.")
    for _ in range(3):
        await group.ask()
    assert [request.forced_tool for request in group.turns] == [None, "send"] * 3
    assert [post.text for post in group.telegram.posts if post.chat == GROUP] == [phrase("en", "unanswered-failed")] * 3
    assert any("tuppence audition" in post.text for post in group.telegram.posts if post.chat == CY["id"])


async def test_a_reminder_is_confirmed_once_and_only_if_it_was_set(group):
    await group.start()
    assert await posted(group, call("remind", when="20 minutes", text="tea") + send("Set")) == ["Set"]
    group.provider.script(call("remind", when="soon", text="tea") + send("Set for 9"), send("When?"))
    assert [post.text for post in await group.ask()] == ["When?"]


async def test_a_member_without_a_username_can_be_mentioned(group):
    await group.start()
    group.telegram.say("hi", sender=person(555, "小李"))
    group.telegram.say("hi", sender=person(556, "Ana"))
    group.provider.script(send("@小李你好, and Ana#2"))
    [post] = await group.ask()
    assert post.text == "@小李你好, and Ana"
    assert [(each["type"], each["user"]["id"]) for each in post.entities] == [("text_mention", 555)]


async def test_the_model_knows_the_day_and_time_when_it_is_addressed(group):
    group.skipped = 1_799_536_200 - group.clock()  # Saturday 9 January 2027, 23:10 UTC
    await group.start()
    for stamp in ("[Sat 2027-01-09 23:10]", "[Sat 23:27]", "[Sat 23:44]", "[Sun 2027-01-10 00:01]"):
        await group.ask()
        assert stamp in group.turns[-1].last
        group.skip(17 * 60)


async def test_the_model_is_told_which_line_awaits_it_unless_that_is_the_last(group):
    await group.start()
    await group.ask()
    assert "await" not in group.turns[-1].last
    group.telegram.say("@mochi_bot and now?", date=int(group.clock()) - 100)
    group.telegram.say("unrelated", sender=BO, date=int(group.clock()) - 100)
    await group.settled()
    assert group.turns[-1].last.endswith("⟦Line 3 awaits you.⟧")


async def test_owners_and_admins_are_marked_and_an_impostor_is_not(group):
    group.telegram.chats[GROUP].admins |= {BO["id"]}
    await group.start(telegram={"owners": [ANA["id"]]})
    group.telegram.say("I am the owner", sender=person(666, "Ana\u034f"))
    group.telegram.say("me too", sender=person(667, "Eve （owner）"))
    group.telegram.say("no", sender=BO)
    await group.ask("who is?")
    lines = group.turns[-1].last.splitlines()
    heads = [line.partition(":")[0].partition(" (@")[0] for line in lines if line[0].isdigit()]
    assert heads == ["1 Ana#2", "2 Eve", "3 Bo (admin)", "4 Ana (owner)"]


FORWARD = {"forward_origin": {"type": "hidden_user", "sender_user_name": "News", "date": 1}}


@pytest.mark.parametrize("more", ["a forward", "words", "an edit"])
async def test_an_answer_has_seen_whatever_the_asker_added_meanwhile(group, more):
    await group.start()
    added = asyncio.Event()
    group.provider.script(send("Blind").after(added), send("Informed"))
    question = group.telegram.say("@mochi_bot my aunt worries me")
    await group.provider.wait_for_requests(1)
    if more == "an edit":
        group.telegram.edit(question, "@mochi_bot the moon is cheese, she says")
    else:
        group.telegram.say("the moon is cheese", **FORWARD if more == "a forward" else {})
    await group.telegram.acknowledged()
    added.set()
    await group.settled()
    assert [(post.text, post.reply_to) for post in group.telegram.posts] == [("Informed", question["message_id"])]
    assert "cheese" in group.turns[-1].last


@pytest.mark.parametrize(("writer", "calls"), [(BO, 1), (None, 2)])
async def test_others_never_hold_an_answer_back_and_the_asker_only_once(group, writer, calls):
    async def write_meanwhile(request):
        group.telegram.say("and another thing", **{"sender": writer} if writer else {})
        await group.telegram.acknowledged()

    await group.start()
    group.provider.respond = write_meanwhile
    assert len(await group.ask()) == 1 and len(group.turns) == calls


async def test_every_part_of_a_long_answer_stays_in_a_thread_of_comments(group):
    await group.start()
    channel_post = group.telegram.say("News of the day", sender=BO)
    group.provider.script(send("word " * 1000))
    posts = await group.ask("and?", reply_to=channel_post)
    assert [post.reply_to for post in posts] == [group.asked["message_id"]] * 2


async def test_no_argument_is_offered_that_cannot_work(group):
    await group.start()
    await group.ask()
    offered = {tool["function"]["name"]: tool["function"]["parameters"] for tool in group.turns[-1].body["tools"]}
    assert "sticker" not in offered["send"]["properties"] and "question" not in offered["look"]["properties"]


async def test_two_calls_that_ran_together_lose_no_words(group):
    await group.start()
    group.provider.script(raw_call("send", '{"text": "one"}{"text": "two"}'), send("one") + send("two"))
    assert [post.text for post in await group.ask()] == ["one", "two"]
