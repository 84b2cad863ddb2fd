import asyncio
from datetime import datetime

import pytest

from tests.attention.room import BO, CY, in_virtual_time
from tuppence.archive.work.verdicts import AttentionReason
from tuppence.core.chat import Place, Sender
from tuppence.models.types import Result
from tuppence.owner.offline.messenger import GROUP

QUESTION = "anyone know why my bread never rises?"
NO_COOLDOWN = {"cooldown": "0s"}


async def newcomer(room, **how):
    """Somebody's first words, which are judged at the lull."""
    return await room.say(QUESTION, Sender(1000 + len(room.transcript), "Di"), **how)


@pytest.mark.parametrize(
    ("chattiness", "probability", "speaks"), [(0.5, 0.51, True), (0.5, 0.5, False), (0.1, 0.8, False), (1, 0, False)]
)
@in_virtual_time
async def test_it_speaks_above_one_minus_chattiness(enter, chattiness, probability, speaks):
    async with enter(bots=[{"name": "Mochi", "chattiness": chattiness}]) as room:
        room.model.probability = probability
        assert room.verdict(await newcomer(room)).threshold == pytest.approx(1 - chattiness)
        assert len(room.posts) == len(room.model.requests) == speaks


@pytest.mark.parametrize(
    ("by_bot", "by_chat", "expected"),
    [
        (0, None, 0),
        (0.2, None, 0.2),
        (0.2, 0, 0),
        (0, 0.3, 0.3),
    ],
)
@in_virtual_time
async def test_the_chats_chattiness_outranks_the_bots(enter, by_bot, by_chat, expected):
    tables = {"bots": [{"name": "Mochi", "chattiness": by_bot}], "chats": [{"id": GROUP.chat, "chattiness": by_chat}]}
    async with enter(**tables) as room:
        await room.murmur(1)
        message = await newcomer(room)
        assert bool(room.app.chats.listeners(Place(GROUP.chat))) == bool(room.model.questions)
        assert room.verdict(message).threshold == 1 - expected if expected else not room.model.questions


@in_virtual_time
async def test_a_cooldown_follows_an_unprompted_reply_and_holds_up_no_answer(enter):
    async with enter() as room:
        await newcomer(room, then=60)
        assert room.reason(await newcomer(room)) is AttentionReason.COOLDOWN
        await room.say("@mochi_bot hello", then=52)
        assert len(room.posts) == 2 and len(room.model.questions) == 1
        assert room.reason(await newcomer(room)) is AttentionReason.JOINED


@pytest.mark.parametrize(("cooldown", "reason"), [("2m", AttentionReason.JOINED), ("1h", AttentionReason.COOLDOWN)])
@in_virtual_time
async def test_a_question_in_a_short_cooldown_is_judged_when_that_ends(enter, cooldown, reason):
    async with enter(attention={"cooldown": cooldown}) as room:
        await newcomer(room, then=60)
        question = await newcomer(room, then=60)
        assert len(room.model.questions) == 1
        await asyncio.sleep(7200)
        assert room.reason(question) is reason


@in_virtual_time
async def test_an_addressed_answer_starts_no_cooldown(enter):
    async with enter() as room:
        await room.say("@mochi_bot hello", then=1)
        assert room.reason(await newcomer(room)) is AttentionReason.JOINED
        assert len(room.posts) == 2


@in_virtual_time
async def test_unprompted_silence_gets_no_nudge_and_starts_no_cooldown(enter):
    async with enter() as room:
        room.model.speaks = False
        await newcomer(room)
        [request] = room.model.requests
        assert "Nobody addressed you" in request.steps[-1].text
        assert room.reason(await newcomer(room)) is AttentionReason.JOINED
        assert not room.posts


@in_virtual_time
async def test_two_topics_judged_at_once_share_the_cooldown(enter):
    async with enter() as room:
        room.model.deciding = 3
        await newcomer(room, then=0)
        await newcomer(room, place=GROUP._replace(topic=7), then=60)
        assert len(room.model.questions) == 2 and len(room.posts) == 1


@in_virtual_time
async def test_the_threshold_rises_with_the_bots_share_and_falls_again(enter):
    async with enter(attention=NO_COOLDOWN) as room:
        found = [room.verdict(await newcomer(room)) for _ in range(5)]
        assert [verdict.threshold for verdict in found] == pytest.approx([0.45, 0.45, 0.45, 0.725, None])
        assert found[-1].reason is AttentionReason.TALKATIVE and len(room.model.questions) == 4
        await room.murmur(40)
        await room.say("@mochi_bot hello")
        assert room.verdict(await newcomer(room)).threshold == pytest.approx(0.45)


@pytest.mark.parametrize(("max_share", "most"), [(0, 0), (0.02, 4), (0.2, 24)])
@in_virtual_time
async def test_an_eager_decider_never_takes_the_bot_past_its_share(enter, max_share, most):
    async with enter(attention=NO_COOLDOWN | {"max_share": max_share}) as room:
        while len(room.transcript) < 120:
            await newcomer(room)
        assert most / 2 <= len(room.posts) <= most


@in_virtual_time
async def test_joining_in_on_one_topic_does_not_silence_a_quiet_one(enter):
    async with enter(attention=NO_COOLDOWN) as room:
        quiet = GROUP._replace(topic=7)
        await room.murmur(1, place=quiet)
        for _ in range(4):
            await newcomer(room)
        assert room.reason(await newcomer(room)) is AttentionReason.TALKATIVE
        assert room.reason(await newcomer(room, place=quiet)) is AttentionReason.JOINED


@pytest.mark.parametrize(
    ("hours", "time", "active"),
    [
        *[("22:00-02:00", time, True) for time in ("22:00", "23:59", "00:00", "01:59")],
        *[("22:00-02:00", time, False) for time in ("02:00", "15:00", "21:59")],
        ("08:00-24:00", "23:59", True),
        ("08:00-24:00", "00:00", False),
        ("08:00-12:00", "08:00", True),
        ("08:00-12:00", "12:00", False),
        ("00:00-24:00", "03:00", True),
    ],
)
@in_virtual_time
async def test_active_hours_are_the_chats_own_and_bind_no_answer(enter, hours, time, active):
    own = {"id": GROUP.chat, "timezone": "Asia/Shanghai", "active_hours": hours}
    async with enter(at=datetime.fromisoformat(f"2027-01-04T{time}+08:00").timestamp(), chats=[own]) as room:
        assert room.reason(await newcomer(room)) is (AttentionReason.JOINED if active else AttentionReason.OFF_HOURS)
        await room.say("@mochi_bot hello")
        assert (len(room.model.questions), len(room.posts)) == (active, active + 1)


@pytest.mark.parametrize(("seconds", "newer", "posted"), [(55, 9, True), (65, 0, False), (5, 10, False)])
@in_virtual_time
async def test_a_stale_unprompted_reply_is_dropped_and_the_model_is_told(enter, seconds, newer, posted):
    async with enter() as room:
        room.model.answering = seconds
        await newcomer(room)
        await room.murmur(newer, then=70)
        assert (len(room.posts), len(room.model.requests)) == (posted, 1)
        await room.say("@mochi_bot hello", then=70)
        [result] = [step for step in room.model.requests[1].steps if isinstance(step, Result)]
        assert result.text.startswith("not posted") != posted


@in_virtual_time
async def test_it_does_not_join_in_while_or_just_after_it_answers(enter):
    async with enter() as room:
        for room.model.answering in (0, 30):
            remark = await newcomer(room, then=1)
            await room.say("@mochi_bot hello", BO, then=60)
            assert room.reason(remark) is AttentionReason.BUSY
        assert not room.model.questions


@in_virtual_time
async def test_near_a_cap_the_money_is_kept_for_those_who_ask(enter):
    async with enter(budget={"daily": 0.002}, turn={"output_tokens": 200}) as room:
        for _ in range(16):
            await room.say("@mochi_bot hello", CY)
        assert room.reason(await newcomer(room)) is AttentionReason.SAVING
        assert not room.model.questions and room.posts[-1].text == "Answer 16."


@in_virtual_time
async def test_shadow_mode_records_what_it_would_have_done_and_only_answers(enter):
    async with enter(defaults={"shadow": True}) as room:
        first, second = await room.say("anyone for lunch?"), await newcomer(room)
        assert (room.reason(first), room.verdict(first).probability) == (AttentionReason.SHADOW, 1)
        assert room.reason(second) is AttentionReason.COOLDOWN
        assert len(room.model.questions) == 1 and not room.model.requests
        await room.say("@mochi_bot hello")
        assert len(room.posts) == 1
