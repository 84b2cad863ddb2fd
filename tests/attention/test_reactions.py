import asyncio

import pytest

from tests.archive.talk import erase_member
from tests.attention.room import ANA, BO, CY, in_virtual_time
from tests.attention.test_manners import newcomer
from tests.fakes import telegram as fake
from tuppence.archive.work.verdicts import AttentionReason
from tuppence.core.chat import DAY, HOUR
from tuppence.core.messenger import Reacted


async def why(group, post):
    group.telegram.say("/why", reply_to=post)
    await group.settled()
    return group.telegram.posts[-1].text


async def test_reactions_to_its_posts_are_counted_at_no_call_and_go_with_their_member(group):
    group.telegram.chats[fake.GROUP].admins.add(group.bot.id)
    await group.start()
    [post] = await group.ask()
    group.telegram.react(group.asked, "🔥", sender=fake.BO)
    group.telegram.react(post.message, "👎")
    for member in fake.ANA, fake.BO:
        group.telegram.react(post.message, "👍", sender=member)
    group.telegram.react(post.message, "🤣", sender=fake.CY)  # Cy has never written a word.
    assert (await why(group, post)).endswith("Reactions: 👍 2, 🤣 1.")
    assert len(group.provider.requests) == 1
    await erase_member(group.app.db, fake.GROUP, fake.CY["id"], group.clock())
    group.telegram.react(post.message, sender=fake.BO)
    assert (await why(group, post)).endswith("Reactions: 👍 1.")
    assert group.rows("SELECT member FROM reactions") == [(fake.ANA["id"],)]


async def react(room, post, member, *emoji):
    reacted = Reacted(post.chat, post.id, member.id, int(room.clock()), frozenset(emoji))
    await room.app.intake.receive(room.bots[0], [reacted])


async def speaks_after(room, seconds):
    await room.murmur(40, then=seconds)
    return room.reason(await newcomer(room))


@pytest.mark.parametrize(("members", "hours"), [([ANA], 1), ([ANA, BO], 3), ([ANA, BO, CY], 8)])
@in_virtual_time
async def test_thumbs_down_space_out_its_remarks_for_a_day(enter, members, hours):
    async with enter() as room:
        await newcomer(room)
        for member in members:
            await react(room, room.posts[0], member, "👎")
        assert await speaks_after(room, hours * HOUR - 100) is AttentionReason.UNWELCOME
        await room.say("@mochi_bot hello")
        assert len(room.posts) == 2
        assert await speaks_after(room, 200) is AttentionReason.JOINED
        assert await speaks_after(room, 600) is AttentionReason.UNWELCOME
        assert await speaks_after(room, DAY) is AttentionReason.JOINED
        assert await speaks_after(room, 600) is AttentionReason.JOINED


@in_virtual_time
async def test_a_thumbs_down_on_an_answer_or_an_old_remark_or_taken_back_changes_nothing(enter):
    async with enter() as room:
        await newcomer(room)
        await react(room, room.posts[0], ANA, "👎")
        await asyncio.sleep(DAY + 60)
        await react(room, room.posts[0], ANA)
        await react(room, room.posts[0], ANA, "👎")
        await speaks_after(room, 0)
        await react(room, room.posts[1], BO, "👎")
        await react(room, room.posts[1], BO, "👍")
        await room.say("@mochi_bot hello")
        await react(room, room.posts[2], CY, "👎")
        assert await speaks_after(room, 600) is AttentionReason.JOINED
