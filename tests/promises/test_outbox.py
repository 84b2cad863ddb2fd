"""What takes minutes, or needs two things to meet at one moment, in virtual time."""

import asyncio

import pytest

from tests.promises.world import BO, CHAT, CHATS, HOUR, MINUTE, MOCHI, OWNER, TOO_LATE, calling, in_virtual_time
from tuppence.archive.talk import chats
from tuppence.archive.work import verdicts
from tuppence.archive.work.posts import Post
from tuppence.archive.work.verdicts import AttentionReason, AttentionVerdict
from tuppence.core.chat import ConversationId, Place
from tuppence.core.messenger import Migrated, Text, TryLater
from tuppence.models.types import Answer
from tuppence.services.privacy import forgetting

OLD = -42
HERE = ConversationId(MOCHI.id, CHAT)


def most_within(seconds, attempts):
    times = [attempt.at for attempt in attempts]
    return max(sum(start <= at < start + seconds - 0.001 for at in times) for start in times)


@in_virtual_time
async def test_posts_are_paced_in_order_and_a_busy_chat_holds_up_no_other(world):
    await world.start(telegram={"chats": CHATS[:2]})
    for number in range(50):
        world.app.outbox.notify(f"key {number}", ConversationId(MOCHI.id, CHAT), str(number))
    await asyncio.sleep(30)
    world.mention(chat=CHATS[1])
    await asyncio.sleep(2)
    assert len(world.posts(CHATS[1])) == 1
    await world.settled()
    assert world.posts() == [str(number) for number in range(50)]
    busy = [attempt for attempt in world.messenger.attempts if attempt.chat == CHAT]
    assert (most_within(1, busy), most_within(60, busy)) == (1, 20)


@in_virtual_time
async def test_a_bot_posts_thirty_times_a_second_at_most(world):
    await world.start()
    for user in range(1, 101):
        world.app.outbox.notify(f"key {user}", ConversationId(MOCHI.id, user), "hello")
    await world.settled()
    assert (len(world.messenger.attempts), most_within(1, world.messenger.attempts)) == (100, 30)


@in_virtual_time
async def test_a_429_is_obeyed_in_its_own_chat_only(world):
    await world.start(telegram={"chats": CHATS[:2]})
    world.messenger.faults[CHAT].append(TryLater("429", 90))
    world.mention()
    await asyncio.sleep(5)
    world.mention(chat=CHATS[1])
    await world.settled()
    refused, other, retried = world.messenger.attempts
    assert other.at - refused.at < 7 and retried.at - refused.at >= 90
    assert retried.text == refused.text and len(world.model.calls) == 2


@in_virtual_time
async def test_a_post_outlasts_an_outage_and_a_crash_with_no_new_call(world):
    await world.start()
    world.messenger.faults[CHAT] += [TryLater("cannot reach Telegram")] * 30
    world.mention()
    await asyncio.sleep(10 * MINUTE)
    assert len(world.messenger.attempts) < 20
    await world.crash()
    await world.start()
    await world.settled()
    assert world.posts() == ["main answer 1."] and len(world.model.calls) == 1


@in_virtual_time
async def test_a_post_that_waited_through_long_downtime_is_dropped(world):
    await world.start()
    world.messenger.faults[CHAT].append(TryLater("429", 30))
    world.mention()
    await asyncio.sleep(5)
    await world.crash()
    await asyncio.sleep(2 * HOUR)
    await world.start()
    await world.settled()
    assert world.posts() == [TOO_LATE] and len(world.model.calls) == 1


@in_virtual_time
async def test_a_pause_stops_a_post_that_is_waiting(world):
    await world.start()
    world.messenger.faults[CHAT].append(TryLater("429", 30))
    world.mention()
    await asyncio.sleep(29)
    chats.set_paused(world.db, CHAT, True)
    await world.settled()
    assert not world.posts() and len(world.model.calls) == 1


@pytest.mark.parametrize("obstacle", ["pause", "lateness"])
@in_virtual_time
async def test_an_invitation_that_could_lead_to_no_post_is_not_paid_for(world, obstacle):
    await world.start()
    remark = world.say("anyone?")
    world.model.latency = 100
    world.mention()
    await asyncio.sleep(1 if obstacle == "lateness" else 90)
    verdicts.put(world.db, AttentionVerdict(CHAT, remark.message.id, MOCHI.id, world.clock(), AttentionReason.JOINED))
    world.app.inbox.invite(ConversationId(MOCHI.id, CHAT), remark.message.id)
    chats.set_paused(world.db, CHAT, obstacle == "pause")
    await world.settled()
    assert len(world.model.calls) == 1
    assert verdicts.on(world.db, CHAT, remark.message.id)[0].reason is AttentionReason.BUSY


@in_virtual_time
async def test_a_clean_stop_waits_for_the_post_that_is_on_its_way(world):
    await world.start()
    world.model.faults.append(calling("send", text="Yes", react="👍"))
    world.mention()
    await asyncio.sleep(1.05)
    await world.stop()
    assert world.column("SELECT state FROM outbox") == ["delivered", "queued"]
    await world.start()
    await world.settled()
    assert len(world.messenger.attempts) == 2 and len(world.model.calls) == 1


@pytest.mark.parametrize("moment", [0.5, 1.05, 1.15, 3], ids=["thinking", "sending", "refused", "waiting"])
@in_virtual_time
async def test_a_migration_at_any_moment_of_a_send_leads_to_one_post(world, moment):
    await world.start(telegram={"chats": [OLD]})
    world.messenger.faults[OLD] += [TryLater("429", 10) if moment == 3 else Migrated(OLD, CHAT)] * 5
    world.mention(chat=OLD)
    await asyncio.sleep(moment)
    world.push(Migrated(OLD, CHAT))
    await world.settled()
    assert len(world.posts(CHAT)) == 1 and not world.posts(OLD)


@in_virtual_time
async def test_what_was_said_just_before_a_migration_is_kept_when_it_is_heard_after_it(world):
    await world.start(telegram={"chats": [OLD]})
    world.messenger.faults[OLD].append(Migrated(OLD, CHAT))
    first = world.mention("first", chat=OLD)
    late = world.messenger.say(BO, "@mochi_bot and one more thing", place=Place(OLD))
    await world.settled()
    world.push(first)
    world.push(late)
    await world.settled()
    assert len(world.posts(CHAT)) == 2 and "one more thing" in world.model.calls[-1].text


@pytest.mark.parametrize("fault", [None, TryLater("429", 1)])
@in_virtual_time
async def test_a_disk_that_fills_during_a_send_neither_repeats_nor_loses_it(world, fault):
    await world.start()
    world.messenger.faults[CHAT].append(fault)
    world.mention()
    await asyncio.sleep(1.05)
    world.fill_disk()
    await asyncio.sleep(MINUTE)
    world.fill_disk(False)
    await world.settled()
    assert world.posts() == ["main answer 1."] and len(world.model.calls) == 1


@in_virtual_time
async def test_an_alert_waits_out_a_full_disk(world):
    await world.start()
    world.app.alerts.tell("once", "alert-mended")
    world.fill_disk()
    await asyncio.sleep(MINUTE)
    world.fill_disk(False)
    await world.settled()
    assert len(world.posts(OWNER)) == 1


@in_virtual_time
async def test_a_full_disk_does_not_keep_it_from_stopping(world):
    await world.start()
    world.mention()
    await asyncio.sleep(0.5)
    world.fill_disk()
    async with asyncio.timeout(MINUTE):
        await world.stop()
    world.fill_disk(False)
    await world.start()
    await world.settled()
    assert len(world.posts()) == 1


@in_virtual_time
async def test_an_edit_that_adds_a_mention_is_answered_once(world):
    await world.start(bots=[{"name": "Mochi", "chattiness": 0.01}])
    remark = world.say("lunch")
    for text in ("@mochi_bot lunch", "@mochi_bot lunch?"):
        await asyncio.sleep(1)
        world.edit(remark, text)
        await asyncio.sleep(5 * MINUTE)
    assert len(world.posts()) == 1


@pytest.mark.parametrize("at_first", [Answer("pass"), calling("send", text="Rayleigh")], ids=["passed", "spoke"])
@in_virtual_time
async def test_a_remark_that_the_bot_woke_for_has_one_answer_after_an_edit_addresses_it(world, at_first):
    await world.start(bots=[{"name": "Mochi", "chattiness": 1}])
    world.model.faults.append(at_first)
    remark = world.say("does anyone know why the sky is blue?")
    await asyncio.sleep(MINUTE)
    assert len(world.model.calls) == 1
    world.edit(remark, "@mochi_bot why is the sky blue?")
    await world.settled()
    assert len(world.posts()) == 1


@in_virtual_time
async def test_twelve_quick_commands_are_each_answered_in_turn(world):
    await world.start()
    asked = [world.say("/lore").message.id for _ in range(12)]
    await asyncio.sleep(15)
    assert [attempt.reply_to for attempt in world.messenger.attempts] == asked


@in_virtual_time
async def test_a_flood_of_commands_holds_up_no_answer_and_comes_to_an_end(world):
    await world.start()
    for _ in range(90):
        world.say("/help", sender=BO)
    await asyncio.sleep(30)
    world.mention()
    status = world.say("/status")
    await asyncio.sleep(3)
    assert "main answer 1." in world.posts()
    await world.crash()
    await world.start()
    await world.settled()
    assert len(world.posts()) < 25 and world.messenger.attempts[-1].reply_to == status.message.id


@in_virtual_time
async def test_a_post_that_a_crash_interrupts_counts_as_the_answer(world):
    await world.start()
    world.messenger.latency = 10
    world.mention()
    await asyncio.sleep(15)
    await world.crash()
    await world.start()
    await world.settled()
    assert world.posts() == ["main answer 1."] and len(world.model.calls) == 1
    assert world.column("SELECT state FROM outbox") == ["unknown"]


@in_virtual_time
async def test_the_intent_is_on_the_disk_before_a_post_leaves(world):
    await world.start()
    synced = []

    async def sync():
        synced.append((world.column("SELECT state FROM outbox"), len(world.messenger.attempts)))

    world.db.sync = sync
    world.app.outbox.notify("key", HERE, "hello")
    await world.settled()
    assert (["sending"], 0) in synced


@in_virtual_time
async def test_a_key_is_posted_once_and_a_notices_words_are_not_archived(world):
    await world.start()
    for _ in range(2):
        world.app.outbox.notify("key", HERE, "Bo cannot eat sesame")
        await world.settled()
    assert len(world.posts()) == 1 and world.column("SELECT text FROM messages") == [""]


@in_virtual_time
async def test_an_answer_that_is_erased_while_it_waits_is_not_posted(world):
    await world.start()
    world.messenger.faults[CHAT].append(TryLater("429", 30))
    world.mention(sender=BO)
    await asyncio.sleep(5)
    forgetting.forget_member(world.db, CHAT, BO.id, world.clock())
    await asyncio.sleep(MINUTE)
    assert not world.posts()


@in_virtual_time
async def test_only_a_notice_goes_to_a_chat_that_is_not_served(world):
    await world.start()
    for notice in (False, True):
        world.app.outbox.notify(str(notice), HERE._replace(chat=CHATS[1]), str(notice), notice=notice)
    await world.settled()
    assert world.posts(CHATS[1]) == ["True"]


@pytest.mark.parametrize("is_wanted", [False, True])
@in_virtual_time
async def test_a_post_that_is_no_longer_wanted_is_dropped_whole_or_finished(world, is_wanted):
    await world.start()
    post = Post("key", HERE, [Text("one"), Text("two")], world.clock() + HOUR)
    world.app.outbox.enqueue(post)
    await world.app.outbox.deliver(post, lambda: is_wanted and not world.posts())
    assert world.posts() == (["one", "two"] if is_wanted else [])


@in_virtual_time
async def test_a_post_that_outlasts_a_pause_comes_when_it_ends(world):
    await world.start()
    await world.ask()
    chats.set_paused(world.db, CHAT, True)
    world.app.outbox.notify("key", HERE, "tea", notice=False, outlasts_pause=True)
    await asyncio.sleep(30 * HOUR)
    assert "tea" not in world.posts()
    chats.set_paused(world.db, CHAT, False)
    world.app.outbox.end_pause(CHAT)
    await world.settled()
    assert world.posts()[-1] == "tea"
