import asyncio

import pytest

from tests.archive.talk import erase_member
from tests.fakes.provider import call, say, send
from tests.fakes.telegram import ANA, BO, GROUP
from tests.stage import eventually


def in_task(request):
    return "background task" in request.system


def play(group, work):
    """The main model starts a task and says so. `work` plays the task's model."""

    def respond(request):
        if in_task(request):
            return work(request)
        if request.turns[-1].role == "tool":
            return send("On it")
        return call("task", goal="find a ferry") if "miss" in request.last else None

    group.provider.respond = respond


async def test_the_chat_goes_on_and_only_the_result_comes_back(group):
    await group.start()
    gate = asyncio.Event()
    play(group, lambda r: say("Done.").after(gate) if r.results else say("scratch") + call("history", query="zzz"))
    await group.ask("what did I miss?")
    assert len(await group.ask("still there?")) == 1
    gate.set()
    await group.telegram.wait_for_posts(3)
    await group.ask("thanks")
    assert "scratch" not in group.turns[-1].text and "Done." in group.turns[-1].last


async def test_a_task_survives_a_restart_and_is_reported_once(group):
    await group.start()
    play(group, lambda request: say("never").after(asyncio.Event()))
    await group.ask("what did I miss?")
    await eventually(lambda: any(map(in_task, group.provider.requests)))
    play(group, lambda request: say("Done."))
    await group.start()
    await group.telegram.wait_for_posts(2)
    await group.settled()
    assert [post.text[:6] for post in group.telegram.posts] == ["On it", "Done."]


async def test_a_result_that_is_only_a_note_is_asked_for_again(group):
    await group.start()
    results = iter(["⟦No more tools: write the result now.⟧", "The ferry leaves at nine."])
    play(group, lambda request: say(next(results)))
    await group.ask("what did I miss?")
    *_, result = await group.telegram.wait_for_posts(2)
    assert result.text == "The ferry leaves at nine."


async def test_a_task_stops_at_its_own_cap_on_calls(group):
    await group.start(task={"calls": 3})
    play(group, lambda request: call("history", query="more"))
    await group.ask("what did I miss?")
    *_, result = await group.telegram.wait_for_posts(2)
    assert "(task.calls)" in result.text
    assert len(list(filter(in_task, group.provider.requests))) == 3


async def test_a_task_stops_at_its_own_cap_on_money(group):
    await group.start(budget={"per_task": 1e-6})
    play(group, lambda request: call("history", query="more"))
    await group.ask("what did I miss?")
    *_, result = await group.telegram.wait_for_posts(2)
    assert "(budget.per_task)" in result.text


async def test_a_task_stops_at_its_deadline(group):
    await group.start(task={"deadline": "0.2s"})
    play(group, lambda request: say("never").after(asyncio.Event()))
    await group.ask("what did I miss?")
    *_, result = await group.telegram.wait_for_posts(2)
    assert "ran out of time" in result.text


@pytest.mark.parametrize("by_edit", [False, True])
async def test_a_task_stops_reading_what_is_taken_back_while_it_runs(group, by_edit):
    await group.start()
    plans = group.telegram.say("my private plans", sender=BO)
    gate = asyncio.Event()
    steps = iter([call("history", query="plans"), call("history", query="zzz").after(gate), say("Done.")])
    play(group, lambda request: next(steps))
    await group.ask("what did I miss?")
    await eventually(lambda: sum(map(in_task, group.provider.requests)) == 2)
    if by_edit:
        group.telegram.edit(plans, "never mind")
    else:
        group.telegram.say("/ignoreme", sender=BO)
    await group.settled()
    gate.set()
    await group.telegram.wait_for_posts(2 if by_edit else 3)
    work = list(filter(in_task, group.provider.requests))
    assert ["private plans" in request.text for request in work] == [False, True, False]
    assert not {"send", "task", "catchup"} & set(work[0].tools)


async def held(group, *steps, **how):
    """Starts a task whose last step but one waits for the event that is returned."""
    gate = asyncio.Event()
    replies = iter([*steps[:-2], steps[-2].after(gate), steps[-1]])
    play(group, lambda request: next(replies))
    await group.ask("what did I miss?", **how)
    await eventually(lambda: sum(map(in_task, group.provider.requests)) == len(steps) - 1)
    return gate


@pytest.mark.parametrize("by_script", [False, True])
async def test_a_result_made_from_what_was_hidden_meanwhile_is_thrown_away(group, by_script):
    await group.start()
    group.telegram.say("my private plans", sender=BO)
    reading = call("code", script="print(await history('plans'))") if by_script else call("history", query="plans")
    gate = await held(group, reading, say("Bo has private plans."), say("Nothing."))
    group.telegram.say("/ignoreme", sender=BO)
    await group.settled()
    gate.set()
    *_, result = await group.telegram.wait_for_posts(3)
    assert "Nothing." in result.text and not any("private plans" in post.text for post in group.telegram.posts)


@pytest.mark.parametrize("erased", [False, True])
async def test_a_task_ends_when_its_member_opts_out_or_is_erased_from_the_shell(group, erased):
    await group.start()
    gate = await held(group, call("history", query="zzz"), say("never"))
    if erased:
        await erase_member(group.app.db, GROUP, ANA["id"], group.clock())
    else:
        group.telegram.say("/ignoreme")
        await group.settled()
    gate.set()
    await eventually(lambda: group.rows("SELECT 1 FROM turns WHERE cause = 'task' AND outcome IS NOT NULL"))
    assert sum(map(in_task, group.provider.requests)) == 1
    assert not group.rows("SELECT 1 FROM tasks")


async def test_a_task_follows_its_group_into_the_supergroup(group):
    old = group.telegram.add_chat("basic")
    await group.start(telegram={"chats": [old]})
    gate = await held(group, call("history", query="zzz"), say("A picnic."), chat=old)
    new = group.telegram.migrate(old)
    await group.settled()
    gate.set()
    *_, result = await group.telegram.wait_for_posts(2)
    assert result.chat == new and "A picnic." in result.text


async def test_in_a_turn_for_two_a_task_belongs_to_the_one_who_asked(group):
    group.telegram.say("@mochi_bot find a ferry")
    group.telegram.say("@mochi_bot hello", sender=BO)
    replies = iter([call("task", goal="ferry"), call("task", goal="1: ferry"), send("On it", reply_to="1,2")])
    group.provider.respond = lambda request: say("never").after(asyncio.Event()) if in_task(request) else next(replies)
    await group.start()
    await group.settled()
    assert group.rows("SELECT member, goal FROM tasks") == [(ANA["id"], "ferry")]


async def test_the_task_of_a_bot_that_was_replaced_gives_up_its_place(group):
    await group.start()
    await held(group, say("never"), say("never"))
    group.env["TELEGRAM_BOT_TOKEN"] = group.telegram.add_bot("Mochi", "mochi2_bot").token
    await group.start()
    await eventually(lambda: not group.rows("SELECT 1 FROM tasks"))
