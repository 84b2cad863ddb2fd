import pytest

from tests.archive.talk import erase_member
from tests.fakes.provider import call, send
from tests.fakes.telegram import BO, GROUP

LUNCH = {"question": "Lunch?", "options": ["Ramen", "饺子"]}


async def test_a_poll_takes_one_call_and_its_votes_reach_the_next_turn_at_none(group):
    await group.start()
    group.provider.script(call("poll", **LUNCH, multiple=True))
    [poll] = await group.ask("start a poll")
    assert poll.reply_to == group.asked["message_id"] and poll.message["poll"]["allows_multiple_answers"]
    await group.start()
    group.telegram.vote(poll.message, 1, 0)
    group.telegram.vote(poll.message, 1, 3)
    await group.settled()
    assert len(group.provider.requests) == 1
    await group.ask("who won?")
    first, second = group.turns
    assert second.extends(first) and second.last.count("voted") == 1
    assert "[so far: Ramen: 1 / 饺子: 3; 4 voted]" in second.last
    await group.ask("thanks", reply_to=poll)
    assert "voted" not in group.turns[-1].last


async def test_a_members_poll_shows_what_telegram_tells_of_it(group):
    await group.start()
    poll = group.telegram.send_poll("Lunch?", ["Ramen", "Pizza"], sender=BO)
    await group.ask("who is winning?")
    assert "(Ramen / Pizza)] [votes show when someone replies to it]" in group.turns[-1].last
    group.telegram.vote(poll, 2, 1)
    await group.ask("and now?", reply_to=poll)
    assert "(Ramen / Pizza)] [at the last reply to it: Ramen: 2 / Pizza: 1; 3 voted]" in group.turns[-1].last
    group.telegram.vote(poll, 2, 5, close=True)
    await group.ask("and in the end?")
    assert "(Ramen / Pizza)] [closed: Ramen: 2 / Pizza: 5; 7 voted]" in group.turns[-1].last


async def test_votes_do_not_bring_an_erased_poll_back(group):
    await group.start()
    poll = group.telegram.send_poll("Secret?", ["Plum", "Pear"], sender=BO)
    await group.settled()
    await erase_member(group.app.db, GROUP, BO["id"], group.clock())
    group.telegram.vote(poll, 1, 0, close=True)
    await group.ask("well?", reply_to=poll)
    assert "Plum" not in group.turns[-1].text and not group.rows("SELECT 1 FROM polls")


async def test_the_same_poll_twice_in_a_turn_is_posted_once(group):
    await group.start()
    group.provider.script(call("poll", **LUNCH) + call("poll", **LUNCH))
    assert [post.kind for post in await group.ask("start a poll")] == ["poll"]


@pytest.mark.parametrize(
    ("slip", "told"),
    [
        ({"question": " "}, "question"),
        ({"options": ["a", "a ", ""]}, "2 to 12"),
        ({"options": ["a", "b" * 101]}, "100"),
    ],
)
async def test_a_poll_that_telegram_would_refuse_is_explained(group, slip, told):
    await group.start()
    group.provider.script(call("poll", **LUNCH | slip), send("Sorry"))
    assert [post.text for post in await group.ask("start a poll")] == ["Sorry"]
    assert told in group.turns[-1].last and not group.telegram.called("sendPoll")


async def test_a_poll_and_its_reactions_follow_their_group_into_the_supergroup(group):
    old = group.telegram.add_chat("basic")
    group.telegram.chats[old].admins.add(group.bot.id)
    await group.start(telegram={"chats": [old]})
    group.provider.script(call("poll", **LUNCH))
    [poll] = await group.ask("start a poll", chat=old)
    group.telegram.react(poll.message, "👍")
    new = group.telegram.migrate(old)
    group.telegram.vote(poll.message, 2, 0)
    await group.ask("who won?", chat=new)
    assert "Ramen: 2" in group.turns[-1].text
    assert group.rows("SELECT r.chat, m.chat FROM reactions r JOIN messages m ON key = post") == [(new, new)]
