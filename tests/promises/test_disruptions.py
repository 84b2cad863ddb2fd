"""No member holds up others or spends their share by commands, and a full disk only delays an erasure."""

import asyncio
import itertools

import pytest

from tests.promises.world import ANA, BO, CHAT, HOUR, MINUTE, OWNER, calling, in_virtual_time
from tuppence.archive import ledger
from tuppence.config.phrases import phrase
from tuppence.models.types import Result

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
    await world.settled()
    assert spent(world, BO) == 0


@in_virtual_time
async def test_one_who_keeps_interrupting_is_told_and_is_heard_again_after_ten_minutes(world):
    await world.start()
    for _ in range(2):
        world.say("/ignoreme off", BO)
        world.say("hello", BO)
        world.mention()
        await asyncio.sleep(0.9)
        world.say("/ignoreme", BO)
        await world.settled()
    assert sum(phrase("en", "disrupting") in post for post in world.posts()) == 1
    world.say("/ignoreme off", BO)
    assert await world.ask(sender=BO) == [phrase("en", "ignoreme-resting")]
    await asyncio.sleep(10 * MINUTE + 1)
    assert "answer" in (await world.ask(sender=BO))[0]


@in_virtual_time
async def test_an_erasure_that_meets_a_full_disk_is_finished_later_and_takes_nothing_newer(world, monkeypatch):
    monkeypatch.setattr("tuppence.archive.erasing.erasure.TRANSACTION", 0)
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


@in_virtual_time
async def test_messages_that_keep_expiring_cost_few_new_summaries(world):
    async def timer(chat):
        return 4 * HOUR

    world.messenger.auto_delete_timer = timer
    await world.start(context={"keep_messages": 4})
    world.say("first")
    await asyncio.sleep(1)
    for number in range(48):  # for eight hours
        world.say(f"remark {number}.", BO)
        await world.ask()
        await asyncio.sleep(10 * MINUTE)
    assert world.column("SELECT min(date) FROM messages")[0] > world.clock() - 4 * HOUR - MINUTE
    from_scratch = [call for call in world.model.calls if not call.request.tools and "They talked." not in call.text]
    assert 2 <= len(from_scratch) <= 6
