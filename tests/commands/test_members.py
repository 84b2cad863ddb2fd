import asyncio

from tests.fakes.provider import call, say, send
from tests.fakes.telegram import ANA, BO, GROUP
from tests.stage import eventually


def whole(request):
    return repr(request)


async def test_commands_cost_no_call_and_never_enter_a_context(group, command):
    await group.start()
    assert "/forgetme" in await command("/help")
    assert await command("/start") == await command("/help@Mochi_Bot")
    assert await command("/status") == "Today I have cost $0 here, and I may spend up to $1.00."
    assert not group.provider.requests
    await group.ask("lunch?")
    assert "lunch?" in whole(group.turns[0])
    assert not any(word in whole(group.turns[0]) for word in ("/status", "I have cost", "/forgetme"))


async def test_status_shows_this_chat_alone_in_its_language(group, command):
    other = group.telegram.add_chat()
    await group.start(
        telegram={"chats": [GROUP, other], "owners": [ANA["id"]]}, chats=[{"id": other, "language": "zh"}]
    )
    await group.ask()
    here = await command("/status")
    assert "Replies today: 1." in here
    assert "Context: 0 " not in here
    there = await command("/status", chat=other)
    assert "今天 $0（上限 $0.50），累计 $0。" in there
    assert "回复 0 次" in there
    assert "上下文：0 " in there


async def test_ignoreme_hides_past_and_future_until_it_is_undone(group, command):
    await group.start()
    group.telegram.say("my secret past", sender=BO)
    await group.ask()
    await command("/ignoreme", sender=BO)
    await command("/ignoreme", sender=BO)
    assert not await group.ask("my secret future", sender=BO)
    await group.ask()
    assert "my secret" not in whole(group.turns[-1])
    await command("/ignoreme off", sender=BO)
    assert await group.ask("back again", sender=BO)


async def test_pins_reach_the_model_verbatim_until_they_are_removed(group, command):
    await group.start()
    await command("/remember I am *vegetarian* {always}")
    await command("/remember remove the onions")
    assert (await command("/remember")).startswith("1. I am *vegetarian* {always}\n2. remove the onions\n")
    assert "pinned nothing" in await command("/remember", sender=BO)
    assert "no such" in await command("/remember remove 1", sender=BO)
    await group.ask()
    assert "I am *vegetarian* {always}" in group.turns[-1].last
    assert await command("/remember remove 1") == "Removed."
    await group.ask()
    assert "vegetarian" not in whole(group.turns[-1])
    assert "remove the onions" in whole(group.turns[-1])
    await command("/remember remove all")
    assert not group.rows("SELECT * FROM pins")


async def test_words_that_were_edited_away_before_the_bot_heard_them_are_not_pinned(group):
    group.telegram.edit(group.telegram.say("/remember my door code is 4711"), "never mind")
    group.telegram.edit(group.telegram.say("/remember I am vegan"), "/remember I am vegetarian")
    await group.start()
    await group.settled()
    assert group.rows("SELECT text FROM pins") == [("I am vegetarian",)]


async def test_pins_are_capped_and_hold_no_secret(group, command):
    await group.start()
    assert "over 200" in await command("/remember " + "x" * 201)
    await command(f"/remember the token is {group.bot.token}")
    for number in range(9):
        group.telegram.say(f"/remember fact {number}")
    await group.settled()
    assert "10 pins already" in await command("/remember one more")
    assert group.rows("SELECT count(*), sum(instr(text, ?)) FROM pins", group.bot.token) == [(10, 0)]


async def test_forgetme_asks_first_and_then_leaves_no_trace(group, command):
    await group.start()
    await group.ask("I keep axolotls", sender=BO)
    await command("/remember I fear marmots", sender=BO)
    await command("/remember", sender=BO)
    assert "/forgetme yes" in await command("/forgetme", sender=BO)
    assert group.rows("SELECT 1 FROM messages WHERE text LIKE '%axolotls%'")
    await command("/forgetme yes", sender=BO)
    await group.telegram.until(lambda: group.telegram.posts[-1].text.startswith("Erased."))
    await group.stop()
    stored = b"".join(path.read_bytes() for path in (group.folder / "data").iterdir() if path.is_file())
    assert [word for word in (b"axolotl", b"bobo", b"marmot") if word in stored] == []


async def test_a_question_that_is_heard_together_with_an_earlier_forgetme_is_answered(group):
    group.telegram.say("@mochi_bot who am I?", sender=BO)
    group.telegram.say("/forgetme yes", sender=BO)
    later = group.telegram.say("@mochi_bot hello again", sender=BO)
    await group.start()
    await group.settled()
    assert [post.reply_to for post in group.telegram.posts if "Reply" in post.text] == [later["message_id"]]


async def test_an_erasure_that_was_cut_short_is_finished_at_the_next_start(group, monkeypatch):
    await group.start()
    group.telegram.say("I keep axolotls", sender=BO)
    await group.settled()
    with monkeypatch.context() as patch:  # As if it had crashed before the work began.
        patch.setattr("tuppence.services.privacy.forgetting.delete_erased_rows", lambda db: asyncio.Event().wait())
        group.telegram.say("/forgetme yes", sender=BO)
        await group.settled()
        await group.stop()
    assert group.rows("SELECT 1 FROM messages WHERE sender = ?", BO["id"])
    await group.start()
    await eventually(lambda: group.rows("SELECT 1 FROM erasures WHERE finished"))
    assert not group.rows("SELECT 1 FROM messages WHERE sender = ?", BO["id"])


async def test_members_stop_their_own_tasks_and_admins_anyones(group, command):
    await group.start()
    for goal, sender in (("count sheep", ANA), ("herd cats", BO)):
        replies = iter([call("task", goal=goal), send(f"On it: {goal}")])
        never = say("never").after(asyncio.Event())
        group.provider.respond = lambda r, replies=replies, never=never: next(replies) if "send" in r.tools else never
        await group.ask(goal, sender=sender)
    assert "Task for Ana, 0 min so far: count sheep\nTask for Bo" in await command("/status")
    assert await command("/stop") == "Tasks stopped: 1."
    assert "no task" in await command("/stop")
    assert "herd cats" in await command("/status")
    group.telegram.chats[GROUP].admins.add(ANA["id"])
    group.skip(60)
    assert await command("/stop") == "Tasks stopped: 1."
    assert "Task for" not in await command("/status")
