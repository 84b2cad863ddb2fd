"""Who is owed an answer, and what they hear when none comes."""

import asyncio

from tests.promises.world import ANA, BO, CHAT, HOUR, MINUTE, TOO_LATE, in_virtual_time, outage
from tuppence.archive.talk import chats
from tuppence.services.inbox import QUESTIONS_AN_ASKER


@in_virtual_time
async def test_a_question_that_telegram_offers_again_is_answered_once(world):
    await world.start()
    asked = world.mention()
    await world.settled()
    world.push(asked)
    await asyncio.sleep(MINUTE)
    assert len(world.posts()) == 1


@in_virtual_time
async def test_questions_that_run_out_within_minutes_of_each_other_share_a_notice(world):
    await world.start()
    world.model.respond = lambda request: outage()
    world.mention()
    await asyncio.sleep(5 * MINUTE)
    world.mention(sender=BO)
    await world.settled()
    assert world.posts() == [f"Ana, Bo\n{TOO_LATE}"]


@in_virtual_time
async def test_a_paused_bot_owes_no_apology_however_long_a_question_has_waited(world):
    await world.start()
    world.model.respond = lambda request: outage()
    world.mention()
    await asyncio.sleep(MINUTE)
    await world.stop()
    chats.set_paused(world.db, CHAT, True)
    await asyncio.sleep(2 * HOUR)
    await world.start()
    await world.settled()
    assert world.column("SELECT reason FROM verdicts") == ["paused"]


@in_virtual_time
async def test_a_flood_of_questions_takes_only_so_much_of_a_turn(world):
    await world.start()
    for number in range(3 * QUESTIONS_AN_ASKER):
        world.mention(f"flood {number}", ANA)
    world.mention("one question", BO)
    await world.settled()
    first = world.model.turns[0].text
    assert "one question" in first and first.count("flood") == QUESTIONS_AN_ASKER
