"""When a request keeps failing while a tiny one is accepted, the cause is found by trying."""

import asyncio
import itertools
import random

import pytest

from tests.promises.world import BO, CY, DAY, MINUTE, OWNER, SORRY, in_virtual_time, text_of
from tuppence.models.types import Failure, ModelError

WORDS = "quota node 7 says no"
TOOLS = {"tools": ["history", "remind", "code"]}
REFUSALS = [
    pytest.param(ModelError(Failure.TRANSIENT, WORDS, status=500), id="500"),
    pytest.param(ModelError(Failure.TRANSIENT, WORDS, status=429), id="429"),
    pytest.param(ModelError(Failure.REJECTED, WORDS, status=422), id="422"),
    pytest.param(ModelError(Failure.NO_MONEY, WORDS, status=402), id="402"),
]
any_refusal = pytest.mark.parametrize("refusal", REFUSALS)


def refuse(world, refusal, is_refused):
    world.model.respond = lambda request: refusal if is_refused(request) else None


async def answers_within(world, minutes, text="and now?"):
    before = len(world.posts())
    world.say(f"@mochi_bot {text}")
    await asyncio.sleep(minutes * MINUTE)
    return world.posts()[before:]


def alerts(world):
    return world.posts(OWNER)


def talk(world, count, words=25):
    for number in range(count):
        world.say(f"remark {number} " + "word " * words, BO)


@any_refusal
@in_virtual_time
async def test_a_refused_word_is_hidden_whatever_the_status(world, refusal):
    await world.start()
    refuse(world, refusal, lambda request: "tiananmen" in text_of(request))
    talk(world, 10)
    world.say("tiananmen", BO)
    [answer] = await answers_within(world, 5)
    assert "answer" in answer and answer != SORRY
    assert world.model.turns[-1].text.count("remark") == 10


@any_refusal
@in_virtual_time
async def test_a_request_that_is_too_large_shrinks(world, refusal):
    await world.start()
    refuse(world, refusal, lambda request: len(text_of(request)) > 14_000)
    talk(world, 250)
    [answer] = await answers_within(world, 10)
    assert answer != SORRY and "remark 249" in world.model.turns[-1].text


@any_refusal
@in_virtual_time
async def test_a_refused_tool_is_left_out_and_the_owner_is_told(world, refusal):
    await world.start(defaults=TOOLS)
    refuse(world, refusal, lambda request: any(tool.name == "remind" for tool in request.tools))
    [answer] = await answers_within(world, 5)
    assert answer != SORRY
    assert {"send", "history", "code"} <= {tool.name for tool in world.model.turns[-1].request.tools}
    assert any("remind" in alert and WORDS in alert for alert in alerts(world))


@in_virtual_time
async def test_a_refused_persona_is_left_out(world):
    await world.start()
    refuse(world, ModelError(Failure.REJECTED, WORDS), lambda request: "dryly funny" in request.system)
    [answer] = await answers_within(world, 1)
    assert answer != SORRY and "persona" in alerts(world)[0]


@any_refusal
@in_virtual_time
async def test_a_failure_of_everything_reaches_the_owner_in_five_minutes_and_costs_no_memory(world, refusal):
    await world.start()
    talk(world, 250)
    await world.ask("before")
    refuse(world, refusal, lambda request: True)
    assert await answers_within(world, 5) == []
    [alert] = alerts(world)
    assert WORDS in alert
    world.model.respond = lambda request: None
    await asyncio.sleep(2 * MINUTE)
    assert world.model.turns[-1].answer and world.model.turns[-1].text.count("remark") == 250


@any_refusal
@in_virtual_time
async def test_a_cause_that_cannot_be_found_ends_in_a_notice_and_an_alert(world, refusal):
    await world.start()
    talk(world, 250)
    refuse(world, refusal, lambda request: request.max_output > 100)
    assert await answers_within(world, 20) == [SORRY]
    assert any(WORDS in alert for alert in alerts(world))
    world.model.respond = lambda request: None
    await world.ask("better?")
    assert world.model.turns[-1].text.count("remark") == 250


@in_virtual_time
async def test_an_overloaded_provider_that_takes_only_tiny_requests_costs_no_memory_for_good(world):
    await world.start()
    talk(world, 250)
    until = world.clock() + 3 * MINUTE
    refuse(world, ModelError(Failure.TRANSIENT, WORDS), lambda r: r.max_output > 100 and world.clock() < until)
    [answer] = await answers_within(world, 5)
    assert answer != SORRY
    assert world.db.value("SELECT meter ->> 'ceiling' FROM conversations") is None


@pytest.mark.parametrize("seed", [None, 1, 2, 3])
@in_virtual_time
async def test_a_relay_with_some_broken_servers_gets_nothing_hidden_or_left_out(world, seed):
    await world.start(defaults=TOOLS)
    dice, in_turn = random.Random(seed), itertools.cycle([True, True, False])
    refusal = ModelError(Failure.REJECTED, WORDS, status=400)
    refuse(world, refusal, lambda request: dice.random() < 0.7 if seed else next(in_turn))
    for _ in range(4):
        talk(world, 8)
        await answers_within(world, 3)
    world.model.respond = lambda request: None
    await world.ask()
    first, *_, last = world.model.turns
    assert not world.hidden
    assert (last.request.system, last.request.tools) == (first.request.system, first.request.tools)


@in_virtual_time
async def test_an_answer_that_a_filter_stops_costs_no_other_asker_theirs(world):
    await world.start()
    refusal = ModelError(Failure.FILTER, WORDS)
    refuse(world, refusal, lambda request: request.max_output > 100 and "rude poem" in text_of(request))
    world.mention("when is lunch?")
    world.mention("write a rude poem", BO)
    world.mention("and dinner?", CY)
    await world.settled()
    assert world.hidden == ["@mochi_bot write a rude poem"]
    assert sorted(post == SORRY for post in world.posts()) == [False, False, True]


@in_virtual_time
async def test_a_restart_while_the_context_is_halved_costs_no_memory_for_good(world):
    await world.start()
    talk(world, 250)
    refuse(world, ModelError(Failure.TRANSIENT, WORDS), lambda request: request.max_output > 100)
    await answers_within(world, 4)
    world.model.respond = lambda request: None
    await world.start()
    await world.settled()
    assert world.db.value("SELECT meter ->> 'ceiling' FROM conversations")
    await asyncio.sleep(DAY)
    await world.ask()
    assert world.db.value("SELECT meter ->> 'ceiling' FROM conversations") is None


@in_virtual_time
async def test_the_day_after_a_capped_one_is_answered_whatever_was_said_meanwhile(world):
    await world.start(budget={"daily": 0.25, "per_member_hourly": 1, "replies_per_member_hourly": 1000})
    for _ in range(25):
        talk(world, 100)
        await answers_within(world, 1)
    assert "answer" not in world.posts()[-1]
    await asyncio.sleep(DAY)
    [answer] = await answers_within(world, 1)
    assert "main answer" in answer
    assert max(row[0] for row in world.db.rows("SELECT total(dollars) FROM calls GROUP BY day")) <= 0.25
