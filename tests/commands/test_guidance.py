"""What a new member meets: the menu, /help, the greeting, and commands that the bot does not have."""

import re

import pytest

from tests.fakes.telegram import ANA, BO, CY, GROUP, person
from tests.stage import bytes_in, eventually
from tuppence.config.phrases import LANGUAGES

OWNED = {"owners": [ANA["id"]]}


@pytest.mark.parametrize("language", LANGUAGES)
async def test_each_role_has_its_own_menu_and_help(group, command, language):
    group.telegram.chats[GROUP].admins.add(BO["id"])
    await group.start(telegram=OWNED, chats=[{"id": GROUP, "language": language}])
    await eventually(lambda: "settings" in group.telegram.menu(group.bot, ANA))
    owners, admins, members = (set(group.telegram.menu(group.bot, each)) for each in (ANA, BO, CY))
    assert {"catchup", "why", "forgetme", "help"} < members < admins < owners and len(members) < 10
    assert {"pause", "drop"} <= admins - members and {"compact", "reset"} <= owners - admins
    helps = [set(re.findall(r"(?m)^/(\w+)", await command("/help", sender=each))) for each in (ANA, BO, CY)]
    assert helps == [owners, admins, members | {"lore", "stop", "drop"}]


async def test_a_chat_that_goes_back_to_the_usual_language_loses_its_own_menus(group, command):
    await group.start(telegram=OWNED, chats=[{"id": GROUP, "language": "zh"}])
    await eventually(lambda: "花费" in str(group.bot.commands.get(GROUP)))
    await command("/help")
    await command("/set Lunch Club language en", chat=ANA["id"])
    await eventually(lambda: "花费" not in str(group.bot.menus))
    assert "status" in group.telegram.menu(group.bot, CY)


async def test_help_shows_only_examples_that_work_here(group, command):
    await group.start(defaults={"tools": ["history", "web"]})
    examples = re.findall("@mochi_bot (.*)", await command("/help"))
    assert len(examples) == 2 and not any("remind" in example for example in examples)
    assert await command("/remind me at 9") is None


async def test_a_guessed_command_gets_one_free_line_unless_it_addresses_a_bot(group, command):
    group.telegram.chats[GROUP].admins.add(ANA["id"])
    await group.start()
    hints = [await command(words) for words in ("/remind me at 9", "/search tent", "/Summary")]
    assert len(set(hints)) == 3 and all("Just ask me, like this: @mochi_bot " in hint for hint in hints)
    assert await command("/remind@other_bot me at 9") is None and not group.provider.requests
    assert await command("/search@mochi_bot tent") == "Reply number 1."
    await command("/pause")
    assert await command("/search tent") is None


async def test_a_stranger_in_private_gets_one_line_an_hour_and_nothing_is_stored(group):
    stranger = person(987654321, "Zebedee")
    await group.start()
    for words in ("/start", "are you there, axolotl?", "/status"):
        group.telegram.say(words, chat=stranger["id"], sender=stranger)
    [line] = await group.telegram.wait_for_posts(1)
    await group.settled()
    assert line.chat == stranger["id"] and "@mochi_bot" in line.text and len(group.telegram.posts) == 1
    group.skip(3601)
    group.telegram.say("hello?", chat=stranger["id"], sender=stranger)
    await group.telegram.wait_for_posts(2)
    stored = bytes_in(group.folder / "data")
    assert not group.provider.requests and b"axolotl" not in stored and b"Zebedee" not in stored
    assert not group.rows("SELECT 1 FROM outbox UNION ALL SELECT 1 FROM chats WHERE id = ?", stranger["id"])


async def test_a_crowd_of_strangers_gets_only_so_many_lines(group, monkeypatch):
    monkeypatch.setattr("tuppence.bot.commands.guidance.STRANGERS_AN_HOUR", 3)
    await group.start()
    for id in range(700, 710):
        group.telegram.say("hi", chat=id, sender=person(id, "Di"))
    await group.ask()
    await group.telegram.wait_for_posts(4)
    assert len(group.telegram.posts) == 4


async def test_the_greeting_is_in_the_groups_language(group):
    await group.start(telegram=OWNED, defaults={"language": "zh"})
    group.telegram.add_to_group(group.bot, new := group.telegram.add_chat(), as_admin=True)
    await eventually(lambda: any(post.chat == new and "大家好" in post.text for post in group.telegram.posts))
