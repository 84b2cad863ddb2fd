import asyncio
from random import Random
from string import ascii_lowercase

import pytest

from tests.promises.world import (
    ANA,
    BO,
    CHAT,
    CHATS,
    CY,
    DAY,
    HOUR,
    MINUTE,
    OWNER,
    calling,
    hang_up,
    in_virtual_time,
)
from tuppence.archive import ledger
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.config.files import parse
from tuppence.config.phrases import phrase
from tuppence.core.chat import ConversationId, Place, Sender
from tuppence.core.messenger import Migrated
from tuppence.models.types import Prompt, Request
from tuppence.services.caps import CapReached, Caps

DAILY, MONTHLY, MEMBER, TURN = (phrase("en", f"capped-{kind}") for kind in ("daily", "monthly", "member", "turn"))


async def keep_asking(world, times, **how):
    return [post for _ in range(times) for post in await world.ask("and now? " * 20, **how)]


@pytest.mark.parametrize("bills_the_most", [False, True])
@in_virtual_time
async def test_twenty_chats_at_once_never_pass_the_daily_cap_whatever_the_crashes(world, bills_the_most):
    world.model.bills_the_most = bills_the_most
    await world.start(telegram={"chats": CHATS}, budget={"daily": 0.5}, turn={"output_tokens": 400})
    for round_ in range(12):
        for number, chat in enumerate(CHATS):
            world.mention("今晚吃什么？" * 30, Sender(200 + number, "Someone"), chat)
        if round_ in (1, 3):
            await asyncio.sleep(0.5)
            await world.crash()
            await world.start()
        await world.settled()
    assert 0.25 < world.billed <= 0.5
    assert world.billed <= world.db.value("SELECT total(dollars) FROM calls") + 1e-9
    assert [world.posts(chat).count(DAILY) for chat in CHATS] == [1] * len(CHATS)


@in_virtual_time
async def test_calls_in_flight_delay_another_but_do_not_refuse_it(world):
    await world.start(telegram={"chats": CHATS}, budget={"daily": 0.2})  # room for two worst cases
    for chat in CHATS:
        world.mention(chat=chat)
    await world.settled()
    assert all("answer" in post for chat in CHATS for [post] in [world.posts(chat)])


@in_virtual_time
async def test_a_reached_cap_is_announced_once_to_the_chat_and_once_to_the_owner_and_lifts_at_midnight(world):
    world.model.bills_the_most = True
    await world.start(budget={"daily": 0.3, "replies_per_member_hourly": 8})
    *answers, notice = await keep_asking(world, 8)
    calls = len(world.model.calls)
    await world.start()
    assert await keep_asking(world, 10) == []
    assert (len(answers), notice, len(world.model.calls)) == (calls, DAILY, calls)
    [alert] = world.posts(OWNER)
    assert "today's cap of $0.30" in alert
    await asyncio.sleep(DAY)
    assert "answer" in (await world.ask())[0]
    assert DAILY not in world.model.calls[-1].text


@in_virtual_time
async def test_the_monthly_cap_outlasts_the_day(world):
    world.model.bills_the_most = True
    await world.start(budget={"daily": 0.3, "monthly": 0.5})
    for _ in range(4):
        await keep_asking(world, 5)
        await asyncio.sleep(DAY)
    assert 0.35 < world.billed <= 0.5
    assert world.posts().count(MONTHLY) == 1
    await asyncio.sleep(20 * DAY)
    assert "answer" in (await world.ask())[0]


@in_virtual_time
async def test_one_chat_cannot_spend_what_the_others_need(world):
    world.model.bills_the_most = True
    await world.start(telegram={"chats": CHATS[:2]}, budget={"daily": 0.6})
    assert (await keep_asking(world, 8))[-1] == DAILY
    assert world.billed <= 0.3
    assert "answer" in (await world.ask(chat=CHATS[1]))[0]


@in_virtual_time
async def test_a_chat_keeps_its_cap_when_it_becomes_a_supergroup(world):
    world.model.bills_the_most = True
    await world.start(telegram={"chats": [-42]}, chats=[{"id": -42, "daily": 0.3}])
    await world.ask(chat=-42)
    world.push(Migrated(-42, CHAT))
    await world.settled()
    under_the_old_id = Charge(CallPurpose.TASK, ConversationId(1, -42))
    with pytest.raises(CapReached, match="daily cap of chat"):
        for _ in range(10):
            await world.app.models.ask(world.model, Request("", (Prompt("work"),), 4000), under_the_old_id)
    assert world.billed <= 0.3


@pytest.mark.parametrize(("cap", "answers"), [({"replies_per_member_hourly": 3}, 3), ({"per_member_hourly": 0.1}, 2)])
@in_virtual_time
async def test_a_member_has_an_hourly_share_in_all_chats_together(world, cap, answers):
    world.model.bills_the_most = True
    await world.start(telegram={"chats": CHATS[:2]}, budget=cap)
    assert (await keep_asking(world, 5))[answers:] == [MEMBER]
    await world.start()
    assert await world.ask(chat=CHATS[1]) == [MEMBER]
    assert len(world.model.calls) == answers
    assert "answer" in (await world.ask(sender=BO))[0]
    await asyncio.sleep(HOUR)
    assert "answer" in (await world.ask())[0]


@in_virtual_time
async def test_one_members_cap_does_not_cost_another_their_answer(world):
    world.model.bills_the_most = True
    await world.start(budget={"per_member_hourly": 0.08, "per_turn": 1})
    await world.ask(sender=ANA)
    world.model.faults.append(calling("history", query="lunch"))
    question = world.mention("mine too", BO)
    notice, answer = await world.ask(sender=ANA)
    assert notice == MEMBER and "answer" in answer
    assert world.messenger.attempts[-1].reply_to == question.message.id


@in_virtual_time
async def test_a_turn_stops_at_its_own_cap(world):
    await world.start(budget={"per_turn": 0.003})
    world.model.respond = lambda request: calling("history", query="more")
    assert await world.ask() == [TURN]
    assert sum(call.dollars for call in world.model.calls[:-1]) < 0.003 <= world.billed


@in_virtual_time
async def test_chatter_stops_first_then_extras_and_answers_last(world):
    world.model.bills_the_most = True
    await world.start(budget={"daily": 1})
    last_paid = {}
    for _ in range(200):
        for purpose in set(CallPurpose) - {CallPurpose.DOCTOR}:
            try:
                await world.app.models.ask(world.model, Request("", (), 100), Charge(purpose, ConversationId(1, CHAT)))
            except CapReached:
                continue
            last_paid[purpose] = world.billed
    for purposes, share in (
        ((CallPurpose.DECIDER, CallPurpose.UNPROMPTED), 0.8),
        ((CallPurpose.VISION, CallPurpose.TRANSCRIPTION, CallPurpose.IMAGE, CallPurpose.SEARCH, CallPurpose.TASK), 0.9),
        ((CallPurpose.REPLY, CallPurpose.SUMMARY, CallPurpose.RECOVERY), 1),
    ):
        assert all(share - 0.03 < last_paid[purpose] <= share for purpose in purposes), last_paid


@in_virtual_time
async def test_near_the_cap_it_stops_joining_in_without_a_word_and_still_answers(world):
    await world.start(bots=[{"name": "Mochi", "chattiness": 1}], turn={"output_tokens": 400})
    world.say("does anyone know why the sky is blue?")
    await asyncio.sleep(10 * MINUTE)
    assert len(world.posts()) == 1
    while world.billed < 0.1:
        await keep_asking(world, 1)
    await world.start(budget={"daily": world.billed / 0.82})
    for _ in range(400):
        world.say("ok", BO)
    await asyncio.sleep(10 * MINUTE)
    before = len(world.model.calls), world.posts()
    world.say("does anyone know why grass is green?")
    await asyncio.sleep(10 * MINUTE)
    assert (len(world.model.calls), world.posts()) == before
    assert "saving" in world.column("SELECT reason FROM verdicts")
    assert "answer" in (await world.ask())[0]


@in_virtual_time
async def test_calls_per_day_is_kept_across_a_restart(world):
    world.model.calls_per_day = 3
    await world.start()
    await keep_asking(world, 2)
    await world.start()
    assert (await keep_asking(world, 3))[1:] == [DAILY]
    assert len(world.model.calls) == 3
    [alert] = world.posts(OWNER)
    assert "calls_per_day" in alert


@in_virtual_time
async def test_a_chat_that_is_not_listed_gets_nothing_costs_nothing_and_is_not_stored(world):
    await world.start()
    assert await world.ask(chat=CHATS[1]) == []
    [line] = await world.ask(chat=ANA.id)
    assert "I only talk in groups" in line
    assert not world.model.calls and not world.column("SELECT text FROM messages")


async def test_a_cap_too_small_for_the_longest_answer_still_buys_short_ones(group):
    await group.start(budget={"daily": 0.001}, telegram={"owners": [ANA.id]})
    [post] = await group.ask()
    assert post.text.startswith("Reply") and group.turns[0].max_output == 400


@in_virtual_time
async def test_asking_in_thirty_topics_at_once_passes_a_members_cap_by_one_call_at_most(world):
    world.model.bills_the_most = True
    await world.start(budget={"per_member_hourly": 0.1})
    for topic in range(1, 31):
        world.push(world.messenger.say(ANA, "@mochi_bot hello", None, Place(CHAT, topic)))
    await world.settled()
    assert 0.1 <= world.billed < 0.1 + world.model.calls[0].dollars


async def test_the_cap_holds_when_a_provider_reports_no_usage_and_text_is_dense(group):
    random = Random(1)
    group.provider.reports_usage = False
    price = {"input": 3, "cache_read": 3, "output": 3}
    await group.start(models={"main": {"price": price}}, budget={"daily": 0.5, "per_member_hourly": 9})
    for _ in range(14):
        await group.ask("".join(random.choices(ascii_lowercase, k=3500)))
    billed = sum(request.bill.prompt + request.bill.output for request in group.provider.requests) * 3 / 1e6
    assert DAILY in [post.text for post in group.telegram.posts]
    assert billed <= group.rows("SELECT total(dollars) FROM calls")[0][0] <= 0.5


@in_virtual_time
async def test_a_reminder_that_a_cap_stops_gets_a_notice_of_its_own(world):
    await world.start(defaults={"tools": ["remind"]}, budget={"daily": 0.1})
    world.model.faults.append(calling("remind", when="3h", text="check the weather", think=True))
    await world.ask("later, please", BO)
    while DAILY not in world.posts():
        await keep_asking(world, 1)
    await asyncio.sleep(4 * HOUR)
    assert world.posts().count(DAILY) == 2


@in_virtual_time
async def test_a_turn_that_runs_out_of_calls_leaves_its_other_askers_to_the_next(world):
    await world.start(turn={"calls": 2})
    look_up = calling("history", query="x")
    world.model.faults += [calling("send", text="first"), look_up, look_up, look_up]
    asked = [world.mention("well?", sender).message.id for sender in (ANA, BO, CY)]
    await world.settled()
    assert world.posts() == ["first", TURN, "main answer 1."]
    assert [attempt.reply_to for attempt in world.messenger.attempts] == asked


@in_virtual_time
async def test_a_summary_leaves_as_much_again_under_the_cap_for_answers(world):
    await world.start(budget={"daily": 0.1})
    large = Request("", (), 4000)  # $0.06 at most
    with pytest.raises(CapReached):
        await world.app.models.ask(world.model, large, Charge(CallPurpose.SUMMARY, ConversationId(1, CHAT)))
    await world.app.models.ask(world.model, Request("", (), 3000), Charge(CallPurpose.SUMMARY, ConversationId(1, CHAT)))
    await world.app.models.ask(world.model, large, Charge(CallPurpose.REPLY, ConversationId(1, CHAT)))


@in_virtual_time
async def test_what_an_outage_may_have_cost_is_not_the_askers_doing(world):
    await world.start()
    world.model.faults.append(hang_up())
    await world.ask()
    assert ledger.spent_by_member(world.db, ANA.id, 0) == pytest.approx(world.model.calls[-1].dollars)


@pytest.mark.parametrize(("spent", "has_room"), [(0.085, True), (0.095, False)])
@in_virtual_time
async def test_a_smaller_request_is_worth_trying_only_until_a_cap_is_nearly_spent(world, spent, has_room):
    await world.start(budget={"daily": 0.1})
    world.db.run("INSERT INTO spent VALUES (0, '2027-01-10', ?)", (spent,))
    with pytest.raises(CapReached) as reached:
        await world.app.models.ask(world.model, Request("", (), 4000), Charge(CallPurpose.RECOVERY))
    assert reached.value.has_room is has_room


@pytest.mark.parametrize(("monthly", "expected"), [(None, [32, 2]), (5, [5, 2])])
@in_virtual_time
async def test_a_days_top_up_leaves_a_monthly_cap_that_the_owner_chose(world, monthly, expected):
    await world.start(budget={"daily": 1, "monthly": monthly})
    caps = Caps(world.db, parse(world.settings), world.app.chats)
    assert [caps.top_up("2027-01-10", CHAT, "one alert") for _ in range(2)] == [True, False]
    assert [cap.dollars for cap in caps.shared(None, world.clock())] == expected
