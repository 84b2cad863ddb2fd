"""One bad message cannot silence a group."""

import asyncio
from dataclasses import replace

import pytest

from tests.promises.world import (
    ANA,
    BO,
    CHAT,
    CY,
    DAY,
    HOUR,
    POISON,
    SORRY,
    TOO_LATE,
    Model,
    calling,
    in_virtual_time,
    text_of,
)
from tuppence.archive.memory import digests
from tuppence.archive.talk import messages, pins
from tuppence.config.phrases import phrase
from tuppence.context.digest import Point
from tuppence.core.chat import IdRange, Place, Sender
from tuppence.models.types import Answer, Failure, ModelError, Result

REMARKS = [f"remark {number}." for number in range(200)]


def refusing(test, kind=Failure.FILTER):
    return lambda request: ModelError(kind, "no") if test(text_of(request)) else None


def chatter(world, bad=None):
    """`bad` are further texts by position."""
    for number, remark in enumerate(REMARKS):
        world.say(remark, (ANA, BO)[number % 2])
        if bad and number in bad:
            world.say(bad[number], CY)


def keeps_the_rest(world):
    return all(remark in world.model.turns[-1].text for remark in REMARKS)


@pytest.mark.parametrize("position", [0, 77, 199])
@in_virtual_time
async def test_a_refused_message_is_found_and_withheld_and_the_question_is_answered(world, position):
    await world.start()
    chatter(world, {position: POISON})
    assert len(await world.ask()) == 1
    assert world.withheld == [POISON] and keeps_the_rest(world)
    assert len(world.model.calls) <= 25
    calls = len(world.model.calls)
    await world.start()
    assert len(await world.ask()) == 1 and len(world.model.calls) == calls + 1


@in_virtual_time
async def test_a_refused_question_gets_the_notice_and_the_one_beside_it_an_answer(world):
    await world.start()
    good = world.mention("lunch?", BO)
    assert await world.ask(POISON) == [SORRY, "main answer 1."]
    assert world.messenger.attempts[1].reply_to == good.message.id


@pytest.mark.parametrize("kind", [Failure.FILTER, Failure.REJECTED])
@in_virtual_time
async def test_an_old_message_that_is_refused_later_is_found_even_if_the_error_names_no_filter(world, kind):
    await world.start()
    chatter(world, {50: "newly taboo"})
    await world.ask()
    world.model.respond = refusing(lambda text: "newly taboo" in text, kind)
    assert len(await world.ask()) == 1
    assert world.withheld == ["newly taboo"] and keeps_the_rest(world)
    assert len(world.model.calls) <= 30


@in_virtual_time
async def test_a_refused_title_costs_no_question_its_answer(world):
    await world.start()
    world.model.respond = refusing(lambda text: "Friends" in text)
    assert len(await world.ask("lunch?")) == 1 and len(await world.ask("when?")) == 1
    assert world.withheld == []


@in_virtual_time
async def test_a_message_that_is_edited_into_a_bad_one_is_found(world):
    await world.start()
    remark = world.say("harmless", CY)
    await world.ask()
    world.edit(remark, POISON)
    assert len(await world.ask()) == 1
    assert world.withheld == [POISON]


@in_virtual_time
async def test_a_refused_summary_is_withheld_and_the_messages_are_kept(world):
    await world.start()
    chatter(world)
    await world.settled()
    digests.add(world.db, Place(CHAT), IdRange(0, 0), 1, [Point("news", f"They said {POISON}.", None)], False)
    assert len(await world.ask()) == 1
    assert not world.withheld and keeps_the_rest(world)


@in_virtual_time
async def test_a_refused_pin_is_withheld_but_kept_and_its_author_is_answered(world):
    await world.start()
    world.say(f"/remember {POISON}")
    await world.settled()
    assert await world.ask() == ["main answer 1."]
    assert list(pins.of(world.db, CHAT, ANA.id).values()) == [POISON]


@in_virtual_time
async def test_a_refused_message_is_kept_from_that_model_only_and_why_says_so(world):
    await world.start()
    world.model.respond = refusing(lambda text: "taboo" in text)
    taboo = world.say("a taboo subject", CY)
    await world.ask()
    world.say("/why", BO, reply_to=taboo.message.id)
    await world.settled()
    assert world.posts()[-1] == phrase("en", "why-withheld")
    world.model = Model("another", world.clock)
    await world.start()
    await world.ask()
    assert "a taboo subject" in world.model.turns[-1].text


@in_virtual_time
async def test_a_withheld_message_comes_back_when_it_is_edited(world):
    await world.start()
    said = world.say(POISON, CY)
    await world.ask()
    world.edit(said, "put more politely")
    await world.ask()
    assert "put more politely" in world.model.turns[-1].text


@in_virtual_time
async def test_a_refused_name_is_withheld_and_its_words_are_not(world):
    await world.start()
    chatter(world)
    for number in range(30):
        world.say(f"hi {number}", Sender(104, POISON))
    assert len(await world.ask()) == 1
    assert len(world.withheld) == 30 and keeps_the_rest(world) and "hi 29" in world.model.turns[-1].text
    assert len(world.model.calls) <= 25


@in_virtual_time
async def test_a_refused_message_that_a_look_up_brings_in_is_withheld(world):
    def look_up_first(request):
        if request.tools and not isinstance(request.steps[-1], Result):
            return calling("history", query="picnic")
        return None

    await world.start()
    old = replace(world.say("hi").message, id=-5, text=f"picnic {POISON}")
    for remark in REMARKS * 2:
        world.say(remark)
    await world.ask()
    messages.store_parent(world.db, old)
    world.model.respond = look_up_first
    assert len(await world.ask()) == 1
    assert world.withheld == [old.text]


@in_virtual_time
async def test_refused_private_text_or_a_tool_result_is_shed_and_no_message_is_withheld(world):
    await world.start()
    chatter(world)
    world.model.faults.append(calling(POISON))
    assert len(await world.ask()) == 1
    assert not world.withheld and keeps_the_rest(world)


@in_virtual_time
async def test_a_question_whose_answer_is_refused_is_given_up_and_the_next_is_answered(world):
    await world.start()
    chatter(world)
    world.model.respond = lambda request: (request.tools and refusing(lambda text: "limerick" in text)(request)) or None
    assert await world.ask("a limerick, please") == [SORRY]
    assert len(world.model.calls) <= 16
    assert len(await world.ask()) == 1
    assert world.withheld == ["@mochi_bot a limerick, please"] and keeps_the_rest(world)


@pytest.mark.parametrize("count", [3, 100])
@in_virtual_time
async def test_many_bad_messages_take_a_bounded_number_of_calls(world, count):
    await world.start()
    bad = {position: f"{POISON} {position}" for position in range(0, 200, 200 // count)[:count]}
    chatter(world, bad)
    assert len(await world.ask()) == 1
    assert world.withheld == list(bad.values()) and keeps_the_rest(world)
    assert len(world.model.calls) <= 65


@in_virtual_time
async def test_a_stream_of_bad_messages_delays_an_answer_but_does_not_cost_it(world):
    await world.start()
    world.mention()
    for number in range(30):
        world.say(f"{POISON} {number}", CY)
        await asyncio.sleep(1)
    await world.settled()
    assert len(world.posts()) == 1 and all(POISON in text for text in world.withheld)


@in_virtual_time
async def test_a_filter_that_finds_fault_with_every_line_takes_a_bounded_number_of_calls(world):
    await world.start()
    for number in range(200):
        world.say(f"remark {number}.", Sender(200 + number, "Someone"))
    world.model.respond = refusing(lambda text: "remark" in text)
    assert await world.ask() == [SORRY]
    assert len(world.model.calls) < 650


@in_virtual_time
async def test_two_messages_that_are_refused_only_together_cost_no_answer(world):
    await world.start()
    chatter(world, {10: "sulphur", 150: "saltpetre"})
    world.model.respond = refusing(lambda text: "sulphur" in text and "saltpetre" in text)
    assert await world.ask() == ["main answer 1."]
    assert not world.withheld


@in_virtual_time
async def test_nothing_is_withheld_from_a_provider_that_refuses_everything(world):
    await world.start()
    chatter(world)
    world.model.respond = refusing(lambda text: True)
    assert await world.ask() == [TOO_LATE]
    assert not world.withheld and len(world.model.calls) < 70


@in_virtual_time
async def test_nothing_is_withheld_for_a_refusal_of_mere_length(world):
    await world.start()
    chatter(world)
    world.model.respond = refusing(lambda text: len(text) > 1500, Failure.REJECTED)
    await world.ask()
    assert not world.withheld


@in_virtual_time
async def test_an_outage_during_the_search_only_delays_it(world):
    await world.start()
    chatter(world, {120: POISON})
    world.model.faults += [Answer("ok"), *[ModelError(Failure.TRANSIENT, "HTTP 503")] * 9]
    assert len(await world.ask()) == 1
    assert world.withheld == [POISON]


@in_virtual_time
async def test_the_search_does_not_send_what_has_been_hidden_meanwhile(world):
    await world.start()
    chatter(world, {199: POISON})
    world.mention()
    while len(world.model.calls) < 4:  # The fourth is the search's first.
        await asyncio.sleep(0.01)
    world.say("/ignoreme", BO)
    await world.settled()
    assert len(world.posts()) == 2
    assert not any(remark in call.text for call in world.model.calls[5:] for remark in REMARKS[1::2])


@in_virtual_time
async def test_an_event_that_cannot_be_stored_does_not_hold_up_the_rest(world, caplog):
    await world.start()
    world.say("half an emoji: \ud83d", BO)
    assert len(await world.ask()) == 1
    assert "is skipped" in caplog.text
    caplog.clear()


@in_virtual_time
async def test_what_was_only_guessed_comes_back_in_an_hour_and_what_was_proven_in_a_month(world):
    await world.start()
    world.say("an innocent line", CY)
    for number in range(5):
        world.say(f"{POISON} {number}", CY)
    await world.ask()
    assert len(world.withheld) == 6
    world.skip(HOUR)
    assert len(world.withheld) == 3 and all(POISON in text for text in world.withheld)
    world.skip(30 * DAY)
    assert not world.withheld


@in_virtual_time
async def test_the_author_of_a_refused_message_pays_for_finding_it(world):
    async def paid_by_author(line):
        world.say(line, CY)
        await world.ask()
        return world.db.value("SELECT total(dollars) FROM shares WHERE member = ?", (CY.id,))

    await world.start()
    assert await paid_by_author("harmless") == 0 < await paid_by_author(POISON)


@in_virtual_time
async def test_a_refused_message_does_not_keep_it_from_joining_in(world):
    await world.start(bots=[{"name": "Mochi", "chattiness": 1}])
    world.say(POISON, CY)
    world.say("does anyone know why the sky is blue?")
    await asyncio.sleep(60)
    assert world.posts() == ["main answer 1."]
