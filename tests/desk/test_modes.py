"""Setting a mode, and what the bot then does."""

import tomllib

import pytest

from tests.desk.shop import FAQ
from tests.fakes.provider import call, send, verdict
from tests.fakes.telegram import ANA, BO, CY, GROUP, person
from tests.stage import eventually


@pytest.fixture
async def forum(group, desk):
    """Bo is an admin there, and no owner."""
    chat = group.telegram.add_chat("forum")
    group.telegram.chats[chat].admins.add(BO["id"])
    group.telegram.chats[chat].last_id = 1  # As in Telegram, General has the first number.
    await group.start(telegram={"chats": [GROUP, chat]}, bots=[{"name": "Mochi"}])
    return {"chat": chat, "topic": group.telegram.add_topic(chat, "Support")}


def written(group):
    entries = tomllib.loads((group.folder / "tuppence.toml").read_text()).get("chats", [{"id": 0}])
    return {key: value for key, value in entries[0].items() if key != "id"}


async def reason(group, text, **how):
    said = group.telegram.say(text, **how)
    query = "SELECT reason FROM verdicts WHERE chat = ? AND message = ?"
    await eventually(lambda: group.rows(query, said["chat"]["id"], said["message_id"]))
    await group.settled()
    return group.rows(query, said["chat"]["id"], said["message_id"])[0][0]


async def test_a_new_owner_goes_from_a_forum_and_a_file_to_a_cited_answer(desk, group, forum):
    await desk.command("/mode", **forum)
    menu = group.telegram.posts[-1]
    assert "this topic is chat" in menu.text and not menu.only_for
    group.telegram.press(menu, menu.buttons["This topic: help"])
    await eventually(lambda: "this topic is help" in menu.message["text"])
    assert "caption /lore" in menu.message["text"]
    await desk.give(file=FAQ.encode(), **forum)
    request = await desk.ask("can I get my money back", "Yes, within 14 days.\n📖 Refunds (faq)", **forum)
    answer = group.telegram.posts[-1]
    assert "📖 Refunds (faq)" in request.system and answer.text.endswith("📖 Refunds (faq)")
    assert (answer.topic, answer.reply_to) == (forum["topic"], desk.asked["message_id"])


async def test_it_reaches_the_topic_unless_all_is_added_and_says_which(desk, group, forum):
    topic = str(forum["topic"])
    assert "this topic is help" in await desk.command("/mode Help", sender=BO, **forum)
    assert "this topic is off" in await desk.command("/mode 关", chat=forum["chat"])
    answer = await desk.command("/mode mentions all", **forum)
    assert "this whole chat is mentions" in answer and "keep it: 2" in answer
    assert written(group) == {"mode": "mentions", "topics": {topic: "help", "1": "off"}}
    assert "this topic is mentions" in await desk.command("/mode default", **forum)
    assert written(group)["topics"] == {"1": "off"}
    assert "this whole chat is help" in await desk.command("/mode help")
    assert "whole chat" in await desk.command("/pause", **forum)
    assert "this topic" in await desk.command("/reset", **forum)


async def test_it_holds_for_the_very_next_message(group, forum):
    group.telegram.say("/mode help", **forum)
    assert await reason(group, "my kettle is broken", sender=CY, **forum) == "help"


async def test_only_admins_set_it_and_only_to_a_mode(desk, group, forum):
    assert "admins" in await desk.command("/mode off", sender=CY, **forum)
    assert not group.telegram.posts[-1].buttons
    assert "/mode help" in await desk.command("/mode loud", **forum)
    await desk.command("/mode", **forum)
    menu = group.telegram.posts[-1]
    for data, sender in (menu.buttons["Whole chat: off"], CY), ("/pause 0 ", BO), ("/mode x off", BO):
        press = group.telegram.press(menu, data, sender=sender)
        await eventually(lambda press=press: group.telegram.presses[press][1])
    assert written(group) == {} and not group.app.chats.is_paused(forum["chat"])


async def test_a_broken_file_changes_nothing_and_only_the_owner_hears_why(desk, group, forum):
    (group.folder / "tuppence.toml").write_text("[telegram")
    assert "nothing has changed" in await desk.command("/mode help", sender=BO, **forum)
    assert "tuppence.toml" in desk.to_owner()


async def test_the_owners_menu_leads_with_it_and_writes_the_same_setting(desk, group):
    await group.start()
    await desk.command("/settings", chat=ANA["id"])
    assert next(iter(group.telegram.posts[-1].buttons)) == "Mode"
    assert "chat → help" in await desk.command(f"/set {GROUP} mode help", chat=ANA["id"])
    assert written(group) == {"mode": "help"} and "is help" in await desk.command("/mode")


async def test_a_desk_answers_each_of_many_askers_and_only_in_its_topic(desk, group, forum):
    await desk.command("/mode help", **forum)
    await desk.command("/mode mentions all", **forum)
    elsewhere = group.telegram.say("is anyone awake?", chat=forum["chat"], sender=CY)
    asked = [group.telegram.say(f"how do I fix part {n}?", sender=person(600 + n, f"N{n}"), **forum) for n in range(15)]
    wanted = {one["message_id"] for one in asked}
    await eventually(lambda: wanted <= {post.reply_to for post in group.telegram.posts})
    await group.settled()
    answered = [post.reply_to for post in group.telegram.posts if post.text.startswith("Reply")]
    assert sorted(answered) == sorted(wanted) and elsewhere["message_id"] not in answered


async def test_a_desk_stays_out_where_a_member_has_answered_or_the_decider_says_no(desk, group):
    await desk.open()
    question = group.telegram.say("how do refunds work?", sender=BO)
    await reason(group, "within 14 days", sender=CY, reply_to=question)
    assert group.rows("SELECT reason FROM verdicts WHERE message = ?", question["message_id"]) == [("answered",)]
    group.provider.respond = lambda request: verdict(0)
    assert await reason(group, "good morning, everyone", sender=CY) == "below threshold" and not group.turns


async def test_a_question_heard_just_before_a_restart_is_answered_once(desk, group):
    await desk.open(attention={"lull": "60s"})
    question = group.telegram.say("how do refunds work?", sender=BO)
    group.telegram.say("within 14 days", sender=CY, reply_to=group.telegram.say("and delivery?"))
    await group.telegram.acknowledged()
    await group.start(attention={"lull": "0.01s"})
    await group.telegram.wait_for_posts(1)
    await group.settled()
    await group.start()
    assert await reason(group, "do you wrap gifts?", sender=CY) == "help"
    assert [post.reply_to for post in group.telegram.posts[:-1]] == [question["message_id"]]


async def test_a_desk_hears_a_single_word(desk, group):
    await desk.open()
    assert [await reason(group, text, sender=BO) for text in ("price?", "iOS", "👍")] == ["help", "help", "too short"]


async def test_only_an_admin_hushes_a_desk(desk, group):
    await desk.open(chat={"mode": "chat"})
    await desk.ask("@mochi_bot be quiet", send("Sure.", quiet="3h"), sender=CY)
    await desk.command("/mode help")
    await desk.ask("@mochi_bot be quiet", send("Sure.", quiet="3h"), "Only an admin can.", sender=BO)
    assert await reason(group, "how do refunds work?", sender=CY) == "help"
    await desk.ask("@mochi_bot be quiet", send("Sure.", quiet="3h"), sender=ANA)
    assert await reason(group, "and delivery?", sender=person(55, "Di")) == "hushed"


async def test_a_members_share_holds_at_a_desk(desk, group):
    await desk.open(budget={"replies_per_member_hourly": 1})
    reasons = [await reason(group, f"how does part {n} work?", sender=BO) for n in range(3)]
    assert reasons == ["help", "capped", "capped"] and await reason(group, "and mine?", sender=CY) == "help"
    assert sum("your share" in post.text for post in group.telegram.posts) == 1


async def test_off_stores_and_posts_only_what_was_scheduled(desk, group):
    await desk.open(chat={"mode": "mentions"})
    await desk.ask("@mochi_bot remind me", call("remind", when="in 1 hour", text="tea") + send("Set."), sender=BO)
    await desk.command("/mode off")
    turns = len(group.provider.requests)
    group.telegram.say("anyone there?", sender=CY)
    assert await reason(group, "@mochi_bot hello?", sender=CY) == "off"
    group.skip(3601)
    await group.start()
    await eventually(lambda: "tea" in group.telegram.posts[-1].text)
    assert len(group.provider.requests) == turns and group.rows("SELECT 1 FROM visible WHERE text = 'anyone there?'")
