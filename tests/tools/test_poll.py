import pytest

from tests.archive.talk import erase_member
from tests.fakes.provider import call, send
from tests.fakes.telegram import BO, CY, GROUP, person
from tests.stage import bytes_in

LUNCH = {"question": "Lunch?", "options": ["Ramen", "饺子"]}
ZELDA = person(50, "Zelda")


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
        ({"closes": "after lunch"}, "closes"),
        ({"closes": "9 weeks"}, "30 days"),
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


async def named_poll(group):
    """Zelda says nothing in the chat, and only votes."""
    await group.start()
    group.provider.script(call("poll", **LUNCH, named=True))
    [poll] = await group.ask("who is coming?")
    for voter, option in ((ZELDA, 0), (BO, 1), (BO, 0), (CY, 1)):
        group.telegram.answer_poll(poll, option, sender=voter)
    await group.ask("well?")
    return poll


async def test_the_model_reads_who_voted_for_what(group):
    poll = await named_poll(group)
    assert "[so far: Ramen: 2 / 饺子: 1; 3 voted] [for Ramen: Zelda, Bo] [for 饺子: Cy]" in group.turns[-1].last
    group.telegram.answer_poll(poll, sender=CY)
    group.telegram.vote(poll.message, 2, 0, close=True)
    await group.ask("and now?")
    assert "[closed: Ramen: 2 / 饺子: 0; 2 voted] [for Ramen: Zelda, Bo]\n" in group.turns[-1].last
    assert group.turns[-1].extends(group.turns[-2])


async def test_a_hidden_voter_is_counted_and_not_named(group):
    poll = await named_poll(group)
    group.telegram.say("/ignoreme", sender=ZELDA)
    group.telegram.answer_poll(poll, 1, sender=ZELDA)
    await group.ask("and now?")
    assert "Zelda" not in group.turns[-1].text and "饺子: 2; 3 voted" in group.turns[-1].text
    group.telegram.say("/ignoreme off", sender=ZELDA)
    await group.ask("and now?")
    assert "[for 饺子: Zelda, Cy]" in group.turns[-1].text


@pytest.mark.parametrize("chat", [GROUP, None])
async def test_an_erased_voter_leaves_no_trace_even_if_they_took_their_vote_back(group, chat):
    poll = await named_poll(group)
    if chat:
        group.telegram.answer_poll(poll, sender=ZELDA)
    await group.settled()
    await erase_member(group.app.db, chat, ZELDA["id"], group.clock())
    assert b"Zelda" not in bytes_in(group.folder / "data")
    await group.ask("and now?")
    assert "Zelda" not in group.turns[-1].text and "[for Ramen: Bo]" in group.turns[-1].text


async def test_a_poll_closes_after_a_while_or_at_a_local_time(group):
    group.skipped = 1_799_536_200 - group.clock()  # Saturday 9 January 2027, 23:10 UTC
    await group.start(defaults={"timezone": "Asia/Shanghai"})
    for closes, hours in (("2h", 2), ("2027-01-10 10:10", 3)):
        group.provider.script(call("poll", **LUNCH, closes=closes))
        [poll] = await group.ask("start a poll")
        assert poll.message["poll"]["close_date"] == pytest.approx(1_799_536_200 + hours * 3600, abs=60)
        assert poll.message["poll"]["is_anonymous"]
