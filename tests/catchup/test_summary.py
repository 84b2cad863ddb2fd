"""The summary is made from the same digests as catch-ups and reports."""

import asyncio
import re
from collections import Counter

import pytest

from tests.promises.world import ANA, BO, CHAT, CY, HOUR, MINUTE, POISON, hang_up, in_virtual_time
from tuppence.archive.talk import messages
from tuppence.context.tokens import estimate
from tuppence.core.chat import Place, Sender
from tuppence.models.types import Answer

DAN = Sender(104, "Dan")


def keeps_facts(request):
    """Notes each line that holds "fact", and twelve pieces of news."""
    if not request.tools:
        text = request.steps[0].text
        facts = [f"person [{line}] {words}" for line, words in re.findall(r"^\D*(\d+).*(fact \w+)", text, re.M)]
        news = [f"news [{line}] Somebody said a thing that will not matter by next week." for line in range(1, 13)]
        return Answer("\n".join(facts + news))
    return None


async def start(world, **settings):
    """A stretch holds about 180 messages."""
    world.model.respond = keeps_facts
    world.model.window = 4096
    await world.start(**{"context": {"keep_messages": 20}, "telegram": {"owners": [ANA.id]}} | settings)


def talk(world, numbers, sender=CY):
    with world.db.transaction():
        for number in numbers:
            said = world.messenger.say(sender, f"remark {number} in all", None, Place(CHAT))
            messages.store(world.db, said.message)


async def long_talk(world, rounds, sender=CY):
    for number in range(rounds):
        talk(world, range(150 * number, 150 * number + 150), sender)
        await world.ask()
        await asyncio.sleep(2 * HOUR)


def readings(world, since=0):
    return [call for call in world.model.calls[since:] if "this part of" in call.request.system]


async def remembered(world):
    """What the bot is told once its summary is up to date."""
    await asyncio.sleep(2 * HOUR)
    await world.ask()
    await world.ask()
    return world.model.turns[-1].text


@in_virtual_time
async def test_a_message_is_read_once_for_the_summary_catch_ups_and_reports_together(world):
    await start(world)
    world.say("/report daily")
    commands = ["/catchup", "/report", "/catchup 3d", "/report week", "/catchup 5h"]
    for number in range(20):
        talk(world, range(70 * number, 70 * number + 70))
        world.say(commands[number % 5], (BO, DAN, ANA)[number % 3])
        await world.ask()
        await asyncio.sleep(5 * HOUR)
    read = Counter(re.findall(r"remark (\d+)", "".join(call.text for call in readings(world))))
    assert len(read) == read.total() == 1400
    assert "Summary so far" in world.model.turns[-1].text


@pytest.mark.parametrize("change", ["edit", "/forgetme yes"])
@in_virtual_time
async def test_an_old_fact_survives_a_change_elsewhere_which_costs_one_stretch(world, change):
    await start(world)
    world.say("fact vegan", ANA)
    await long_talk(world, 2)
    his = world.say("fact tuesday", BO)
    await long_talk(world, 12)
    told = await remembered(world)
    assert "fact vegan" in told and "fact tuesday" in told
    assert estimate("".join(line for line in told.splitlines() if "Somebody" in line)) < 550

    before = len(world.model.calls)
    world.edit(his, "fact thursday") if change == "edit" else world.say(change, BO)
    told = await remembered(world)
    assert "fact vegan" in world.model.turns[-2].text  # at once, before anything is read again
    assert "fact vegan" in told and "tuesday" not in told and ("fact thursday" in told) is (change == "edit")
    assert sum("remark" in call.text for call in readings(world, before)) == 1
    assert "tuesday" not in str(world.db.rows("SELECT points FROM digests UNION SELECT points FROM summaries"))


@pytest.mark.parametrize(("share", "stretches"), [(0.02, 3 + 3), (1, 13)])
@in_virtual_time
async def test_erasing_a_regular_is_made_good_as_far_as_one_share_goes(world, share, stretches):
    await start(world)
    await world.ask()
    for _ in range(12):
        world.say("me again", BO)
        talk(world, range(180))
        world.say("/compact")
        await asyncio.sleep(MINUTE)
    await world.start(budget={"per_member_hourly": share})
    before = len(world.model.calls)
    world.say("/forgetme yes", BO)
    await remembered(world)
    read = sum(call.text.count("remark") for call in readings(world, before))
    assert len(readings(world, before)) <= stretches and (read == 12 * 180) is (share == 1)


@in_virtual_time
async def test_of_a_long_backlog_only_the_newest_part_is_ever_read(world):
    await start(world)
    talk(world, range(2000))
    for _ in range(3):
        await remembered(world)
    assert len(readings(world)) == 3 and "remark 1999" in readings(world)[0].text


@in_virtual_time
async def test_points_about_lines_that_the_bot_still_sees_are_left_out(world):
    await start(world)
    world.say("fact old")
    await world.settled()
    talk(world, range(40))
    world.say("fact new")
    await world.ask()
    world.say("/compact")
    told = await remembered(world)
    assert told.count("fact old") == told.count("fact new") == 1 and "remark 0 " not in told


@in_virtual_time
async def test_what_was_reset_never_comes_back_though_a_catch_up_reads_it(world):
    await start(world)
    world.say("fact forgotten")
    await long_talk(world, 2)
    world.say("/reset")
    his = world.say("fact kept", BO)
    world.say("/catchup 7d")
    await asyncio.sleep(MINUTE)
    await long_talk(world, 2)
    world.edit(his, "fact changed")
    told = await remembered(world)
    assert "fact changed" in told and "forgotten" not in told


@in_virtual_time
async def test_a_summary_that_is_too_slow_at_half_price_is_asked_for_again_at_the_full_one(world):
    await start(world)
    world.model.respond = lambda request: hang_up() if request.can_wait else keeps_facts(request)
    world.say("fact vegan")
    await long_talk(world, 2)
    assert "fact vegan" in await remembered(world)
    assert readings(world)[0].request.can_wait


@in_virtual_time
async def test_under_a_small_cap_the_newest_talk_is_still_summarised(world):
    await start(world, budget={"daily": 0.2})
    world.model.window = 131072
    talk(world, range(1500))
    world.say("fact vegan")
    world.say("/compact")
    await asyncio.sleep(MINUTE)
    assert "fact vegan" in readings(world)[-1].text and world.billed < 0.1


@in_virtual_time
async def test_a_text_that_the_provider_refuses_is_kept_from_the_digest(world):
    await start(world)
    world.say("fact vegan")
    world.say(f"oh {POISON}", BO)
    await world.ask()
    world.say("/compact")
    await asyncio.sleep(MINUTE)
    [reading] = readings(world)
    assert "fact vegan" in reading.text and reading.answer


@in_virtual_time
async def test_an_epoch_ends_with_a_message_behind_its_summary_though_that_digest_has_gone_already(world):
    await start(world)
    world.say("hello")
    world.say("hello", DAN)
    world.say("fact secret", BO)
    world.say("/ignoreme", DAN)
    await world.settled()
    talk(world, range(40))
    await world.ask()
    world.say("/compact")
    assert "fact secret" in await remembered(world)
    world.say("/ignoreme off", DAN)
    world.say("/ignoreme", BO)
    await world.ask()
    assert "secret" not in world.model.turns[-1].text


@in_virtual_time
async def test_a_help_desk_makes_no_summary_by_itself(world):
    await start(world, chats=[{"id": CHAT, "mode": "help"}])
    await long_talk(world, 3)
    assert not readings(world)
