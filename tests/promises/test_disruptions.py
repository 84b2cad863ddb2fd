"""No member holds up others or spends their share by commands, and a full disk only delays an erasure."""

import asyncio
import itertools
from dataclasses import replace

import pytest

from tests.promises.world import ANA, BO, CHAT, CY, DAY, HOUR, MINUTE, OWNER, POISON, calling, in_virtual_time
from tuppence.archive import ledger
from tuppence.archive.erasing import purging
from tuppence.config.phrases import phrase
from tuppence.core.messenger import TimerChanged
from tuppence.models.types import Answer, Result

NUISANCES = {
    "erasing": ["some talk", "/forgetme yes"],
    "asking and erasing": ["@mochi_bot hi", "/forgetme yes"],
    "hiding": ["/ignoreme off", "some talk", "/ignoreme"],
    "pins": ["/remember a thing", "@mochi_bot hi", "/remember remove all"],
    "dropping": ["some talk", "/drop"],
}


async def pester(world, lines):
    """Bo says all but the last line, and the last a moment later, every three seconds."""
    while True:
        said = [world.say(line, BO) for line in lines[:-1]]
        await asyncio.sleep(2.9)
        world.say(lines[-1], BO, reply_to=said[-1].message.id)
        await asyncio.sleep(0.1)


def answered_at(world, question):
    posts = world.messenger.attempts
    return [post.at for post in posts if post.reply_to == question.message.id and "answer" in post.text]


def spent(world, member):
    return ledger.spent_by_member(world.db, member.id, 0)


@pytest.mark.parametrize("nuisance", NUISANCES)
@pytest.mark.parametrize("looks_up", [False, True])
@in_virtual_time
async def test_commands_every_three_seconds_hold_nobody_up(world, nuisance, looks_up):
    def look_up_first(request):
        return None if isinstance(request.steps[-1], Result) or not request.tools else calling("history", query="x")

    world.model.latency = 5
    if looks_up:
        world.model.respond = look_up_first
    await world.start()
    pestering = asyncio.create_task(pester(world, NUISANCES[nuisance]))
    for _ in range(4):
        await asyncio.sleep(1)
        asked = world.clock()
        question = world.mention("lunch?")
        await asyncio.sleep(59)
        [answered] = answered_at(world, question)
        assert answered - asked < (31 if looks_up else 21)
    pestering.cancel()


@in_virtual_time
async def test_an_answer_that_is_written_goes_out_but_not_to_one_who_was_erased(world):
    await world.start()
    world.say("my secret", BO)
    question = world.mention("lunch?")
    await asyncio.sleep(0.9)
    world.say("/forgetme yes", BO)
    await world.settled()
    assert answered_at(world, question) and len(world.model.calls) == 1
    assert not world.column("SELECT 1 FROM steps")
    question = world.mention("dinner?")
    await asyncio.sleep(0.9)
    world.say("/forgetme yes", ANA)
    await world.settled()
    assert len(world.model.calls) == 2 and not answered_at(world, question)


@in_virtual_time
async def test_the_member_who_ends_an_epoch_pays_for_the_lost_cache(world):
    await world.start()
    for number in range(20):
        world.say(f"remark {number} " * 20, ANA)
    world.say("hello", BO)
    await world.ask()
    before = spent(world, ANA)
    world.say("/ignoreme", BO)
    await world.ask()
    assert spent(world, BO) > world.model.calls[-1].dollars / 2
    assert spent(world, ANA) - before < world.model.calls[-1].dollars / 2


@in_virtual_time
async def test_a_command_costs_nothing_when_the_cache_has_expired(world):
    await world.start()
    world.say("hello " * 200, BO)
    await world.ask()
    await asyncio.sleep(2 * HOUR)
    world.say("/ignoreme", BO)
    await world.ask()
    assert spent(world, BO) == 0


@pytest.mark.parametrize("ends_sooner", [False, True])
@in_virtual_time
async def test_an_edit_costs_the_cache_only_if_the_epoch_ends_for_it(world, ends_sooner):
    await world.start()
    his = world.say("hello " * 200, BO)
    await world.ask()
    world.edit(his, "bye")
    if ends_sooner:
        await compact(world)
    for _ in range(2):
        await asyncio.sleep(31 * MINUTE)
        await world.ask()
    assert (spent(world, BO) == 0) is ends_sooner


@in_virtual_time
async def test_edits_have_the_archive_rewritten_twice_an_hour_at_most(world, monkeypatch):
    purge, times = purging.purge, []
    await world.start()
    await asyncio.sleep(1)
    monkeypatch.setattr(purging, "purge", lambda db: times.append(world.clock()) or purge(db))
    his = world.say("hello", BO)
    for number in range(55):
        await asyncio.sleep(MINUTE)
        world.edit(his, f"edit {number}")
    assert len(times) == 2


@in_virtual_time
async def test_an_admins_moderating_costs_nobody_their_share(world):
    await world.start(telegram={"owners": [CY.id]})
    spam = world.say("spam " * 400, BO)
    world.say("remark " * 400)
    await world.ask()
    before = spent(world, ANA)
    world.say("/drop", CY, reply_to=spam.message.id)
    await world.ask()
    assert spent(world, ANA) - before < world.model.calls[-1].dollars / 2
    assert spent(world, BO) == spent(world, CY) == 0


async def a_week_of_talk(world, **settings):
    """Returns what Bo said. A model makes one point of each stretch."""
    world.model.respond = lambda request: Answer("news [1] They talked.") if "decided" in request.system else None
    await world.start(**settings)
    said = [world.say(f"remark {number} " * 20, (CY, BO)[number % 2]) for number in range(60)]
    await world.settled()
    return said[1::2]


async def catch_up(world):
    """What Ana pays for it."""
    before = spent(world, ANA)
    world.say("/catchup 7d")
    await asyncio.sleep(MINUTE)
    assert "They talked." in world.posts()[-1]
    return spent(world, ANA) - before


async def compact(world):
    world.say("/compact", replace(CY, id=OWNER))
    await asyncio.sleep(MINUTE)


@pytest.mark.parametrize("nuisance", ["hiding", "editing", "dropping"])
@in_virtual_time
async def test_the_member_who_spoils_a_digest_pays_for_the_next_reading(world, nuisance):
    his = await a_week_of_talk(world)
    first = await catch_up(world)
    for number in range(4):
        match nuisance:
            case "hiding":
                world.say("/ignoreme off" if number % 2 else "/ignoreme", BO)
            case "editing":
                world.edit(his[5], f"no, {number}")
            case "dropping":
                world.say("/drop", BO, reply_to=his[number].message.id)
        before = spent(world, BO)
        assert await catch_up(world) < first / 10
        assert spent(world, BO) - before > 0.9 * world.model.calls[-1].dollars
    assert spent(world, ANA) + spent(world, BO) == pytest.approx(world.billed)


@in_virtual_time
async def test_a_member_pays_for_the_part_of_a_summary_that_is_written_again_and_for_no_later_one(world):
    his = await a_week_of_talk(world)
    await compact(world)
    assert spent(world, BO) == 0
    world.edit(his[0], "something else")
    for _ in range(59):
        world.say("more")
    await compact(world)
    assert spent(world, BO) == pytest.approx(world.model.calls[-1].dollars / 2, rel=0.05)
    before = spent(world, BO)
    world.say("and more")
    await compact(world)
    assert spent(world, BO) == before


@in_virtual_time
async def test_past_their_share_a_member_stays_hidden_until_it_recovers(world):
    await a_week_of_talk(world, budget={"per_member_hourly": 0.1})
    await catch_up(world)
    for _ in range(20):
        for command in "/ignoreme", "/ignoreme off":
            world.say(command, BO)
            await catch_up(world)
    assert 0.1 < spent(world, BO) < 0.13 and world.billed < 0.15
    assert world.posts()[-2] == phrase("en", "ignoreme-resting")
    assert await world.ask(sender=BO) == []
    await asyncio.sleep(HOUR)
    assert "answer" in (await world.ask(sender=BO))[0]


@in_virtual_time
async def test_past_their_share_a_members_edit_of_a_summarised_message_hides_them(world):
    his = await a_week_of_talk(world, budget={"per_member_hourly": 0.01})
    for number in range(8):
        await compact(world)
        world.edit(his[0], f"edit {number}")
    assert sum(not call.request.tools for call in world.model.calls) <= 4
    assert phrase("en", "disrupting") in world.posts()


@in_virtual_time
async def test_past_their_share_a_member_may_still_mend_a_question(world):
    await world.start(budget={"per_member_hourly": 1e-6, "per_turn": 1})
    question = world.mention("lnuch?", BO)
    await world.settled()
    world.edit(question, "lunch?")
    assert await world.ask(sender=BO) == [phrase("en", "capped-member")]


@pytest.mark.parametrize("hidden_by", ["/ignore", "/ignoreme"])
@in_virtual_time
async def test_the_edits_of_a_hidden_member_discard_nothing(world, hidden_by):
    his = await a_week_of_talk(world)
    world.say(hidden_by, BO if hidden_by == "/ignoreme" else replace(CY, id=OWNER), reply_to=his[0].message.id)
    await compact(world)
    await catch_up(world)
    await world.ask()
    before = len(world.model.calls)
    for number in range(3):
        world.edit(his[5], f"edit {number}")
        await asyncio.sleep(HOUR + MINUTE)
    assert world.column("SELECT count(*) FROM digests") == [1]
    assert len(world.model.calls) == before and world.column("SELECT epoch FROM conversations") == [1]


@in_virtual_time
async def test_one_who_keeps_interrupting_pays_for_those_turns_and_is_told_that_they_are_hidden(world):
    def look_up_first(request):
        return None if isinstance(request.steps[-1], Result) else calling("history", query="x")

    world.model.respond = look_up_first
    await world.start()
    for _ in range(2):
        world.say("/ignoreme off", BO)
        world.say("hello", BO)
        before, calls = spent(world, ANA), len(world.model.calls)
        world.mention()
        await asyncio.sleep(0.5)
        world.say("/ignoreme", BO)
        await world.settled()
        assert len(world.model.calls) == calls + 3
        assert spent(world, ANA) - before <= sum(call.dollars for call in world.model.calls[-2:]) + 1e-9
    assert world.posts().count(phrase("en", "disrupting")) == 1


@in_virtual_time
async def test_the_member_who_makes_a_task_start_again_pays_for_its_first_try(world):
    def respond(request):
        is_task = "background task" in request.system[:80]
        if isinstance(request.steps[-1], Result):
            return Answer("Found.") if is_task else None
        return calling("history", query="walrus") if is_task else calling("task", goal="look")

    world.model.respond = respond
    await world.start(defaults={"tools": ["history", "task"]})
    his = world.say("a walrus", BO)
    world.mention()
    while len(tries := [call for call in world.model.calls if "background task" in call.text[:80]]) < 2:
        await asyncio.sleep(0.1)
    world.edit(his, "no walrus")
    await asyncio.sleep(MINUTE)
    assert "Found." in world.posts()
    assert spent(world, ANA) == pytest.approx(world.billed - sum(call.dollars for call in tries))


@in_virtual_time
async def test_refused_words_before_each_question_cost_their_author_and_not_the_asker(world):
    await world.start(budget={"per_member_hourly": 0.05})
    world.say("remark " * 400, CY)
    await world.ask()
    before, calls = spent(world, ANA), len(world.model.calls)
    for number in range(30):
        world.say(f"{POISON} {number}", BO)
        assert "answer" in (await world.ask())[-1]
        if phrase("en", "disrupting") in world.posts():
            break
    answers = [call.dollars for call in world.model.calls[calls:] if call.request.tools]
    assert spent(world, ANA) - before < sum(answers) / 3 and 0.05 <= spent(world, BO) < 0.07
    calls = len(world.model.calls)
    world.say(POISON, BO)
    await world.ask()
    assert len(world.model.calls) == calls + 1


@in_virtual_time
async def test_an_erasure_that_meets_a_full_disk_is_finished_later_and_takes_nothing_newer(world, monkeypatch):
    monkeypatch.setattr("tuppence.services.privacy.forgetting.TRANSACTION", 0)
    monkeypatch.setattr("tuppence.archive.erasing.erasure.STEP_MESSAGES", 1)
    monkeypatch.setattr("tuppence.services.privacy.eraser.RETRY_PAUSE", 5 * MINUTE)
    await world.start()
    for _ in range(50):
        world.say("my secret", BO)
    world.say("/remember an old pin", BO)
    world.say("/forgetme yes", BO)
    for _ in itertools.takewhile(lambda _: not world.column("SELECT 1 FROM erasures"), range(1000)):
        await asyncio.sleep(0.002)
    world.fill_disk()
    await asyncio.sleep(MINUTE)
    world.fill_disk(False)
    world.say("/remember a new pin", BO)
    await world.ask("a new question", BO)
    assert "my secret" in world.column("SELECT text FROM messages")
    assert "my secret" not in world.model.calls[-1].text and "a new pin" in world.model.calls[-1].text
    assert "an old pin" not in world.model.calls[-1].text
    await asyncio.sleep(5 * MINUTE)
    assert world.posts(CHAT)[-1].startswith("Erased.")
    assert sum("erasure was held up" in post for post in world.posts(OWNER)) == 1
    assert world.column("SELECT text FROM pins") == ["a new pin"]
    kept = ["/remember a new pin", "@mochi_bot a new question"]
    assert world.column("SELECT text FROM messages WHERE sender = ?", BO.id) == kept


@in_virtual_time
async def test_one_members_commands_leave_answers_for_the_others(world):
    await world.start()
    for _ in range(30):
        world.say("/status", BO)
    world.say("/remember I like tea", ANA)
    await world.settled()
    assert world.posts()[-1] == phrase("en", "remember-kept")


@pytest.mark.parametrize("kept", [4, 300])
@in_virtual_time
async def test_messages_that_keep_expiring_cost_few_epochs_and_summaries(world, kept):
    await world.start(context={"keep_messages": kept, "span": 100_000})
    world.say("first")
    await asyncio.sleep(1)
    world.push(TimerChanged(CHAT, DAY))
    for number in range(56):  # for two days
        world.say(f"remark {number}.", BO)
        await world.ask()
        assert f"remark {number - 29}." not in world.model.turns[-1].text
        await asyncio.sleep(50 * MINUTE)
    assert world.column("SELECT min(date) FROM messages WHERE id > 1")[0] > world.clock() - DAY - MINUTE
    turns = world.model.turns
    assert sum(not later.extends(earlier) for earlier, later in itertools.pairwise(turns)) <= 4
    assert len(world.model.calls) - len(turns) <= 4
