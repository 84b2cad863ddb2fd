"""Epochs, lifetimes and warming, against a cache that expires, in virtual time."""

import asyncio
import copy
import itertools
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from tests.attention.room import ANA, BO, Room, in_virtual_time
from tests.stage import merged
from tuppence.archive.talk import chats
from tuppence.config.files import Config, parse
from tuppence.config.secrets import Secrets
from tuppence.core.chat import DAY, HOUR, MINUTE
from tuppence.models.types import Answer, Billed, Failure, ModelError, ToolCall
from tuppence.owner.offline.forecast.replay import Assumptions, Filler
from tuppence.owner.offline.messenger import GROUP
from tuppence.owner.offline.stand_in import Provider
from tuppence.services.privacy import forgetting

BRIEF = {"model": "openai-chat:deepseek", "cache_ttl": "10m", "price": {"input": 1, "cache_read": 0.1, "output": 5}}
NUMBERS = itertools.count()


@asynccontextmanager
async def billed(main=BRIEF, **tables):
    usual = {
        "telegram": {"chats": [GROUP.chat]},
        "models": {"main": main},
        "bots": [{"name": "Mochi", "chattiness": 0}],
        "context": {"keep_messages": 20},
    }
    config = Config(Path("made-up/tuppence.toml"), parse(merged(usual, tables)), Secrets({}))
    room = Room(config)
    roster = Provider(room.clock, Filler(Assumptions(0, 0, 60, 50))).roster(config)
    room.model = roster.main
    async with room.running(roster, upkeep=False):
        yield room


def intercept(room, change=lambda request, billed: billed):
    """Returns the list of the model's requests from now on. `change` may alter each reply."""
    requests, complete = [], room.model.complete

    async def watched(request):
        requests.append(request)
        return change(request, await complete(request))

    room.model.complete = watched
    return requests


async def chat(room, lines, gap=1):
    for _ in range(lines):
        await room.say(f"remark number {next(NUMBERS)} about the weather and the garden today", BO, then=gap)


async def ask(room, then=1):
    await room.say("@mochi_bot well?", ANA, then=then)


async def converse(room, turns=5):
    for _ in range(turns):
        await chat(room, 3)
        await ask(room)


def calls(room, purpose):
    columns = room.db.column("SELECT name FROM pragma_table_info('calls')")
    rows = room.db.rows("SELECT * FROM calls WHERE purpose = ? ORDER BY id", (purpose,))
    return [dict(zip(columns, row, strict=True)) for row in rows]


@pytest.mark.parametrize(("silence", "is_new"), [(9 * MINUTE, False), (11 * MINUTE, True)])
@in_virtual_time
async def test_an_expired_epoch_gives_way_to_a_shorter_one_that_loses_nothing(silence, is_new):
    async with billed() as room:
        requests = intercept(room)
        await converse(room, 7)
        await asyncio.sleep(silence)
        await ask(room)
        *_, before, after = calls(room, "reply")
        assert (after["epoch"] > 1) == is_new
        assert (after["written"] + after["cached"] < before["written"] + before["cached"]) == is_new
        shown = "".join(step.text for step in [each for each in requests if each.tools][-1].steps)
        assert shown.count("remark number") == 21  # No summary covered the oldest yet.
        assert len(calls(room, "summary")) == is_new


@in_virtual_time
async def test_what_a_tool_found_outlives_the_cache():
    async with billed() as room:
        await converse(room)
        lookups = [Answer("", (ToolCall("1", "history", '{"query": "garden"}'),))]
        intercept(room, lambda request, billed: replace(billed, value=lookups.pop()) if lookups else billed)
        await ask(room, then=HOUR)
        await ask(room)
        assert calls(room, "reply")[-1]["miss"] == "quiet"


@in_virtual_time
async def test_a_cache_that_outlasts_its_promise_is_trusted_from_then_on():
    async with billed() as room:
        lasting, cache = copy.copy(room.model), room.model.provider.cache
        cache.read = lambda request, promised, now, read=cache.read: read(request, lasting, now)
        room.model.cache_ttl = 1 * MINUTE  # It bills by ten.
        await ask(room, then=5 * MINUTE)
        await converse(room)
        await asyncio.sleep(5 * MINUTE)
        await ask(room)
        assert {call["epoch"] for call in calls(room, "reply")} == {1}


@in_virtual_time
async def test_talk_keeps_the_cache_warm_and_the_chat_sees_nothing_of_it():
    async def half_an_hour(keep_warm):
        async with billed(context={"keep_warm": keep_warm, "keep_messages": 100}) as room:
            await converse(room)
            requests = intercept(room)
            await chat(room, 30, gap=MINUTE)
            assert len(room.posts) == 5
            await ask(room)
            assert all(
                requests[-1].steps[: len(request.steps)] == request.steps for request in requests if request.tools
            )
            return len(calls(room, "warming")), calls(room, "reply")[-1]["miss"]

    assert await half_an_hour(True) == (3, None)
    assert await half_an_hour(False) == (0, "quiet")


@in_virtual_time
async def test_warming_stops_before_it_costs_more_than_the_miss_that_it_prevents():
    async with billed(BRIEF | {"cache_ttl": "5m"}, context={"keep_messages": 300}) as room:
        await converse(room, 40)
        await chat(room, 150, gap=2 * MINUTE)
        await ask(room)
        warming = sum(call["dollars"] for call in calls(room, "warming"))
        assert 0 < warming < calls(room, "reply")[-1]["dollars"]


@in_virtual_time
async def test_warming_stops_with_the_talk():
    async with billed() as room:
        await converse(room)
        await asyncio.sleep(DAY)
        assert not calls(room, "warming")
        await converse(room)
        await chat(room, 10)
        await asyncio.sleep(DAY)
        assert len(calls(room, "warming")) in (1, 2)


@pytest.mark.parametrize(
    "main",
    [
        BRIEF | {"price": {"request": 0}},
        BRIEF | {"price": {"input": 1, "output": 5}},
        BRIEF | {"price": BRIEF["price"] | {"request": 0.01}},
        BRIEF | {"model": "google:gemini-3.5-flash-lite"},
    ],
    ids=["free", "no discount", "paid by the request", "no promise that reading renews it"],
)
@in_virtual_time
async def test_no_warming_where_it_cannot_pay(main):
    async with billed(main) as room:
        await converse(room)
        await chat(room, 20, gap=MINUTE)
        assert not calls(room, "warming")


@pytest.mark.parametrize("fault", ["misses", "fails"])
@in_virtual_time
async def test_a_warming_that_goes_wrong_is_the_last(fault):
    def change(request, billed):
        if fault == "fails":
            raise ModelError(Failure.FILTER, "no")
        return Billed(billed.value, replace(billed.usage, fresh=billed.usage.prompt, cached=0, written=0))

    async with billed() as room:
        await converse(room)
        intercept(room, change)
        await chat(room, 30, gap=MINUTE)
        assert len(calls(room, "warming")) == 1


@pytest.mark.parametrize("bar", ["paused", "hidden"])
@in_virtual_time
async def test_warming_sends_nothing_that_may_not_be_sent(bar):
    async with billed() as room:
        await converse(room)
        await chat(room, 10)
        if bar == "paused":
            chats.set_paused(room.db, GROUP.chat, True)
        else:
            forgetting.hide_messages(room.db, GROUP.chat, [1])
        await asyncio.sleep(HOUR)
        assert not calls(room, "warming")


@pytest.mark.parametrize(
    ("gap", "own", "write_factor"),
    [(MINUTE, {}, 1.25), (30 * MINUTE, {}, 2), (DAY, {}, 1), (DAY, {"cache_ttl": "1h"}, 2)],
    ids=["busy", "pauses", "quiet", "the owner's choice"],
)
@in_virtual_time
async def test_the_lifetime_follows_the_chats_gaps_and_the_ledger_its_price(gap, own, write_factor):
    main = {"model": "anthropic:claude-haiku-5-5", "price": {"input": 1, "cache_read": 0.1, "output": 0}} | own
    async with billed(main) as room:
        for _ in range(25):
            await ask(room, then=gap)
        forgetting.hide_messages(room.db, GROUP.chat, [len(room.transcript)])  # It ends the epoch.
        await ask(room)
        last = calls(room, "reply")[-1]
        unread = last["fresh"] + last["written"]
        assert 1e6 * last["dollars"] == pytest.approx(write_factor * unread + 0.1 * last["cached"])
