"""What a model read and did stays in the panel after its epoch ends, but never past an erasure."""

import pytest

from tests.fakes.provider import call, say, send
from tests.fakes.telegram import BO, GROUP
from tests.panel.test_pages import read
from tests.stage import eventually


async def hear(group, text, **how):
    message = group.telegram.say(text, **how)
    await group.settled()
    return message


async def after_an_ended_epoch(group, said="my code is zebra"):
    """Bo says something, and then asks. Then a new time zone ends the epoch."""
    await group.start()
    message = await hear(group, said, sender=BO)
    group.provider.script(say("let me look") + call("history", query="lunch"), send("Noon"))
    await group.ask("lunch?", sender=BO)
    await group.start(defaults={"timezone": "Asia/Tokyo"})
    await group.ask()
    assert group.rows("SELECT epoch FROM conversations") == [(2,)]
    assert "zebra" in await read(group, "request", call=1)
    return message


async def test_the_steps_and_the_request_stay_for_three_days(group):
    await after_an_ended_epoch(group)
    for days, is_kept in ((2.9, True), (0.2, False)):
        group.skip(days * 86400)
        await hear(group, "a new day")
        await group.start()  # It clears out as it starts.
        await group.settled()
        await eventually(lambda is_kept=is_kept: bool(group.rows("SELECT 1 FROM past_epochs")) == is_kept)
        turns = await read(group, "turns")
        assert ("private let me look history query: lunch" in turns) == is_kept
        assert ("is not kept" in turns) != is_kept


async def test_they_stay_when_a_later_message_is_edited_or_dropped(group):
    await after_an_ended_epoch(group)
    later = await hear(group, "see you on Tusday", sender=BO)
    group.telegram.edit(later, "see you on Thursday")
    await hear(group, "/drop", sender=BO, reply_to=later)
    assert "zebra" in await read(group, "request", call=1)


@pytest.mark.parametrize(
    ("said", "taken_back"),
    [
        ("my code is zebra", "/ignoreme"),
        ("my code is zebra", "/forgetme yes"),
        ("my code is zebra", "/drop"),
        ("my code is zebra", "edit"),
        ("/remember my code is zebra", "/remember remove 1"),
        ("/remember my code is zebra", "/drop"),
        ("/remember my code is zebra", "edit"),
    ],
)
async def test_they_go_when_something_in_them_is_taken_back(group, said, taken_back):
    message = await after_an_ended_epoch(group, said)
    if taken_back == "edit":
        group.telegram.edit(message, "never mind")
        await group.settled()
    else:
        await hear(group, taken_back, sender=BO, reply_to=message if taken_back == "/drop" else None)
    assert "is not kept" in await read(group, "request", call=1)
    await group.start(defaults={"timezone": "UTC"})
    await group.ask()  # An epoch that was to go on for a while after the edit is not kept either.
    assert not group.rows("SELECT 1 FROM past_epochs WHERE record LIKE '%zebra%'")


async def test_they_go_with_the_whole_chat(group):
    await after_an_ended_epoch(group)
    status, _, errors = await group.cli("forget", "--chat", GROUP, "--yes")
    assert status == 0, errors
    assert not group.rows("SELECT 1 FROM past_epochs")
