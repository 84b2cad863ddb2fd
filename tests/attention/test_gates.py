import asyncio

import pytest

from tests.attention.room import ANA, BO, CY, ECHO, JUDGED, WAITED, in_virtual_time
from tuppence.archive.talk import chats
from tuppence.archive.work.verdicts import AttentionReason
from tuppence.config.score_weights import PASS_MARK
from tuppence.core.chat import Sender
from tuppence.models.types import Failure, ModelError
from tuppence.owner.offline.messenger import GROUP
from tuppence.services.privacy import forgetting

QUESTION = "anyone know why my bread never rises?"
REMARK = "the bread came out flat again today"


async def greet(room, *senders):
    """After this they are part of the talk, and their next words begin nothing new."""
    await room.murmur(1)
    for sender in senders:
        await room.say("hi", sender, then=0)
    await asyncio.sleep(1)


async def ramble(room, sender=ANA):
    """Someone who talks on and on by themselves scores low."""
    room.model.probability = 0
    for _ in range(30):
        await room.say("la", sender, then=0)
    await asyncio.sleep(WAITED)
    room.model.questions.clear()
    room.model.probability = 1


@in_virtual_time
async def test_a_low_score_costs_no_call(enter):
    async with enter() as room:
        await ramble(room)
        verdict = room.verdict(await room.say("ok"))
        assert verdict.reason is AttentionReason.LOW_SCORE and verdict.score < PASS_MARK
        assert not room.model.questions and not room.model.requests


@in_virtual_time
async def test_a_burst_gets_one_call_after_the_lull_and_one_reply(enter):
    async with enter() as room:
        lines = ((ANA, "good morning"), (BO, QUESTION), (CY, REMARK))
        burst = [await room.say(text, sender, then=5) for sender, text in lines]
        assert not room.model.questions
        await asyncio.sleep(600)
        assert len(room.model.questions) == len(room.model.requests) == 1
        assert [post.reply_to for post in room.posts] == [burst[1].id]
        assert [room.reason(message) for message in burst] == [
            AttentionReason.SAME_BURST,
            AttentionReason.JOINED,
            AttentionReason.SAME_BURST,
        ]
        [(paid,)] = room.db.rows("SELECT dollars FROM calls WHERE purpose = 'decider'")
        assert sum(room.verdict(message).dollars for message in burst) == pytest.approx(paid)


@in_virtual_time
async def test_a_chat_that_never_pauses_is_judged_all_the_same(enter):
    async with enter() as room:
        question = await room.say(QUESTION, then=5)
        for sender in (ANA, BO, CY, BO):
            await room.say(REMARK, sender, then=5)
        assert [post.reply_to for post in room.posts] == [question.id]


@in_virtual_time
async def test_remarks_wait_up_to_three_minutes_and_share_one_call(enter):
    async with enter() as room:
        await greet(room, *(Sender(10 + n, "Di") for n in range(5)))
        said = [await room.say(f"{REMARK} {n}", Sender(10 + n, "Di"), then=35) for n in range(5)]
        assert not room.model.questions
        await asyncio.sleep(6)
        [asked] = room.model.questions
        assert asked.state.partition("-- new --")[2].count(REMARK) == 5
        assert {room.reason(message) for message in said} == {AttentionReason.JOINED, AttentionReason.SAME_BURST}


@in_virtual_time
async def test_a_question_does_not_wait_and_takes_the_remarks_along(enter):
    async with enter() as room:
        await greet(room, ANA)
        await room.say(REMARK, then=60)
        question = await room.say(QUESTION, BO)
        assert [post.reply_to for post in room.posts] == [question.id]
        await asyncio.sleep(600)
        [asked] = room.model.questions
        assert f"-- new --\nAna: {REMARK}" in asked.state


@in_virtual_time
async def test_a_remark_is_judged_before_the_talk_overtakes_it(enter):
    async with enter() as room:
        await greet(room, ANA)
        remark = await room.say(REMARK, then=10)
        for _ in range(12):
            await room.say("lol", BO, then=10)
        assert [post.reply_to for post in room.posts] == [remark.id]


@pytest.mark.parametrize(("silence", "is_judged"), [(1100, False), (1200, True)])
@in_virtual_time
async def test_a_members_first_sentence_after_a_silence_does_not_wait(enter, silence, is_judged):
    async with enter() as room:
        await greet(room, ANA)
        await room.murmur(1, then=silence)
        await room.say(REMARK)
        assert bool(room.posts) == is_judged


@in_virtual_time
async def test_a_story_in_lively_talk_is_judged_whatever_its_score(enter):
    async with enter() as room:
        await ramble(room)
        story = await room.say("so the oven door came off in my hand " * 3, then=WAITED)
        assert room.verdict(story).score < PASS_MARK and room.reason(story) is AttentionReason.JOINED


@in_virtual_time
async def test_grunts_and_words_for_another_member_cost_no_call(enter):
    async with enter() as room:
        grunt = await room.say("haha")
        reply = await room.say("are you sure about that?", BO, reply_to=grunt)
        mark = await room.say("??", BO)
        mention = await room.say("@bobo are you coming?", CY, then=600)
        assert room.reason(mark) is AttentionReason.TOO_SHORT
        reasons = [room.reason(message) for message in (grunt, reply, mention)]
        assert reasons == [AttentionReason.TOO_SHORT, AttentionReason.ASIDE, AttentionReason.ASIDE]
        assert not room.model.questions


@in_virtual_time
async def test_words_for_another_member_are_judged_when_the_bot_is_in_the_conversation(enter):
    async with enter() as room:
        other = await room.say("hi", BO)
        await room.say("@mochi_bot how do I get to Vienna")
        await room.say("that night train sounds wrong to me", reply_to=other, then=WAITED)
        assert len(room.model.questions) == 1


@in_virtual_time
async def test_an_edit_to_a_waiting_remark_is_judged_once_in_its_new_words(enter):
    async with enter() as room:
        await greet(room, ANA)
        await room.edit(await room.say(REMARK), "the cake came out flat", then=600)
        [asked] = room.model.questions
        assert asked.state.endswith("-- new --\nAna: the cake came out flat")


@in_virtual_time
async def test_a_remark_hidden_while_it_waits_is_never_read(enter):
    async with enter() as room:
        await greet(room, ANA)
        forgetting.hide_messages(room.db, GROUP.chat, [(await room.say(REMARK)).id])
        await asyncio.sleep(600)
        assert not room.model.questions


@in_virtual_time
async def test_nothing_is_paid_for_a_message_that_ten_others_have_overtaken(enter):
    async with enter() as room:
        await room.say(QUESTION, then=0)
        await room.murmur(10, then=600)
        assert not room.model.questions


@in_virtual_time
async def test_other_bots_and_backlogs_are_not_judged(enter):
    async with enter() as room:
        await room.say(QUESTION, ECHO)
        late = room.bots[0].messenger.say(ANA, QUESTION)
        await asyncio.sleep(300)
        await room.deliver(late, then=600)
        assert not room.model.questions


@in_virtual_time
async def test_a_failing_decider_means_silence(enter):
    async with enter() as room:
        room.model.error = ModelError(Failure.TRANSIENT, "down")
        assert room.reason(await room.say(REMARK, then=60)) is AttentionReason.DECIDER_FAILED
        assert not room.model.requests


@in_virtual_time
async def test_a_yes_that_comes_too_late_starts_no_turn(enter):
    async with enter() as room:
        room.model.deciding = 70
        assert room.reason(await room.say(REMARK, then=100)) is AttentionReason.OLD
        room.model.deciding = 5
        overtaken = await room.say(QUESTION, BO)
        await room.murmur(10, then=10)
        assert room.reason(overtaken) is AttentionReason.OLD
        assert not room.model.requests


@pytest.mark.parametrize("edited_after", [1, JUDGED], ids=["in the lull", "while the decider reads"])
@in_virtual_time
async def test_the_gates_leave_alone_what_was_edited_into_a_mention(enter, edited_after):
    async with enter() as room:
        room.model.deciding = 5
        message = await room.say("lunch?", then=edited_after)
        await room.edit(message, "@mochi_bot lunch?", then=600)
        await room.edit(message, "@mochi_bot lunch at one?")
        assert room.reason(message) is AttentionReason.MENTION
        assert len(room.posts) == 1


@in_virtual_time
async def test_a_message_hidden_while_the_decider_reads_starts_no_turn(enter):
    async with enter() as room:
        room.model.deciding = 5
        message = await room.say(QUESTION)
        forgetting.hide_messages(room.db, GROUP.chat, [message.id])
        await asyncio.sleep(600)
        assert len(room.model.questions) == 1 and not room.model.requests


@in_virtual_time
async def test_the_decider_never_reads_a_member_who_opted_out(enter):
    async with enter() as room:
        forgetting.ignore_member(room.db, GROUP.chat, BO.id)
        await room.say("what is my secret?", BO)
        await room.say(REMARK, then=600)
        [asked] = room.model.questions
        assert "secret" not in asked.state


@pytest.mark.parametrize("bar", ["paused", "muted"])
@in_virtual_time
async def test_a_bot_that_may_not_speak_pays_for_no_judgement(enter, bar):
    async with enter() as room:
        room.model.probability = 0
        await room.say(QUESTION)
        if bar == "paused":
            chats.set_paused(room.db, GROUP.chat, True)
        else:
            chats.set_muted(room.db, GROUP.chat, room.bots[0].id, room.clock())
        await room.say(REMARK, BO, then=600)
        assert len(room.model.questions) == 1


@in_virtual_time
async def test_a_follow_up_outranks_a_better_score_in_its_burst(enter):
    async with enter() as room:
        await room.say("@mochi_bot how do I get to Vienna")
        await room.say(QUESTION, BO, then=1)
        await room.say("hm", then=1)
        follow_up = await room.say("and does that train have beds?")
        assert room.posts[-1].reply_to == follow_up.id


@pytest.mark.parametrize(
    ("wait", "to_another", "passes"), [(170, False, True), (4 * 3600, False, False), (170, True, False)]
)
@in_virtual_time
async def test_a_prompt_follow_up_passes_whatever_its_score(enter, monkeypatch, wait, to_another, passes):
    monkeypatch.setattr("tuppence.bot.attention.cues.PASS_MARK", 1)  # With today's weights it scores well anyway.
    async with enter() as room:
        other = await room.say("morning", BO)
        await room.say("@mochi_bot how do I get to Vienna", then=wait)
        await room.murmur(1)
        assert room.reason(await room.say("ok", CY)) is AttentionReason.LOW_SCORE
        room.model.probability = 0
        first, second = await room.say("ok", reply_to=other if to_another else None), await room.say("ok")
        assert room.reason(first) is (AttentionReason.BELOW_THRESHOLD if passes else AttentionReason.LOW_SCORE)
        assert room.reason(second) is AttentionReason.LOW_SCORE


@in_virtual_time
async def test_a_question_passes_whatever_its_score_and_again_if_nobody_speaks(enter):
    async with enter() as room:
        await ramble(room)
        room.model.probability = 0
        question = await room.say("eh?")
        assert room.verdict(question).score < PASS_MARK
        room.model.probability = 1
        await asyncio.sleep(WAITED)
        _, again = room.model.questions
        assert again.state.endswith("-- new --\nAna: eh?\n-- 3 minutes later --")
        assert [post.reply_to for post in room.posts] == [question.id]


@in_virtual_time
async def test_a_bursts_open_questions_come_back_once_and_together(enter):
    async with enter() as room:
        room.model.probability = 0
        questions = [await room.say(QUESTION, then=1) for _ in range(3)]
        await asyncio.sleep(3600)
        assert len(room.model.questions) == 2
        paid = room.db.value("SELECT sum(dollars) FROM calls")
        assert sum(room.verdict(question).dollars for question in questions) == pytest.approx(paid)


@pytest.mark.parametrize(("sender", "comes_back"), [(ANA, True), (BO, False)])
@in_virtual_time
async def test_a_refused_question_comes_back_only_if_nobody_else_has_spoken(enter, sender, comes_back):
    async with enter() as room:
        room.model.probability = 0
        question = await room.say(QUESTION)
        await room.say("hm", sender)
        room.model.probability = 1
        await asyncio.sleep(600)
        assert room.reason(question) is (AttentionReason.JOINED if comes_back else AttentionReason.BELOW_THRESHOLD)


@pytest.mark.parametrize("is_answered", [False, True])
@in_virtual_time
async def test_a_question_that_met_a_busy_bot_comes_back_unless_it_is_answered(enter, is_answered):
    async with enter() as room:
        question = await room.say(QUESTION, then=1)
        await room.say("@mochi_bot tell me a joke", BO)
        await room.say("yeast", CY, reply_to=question if is_answered else None, then=600)
        assert room.reason(question) is (AttentionReason.BUSY if is_answered else AttentionReason.JOINED)


@in_virtual_time
async def test_dice_make_no_call_and_fall_alike_for_the_same_input_and_key(enter):
    async def throws(token):
        async with enter(token=token, attention={"judge": "dice", "cooldown": "0s"}) as room:
            room.model.speaks = False
            said = [await room.say(REMARK, Sender(10 + n, "Di"), then=WAITED) for n in range(20)]
            assert not room.model.questions
            found = [room.verdict(message) for message in said]
            assert {verdict.reason for verdict in found} == {AttentionReason.JOINED, AttentionReason.BELOW_THRESHOLD}
            assert len(room.model.requests) == sum(verdict.probability > 0.45 for verdict in found)
            return [verdict.probability for verdict in found]

    assert await throws("one-made-up-key") == await throws("one-made-up-key") != await throws("another-made-up-key")
