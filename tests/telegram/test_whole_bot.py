"""What Telegram sends and takes, followed through the whole bot. The chats are made up."""

import pytest

from tests.fakes.provider import call, say, send
from tests.fakes.telegram import ANA, BO, GROUP, entity, span
from tests.media.samples import picture

NEWS = {"type": "channel", "chat": {"id": -1009, "type": "channel", "title": "News"}, "date": 5}


def hidden_in(post):
    return [post.text[span(each).start : span(each).stop] for each in post.entities if each["type"] == "spoiler"]


async def test_a_spoiler_stays_hidden_when_the_model_or_a_command_repeats_it(group):
    await group.start()
    text = "/remember the butler did it"
    group.telegram.say(text, entities=[entity("bot_command", text, "/remember"), entity("spoiler", text, "butler")])
    group.telegram.say("/remember")
    await group.settled()
    assert hidden_in(group.telegram.posts[-1]) == ["butler"]
    text = "Friday Saturday, he dies"
    group.telegram.say(text, entities=[entity("strikethrough", text, "Friday"), entity("spoiler", text, "he dies")])
    group.provider.script(send("Ana said ||he dies||"))
    [post] = await group.ask(sender=BO)
    assert "~~Friday~~ Saturday, ||he dies||" in group.turns[-1].last and hidden_in(post) == ["he dies"]


async def test_a_catch_up_that_is_asked_for_in_a_whisper_comes_to_the_asker_with_its_spoilers(group):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await group.start()
    group.provider.respond = lambda request: say("news [1] In the film ||he dies||")
    for number in range(40):
        group.telegram.say(f"remark {number} about the film", sender=BO)
    group.telegram.say("/help")
    [help] = await group.telegram.wait_for_posts(1)
    group.telegram.say("/catchup 1d", reply_to=help)
    [_, post] = await group.telegram.wait_for_posts(2)
    assert (post.only_for, hidden_in(post)) == (ANA["id"], ["he dies"])


async def test_the_model_can_look_at_a_photo_from_another_chat(group):
    await group.start(models={"vision": group.model("eyes")})
    photo = [group.telegram.add_file(picture()) | {"width": 40, "height": 30}]
    group.provider.script(call("look", line=1), send("A yeti"))
    await group.ask("real?", external_reply={"origin": NEWS, "photo": photo})
    assert "this file from News" in group.turns[0].last and any(turn.images for turn in group.provider.requests)


@pytest.mark.parametrize("command", ["/ignoreme", "/forgetme yes"])
async def test_a_whisper_leaves_the_context_with_its_sender(group, command):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await group.start()
    group.telegram.say("/help", sender=BO)
    [help] = await group.telegram.wait_for_posts(1)
    group.telegram.say("is my rash serious?", sender=BO, reply_to=help)
    await group.settled()
    group.telegram.say(command, sender=BO, reply_to=help)
    await group.settled()
    await group.ask()
    assert ["rash" in turn.text for turn in group.turns] == [True, False]
