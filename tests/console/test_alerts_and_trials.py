"""The buttons under alerts, and trying a change before it is made."""

import asyncio
import re

from tests.fakes.provider import call, fail, say, send
from tests.fakes.telegram import ANA, BO, CY, GROUP
from tests.stage import eventually
from tuppence.core.chat import DAY

OWNER = ANA["id"]


def caps(group, chat=GROUP):
    return [cap.dollars for cap in group.app.live.caps.shared(chat, group.clock())]


async def test_a_dollar_is_added_once_for_one_day_and_holds_across_a_restart(group, phone):
    other = group.telegram.add_chat(title="Other")
    group.telegram.say("/start", sender=BO, chat=BO["id"])
    await phone.start(
        telegram={"owners": [OWNER, BO["id"]], "chats": [GROUP, other]},
        chats=[{"id": GROUP, "daily": 0}, {"id": OWNER, "language": "zh"}],
    )
    await group.ask()
    alert, for_bo = (next(p for p in reversed(group.telegram.posts) if p.chat == id) for id in (OWNER, BO["id"]))
    assert re.findall("[A-Za-z]+", alert.text + "".join(alert.buttons)) == ["Lunch", "Club"]
    assert for_bo.text.startswith("Lunch Club has reached its daily cap")
    await phone.restart()
    assert "只有所有者" in await phone.press("今天追加 $1", alert, sender=CY)
    assert await phone.press("今天追加 $1", alert) == ""
    assert await phone.press("今天追加 $1", alert) == "已经处理过了。"
    assert "already" in await phone.press("Add $1 for today", for_bo, sender=BO)
    await phone.restart()
    assert (caps(group), caps(group, other)[-1]) == ([32, 2, 1], 0.5)
    await group.ask()
    assert len(group.turns) == 1
    group.skip(DAY)
    assert "没有追加" in await phone.press("今天追加 $1", alert)
    assert caps(group)[1:] == [1, 0]
    await phone.press("修改上限", alert)
    assert phone.screen.startswith("每日上限（Lunch Club）")


async def test_a_monthly_cap_that_the_owner_chose_is_raised_only_by_its_own_button(group, phone):
    await phone.start(budget={"daily": 0, "monthly": 5})
    await group.ask()
    await phone.tap("Add $1 for today")
    assert caps(group) == [5, 1, 1]
    await phone.send("/set monthly 0")
    await group.ask()
    await phone.tap("Add $1 for this month")
    assert caps(group) == [1, 1, 1]


async def test_try_again_quotes_the_provider_and_then_answers_what_waits(group, phone):
    await phone.start()
    group.provider.respond = lambda request: fail(402, "Insufficient Balance")
    group.telegram.say("@mochi_bot there?")
    [alert] = await phone.told("out of credit")
    group.telegram.press(alert, alert.buttons["Try again"])
    assert "Insufficient Balance" in (await phone.told("still fails"))[0].text
    group.provider.respond = group.provider.default_reply
    group.telegram.press(alert, alert.buttons["Try again"])
    await phone.told("answers again")
    await phone.settled()
    assert len([post for post in group.telegram.posts if post.chat == GROUP]) == 1


async def test_a_persona_is_tried_on_the_last_five_questions_with_no_effect(group, phone):
    await phone.start()
    await group.ask("a hidden one", sender=BO)
    for number in range(6):
        group.provider.script(send(f"Old {number}."))
        await group.ask(f"question {number}")
    await group.ask("another hidden one", sender=BO)
    group.telegram.say("/ignoreme", sender=BO)
    await phone.send("/set persona")
    await phone.tap("Type it…")
    card = await phone.send("A pirate.")
    in_group = [post for post in group.telegram.posts if post.chat == GROUP]
    asked = len(group.provider.requests)
    group.provider.script(call("remind", when="+1m", text="x") + call("task", goal="x") + send("Arr 1."))
    group.provider.script(call("web", query="x"), say("Unheard"), *(send(f"Arr {n}.") for n in (2, 3, 4, 5, 0)))
    await phone.tap("Try it first")
    assert await phone.press("Try it first", card) == "That has been done already."

    pairs = re.findall(r"question (\d)\nOld \(\$[\d.]+\): Old (\d)\.\nNew \(≈\$[\d.]+\): Arr (\d)", phone.screen)
    assert pairs == [(str(number),) * 3 for number in (2, 3, 4, 5, 0)]
    assert "I left out" in phone.screen
    replays = group.provider.requests[asked:]
    assert all(request.system.endswith("A pirate.") and "hidden one" not in request.text for request in replays)
    assert "Old 0." in replays[0].text and "Old 1." not in replays[0].text
    assert [post for post in group.telegram.posts if post.chat == GROUP] == in_group
    assert not group.rows("SELECT 1 FROM reminders UNION SELECT 1 FROM tasks")
    assert group.rows("SELECT chat, count(*) FROM calls WHERE purpose = 'trial'") == [(OWNER, 8)]
    await group.ask()
    assert "pirate" not in group.turns[-1].system
    await phone.tap("Use it")
    assert await phone.press("Use it", card) == "That has been done already."
    await group.ask()
    assert "pirate" in group.turns[-1].system


async def test_a_change_is_tried_on_a_question_that_the_owner_types(group, phone):
    await phone.start()
    group.telegram.say("The picnic is on Sunday.", sender=BO)
    await phone.send("/set persona")
    await phone.tap("Type it…")
    await phone.send("A pirate.")
    for label in ("Try it first", "Ask it something…"):  # With no past question, the first asks for one.
        await phone.tap(label)
        group.provider.script(send(f"Arr, Sunday. {label}"))
        assert f"Arr, Sunday. {label}" in (await phone.send("When is the picnic?")).text
        request = group.provider.requests[-1]
        assert request.system.endswith("A pirate.")
        assert re.search("on Sunday.*When is the picnic", request.text, re.DOTALL)
    assert len(group.provider.requests) == 2
    assert {post.chat for post in group.telegram.posts} == {OWNER}
    assert "persona" not in phone.written["bots"][0]
    await phone.tap("Use it")
    assert "in force" in phone.screen


async def test_a_model_is_offered_with_this_chats_cost_and_its_trial_keeps_to_the_caps(group, phone):
    dear = group.model("dear", price={"request": 0.2})
    await phone.start(models={"fallback": dear}, budget={"daily": 10})
    await phone.send("/set model")
    assert "500 messages a day" in phone.screen and "dear: $1,317.00" in phone.screen
    await phone.tap("openai-chat:dear")
    await phone.press("Try it first")
    assert "nothing to try" in phone.screen
    for _ in range(3):
        await group.ask()
    await phone.send("/set Lunch Club model")
    assert "dear: $18.00" in phone.screen  # 3 replies a day
    await phone.tap("openai-chat:dear")
    card = phone.posts[-1]
    group.provider.script(send("Slow.").after(gate := asyncio.Event()))
    presses = [group.telegram.press(card, card.buttons["Try it first"]) for _ in range(2)]
    await eventually(lambda: group.telegram.presses[presses[1]][1] == "I am working on it.")
    gate.set()
    await phone.settled()
    assert phone.screen.count("New (≈$0.20)") == 2
    assert "to keep within your caps" in phone.screen and "This trial cost $0.40" in phone.screen
    assert "chats" not in phone.written


async def test_a_change_in_force_is_compared_with_the_past_and_can_be_undone_from_there(group, phone):
    await phone.start(chats=[{"id": GROUP, "model": group.model("own")}])
    group.provider.script(send("Old."))
    await group.ask()
    await phone.send("/set Lunch Club model default")
    assert len(group.provider.requests) == 1  # The main model needs no probe.
    group.provider.script(send("New."))
    await phone.tap("Compare")
    assert re.search(r"Old\..*New\.", phone.screen, re.DOTALL)
    assert [request.model for request in group.provider.requests] == ["own", "main"]
    comparison = phone.posts[-1]
    await phone.tap("Undo")
    assert phone.written["chats"][0]["model"] == group.model("own")
    assert "New." in comparison.message["text"]
