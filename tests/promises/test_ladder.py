"""Every failure climbs the same ladder, and nothing that is done on a guess lasts."""

import asyncio
import itertools
import random

import pytest

from tests.promises.world import BO, CY, DAY, HOUR, MINUTE, OWNER, SORRY, Model, in_virtual_time, text_of
from tuppence.models.types import Failure, ModelError

WORDS = "quota node 7 says no"
REFUSALS = [
    pytest.param(ModelError(Failure.TRANSIENT, WORDS, status=500), id="500"),
    pytest.param(ModelError(Failure.REJECTED, WORDS, status=422), id="422"),
    pytest.param(ModelError(Failure.FILTER, WORDS, status=400), id="filter"),
    pytest.param(ModelError(Failure.NO_MONEY, WORDS, status=402), id="402"),
]
TOO_LONG = ModelError(Failure.OVERFLOW, "context length exceeded", status=400)
TOO_LONG_FOR_A_MINUTE = ModelError(Failure.OVERFLOW, "request too large", retry_after=20, status=413)
any_refusal = pytest.mark.parametrize("refusal", REFUSALS)


def refuse(world, refusal, is_refused):
    world.model.respond = lambda request: refusal if is_refused(request) else None


async def answers_within(world, minutes, text="and now?"):
    before = len(world.posts())
    world.say(f"@mochi_bot {text}")
    await asyncio.sleep(minutes * MINUTE)
    return world.posts()[before:]


def talk(world, count, words=25):
    for number in range(count):
        world.say(f"remark {number} " + "word " * words, BO)


def remembered(world):
    return world.model.turns[-1].text.count("remark ")


@pytest.mark.parametrize("refusal", [*REFUSALS, TOO_LONG])
@pytest.mark.parametrize("in_a_row", [1, 2])
@in_virtual_time
async def test_stray_errors_cost_no_memory_and_hide_nothing(world, refusal, in_a_row):
    await world.start()
    talk(world, 250)
    for _ in range(3):
        strays = [refusal] * in_a_row
        world.model.respond = lambda request, strays=strays: strays.pop() if request.tools and strays else None
        [answer] = await world.ask()
        assert answer != SORRY and remembered(world) == 250 and not world.withheld


@in_virtual_time
async def test_one_stray_error_keeps_the_cache(world):
    await world.start()
    await world.ask()
    world.model.faults.append(TOO_LONG)
    await world.ask()
    assert world.model.turns[-1].extends(world.model.turns[0])


@in_virtual_time
async def test_a_limit_that_names_a_time_is_only_waited_for(world):
    await world.start()
    talk(world, 250)
    until = world.clock() + 10 * MINUTE
    limit = ModelError(Failure.TRANSIENT, "reduce the prompt length", retry_after=12, status=429)
    refuse(world, limit, lambda request: request.tools and world.clock() < until)
    [answer] = await world.ask()
    turns = world.model.turns
    assert answer != SORRY and all(call.request == turns[0].request for call in turns)
    assert all(later.at - earlier.at >= 12 for earlier, later in itertools.pairwise(turns))


@any_refusal
@in_virtual_time
async def test_a_refused_word_is_found_whatever_the_status(world, refusal):
    await world.start()
    refuse(world, refusal, lambda request: "tiananmen" in text_of(request))
    talk(world, 10)
    world.say("tiananmen", BO)
    [answer] = await answers_within(world, 5)
    assert answer != SORRY and remembered(world) == 10 and world.withheld == ["tiananmen"]


@pytest.mark.parametrize("refusal", [*REFUSALS, TOO_LONG, TOO_LONG_FOR_A_MINUTE])
@in_virtual_time
async def test_a_request_that_is_too_large_shrinks_for_an_hour_and_the_owner_is_told(world, refusal):
    await world.start()
    refuse(world, refusal, lambda request: len(text_of(request)) > 14_000)
    talk(world, 250)
    [answer] = await answers_within(world, 10)
    assert answer != SORRY and "remark 249" in world.model.turns[-1].text and not world.withheld
    assert any("smaller" in alert for alert in world.posts(OWNER))
    world.model.respond = lambda request: None
    await world.start()
    await asyncio.sleep(HOUR)
    await world.ask()
    assert remembered(world) == 250


@in_virtual_time
async def test_the_epoch_after_a_smaller_one_is_whole(world):
    await world.start()
    talk(world, 250)
    refuse(world, TOO_LONG, lambda request: len(text_of(request)) > 14_000)
    await world.ask()
    world.model.respond = lambda request: None
    await world.start(defaults={"timezone": "Asia/Tehran"})
    await world.ask()
    assert remembered(world) == 250


@in_virtual_time
async def test_the_fallback_is_tried_before_any_memory_is_given_up(world):
    world.fallback = Model("spare", world.clock)
    await world.start()
    talk(world, 250)
    refuse(world, ModelError(Failure.REJECTED, WORDS), lambda request: request.tools)
    assert await world.ask() == ["spare answer 1."]
    assert world.fallback.turns[0].text.count("remark ") == 250


@any_refusal
@in_virtual_time
async def test_a_failure_of_everything_reaches_the_owner_in_five_minutes_and_costs_no_memory(world, refusal):
    await world.start()
    talk(world, 250)
    await world.ask("before")
    refuse(world, refusal, lambda request: True)
    assert await answers_within(world, 5) == []
    [alert] = world.posts(OWNER)
    assert WORDS in alert
    world.model.respond = lambda request: None
    await asyncio.sleep(2 * MINUTE)
    assert world.model.turns[-1].answer and world.model.turns[-1].extends(world.model.turns[0])


@any_refusal
@in_virtual_time
async def test_a_cause_that_cannot_be_found_ends_in_a_notice_and_an_alert(world, refusal):
    await world.start()
    talk(world, 250)
    refuse(world, refusal, lambda request: request.max_output > 100)
    assert await answers_within(world, 20) == [SORRY]
    assert any(WORDS in alert for alert in world.posts(OWNER))
    world.model.respond = lambda request: None
    await world.ask("better?")
    assert remembered(world) == 250
    await asyncio.sleep(HOUR)
    assert not world.withheld


@pytest.mark.parametrize("kind", [Failure.REJECTED, Failure.FILTER])
@pytest.mark.parametrize("share", [0.25, 0.5, 0.7, "two in three", "one in two"])
@in_virtual_time
async def test_refusals_by_chance_get_nothing_withheld_for_long(world, share, kind):
    await world.start()
    dice = random.Random(1)
    in_turn = itertools.cycle([True, True, False] if share == "two in three" else [True, False])
    refusal = ModelError(kind, WORDS, status=400)
    refuse(world, refusal, lambda request: next(in_turn) if isinstance(share, str) else dice.random() < share)
    for _ in range(6):
        talk(world, 8)
        await world.ask()
    world.model.respond = lambda request: None
    await asyncio.sleep(HOUR)
    assert len(await world.ask()) == 1 and len(world.posts()) == 7
    assert not world.withheld and not world.hidden


@in_virtual_time
async def test_an_answer_that_a_filter_stops_costs_no_other_asker_theirs(world):
    await world.start()
    refusal = ModelError(Failure.FILTER, WORDS)
    refuse(world, refusal, lambda request: request.max_output > 100 and "rude poem" in text_of(request))
    world.mention("when is lunch?")
    world.mention("write a rude poem", BO)
    world.mention("and dinner?", CY)
    await world.settled()
    assert world.withheld == ["@mochi_bot write a rude poem"]
    assert sorted(post == SORRY for post in world.posts()) == [False, False, True]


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


@in_virtual_time
async def test_a_limit_by_the_minute_that_names_no_time_is_waited_out_with_the_cache(world):
    await world.start()
    await world.ask()
    until = world.clock() + MINUTE
    refuse(world, ModelError(Failure.TRANSIENT, WORDS, status=429), lambda r: r.tools and world.clock() < until)
    await world.ask()
    assert world.model.turns[-1].extends(world.model.turns[0])


@in_virtual_time
async def test_an_outage_that_turns_out_to_be_total_undoes_what_was_tried(world):
    await world.start()
    talk(world, 250)
    down = ModelError(Failure.TRANSIENT, WORDS)
    refuse(world, down, lambda request: request.tools)
    world.mention()
    while not world.model.turns or remembered(world) == 250:
        await asyncio.sleep(1)
    refuse(world, down, lambda request: True)
    await asyncio.sleep(5 * MINUTE)
    strays = [down] * 8  # As it comes back, two more turns fail.
    world.model.respond = lambda request: strays.pop() if request.tools and strays else None
    await world.settled()
    assert world.posts() == ["main answer 1."] and remembered(world) == 250


@in_virtual_time
async def test_the_owner_hears_within_seconds_of_a_model_that_refuses_everything(world):
    await world.start()
    refuse(world, ModelError(Failure.REJECTED, WORDS, status=404), lambda request: True)
    await answers_within(world, 0.5)
    assert WORDS in world.posts(OWNER)[0]
