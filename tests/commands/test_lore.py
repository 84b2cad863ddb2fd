import pytest

from tests.fakes.provider import call, fail, say, send
from tests.fakes.telegram import ANA, BO, GROUP
from tests.stage import eventually

RULES = "No *spoilers*.\nThe Duke is Bo."
SHOWN = "⟦The group's lore, from its admins:⟧ No *spoilers*.\n| The Duke is Bo."


@pytest.fixture(autouse=True)
def _with_an_admin(group):
    group.telegram.chats[GROUP].admins.add(ANA["id"])


async def test_lore_is_shown_once_in_every_epoch_and_adding_it_keeps_the_cache(group, command):
    await group.start(telegram={"owners": [ANA["id"]]})
    await group.ask()
    assert "lore, from" not in group.turns[0].text
    await command(f"/lore {RULES}")
    await group.ask(sender=BO)
    await group.ask()
    assert group.turns[-1].text.startswith(group.turns[0].text) and group.turns[-1].text.count(SHOWN) == 1
    await command("/reset")
    await group.ask(sender=BO)
    assert group.turns[-1].text.count(SHOWN) == 1
    assert "pinned nothing" in await command("/remember")


async def test_it_holds_in_every_topic_and_task_of_its_chat_and_in_no_other(group, command):
    forum = group.telegram.add_chat("forum")
    await group.start(telegram={"chats": [GROUP, forum], "owners": [ANA["id"]]})
    await command(f"/lore {RULES}", chat=forum)
    await group.ask()
    group.provider.script(call("task", goal="find a ferry") + send("On it"), say("Done."))
    await group.ask(chat=forum, topic=group.telegram.add_topic(forum))
    requests = await group.provider.wait_for_requests(3)
    assert [SHOWN in request.text for request in requests] == [False, True, True]


async def test_anyone_lists_it_and_only_admins_change_it_within_its_cap(group, command):
    await group.start()
    assert "admins" in await command("/lore Bo is king", sender=BO)
    await command("/lore " + "x" * 1990)
    assert "only 10 of 2,000" in await command("/lore Eleven long")
    await command("/lore Fridays")
    assert "admins" in await command("/lore remove 1", sender=BO)
    assert "no such" in await command("/lore remove")
    await command("/lore remove 1")
    assert (await command("/lore", sender=BO)).startswith("1. Fridays\nAdmins")


async def test_the_word_for_removing_may_be_in_any_of_the_languages(group, command):
    await group.start()
    for removal in "Удалить 1", "borrar todo", "remover #1", "حذف ۱", "删除全部":
        await command("/lore Cancel culture is off topic")
        assert group.rows("SELECT 1 FROM pins")
        await command(f"/lore {removal}")
        assert not group.rows("SELECT 1 FROM pins"), removal


@pytest.mark.parametrize("removal", ["/lore remove all", "/forgetme yes"])
async def test_what_is_removed_leaves_the_context(group, command, removal):
    await group.start()
    await command(f"/lore {RULES}")
    await group.ask(sender=BO)
    await command(removal)
    await eventually(lambda: not group.rows("SELECT 1 FROM pins"))
    await group.ask(sender=BO)
    assert "Duke" not in group.turns[-1].text


async def test_lore_that_the_provider_refuses_does_not_silence_the_chat(group, command):
    await group.start()
    await command("/lore forbidden words")
    await command("/lore Fridays")
    group.provider.respond = lambda r: fail(400, "Content Exists Risk") if "forbidden" in r.text else None
    await command("/remember a forbidden diet")
    [post] = await group.ask()
    assert post.text.startswith("Reply") and "Fridays" in group.turns[-1].text
    assert "forbidden words" in await command("/lore")
