import json
import re

import pytest

from tests.fakes.provider import say
from tests.fakes.telegram import ANA, BO, GROUP
from tests.stage import eventually
from tuppence.archive.talk import chats, messages
from tuppence.telegram.messages import read_message
from tuppence.telegram.raw import Raw


async def test_a_replayed_command_is_not_carried_out_again(group, command):
    await group.start(telegram={"owners": [ANA["id"]]})
    pause = group.telegram.say("/pause")
    await command("/resume")
    await group.start()
    group.telegram.push(group.bot, message=pause)
    group.telegram.edit(pause, "/pause now")
    await group.settled()
    assert len(group.telegram.posts) == 2
    assert group.rows("SELECT paused FROM chats") == [(0,)]


async def test_a_crash_between_storing_and_running_loses_nothing(group):
    await group.start()
    raw = {"message_id": 500, "date": int(group.clock()), "from": BO, "chat": group.telegram.chats[GROUP].info}
    raw |= {"text": "/ignoreme", "entities": [{"type": "bot_command", "offset": 0, "length": 9}]}
    chats.seen(group.app.db, GROUP, "Lunch Club", group.bot.id)
    messages.store(group.app.db, read_message(json.loads(json.dumps(raw), object_hook=Raw)).message, hidden=True)
    group.telegram.push(group.bot, message=raw)
    await group.settled()
    assert group.rows("SELECT member FROM ignored") == [(BO["id"],)]


async def test_of_several_bots_one_answers_and_a_named_one_does(group, command):
    tofu = group.telegram.add_bot("Tofu")
    group.env["TOFU"] = tofu.token
    group.telegram.chats[GROUP].admins.add(ANA["id"])
    await group.start(bots=[{"name": "Mochi", "chattiness": 0}, {"name": "Tofu", "token_env": "TOFU", "chattiness": 0}])
    await command("/pause")
    await command("/help@tofu_bot")
    await command("/help@mochi_bot")
    assert [post.bot for post in group.telegram.posts[1:]] == [tofu, group.bot]


async def test_other_bots_commands_and_unlisted_chats_get_no_answer(group, command):
    await group.start()
    assert await command("/status@other_bot") is None
    assert await command("/weather") is None
    assert await command("/status", sender={"id": 55, "is_bot": True, "first_name": "Echo"}) is None
    for words in ("/status", "/start", "/addgroup", "/ignoreme"):
        assert await command(words, chat=group.telegram.add_chat()) is None
        await command(words, chat=BO["id"], sender=BO)
    assert not group.rows("SELECT * FROM ignored")


async def test_an_old_question_lapses_but_an_old_opt_out_holds(group, command):
    await group.start()
    yesterday = group.clock() - 20 * 3600
    assert await command("/status", date=yesterday) is None
    await command("/ignoreme", date=yesterday)
    assert not await group.ask()


async def test_a_flood_takes_one_look_up_and_loses_no_effect(group):
    await group.start()
    for _ in range(40):
        group.telegram.say("/pause", sender=BO)
    group.telegram.say("/ignoreme", sender=BO)
    await group.settled()
    assert len(group.telegram.called("getChatAdministrators")) == 1
    assert group.rows("SELECT member FROM ignored") == [(BO["id"],)]


async def test_a_command_in_reply_to_a_post_for_one_is_carried_out_once(group):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await group.start()
    group.telegram.say("my cat is Miso", sender=BO)
    group.telegram.say("/forgetme", sender=BO)
    [warning] = await group.telegram.wait_for_posts(1)
    whisper = group.telegram.say("/forgetme yes", sender=BO, reply_to=warning)
    group.telegram.push(group.bot, message=whisper)
    await group.telegram.wait_for_posts(3)
    await group.settled()
    assert [post.only_for for post in group.telegram.posts] == [BO["id"]] * 3
    assert not group.rows("SELECT text FROM messages WHERE sender = ?", BO["id"])
    assert await group.ask(sender=BO, date=group.clock() + 2)


async def test_a_private_forgetme_that_is_heard_late_spares_what_was_said_after_it(group):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await group.start()
    group.telegram.say("my cat is Miso", sender=BO)
    group.telegram.say("/forgetme", sender=BO)
    [warning] = await group.telegram.wait_for_posts(1)
    await group.stop()
    group.telegram.say("/forgetme yes", sender=BO, reply_to=warning)
    group.skip(60)
    group.telegram.say("a fresh start", sender=BO)
    await group.start()
    await group.telegram.wait_for_posts(3)
    assert group.rows("SELECT text FROM messages WHERE sender = ?", BO["id"]) == [("a fresh start",)]


async def test_a_question_in_reply_to_a_post_for_one_is_answered_to_them_alone(group):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await group.start()
    group.telegram.say("/help", sender=BO)
    [help] = await group.telegram.wait_for_posts(1)
    whisper = group.telegram.say("what does /drop do?", sender=BO, reply_to=help)
    group.telegram.push(group.bot, message=whisper)
    await group.settled()
    [_, answer], [turn] = group.telegram.posts, group.turns
    assert (answer.text, answer.only_for) == ("Reply number 1.", BO["id"]) and "what does /drop do?" in turn.last
    assert group.rows("SELECT text FROM messages") == [("/help",)]
    [public] = await group.ask()
    assert public.only_for is None
    group.telegram.say("/ignoreme", sender=BO, reply_to=help)
    group.telegram.say("and this?", sender=BO, reply_to=help)
    await group.settled()
    assert len(group.turns) == 2


@pytest.mark.parametrize("cause", ["cap", "failure"])
async def test_why_a_private_question_gets_no_answer_is_private_too(group, cause):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    group.provider.respond = lambda request: say("I will not send.")
    await group.start(budget={"daily": 1e-6 if cause == "cap" else 1})
    group.telegram.say("/help", sender=BO)
    [help] = await group.telegram.wait_for_posts(1)
    group.telegram.say("what does /drop do?", sender=BO, reply_to=help)
    _, notice = await group.telegram.wait_for_posts(2)
    assert notice.only_for == BO["id"] and ("budget" if cause == "cap" else "Sorry") in notice.text


async def test_a_fault_in_a_command_is_told_to_the_asker_and_the_owner(group, caplog):
    await group.start(telegram={"owners": [ANA["id"]]})
    group.telegram.say("/start", chat=ANA["id"])
    await group.settled()
    group.app.db.run("ALTER TABLE pins RENAME TO mislaid")
    group.telegram.say("/remember I am vegan", sender=BO)
    for chat, words in ((GROUP, "Sorry"), (ANA["id"], "a command: SQLError")):
        await eventually(lambda: any(post.chat == chat and words in post.text for post in group.telegram.posts))  # noqa: B023
    caplog.clear()


async def test_an_owner_adds_a_group_from_chats_that_are_not_served(group, command):
    await group.start(telegram={"owners": [ANA["id"]]})
    assert "for my owners" in await command("/addgroup", sender=BO)
    link = await command("/addgroup", chat=ANA["id"])
    new = group.telegram.add_chat()
    assert "Hello" in await command(f"/start@mochi_bot {re.search('startgroup=([a-z0-9]+)', link)[1]}", chat=new)
    assert await group.ask(chat=new)
