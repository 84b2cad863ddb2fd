"""A follow-up that the decider confirms is an addressed message."""

import asyncio
import json

import pytest

from tests.attention.room import ANA, BO, CY, WAITED, in_virtual_time
from tuppence.archive.work import reminders
from tuppence.archive.work.verdicts import AttentionReason
from tuppence.core.chat import HOUR, Sender
from tuppence.models.types import Answer, Failure, ModelError, ToolCall
from tuppence.owner.offline.messenger import GROUP

QUESTION = "anyone know why my bread never rises?"


def calling(**calls):
    return Answer("", tuple(ToolCall(name, name, json.dumps(arguments)) for name, arguments in calls.items()))


@in_virtual_time
async def test_its_tools_act_for_whoever_follows_up(enter):
    async with enter(defaults={"tools": ["remind"]}) as room:
        await room.say("@mochi_bot remind me to order the food")
        room.model.script.append(calling(remind={"text": "order the food", "when": "Fri 09:00"}, send={"text": "Set"}))
        when = await room.say("friday at 9am")
        assert room.reason(when) is AttentionReason.FOLLOW_UP and room.posts[-1].reply_to == when.id
        assert [reminder.text for reminder in reminders.of(room.db, GROUP.chat, ANA.id)] == ["order the food"]


@in_virtual_time
async def test_no_cooldown_or_ceiling_holds_a_run_of_them(enter):
    async with enter() as room:
        room.model.deciding, room.model.answering = 2, 5
        await room.say(QUESTION, then=20)
        said = [await room.say(f"and then step {number}", then=15) for number in range(7)]
        assert [post.reply_to for post in room.posts[1:]] == [message.id for message in said]


@in_virtual_time
async def test_one_in_several_parts_gets_one_answer_that_has_seen_them_all(enter):
    async with enter() as room:
        room.model.answering = 5
        await room.say("@mochi_bot how do I get to Vienna")
        await room.say("by night", then=4)
        await room.say("and with a dog?", then=WAITED)
        assert len(room.posts) == 2 and "with a dog" in room.model.requests[-1].steps[-1].text


@pytest.mark.parametrize("defaults", [{}, {"mode": "help"}])
@in_virtual_time
async def test_an_answer_that_has_not_seen_one_does_not_settle_it(enter, defaults):
    async with enter(defaults=defaults) as room:
        await room.say("@mochi_bot how do I get to Vienna")
        room.model.answering = 20
        await room.say("by night train", then=15)
        await room.say("and with a dog?", then=20)
        last = await room.say("and what does it cost?", then=WAITED)
        assert room.posts[-1].reply_to == last.id


@in_virtual_time
async def test_nor_does_a_members_reply_to_the_askers_earlier_words(enter):
    async with enter() as room:
        first = await room.say("@mochi_bot remind me to order the food")
        when = await room.say("friday at 9am", then=1)
        await room.say("get pizza", BO, reply_to=first)
        assert room.reason(when) is AttentionReason.FOLLOW_UP


@in_virtual_time
async def test_the_bots_own_question_may_be_answered_after_other_words(enter):
    async with enter() as room:
        room.model.script.append(calling(send={"text": "Sure, when?"}))
        await room.say("@mochi_bot remind me to order the food")
        room.model.probability = 0
        await room.say("let me check", then=40)
        room.model.probability = 1
        assert room.reason(await room.say("friday at 9am")) is AttentionReason.FOLLOW_UP


@in_virtual_time
async def test_one_that_met_an_outage_of_the_decider_gets_a_second_look(enter):
    async with enter() as room:
        await room.say("@mochi_bot remind me to order the food")
        room.model.error = ModelError(Failure.TRANSIENT, "down")
        when = await room.say("friday at 9am", then=20)
        room.model.error = None
        await asyncio.sleep(WAITED)
        assert room.posts[-1].reply_to == when.id


@pytest.mark.parametrize(("hours", "is_heard"), [(1, True), (4, False)])
@in_virtual_time
async def test_someone_who_comes_back_is_heard_and_the_decider_sees_what_they_were_told(enter, hours, is_heard):
    async with enter() as room:
        advice = "Turn on DHT, " + "add some trackers, " * 15 + "and tell me how it goes."
        room.model.script.append(calling(send={"text": advice}))
        await room.say("@mochi_bot my torrent is stuck")
        room.model.probability = 0
        await room.say("thanks, will try", then=hours * HOUR)
        await room.murmur(80)
        room.model.probability = 1
        back = await room.say("no luck", then=WAITED)
        assert (room.posts[-1].reply_to == back.id) == is_heard
        state = room.model.questions[-1].state
        assert (f"you>Ana: {advice}\n-- 60 minutes later --" in state) == is_heard


@pytest.mark.parametrize(
    "tables",
    [
        {"bots": [{"name": "Mochi", "chattiness": 0}]},
        {"bots": [{"name": "Mochi", "mentions_only": True}]},
        {"defaults": {"shadow": True}},
        {"defaults": {"mode": "mentions"}},
    ],
)
@in_virtual_time
async def test_an_owner_who_chose_otherwise_gets_none(enter, tables):
    async with enter(**tables) as room:
        await room.say("@mochi_bot how do I get to Vienna")
        await room.say("and does that train have beds?", then=600)
        assert len(room.posts) == 1


@in_virtual_time
async def test_restraint_fades_with_time_in_a_quiet_group(enter):
    async with enter() as room:
        for number in range(5):
            last = await room.say(QUESTION, Sender(10 + number, "Di"), then=130)
        assert room.reason(last) is AttentionReason.TALKATIVE
        await asyncio.sleep(HOUR)
        assert room.reason(await room.say(QUESTION, CY)) is AttentionReason.JOINED


@pytest.mark.parametrize(
    "text",
    [
        "anyone know how to reset this router",
        "有没有人知道路由器怎么重置",
        "кто знает как сбросить роутер",
        "alguien sabe cómo reiniciar el router",
        "کسی میدونه چطور روتر رو ریست کنم",
    ],
)
@in_virtual_time
async def test_a_question_without_its_mark_is_judged_in_seconds_in_any_language(enter, text):
    async with enter() as room:
        await room.murmur(5)
        assert room.reason(await room.say(text)) is AttentionReason.JOINED


@in_virtual_time
async def test_the_talker_is_told_which_line_it_was_invited_for(enter):
    async with enter() as room:
        await room.murmur(2)
        await room.say(QUESTION)
        assert "You may join in on line 3 " in room.model.requests[0].steps[-1].text
