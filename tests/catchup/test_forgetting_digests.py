import asyncio

import pytest

from tests.catchup.readers import careful, is_merge
from tests.fakes.provider import say
from tests.fakes.telegram import ANA, CY, GROUP, person, too_many_requests
from tests.stage import eventually

DAN = person(104, "Dan")
WAYS = {
    "drop": lambda telegram, message: telegram.say("/drop", reply_to=message),
    "ignore": lambda telegram, message: telegram.say("/ignoreme", sender=DAN),
    "erase": lambda telegram, message: telegram.say("/forgetme yes", sender=DAN),
    "edit": lambda telegram, message: telegram.edit(message, "never mind"),
}


async def remove(group, way, message):
    WAYS[way](group.telegram, message)
    await group.telegram.acknowledged()
    await eventually(lambda: not group.rows("SELECT 1 FROM erasures WHERE NOT finished"))


def paraphrasing(request):
    return say(careful(request).text.replace("secret", "PARAPHRASE"))


def holds_paraphrase(group):
    tables = ("digests", "results", "messages", "outbox", "steps")
    return [table for table in tables if "PARAPHRASE" in str(group.rows(f"SELECT * FROM {table}"))]


@pytest.fixture(autouse=True)
def _with_an_admin(club):
    club.telegram.chats[GROUP].admins.add(ANA["id"])
    club.digest = paraphrasing


@pytest.mark.parametrize("way", WAYS)
async def test_a_digest_and_its_post_go_with_a_message_and_the_others_stay(club, group, way):
    await club.start()
    secret = club.say("agreed: secret", sender=DAN)
    club.talk(250)
    await club.ask("@mochi_bot what did I miss?")
    await group.ask("thanks")
    assert {"digests", "messages", "steps"} <= set(holds_paraphrase(group))
    await remove(group, way, secret)
    assert holds_paraphrase(group) == (["steps"] if way == "edit" else [])  # An edit spares the cache for an hour.
    assert len(group.rows("SELECT 1 FROM digests")) == 1


@pytest.mark.parametrize("way", WAYS)
async def test_a_digest_that_is_being_written_is_written_again(club, group, way):
    await club.start()
    secret = club.say("agreed: secret", sender=DAN)
    club.say("agreed: picnic")
    gate = asyncio.Event()
    club.digest = lambda request: paraphrasing(request).after(gate)
    await club.held()
    await remove(group, way, secret)
    gate.set()
    await club.done()
    told = "".join(post.text for post in group.telegram.posts)  # An erasure's own answer may come last.
    assert "picnic" in told and "PARAPHRASE" not in told
    assert not holds_paraphrase(group)


async def test_a_merge_that_is_under_way_is_thrown_away(club, group):
    await club.start()
    secret = club.say("agreed: secret", sender=DAN)
    for number in range(18):
        club.say(f"agreed: item {number}")
        club.talk(12)
    gate = asyncio.Event()
    club.digest = lambda request: careful(request).after(gate) if is_merge(request) else paraphrasing(request)
    await club.held(calls=3)
    await remove(group, "drop", secret)
    gate.set()
    await club.done()
    told = "".join(post.text for post in group.telegram.posts)
    assert "item 0" in told and "PARAPHRASE" not in told


async def test_a_post_that_waits_for_telegram_is_withdrawn(club, group):
    await club.start()
    secret = club.say("agreed: secret", sender=DAN)
    group.telegram.faults.append(too_many_requests(1))
    await club.held()
    await group.telegram.until(lambda: group.telegram.called("sendMessage"))
    await eventually(lambda: group.rows("SELECT 1 FROM outbox WHERE state = 'queued'"))
    await remove(group, "drop", secret)
    await group.telegram.wait_for_posts(2)
    assert not any("PARAPHRASE" in post.text for post in group.telegram.posts)


async def test_messages_that_are_no_longer_hidden_are_read(club, group):
    await club.start()
    club.talk(2)
    club.say("agreed: picnic", sender=DAN)
    club.talk(2)
    await club.ask("/ignoreme", sender=DAN)
    assert "small talk" in (await club.ask(sender=CY)).text
    await club.ask("/ignoreme off", sender=DAN)
    assert "picnic" in (await club.ask(sender=CY)).text
