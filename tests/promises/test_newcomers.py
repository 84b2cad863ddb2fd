"""A group that hides its history from newcomers: the bot reads them nothing from before they joined."""

import pytest

from tests.fakes.provider import call, say, send, verdict
from tests.fakes.telegram import BO, CY, GROUP
from tests.stage import eventually
from tuppence.core.chat import ConversationId

BEFORE, AFTER = "the surprise for Cy is a kayak", "the surprise is out"
NOTE = "the group hides earlier talk from them"


@pytest.fixture
async def joined(group):
    """Cy joins a forum between two remarks, which are in a topic of their own and so in no request."""

    async def begin(*, kind="forum"):
        chat = group.telegram.add_chat(kind)
        await group.start(telegram={"chats": [chat]})
        topic = group.telegram.add_topic(chat)
        group.telegram.say(BEFORE, chat=chat, topic=topic)
        group.telegram.join(CY, chat=chat)
        group.telegram.say(AFTER, chat=chat, topic=topic)
        await group.settled()
        return chat

    return begin


async def result(group, tool="history", *, chat=GROUP, asker=CY, **arguments):
    group.provider.script(call(tool, **arguments), send(f"answer {len(group.turns)}"))
    await group.ask(chat=chat, sender=asker)
    return group.turns[-1].results[-1]


async def test_no_form_of_search_reaches_back_for_a_newcomer_though_it_does_for_others(group, joined):
    chat = await joined()
    script = 'print(await history(query="surprise"))'
    forms = [{"query": "what surprise?"}, {"query": '"surprise"'}, {"sender": "Ana"}, {"query": "what did Ana say?"}]
    found = [await result(group, chat=chat, **arguments) for arguments in forms]
    assert AFTER in found[0] and AFTER in found[2]
    assert AFTER in await result(group, "code", chat=chat, script=script)
    assert "messages: 1\n" in await result(group, chat=chat, query="surprise", count_by="day")
    line = next(line for line in group.turns[1].results[-1].splitlines() if AFTER in line).split()[0]
    assert AFTER in await result(group, chat=chat, around=int(line))
    assert "hidden from them" in await result(group, chat=chat, query="kayak")
    assert BEFORE not in group.turns[-1].text
    assert BEFORE in await result(group, chat=chat, asker=BO, query="surprise")


async def test_an_earlier_file_or_thread_stays_shut_and_the_model_is_told_who_is_new(group):
    await group.start()
    plan = group.telegram.send_document(b"a kayak", "plan.txt", "the plan", mime="text/plain")
    group.telegram.join(CY)
    group.telegram.say("done", reply_to=plan)
    assert "hidden from them" in await result(group, "look", line=1)
    assert "⟦Cy joined on " in group.turns[0].last and NOTE in group.turns[0].last
    thread = await result(group, thread=3)
    assert "done" in thread and "the plan" not in thread
    assert "a kayak" in await result(group, "look", asker=BO, line=1)
    assert NOTE not in group.turns[-2].last and group.turns[-1].extends(group.turns[0])


async def test_the_note_is_not_repeated_once_the_lines_are_all_newer(group, joined):
    chat = await joined()
    await group.ask(chat=chat, sender=CY)
    await group.ask(chat=chat, sender=CY)
    assert group.turns[-1].text.count(NOTE) == 1


async def test_a_turn_for_several_goes_by_the_newest(group, joined):
    chat = await joined()
    await group.stop()
    for sender in (BO, CY):
        group.telegram.say("@mochi_bot what is it?", chat=chat, sender=sender)
    group.provider.script(call("history", query="surprise"), send("out", reply_to="2,3"))
    await group.start()
    await group.settled()
    assert AFTER in group.turns[1].text and BEFORE not in group.turns[1].text


async def test_joining_in_unasked_goes_by_who_spoke(group, joined):
    chat = await joined()
    await group.start(bots=[{"name": "Mochi", "chattiness": 1}], attention={"lull": "0.01s"})
    talk = iter([call("history", query="surprise"), send("no idea")])
    group.provider.respond = lambda request: next(talk) if request.tools else verdict(1)
    group.telegram.say("does anyone know what the surprise is?", chat=chat, sender=CY)
    await group.telegram.wait_for_posts(1)
    assert NOTE in group.turns[0].last and AFTER in group.turns[1].text and BEFORE not in group.turns[1].text


@pytest.mark.parametrize("how", ["task", "reminder"])
async def test_later_work_goes_by_whose_it_is(group, joined, how):
    chat = await joined()
    if how == "task":
        group.provider.script(call("task", goal="find it"), call("history", query="surprise"), say("out"))
        await group.ask(chat=chat, sender=CY)
    else:
        group.provider.script(call("history", query="surprise"), send("out"))
        group.app.inbox.add_reminder(ConversationId(group.bot.id, chat), CY["id"], None, "⟦find it⟧")
    await eventually(lambda: AFTER in "".join(request.text for request in group.provider.requests))
    assert not any(BEFORE in request.text for request in group.provider.requests)


@pytest.mark.parametrize("how", ["public name", "visible history"])
async def test_a_group_that_shows_its_history_limits_nobody_until_it_hides_it(group, how):
    await group.start()
    details = group.telegram.chats[GROUP]
    details.admins.add(group.bot.id)
    details.username, details.shows_history = ("lunch", False) if how == "public name" else (None, True)
    group.telegram.say(BEFORE, topic=7)
    group.telegram.join(CY)
    assert BEFORE in await result(group, query="surprise") and NOTE not in group.turns[-1].text
    details.username, details.shows_history = None, False
    group.telegram.join(BO)
    assert BEFORE not in await result(group, asker=BO, query="surprise")


async def test_the_limit_outlasts_an_erasure_and_moves_with_a_second_joining(group, joined):
    chat = await joined()
    group.telegram.say("/forgetme yes", chat=chat, sender=CY)
    await group.telegram.wait_for_posts(2)
    found = await result(group, chat=chat, query="surprise")
    assert AFTER in found and BEFORE not in found
    group.telegram.join(CY, chat=chat, by=BO)
    assert "nothing found" in await result(group, chat=chat, query="surprise")


async def test_the_limit_follows_a_group_that_becomes_a_supergroup(group, joined):
    chat = await joined(kind="basic")
    chat = group.telegram.migrate(chat)
    found = await result(group, chat=chat, query='"surprise"', count_by="sender")
    assert found.startswith("messages: 1\n")
