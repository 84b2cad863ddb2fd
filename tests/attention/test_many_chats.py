from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.fakes.provider import call, send, verdict
from tests.fakes.telegram import ANA, BO, GROUP
from tests.stage import eventually


@pytest.fixture
def other(group):
    """A second group. The first keeps the usual settings."""
    chat = group.telegram.add_chat(title="Book Club")
    group.configure(telegram={"chats": [GROUP, chat, ANA["id"]]}, attention={"lull": "0.01s"})
    return chat


async def test_a_chat_has_its_own_persona_model_time_zone_and_tools(group, other):
    (group.folder / "pirate.md").write_text("You talk like a pirate.")
    own = {"persona": "pirate.md", "model": group.model("big"), "timezone": "Asia/Kathmandu", "tools": ["history"]}
    await group.start(chats=[{"id": other, **own}])
    await group.ask()
    await group.ask(chat=other)
    usual, special = group.turns
    assert (usual.model, special.model) == ("main", "big")
    assert special.system.endswith("You talk like a pirate.") and "pirate" not in usual.system
    assert special.tools == ["send", "history"] and "web" in usual.tools
    local = f"{datetime.fromtimestamp(group.asked['date'], ZoneInfo('Asia/Kathmandu')):%H:%M}]"
    assert local in special.text and local not in usual.text


async def test_a_chat_has_its_own_chattiness_and_its_own_model_judges_there(group, other):
    await group.start(chats=[{"id": other, "chattiness": 0.5, "model": group.model("big")}])
    group.provider.script(verdict(0.9), send("Yes"))
    for chat in (GROUP, other):
        group.telegram.say("anyone read Middlemarch?", chat=chat)
    [post] = await group.telegram.wait_for_posts(1)
    assert post.chat == other
    assert [request.model for request in group.provider.requests] == ["big", "big"]


async def test_a_chat_has_its_own_budget_and_language(group, other):
    await group.start(chats=[{"id": other, "daily": 0.0, "language": "zh"}])
    [notice] = await group.ask(chat=other)
    assert any("\u4e00" <= letter <= "\u9fff" for letter in notice.text) and not group.provider.requests
    assert [post.text for post in await group.ask()] == ["Reply number 1."]


async def test_a_chat_inherits_the_defaults_that_it_does_not_override(group, other):
    await group.start(defaults={"tools": ["web"], "timezone": "Asia/Tokyo"}, chats=[{"id": other, "timezone": "UTC"}])
    await group.ask(chat=other)
    assert group.turns[0].tools == ["send", "web"] and "Times: UTC" in group.turns[0].text


async def test_nothing_of_one_chat_reaches_anothers_requests(group, other):
    await group.start(bots=[{"name": "Mochi"}])
    words = {GROUP: "aardvark", other: "bumblebee", ANA["id"]: "capybara"}
    for chat, word in words.items():
        group.provider.script(send(f"Noted: {word}"))
        await group.ask(f"the password is {word}", chat=chat)
    for chat, word in words.items():
        before = len(group.provider.requests)
        if chat < 0:
            group.telegram.say("and which password was it", chat=chat)
            await eventually(lambda chat=chat: group.rows("SELECT 1 FROM verdicts WHERE chat = ? AND score", chat))
        group.provider.script(call("code", script="print(await history(query='password'))"), send("There"))
        await group.ask("look it up", chat=chat)
        for request in group.provider.requests[before:]:
            assert [each for each in words.values() if each in request.text] == [word]
        assert word in group.turns[-1].results[-1]


async def test_each_forum_topic_is_a_conversation_of_its_own(group):
    forum = group.telegram.add_chat("forum")
    await group.start(telegram={"chats": [forum]}, attention={"lull": "0.01s"}, bots=[{"name": "Mochi"}])
    group.provider.respond = lambda request: (
        verdict(0.9) if "never rises" in request.last and not request.tools else None
    )
    trips, baking = (group.telegram.add_topic(forum, name) for name in ("Trips", "Baking"))
    [answer] = await group.ask("where is Vienna", chat=forum, topic=trips)
    group.telegram.say("anyone know why my bread never rises?", sender=BO, chat=forum, topic=baking)
    _, joined = await group.telegram.wait_for_posts(2)
    assert (answer.topic, joined.topic) == (trips, baking)
    about_bread = [request for request in group.provider.requests if "Bo" in request.last]
    assert len(about_bread) == 2 and not any("Vienna" in request.text for request in about_bread)
