import asyncio
import re

from tests.fakes import provider
from tests.fakes.provider import call, fail, say, send
from tests.fakes.telegram import BO, GROUP
from tests.fakes.web import pdf
from tests.media.samples import ogg, picture
from tests.stage import KEY
from tuppence.core.chat import ConversationId


async def looked(group, **arguments):
    """What the model is told when it makes this call."""
    replies = iter([call("look", **arguments), send("Seen")])
    usual = group.provider.respond
    group.provider.respond = lambda request: next(replies) if "send" in request.tools else usual(request)
    await group.ask()
    group.provider.respond = usual
    return group.turns[-1].results[-1]


def bury(group):
    for _ in range(5):
        group.telegram.say("small talk", sender=BO)


def painter(group, price=0.04):
    return {"image": group.model("brush", price={"request": price})}


async def test_a_second_look_answers_a_question_and_leaves_the_description_alone(group, aides):
    await group.start()
    group.telegram.send_photo(picture())
    await group.ask()
    aides.instead["eyes"] = say("The sign says 42.")
    assert await looked(group, line=1, question="What is on the sign?") == "The sign says 42."
    assert aides.calls("eyes")[-1].last == "What is on the sign?" and aides.seen == ["red", "red"]
    assert group.rows("SELECT text FROM descriptions") == [("all red",)]
    assert group.rows("SELECT count(turn) FROM calls WHERE purpose = 'vision'") == [(1,)]


async def test_files_are_read_only_on_request_and_a_stretch_at_a_time(group):
    await group.start()
    text = "".join(f"Entry {number}.\n" for number in range(1000)) + KEY
    group.telegram.send_document(text.encode(), "log.txt")
    group.telegram.send_document(pdf("High water is at noon"), "tides.pdf", mime="application/pdf")
    await group.ask()
    assert "[file log.txt]" in group.turns[0].last and not group.telegram.called("getFile")
    assert (await looked(group, line=2)).endswith("High water is at noon")
    whole = await looked(group, line=1)
    assert len(whole) < len(text) * 0.8
    while more := re.search(r"\n\[read on with start=(\d+), of \d+]$", whole):
        whole = whole[: more.start()] + await looked(group, line=1, start=int(more[1]))
    assert whole.startswith(text.removesuffix(KEY)) and KEY not in whole


async def test_an_older_voice_note_is_transcribed_once(group, aides):
    await group.start()
    group.telegram.send_voice(ogg())
    bury(group)
    assert [await looked(group, line=1) for _ in range(2)] == ["Shall we meet at noon?"] * 2
    assert len(aides.calls("ears")) == 1


async def test_what_cannot_be_opened_is_one_line_that_says_why(group):
    await group.start()
    group.telegram.send_photo(picture())
    group.telegram.send_voice(ogg())
    group.telegram.send_document(b"\0\1\2", "tool.exe")
    reasons = {1: "can see pictures", 2: "cannot listen", 3: "not a document", 4: "no attachment", 99: "no line 99"}
    for line, reason in reasons.items():
        assert re.fullmatch(f"error: .*{reason}.*", await looked(group, line=line))


async def test_draw_posts_a_picture_at_its_price_and_ends_the_turn(group):
    await group.start()
    await group.ask()
    assert "draw" not in group.turns[0].tools
    await group.start(models=painter(group))
    drawn = picture("blue", format="PNG")
    group.provider.script(call("draw", prompt="a blue square"), provider.picture(drawn))
    [post] = await group.ask("draw something")
    assert (post.kind, post.content, post.reply_to) == ("photo", drawn, group.asked["message_id"])
    assert len(group.turns) == 2 and group.provider.requests[-1].body["prompt"] == "a blue square"
    assert group.rows("SELECT dollars, member FROM calls WHERE purpose = 'image'") == [(0.04, 101)]


async def test_a_scripts_pictures_count_among_its_sends(group):
    await group.start(models=painter(group))
    drawn = provider.picture(picture("blue", format="PNG"))
    group.provider.script(call("code", script="for n in range(9): await draw('a cat')"), *[drawn] * 3, send("Enough"))
    assert [post.kind == "photo" for post in await group.ask()] == [True, True, True, False]
    assert "3 of them posts" in group.turns[-1].results[-1]


async def test_a_refused_picture_leaves_the_model_to_answer(group):
    await group.start(models=painter(group))
    group.provider.script(call("draw", prompt="x"), fail(400, "Rejected by the safety system"), send("I may not"))
    assert [post.text for post in await group.ask()] == ["I may not"]


async def test_no_picture_is_paid_for_that_is_blank_over_budget_unasked_or_could_not_be_posted(group):
    await group.start(models=painter(group, price=2))
    group.provider.script(call("draw", prompt=" "), call("draw", prompt="a cat"), send("No money"))
    await group.ask()
    assert "budget.daily" in group.turns[-1].results[-1]

    await group.start(models=painter(group))
    group.provider.script(call("draw", prompt="a cat"), say("pass"))
    remark = group.telegram.say("cats are nice")
    await group.settled()
    group.app.inbox.invite(ConversationId(group.bot.id, GROUP), remark["message_id"])
    await group.settled()
    assert "only when you are asked" in group.turns[-1].results[-1]

    gate, before = asyncio.Event(), len(group.provider.requests)
    group.provider.script(call("draw", prompt="a cat").after(gate))
    group.telegram.say("@mochi_bot draw a cat")
    await group.provider.wait_for_requests(before + 1)
    group.telegram.mute(group.bot)
    await group.telegram.acknowledged()
    gate.set()
    await group.settled()
    assert group.provider.requests == group.turns
