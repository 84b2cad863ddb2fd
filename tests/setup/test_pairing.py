import re

import pytest

from tests.fakes.telegram import ANA, BO, GROUP, person
from tuppence.config.files import load

ANONYMOUS = person(1087968824, "Group")


@pytest.fixture
async def code(group):
    """From the link that Ana, an owner, has asked for."""
    await group.start(telegram={"owners": [ANA["id"]]})
    group.telegram.say("/addgroup", chat=ANA["id"])
    await group.settled()
    [offer] = group.telegram.posts
    assert offer.chat == ANA["id"]
    group.telegram.posts.clear()
    return re.search(r"https://t\.me/mochi_bot\?startgroup=(\w+)", offer.text)[1]


async def opened(group, code, chat=None, **how):
    chat = chat or group.telegram.add_chat()
    group.telegram.say(f"/start@mochi_bot {code}", chat=chat, **how)
    await group.settled()
    return chat


def listed(group):
    return load(group.folder / "tuppence.toml").settings.telegram.chats


async def test_an_owner_adds_a_group_with_no_restart_and_keeps_their_comments(group, code):
    path = group.folder / "tuppence.toml"
    path.write_text(before := path.read_text().replace(f"[{GROUP}]", f"[{GROUP}]  # lunch"))
    path.chmod(0o640)
    new = await opened(group, code)
    assert path.read_text() == before.replace(f"[{GROUP}]", f"[{GROUP}, {new}]")
    assert path.stat().st_mode & 0o777 == 0o640
    assert [post.chat for post in group.telegram.posts] == [new]
    assert [post.chat for post in await group.ask(chat=new)] == [new]


@pytest.mark.parametrize("sends_the_code", [False, True])
async def test_adding_the_bot_pairs_once_with_or_without_the_code_and_only_for_an_owner(group, code, sends_the_code):
    strangers, own = group.telegram.add_chat(), group.telegram.add_chat()
    for chat, adder in ((strangers, BO), (own, ANA)):
        group.telegram.add_to_group(group.bot, chat, by=adder, code=code if sends_the_code else None)
    await group.settled()
    assert (listed(group), [post.chat for post in group.telegram.posts]) == ([GROUP, own], [own])
    assert await group.ask(chat=own)


async def test_a_question_that_arrives_together_with_the_pairing_is_answered_once(group, code):
    new = group.telegram.add_chat()
    group.telegram.say(f"/start@mochi_bot {code}", chat=new)
    _greeting, answer = await group.ask("are you there?", chat=new)
    assert "are you there?" in group.turns[-1].last and answer.chat == new


async def test_a_command_that_arrives_together_with_the_pairing_finds_its_message(group, code):
    new = group.telegram.add_chat()
    group.telegram.say(f"/start@mochi_bot {code}", chat=new)
    group.telegram.say("/drop", chat=new, reply_to=group.telegram.say("my door code is 4711", sender=BO, chat=new))
    await group.ask(chat=new)
    assert "4711" not in group.turns[-1].text


@pytest.mark.parametrize("is_admin", [False, True])
async def test_a_bot_that_privacy_mode_makes_deaf_says_so_once(group, code, is_admin):
    group.bot.privacy = True
    await group.start()
    new = group.telegram.add_chat()
    group.telegram.chats[new].admins |= {group.bot.id} if is_admin else set()
    await opened(group, code, new)
    assert ["can't hear you" in post.text for post in group.telegram.posts] == [False] + [True] * (not is_admin)


async def test_a_link_outlives_a_restart_and_works_once(group, code):
    await group.start()
    new = await opened(group, code)
    await opened(group, code, new)
    await opened(group, code)
    assert listed(group) == [GROUP, new]
    assert [post.chat for post in group.telegram.posts] == [new]


async def test_a_stranger_or_a_wrong_code_gets_nothing(group, code):
    group.telegram.say("/addgroup", chat=BO["id"], sender=BO)
    await opened(group, code, sender=BO)
    for wrong in ("", code[:-1], "pair好"):
        await opened(group, wrong)
    assert (listed(group), len(group.app.chats)) == ([GROUP], 1)
    assert all("I only talk in groups" in post.text for post in group.telegram.posts)


async def test_an_anonymous_admin_pairs_nothing_and_the_owner_hears_why(group, code):
    chat = group.telegram.add_chat()
    await opened(group, code, chat, sender=ANONYMOUS, sender_chat=group.telegram.chats[chat].info)
    [hint] = group.telegram.posts
    assert (hint.chat, "anonymous" in hint.text, listed(group)) == (ANA["id"], True, [GROUP])


async def test_a_group_that_migrates_while_it_is_paired_is_served(group, code):
    basic = group.telegram.add_chat("basic")
    group.telegram.say(f"/start@mochi_bot {code}", chat=basic)
    supergroup = group.telegram.migrate(basic)
    await group.settled()
    await group.start(telegram={"chats": listed(group)})
    assert [post.chat for post in await group.ask(chat=supergroup)] == [supergroup]


async def test_a_configuration_that_is_half_edited_is_left_alone(group, code):
    (path := group.folder / "tuppence.toml").write_text("[telegram")
    new = await opened(group, code)
    [complaint] = group.telegram.posts
    assert (complaint.chat, "tuppence.toml" in complaint.text) == (ANA["id"], True)
    assert (path.read_text(), new in group.app.chats) == ("[telegram", False)
