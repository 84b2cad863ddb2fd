import pytest

from tests.fakes.provider import fail, say, send
from tests.fakes.telegram import ANA, BO, CY, GROUP
from tuppence.config.files import load
from tuppence.core.chat import Place

OWNED = {"telegram": {"owners": [ANA["id"]]}}
ANONYMOUS = {"id": 1087968824, "is_bot": True, "first_name": "Group", "username": "GroupAnonymousBot"}
AS_CHANNEL = {"id": 136817688, "is_bot": True, "first_name": "Channel", "username": "Channel_Bot"}
CHANNEL = {"id": -1009999999999, "type": "channel", "title": "News"}


async def test_each_rank_gets_its_own_commands_and_no_more(group, command):
    group.telegram.chats[GROUP].admins.add(BO["id"])
    await group.start(telegram={"owners": [ANA["id"], ANONYMOUS["id"], AS_CHANNEL["id"], CHANNEL["id"], GROUP]})
    anonymous = {"sender": ANONYMOUS, "sender_chat": group.telegram.chats[GROUP].info}
    channel = {"sender": AS_CHANNEL, "sender_chat": CHANNEL}
    for who, is_admin, is_owner in [
        ({"sender": ANA}, True, True),
        ({"sender": BO}, True, False),
        ({"sender": CY}, False, False),
        (anonymous, True, False),
        (channel, False, False),
    ]:
        await command("/resume")
        await command("/set chattiness default")
        await command("/pause", **who)
        await command("/set chattiness 0.5", **who)
        assert (group.app.chats.is_paused(GROUP), bool(group.app.chats.listeners(Place(GROUP)))) == (
            is_admin,
            is_owner,
        ), who
    assert "under your own name" in await command("/forgetme yes", **anonymous)


async def test_a_paused_bot_spends_nothing_and_still_takes_commands(group, command):
    await group.start(**OWNED)
    await command("/pause")
    assert not await group.ask()
    assert not group.provider.requests
    assert "paused me" in await command("/why")
    assert "/resume" in await command("/status")
    await command("/resume")
    assert await group.ask()


async def test_only_an_admin_undoes_an_admins_ignore(group, command):
    await group.start(**OWNED)
    spam = group.telegram.say("buy my coins", sender=BO)
    [post] = await group.ask()
    assert "as a reply" in await command("/ignore")
    assert "as a reply" in await command("/ignore", reply_to=post)
    await command("/ignore", reply_to=spam)
    assert "only an admin" in await command("/ignoreme off", sender=BO)
    assert not await group.ask(sender=BO)
    await group.ask()
    assert "buy my coins" not in repr(group.turns[-1])
    await command("/ignore off", reply_to=spam)
    assert await group.ask(sender=BO)


async def test_off_in_another_language_does_not_ignore_the_member(group, command):
    await group.start(**OWNED)
    await command("/ignore выкл", reply_to=group.telegram.say("hello", sender=BO))
    assert await group.ask(sender=BO)


@pytest.mark.parametrize(
    ("word", "erases"), [("да", True), ("Sí", True), ("确认", True), ("on", False), ("нет", False)]
)
async def test_only_a_yes_in_some_language_confirms_an_erasure(group, command, word, erases):
    await group.start()
    assert ("This erases" not in await command(f"/forgetme {word}", sender=BO)) == erases


async def test_drop_takes_one_message_out_of_the_context(group, command):
    await group.start(**OWNED)
    bad = group.telegram.say("something vile", sender=BO)
    group.telegram.say("something nice", sender=BO)
    await group.ask()
    assert "as a reply" in await command("/drop")
    await command("/drop", reply_to=bad)
    await group.ask()
    assert "something vile" not in repr(group.turns[-1])
    assert "something nice" in repr(group.turns[-1])


async def test_an_admins_drop_takes_the_bots_whole_post_out_of_the_chat_and_a_members_does_not(group, command):
    group.telegram.chats[GROUP].admins.add(ANA["id"])
    await group.start()
    [own] = await group.ask(sender=BO)
    group.provider.script(send("So long. " * 600))
    first, second = await group.ask(sender=BO)
    await command("/drop", reply_to=own, sender=BO)
    await command("/drop", reply_to=second)
    assert [post.is_deleted for post in (own, first, second)] == [False, True, True]
    await command("/drop", reply_to=group.asked)
    await command("/drop", reply_to=own)
    assert own.is_deleted and len(group.telegram.called("deleteMessage")) == 3


async def test_compact_brings_a_summary_and_reset_discards_it(group, command):
    await group.start(**OWNED)
    await group.ask()
    group.provider.script(say("They spoke of walruses."))
    await command("/compact")
    await group.telegram.until(lambda: group.telegram.posts[-1].text.startswith("Done."))
    await group.ask()
    assert "walruses" in repr(group.turns[-1])
    await command("/reset")
    await group.ask()
    assert "walruses" not in repr(group.turns[-1])


async def test_a_failed_compact_says_so_and_keeps_the_epoch(group, command):
    await group.start(**OWNED)
    await group.ask()
    group.provider.script(fail(400))
    await command("/compact")
    await group.telegram.until(lambda: any("could not make" in post.text for post in group.telegram.posts))
    assert group.rows("SELECT epoch FROM conversations") == [(1,)]


@pytest.mark.parametrize("words", ["", "chattiness", "chattiness 1.5", "chattiness -1", "chattiness nan", "daily 1"])
async def test_a_bad_setting_is_refused_and_not_clamped(group, command, words):
    await group.start(**OWNED)
    assert await command("/set chattiness .25") == "Chattiness in this whole chat is now 0.25."
    assert "from 0 to 1" in await command(f"/set {words}")
    assert load(group.folder / "tuppence.toml").settings.chats[0].chattiness == 0.25
