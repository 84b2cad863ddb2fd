"""It listens when told to be quiet, and unasked it never makes a phone ring."""

import pytest

from tests.fakes.provider import send, verdict
from tests.fakes.telegram import ANA, GROUP, person
from tests.stage import eventually
from tuppence.core.chat import DAY, HOUR

BO, ADMIN = person(502, "Bo"), person(503, "Cy")
CHATTY = {"bots": [{"name": "Mochi"}], "attention": {"lull": "0.01s", "cooldown": "0s"}}


@pytest.fixture
async def chatty(group):
    group.provider.respond = lambda request: None if request.tools else verdict(1)
    await group.start(**CHATTY)
    group.telegram.chats[GROUP].admins.add(ADMIN["id"])
    return group


async def judged(group):
    """A newcomer's question to the room, and why it was or was not answered."""
    said = group.telegram.say("anyone know a good dentist?", sender=person(600 + len(group.telegram.posts), "Di"))
    [(reason,)] = await eventually(
        lambda: group.rows("SELECT reason FROM verdicts WHERE message = ?", said["message_id"])
    )
    await group.settled()
    return said, reason


async def hush(group, duration, sender=ANA):
    group.provider.script(send("Understood.", quiet=duration))
    return await group.ask("not a word from you", sender=sender)


async def test_unasked_posts_are_silent_and_answers_are_not(chatty):
    await judged(chatty)
    await chatty.ask()
    assert [post.is_silent for post in chatty.telegram.posts] == [True, False]


async def test_an_unasked_sticker_is_silent_too(chatty):
    chatty.telegram.add_sticker_set("cats", [("😂", b"a cat")])
    await chatty.start(bots=[{"name": "Mochi", "sticker_sets": ["cats"]}])
    chatty.provider.respond = lambda request: send(sticker="s1") if request.tools else verdict(1)
    await judged(chatty)
    assert [(post.kind, post.is_silent) for post in chatty.telegram.posts] == [("sticker", True)]


async def test_it_stops_remarks_and_the_deciders_bill_for_that_long_even_over_a_restart(chatty):
    await hush(chatty, "3h")
    await chatty.start()
    chatty.skip(2 * HOUR)
    said, reason = await judged(chatty)
    assert reason == "hushed" and len(chatty.provider.requests) == 1
    assert len(await chatty.ask(sender=BO)) == 1
    chatty.telegram.say("/why", reply_to=said, sender=BO)
    await chatty.settled()
    assert "Ana" in chatty.telegram.posts[-1].text
    chatty.skip(HOUR + 1)
    assert (await judged(chatty))[1] == "joined"


@pytest.mark.parametrize(("who", "reason"), [(ANA, "joined"), (ADMIN, "joined"), (BO, "hushed")])
async def test_whoever_asked_or_an_admin_can_end_it_in_words(chatty, who, reason):
    await hush(chatty, "3h")
    await hush(chatty, "0", who)
    assert (await judged(chatty))[1] == reason


async def test_resume_ends_it(chatty):
    await hush(chatty, "3h")
    chatty.telegram.say("/resume", sender=ADMIN)
    assert (await judged(chatty))[1] == "joined"


async def test_it_lasts_a_day_at_most_and_no_member_can_keep_it_up(chatty):
    await hush(chatty, "30d")
    chatty.skip(DAY + 1)
    await hush(chatty, "24h")
    assert "only an admin" in chatty.turns[-1].results[-1]
    assert (await judged(chatty))[1] == "joined"


async def test_it_needs_no_words_and_a_wrong_duration_is_explained(chatty):
    chatty.provider.script(send("Ok", quiet="until the quiz ends"), send(quiet="2h"))
    assert await chatty.ask("shush") == []
    assert "such as" in chatty.turns[-1].results[-1] and (await judged(chatty))[1] == "hushed"


async def test_the_wish_is_the_askers_even_if_the_post_replies_to_an_admin(chatty):
    chatty.telegram.say("quiz", sender=ADMIN)
    chatty.provider.respond = lambda request: send("Ok", quiet="3h", reply_to=1) if request.tools else verdict(0)
    await chatty.ask("be quiet for that")
    assert chatty.rows("SELECT member FROM hushes") == [(ANA["id"],)]


async def test_its_own_joining_is_not_judged(chatty):
    chatty.telegram.join(chatty.bot.user, by=ANA)
    await judged(chatty)
    assert len(chatty.rows("SELECT message FROM verdicts")) == 1
