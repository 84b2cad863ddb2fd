import asyncio
import time

import pytest

from tests.fakes.telegram import Rejection
from tuppence.core.errors import OwnerError
from tuppence.telegram import api, polling
from tuppence.telegram.client import Telegram


def texts(events):
    return [event.message.text for event in events]


async def test_a_batch_is_acknowledged_only_once_it_is_handled(telegram, bot, start_polling, caplog):
    seen = []

    async def store(events):
        seen.append((texts(events), len(bot.updates)))
        if len(seen) < 3:
            raise OSError("No space left on device")

    telegram.say("keep me")
    start_polling(store)
    await telegram.acknowledged()
    assert seen == [(["keep me"], 1)] * 3
    assert caplog.text.count("No space left") == 1


async def test_a_backlog_arrives_whole_and_in_order(telegram, hear):
    backlog = [telegram.say(str(number))["text"] for number in range(250)]
    assert texts(await hear()) == backlog


async def test_polling_outlives_outages_and_junk(telegram, hear, monkeypatch):
    monkeypatch.setattr(polling, "LONGEST_PAUSE", 0.01)
    telegram.poll_faults.extend(["502_before", "drop_after", "junk", "odd", Rejection(400, "Bad Request")])
    telegram.say("still here")
    assert texts(await hear()) == ["still here"]


async def test_a_poll_that_hangs_is_given_up(telegram, hear, monkeypatch):
    monkeypatch.setattr(polling, "POLL_SECONDS", 0)
    monkeypatch.setattr(api, "DEADLINE", 0.2)
    telegram.poll_faults.append("hang_before")
    telegram.say("still here")
    assert texts(await hear()) == ["still here"]


async def test_update_ids_may_go_down(telegram, bot, hear):
    telegram.say("before")
    await hear()
    bot.next_update_id = 5
    telegram.say("a week later")
    assert texts(await hear()) == ["a week later"]


async def test_an_unreadable_update_blocks_nothing(telegram, bot, hear, caplog):
    telegram.push(bot, message={"message_id": 1, "text": "private words"})
    telegram.say("fine")
    telegram.push(bot, edited_message="junk")
    telegram.say("of a strange album", media_group_id=["a"])
    assert texts(await hear()) == ["fine"]
    assert caplog.text.count("Skipped update") == 3 and "private words" not in caplog.text


@pytest.mark.parametrize(
    ("field", "value", "complaint"), [("revoked", True, "rejected the token"), ("webhook", "https://x.org", "webhook")]
)
async def test_what_only_the_owner_can_mend_is_said_plainly(bot, hear, field, value, complaint):
    setattr(bot, field, value)
    await hear()
    with pytest.raises(OwnerError, match=complaint):
        await hear.poller


async def test_another_poller_is_reported_and_outlasted(telegram, bot, hear, caplog):
    await hear()
    await telegram.until(lambda: bot.poller)
    rival = await Telegram.connect(bot.token, api_url=telegram.url)
    await rival.api.call("getUpdates")
    await rival.close()
    telegram.say("mine")
    assert texts(await hear()) == ["mine"]
    assert "another program is polling" in caplog.text


@pytest.mark.parametrize("down", [False, True])
async def test_polls_that_bring_nothing_are_spaced_out(telegram, hear, monkeypatch, down):
    monkeypatch.setattr(polling, "POLL_SECONDS", 0)
    monkeypatch.setattr(polling, "SHORTEST_PAUSE", 0.1)
    telegram.poll_faults.extend(["502_before"] * 100 * down)
    began = time.monotonic()
    await hear()
    await asyncio.sleep(0.2)
    assert len(telegram.called("getUpdates")) <= 1 + (time.monotonic() - began) / 0.1
