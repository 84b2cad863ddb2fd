import asyncio
from itertools import pairwise

import pytest

from tests.promises.world import (
    BO,
    CHATS,
    DAY,
    HOUR,
    MINUTE,
    OWNER,
    SORRY,
    TOO_LATE,
    Model,
    hang_up,
    in_virtual_time,
    outage,
    text_of,
)
from tuppence.models.types import Failure, ModelError


@in_virtual_time
async def test_a_passing_fault_is_retried_with_the_same_request(world):
    await world.start()
    world.model.faults += [outage(), outage(retry_after=30), hang_up()]
    assert len(await world.ask()) == 1
    first, second, third, fourth = world.model.calls
    assert first.request == fourth.request
    assert third.at - second.at >= 30


@in_virtual_time
async def test_a_wait_past_the_deadline_is_kept_outside_the_call(world):
    await world.start()
    world.model.faults.append(outage(retry_after=200))
    assert len(await world.ask()) == 1
    first, second = world.model.turns
    assert second.at - first.at >= 200


@in_virtual_time
async def test_a_retry_does_not_send_what_has_been_hidden_meanwhile(world):
    await world.start()
    world.model.faults.append(outage(retry_after=30))
    world.say("my address", BO)
    world.mention()
    await asyncio.sleep(10)
    world.say("/ignoreme", BO)
    await world.settled()
    assert ["my address" in call.text for call in world.model.calls] == [True, False]


@in_virtual_time
async def test_a_call_that_hangs_ends_at_the_deadline_and_is_entered_at_its_worst(world):
    await world.start()
    world.model.latency = DAY
    world.mention()
    await asyncio.sleep(1)
    world.model.latency = 1
    await world.settled()
    first, second = world.model.turns
    assert 120 <= second.at - first.at < 130 and len(world.posts()) == 1
    assert world.column("SELECT dollars FROM calls")[0] > first.dollars


@pytest.mark.parametrize("failure", [outage, hang_up])
@in_virtual_time
async def test_a_long_outage_neither_spins_nor_burns_the_budget_and_the_question_stays_owed(world, failure):
    world.model.bills_the_most, world.model.calls_per_day = True, 10
    await world.start(budget={"daily": 1, "per_member_hourly": 0.1, "replies_per_member_hourly": 3})
    world.model.respond = lambda request: failure()
    world.mention()
    await asyncio.sleep(50 * MINUTE)
    assert not world.posts()
    assert len(world.model.calls) < 100
    assert world.billed <= world.db.value("SELECT total(dollars) FROM calls") < 0.2
    world.model.respond = lambda request: None
    await world.settled()
    assert world.posts() == ["main answer 1."]


@in_virtual_time
async def test_an_outage_that_outlasts_the_question_ends_in_a_notice(world):
    await world.start()
    world.model.respond = lambda request: outage()
    began = world.clock()
    assert await world.ask() == [TOO_LATE]
    assert world.model.calls[-1].at - began <= HOUR + MINUTE
    assert world.column("SELECT reason FROM verdicts") == ["stale"]


@in_virtual_time
async def test_a_new_question_cuts_the_wait_short_and_both_are_answered(world):
    await world.start()
    world.model.respond = lambda request: outage()
    world.mention("first")
    await asyncio.sleep(20 * MINUTE)
    world.model.respond = lambda request: None
    world.mention("second", BO)
    await asyncio.sleep(10)
    assert len(world.posts()) == 2
    assert all(later.extends(earlier) for earlier, later in pairwise(world.model.turns))


@pytest.mark.parametrize(
    ("kind", "words"), [(Failure.NO_MONEY, "out of credit"), (Failure.BAD_KEY, "key"), (Failure.REJECTED, "doctor")]
)
@in_virtual_time
async def test_the_owner_is_told_once_of_what_only_they_can_mend_and_nothing_is_lost(world, kind, words):
    await world.start(telegram={"chats": CHATS[:3]})
    world.model.respond = lambda request: ModelError(kind, "no")
    for chat in CHATS[:3]:
        world.mention(chat=chat)
    await asyncio.sleep(10 * MINUTE)
    await world.start()
    await asyncio.sleep(10 * MINUTE)
    [alert] = world.posts(OWNER)
    assert words in alert
    world.model.respond = lambda request: None
    await world.settled()
    assert [len(world.posts(chat)) for chat in CHATS[:3]] == [1, 1, 1]
    assert not world.hidden


@pytest.mark.parametrize("kind", [Failure.TRANSIENT, Failure.NO_MONEY, Failure.BAD_KEY, Failure.REJECTED])
@in_virtual_time
async def test_the_fallback_takes_over_for_a_quarter_of_an_hour_and_knows_what_was_said(world, kind):
    world.fallback = Model("spare", world.clock)
    await world.start()
    await world.ask("my cat is called Miso")
    world.model.respond = lambda request: ModelError(kind, "no")
    assert await world.ask() == ["spare answer 1."]
    assert "Miso" in world.fallback.calls[0].text and "main answer 1" in world.fallback.calls[0].text
    world.model.respond = lambda request: None
    await asyncio.sleep(14 * MINUTE)
    assert await world.ask() == ["spare answer 2."]
    assert world.fallback.calls[1].extends(world.fallback.calls[0])
    await asyncio.sleep(2 * MINUTE)
    assert await world.ask() == ["main answer 2."]


@in_virtual_time
async def test_the_fallback_takes_over_when_the_days_calls_are_used_up(world):
    world.fallback, world.model.calls_per_day = Model("spare", world.clock), 1
    await world.start()
    assert [*await world.ask(), *await world.ask()] == ["main answer 1.", "spare answer 1."]


@in_virtual_time
async def test_two_models_that_are_both_down_do_not_spin(world):
    world.fallback = Model("spare", world.clock)
    world.model.respond = world.fallback.respond = lambda request: outage()
    await world.start()
    assert await world.ask() == [TOO_LATE]
    assert len(world.model.calls) + len(world.fallback.calls) < 120


@in_virtual_time
async def test_a_window_smaller_than_configured_is_learnt_and_the_newest_talk_is_kept(world):
    def small(request):
        return ModelError(Failure.OVERFLOW, "too long") if len(text_of(request)) > 20_000 else None

    world.model.respond = small
    await world.start()
    for number in range(300):
        world.say(f"remark {number}: " + "so on and so forth " * 8, BO)
    assert len(await world.ask()) == 1
    assert "remark 299" in world.model.turns[-1].text
    refused = sum(call.answer is None for call in world.model.turns)
    assert 0 < refused <= 3
    for _ in range(3):
        assert len(await world.ask()) == 1
    assert sum(call.answer is None for call in world.model.turns) == refused


@pytest.mark.parametrize("kind", [Failure.OVERFLOW, Failure.BAD_IMAGE, Failure.REJECTED])
@in_virtual_time
async def test_a_refusal_that_nothing_mends_is_given_up_in_a_few_calls(world, kind):
    await world.start()
    world.model.respond = lambda request: ModelError(kind, "no") if request.tools else None
    assert await world.ask() == [SORRY]
    assert len(world.model.calls) <= 12 and not world.hidden
    world.model.respond = lambda request: None
    assert len(await world.ask()) == 1


@in_virtual_time
async def test_a_fault_of_our_own_is_logged_and_does_not_silence_the_chat(world, caplog):
    await world.start()
    world.model.respond = lambda request: 1 / 0
    assert await world.ask() == [SORRY]
    assert len(world.model.calls) == caplog.text.count("a turn failed\n") == 3
    assert "ZeroDivisionError" in world.posts(OWNER)[0]
    caplog.clear()
    world.model.respond = lambda request: None
    assert len(await world.ask()) == 1


@pytest.mark.parametrize("seconds", [200, HOUR])
@in_virtual_time
async def test_the_owner_hears_within_five_minutes_however_long_the_provider_asks_to_wait(world, seconds):
    await world.start()
    world.model.respond = lambda request: outage(retry_after=seconds)
    world.mention()
    await asyncio.sleep(5 * MINUTE)
    assert len(world.posts(OWNER)) == 1
