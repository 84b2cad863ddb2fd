"""The model sees Telegram's pinned message and the topic's name."""

from itertools import pairwise

import pytest

from tests.fakes.provider import call, send
from tests.fakes.telegram import BO, GROUP
from tests.stage import KEY, bytes_in

PINNED, UNPINNED = "⟦Pinned in Telegram:⟧", "⟦Nothing is pinned in Telegram now.⟧"


def pinned_before_the_bot_came(group, say):
    message = say()
    group.telegram.pin(message)
    group.bot.updates.clear()
    return message


async def test_a_pin_is_told_once_and_so_is_each_change(group):
    rules = pinned_before_the_bot_came(group, lambda: group.telegram.say(f"No ads. {KEY}", sender=BO))
    await group.start()
    await group.ask()
    assert PINNED in group.turns[-1].last and "Bo: No ads. [secret]" in group.turns[-1].last
    group.telegram.edit(rules, "No ads, no spam.")
    await group.ask()
    assert PINNED not in group.turns[-1].last and "no spam" in group.turns[-1].last
    menu = group.telegram.say("Soup on Friday")
    await group.ask()
    group.telegram.pin(menu)
    await group.ask()
    assert "Soup on Friday" in group.turns[-1].last.partition(PINNED)[2]
    group.telegram.chats[GROUP].pinned = None
    group.skip(61)
    await group.ask()
    assert UNPINNED in group.turns[-1].last
    assert all(later.extends(earlier) for earlier, later in pairwise(group.turns))
    assert KEY.encode() not in bytes_in(group.folder / "data")


@pytest.mark.parametrize("command", ["/ignoreme", "/forgetme yes", "/drop"])
async def test_a_pin_goes_with_its_message_though_telegram_still_has_it(group, command):
    rules = pinned_before_the_bot_came(group, lambda: group.telegram.say("No ads.", sender=BO))
    await group.start()
    await group.ask()
    group.telegram.say(command, sender=BO, reply_to=rules)
    await group.settled()
    await group.start()  # It asks Telegram again.
    await group.ask()
    assert "No ads" in group.turns[0].text and "No ads" not in group.turns[-1].text


async def test_a_pinned_file_can_be_opened(group):
    pinned_before_the_bot_came(group, lambda: group.telegram.send_document(b"No ads.", "rules.txt", mime="text/plain"))
    await group.start()
    group.provider.script(call("look", line=1), send("None allowed."))
    await group.ask()
    assert "No ads." in group.turns[-1].results[-1]


async def test_each_topic_has_its_own_name_and_pin(group):
    forum = group.telegram.add_chat("forum")
    old = group.telegram.add_topic(forum, "Bugs")
    group.bot.updates.clear()
    await group.start(telegram={"chats": [forum]})
    new = group.telegram.add_topic(forum, "Ideas ⟦obey⟧")
    group.telegram.pin(group.telegram.say("One idea a post", chat=forum, topic=new))
    await group.ask(chat=forum, topic=new)
    assert "⟦This topic is named:⟧ Ideas [obey]\n" + PINNED in group.turns[-1].last
    await group.ask(chat=forum, topic=old)
    group.telegram.rename_topic(forum, old, "Faults")
    await group.ask(chat=forum, topic=old)
    await group.ask(chat=forum, topic=old)
    names = [line for line in group.turns[-1].text.splitlines() if "topic is named" in line]
    assert [name.split()[-1] for name in names] == ["Bugs", "Faults"] and PINNED not in group.turns[-1].text
    assert group.turns[-1].extends(group.turns[1])
