import asyncio

import pytest

from tests.attention.room import ANA, BO, ECHO, TWO_BOTS, in_virtual_time
from tests.fakes.provider import send
from tests.fakes.telegram import GROUP
from tuppence.archive.work.verdicts import AttentionReason
from tuppence.context.prompts import PROTOCOL
from tuppence.core.chat import Sender

QUESTION = "anyone know why my bread never rises?"
UNHINDERED = {"cooldown": "0s", "max_share": 1}


@pytest.fixture
def kiwi(group):
    bot = group.telegram.add_bot("Kiwi")
    group.env["KIWI"] = bot.token
    (group.folder / "kiwi.md").write_text("You are fond of puns.")
    group.configure(bots=[{"name": "Mochi"}, {"name": "Kiwi", "token_env": "KIWI", "persona": "kiwi.md"}])
    return bot


async def speakers(group, text, **how):
    before = len(group.telegram.posts)
    group.telegram.say(text, **how)
    await group.settled()
    return sorted(post.bot.name for post in group.telegram.posts[before:])


async def test_bots_share_the_archive_and_the_prefix_and_read_each_other(group, kiwi):
    await group.start()
    group.provider.script(send("Try the noodles"), send("Use your noodle"))
    assert await speakers(group, "@mochi_bot lunch?") == ["Mochi"]
    assert await speakers(group, "@kiwi_bot and you?") == ["Kiwi"]
    first, second = group.turns
    assert first.body["tools"] == second.body["tools"]
    assert first.system.partition("Mochi")[0] == second.system.partition("Kiwi")[0] == f"{PROTOCOL}\n\nYou are "
    assert "puns" in second.system and "puns" not in first.system
    assert "Mochi (@mochi_bot, a bot)>: Try the noodles" in second.text
    assert group.rows("SELECT count(*) FROM messages") == [(4,)]


async def test_a_mention_outranks_a_reply_and_a_reply_a_name(group, kiwi):
    await group.start()
    [post] = await group.ask()
    assert await speakers(group, "@kiwi_bot is that so?", reply_to=post) == ["Kiwi"]
    assert await speakers(group, "Kiwi would disagree", reply_to=post) == ["Mochi"]
    assert await speakers(group, "@kiwi_bot @mochi_bot vote") == ["Kiwi", "Mochi"]


async def test_a_name_inside_a_longer_one_calls_only_the_longer(group, kiwi):
    await group.start(bots=[{"name": "小白"}, {"name": "小白兔", "token_env": "KIWI"}])
    assert await speakers(group, "小白兔在吗") == ["Kiwi"]
    assert await speakers(group, "小白在吗") == ["Mochi"]
    assert await speakers(group, "小白和小白兔在吗") == ["Kiwi", "Mochi"]


async def test_a_chat_picks_its_bots_and_only_a_supergroup_has_several(group, kiwi):
    basic = group.telegram.add_chat("basic")
    await group.start(telegram={"chats": [GROUP, basic]}, chats=[{"id": GROUP, "bots": ["Kiwi"]}])
    assert await speakers(group, "@kiwi_bot @mochi_bot vote") == ["Kiwi"]
    assert await speakers(group, "@kiwi_bot @mochi_bot vote", chat=basic) == ["Mochi"]


async def test_our_bots_never_wake_each_other(group, kiwi):
    await group.start(attention={"lull": "0s"})
    group.provider.respond = lambda request: send("@kiwi_bot Kiwi, what do you think?")
    [post] = await group.ask()
    group.telegram.push(kiwi, message=post.message)  # as Telegram does where bots may hear bots
    await group.settled()
    assert len(group.provider.requests) == 1


@in_virtual_time
async def test_a_message_is_judged_once_and_the_hash_picks_one_bot(enter):
    async def takers():
        async with enter(bots=TWO_BOTS, attention=UNHINDERED) as room:
            said = [await room.say(QUESTION, Sender(10 + n, "Di"), then=200) for n in range(12)]
            assert len(room.model.questions) == len(room.model.requests) == 12
            assert [(post.reply_to, post.sender.id) for post in room.posts] == [
                (message.id, room.verdict(message).bot) for message in said
            ]
            return [post.sender.name for post in room.posts]

    assert set(first := await takers()) == {"Mochi", "Kiwi"}
    assert await takers() == first


@in_virtual_time
async def test_there_is_no_second_draw_when_the_bot_is_busy(enter):
    async with enter(bots=TWO_BOTS, attention=UNHINDERED) as room:
        room.model.probability, room.model.answering = 0, 500
        await room.say("@mochi_bot think hard")
        said = [await room.say(QUESTION, Sender(10 + n, "Di"), then=20) for n in range(9)]
        await asyncio.sleep(200)  # The questions come back as open ones.
        mochi, kiwi = (bot.id for bot in room.bots)
        found = {(room.verdict(message).bot, room.reason(message)) for message in said}
        assert found == {(mochi, AttentionReason.BUSY), (kiwi, AttentionReason.BELOW_THRESHOLD)}


@in_virtual_time
async def test_an_open_question_comes_back_to_the_same_bot(enter):
    async with enter(bots=TWO_BOTS) as room:
        room.model.probability = 0
        for n in range(8):
            await room.say(QUESTION, Sender(30 + n, "Ed"), then=200)
        names = [asked.instructions.split()[0] for asked in room.model.questions]
        assert len(names) == 16 and names[::2] == names[1::2]


@in_virtual_time
async def test_a_follow_up_goes_to_the_bot_that_answered(enter):
    async with enter(bots=TWO_BOTS, attention=UNHINDERED) as room:
        for name in ("Mochi", "Kiwi", "Kiwi", "Mochi") * 2:
            await room.say(f"{name}, how do I get to Vienna")
            follow_up = await room.say("and back again")
            assert (room.posts[-1].reply_to, room.posts[-1].sender.name) == (follow_up.id, name)


@in_virtual_time
async def test_a_bot_with_no_chattiness_is_never_drawn(enter):
    async with enter(bots=[TWO_BOTS[0] | {"chattiness": 0}, TWO_BOTS[1]], attention=UNHINDERED) as room:
        await room.murmur(1)
        for n in range(6):
            await room.say(QUESTION, Sender(10 + n, "Di"))
        assert [post.sender.name for post in room.posts] == ["Kiwi"] * 6


@in_virtual_time
async def test_an_exchange_with_a_strange_bot_ends_until_a_member_speaks_to_ours(enter):
    async with enter(bots=TWO_BOTS) as room:
        for _ in range(3):
            for name in ("mochi", "kiwi"):
                last = await room.say(f"@{name}_bot and you?", ECHO)
        assert len(room.posts) == 4 and room.reason(last) is AttentionReason.BOT_LOOP
        for sender in (ANA, ECHO, BO):
            await room.say("@kiwi_bot hello", sender)
        assert len(room.posts) == 7
