"""Summaries and epochs go when something that they hold has gone, and only then."""

import pytest

from tests.fakes.provider import say
from tests.fakes.telegram import ANA, BO, CY

DAY = 86400


def summary_requests(group):
    return [request for request in group.provider.requests if not request.tools]


async def command(group, text, **how):
    group.telegram.say(text, **how)
    await group.settled()


@pytest.fixture
async def forum(group):
    """Two topics, each with a summary and an open epoch. Ana speaks in the first, Bo in the second."""
    chat = group.telegram.add_chat("forum")
    topics = [group.telegram.add_topic(chat), group.telegram.add_topic(chat)]
    await group.start(telegram={"chats": [chat], "owners": [ANA["id"], BO["id"]]})
    places = [{"chat": chat, "topic": topic, "sender": who} for topic, who in zip(topics, (ANA, BO), strict=True)]
    for place in places:
        await group.ask(**place)
        await command(group, "/compact", **place)
        await group.ask(**place)
    return places


def stored(group):
    return group.rows("SELECT topic, epoch, (SELECT points FROM digests WHERE topic = c.topic) FROM conversations c")


async def test_hiding_nothing_and_erasing_nothing_change_nothing(group, forum):
    before = stored(group)
    assert all(summary for *_, summary in before)
    await command(group, "/ignoreme", **forum[0] | {"sender": CY})
    await command(group, "/forgetme yes", **forum[0] | {"sender": CY})
    await group.telegram.until(lambda: "Erased" in group.telegram.posts[-1].text)
    group.skip(DAY - 600)
    await group.start(archive={"retention_days": 1})
    await group.settled()
    assert stored(group) == before


async def test_hiding_a_member_spares_the_topics_in_which_they_never_spoke(group, forum):
    (topic, epoch, _), other = stored(group)
    await command(group, "/ignoreme", **forum[0])
    assert stored(group) == [(topic, epoch + 1, None), other]


@pytest.mark.parametrize("change", ["persona", "ignore"])
async def test_what_leaves_the_window_with_a_sudden_new_epoch_is_summarised(group, change):
    group.provider.respond = lambda request: None if request.tools else say("They counted remarks.")
    await group.start(context={"keep_messages": 5})
    group.telegram.say("I am only passing by", sender=CY)
    for number in range(40):
        group.telegram.say(f"remark {number}.", sender=BO)
    await group.ask()
    if change == "persona":
        (group.folder / "pirate.md").write_text("A pirate.")
        await group.start(bots=[{"name": "Mochi", "chattiness": 0, "persona": "pirate.md"}])
    else:
        await command(group, "/ignoreme", sender=CY)
    await group.ask()
    await group.ask()
    [request] = summary_requests(group)
    assert all(f"remark {number}." in request.text for number in range(40))
    assert "They counted remarks." in group.turns[-1].text and "remark 3." not in group.turns[-1].text


async def test_retention_erases_by_days_as_soon_as_the_bot_starts(group):
    await group.start()
    for days in (9, 6.9, 0.5):
        group.telegram.say(f"{days} days old", date=group.clock() - days * DAY)
    await group.settled()
    await group.start(archive={"retention_days": 7})
    await group.ask()
    assert "6.9 days old" in group.turns[-1].text
    assert [text for (text,) in group.rows("SELECT text FROM messages WHERE text LIKE '%old'")] == [
        "6.9 days old",
        "0.5 days old",
    ]
