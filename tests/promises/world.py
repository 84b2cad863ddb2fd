"""The whole pipeline in memory and in virtual time, between a provider and a messenger that can be made to fail.

    @in_virtual_time
    async def test_something(world):
        await world.start(budget={"daily": 0.01})
        world.model.faults.append(outage())
        [post] = await world.ask("lunch?")

Its people and chats are made up.
"""

import asyncio
import inspect
import itertools
import time
from collections import defaultdict, deque
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from tests.stage import merged
from tuppence.archive.database import Database, StorageError
from tuppence.archive.talk import messages
from tuppence.archive.work import withheld
from tuppence.bot.agent.transcript import open_calls
from tuppence.bot.health.clock import CheckedClock
from tuppence.config.files import Config, parse
from tuppence.config.phrases import phrase
from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.core.chat import Place, Sender
from tuppence.core.messenger import Delivered, TimeStamp, Unknown
from tuppence.models.types import (
    UNACCOUNTED,
    Answer,
    Billed,
    Failure,
    ModelError,
    Price,
    Request,
    Result,
    Roster,
    Usage,
)
from tuppence.owner.offline import virtual_time
from tuppence.owner.offline.messenger import MemoryMessenger
from tuppence.owner.offline.stage import Stage
from tuppence.owner.offline.stand_in import Provider, StandIn, calling

MIDNIGHT = 1_799_539_200  # 2027-01-10, UTC
MINUTE, HOUR, DAY = 60, 3600, 86400
CHATS = [-1001000000000 - number for number in range(1, 21)]
CHAT = CHATS[0]
ANA, BO, CY, OWNER = Sender(101, "Ana"), Sender(102, "Bo"), Sender(103, "Cy"), 900
MOCHI = Sender(7001, "Mochi", "mochi_bot", "bot")
RATES = {"input": 3, "cache_read": 0.3, "cache_write": 3.75, "output": 15}
PRICE = Price(**RATES)
SORRY = phrase("en", "unanswered-failed")
TOO_LATE = phrase("en", "unanswered-stale")
POISON = "zzzrefused"
ARRIVED_UNSEEN = Unknown("it arrived, and the answer was lost")


def in_virtual_time(test):
    """The test's first argument is a `World` that has not started yet."""

    async def in_a_world(fixtures):
        world = World()
        try:
            await test(world, **fixtures)
        finally:
            await world.stop()
            world.db.close()

    def run(**fixtures):
        virtual_time.run(in_a_world(fixtures))

    run.__signature__ = inspect.Signature(list(inspect.signature(test).parameters.values())[1:])
    return run


def outage(**more):
    return ModelError(Failure.TRANSIENT, "HTTP 503", **more)


def hang_up():
    return ModelError(Failure.TRANSIENT, "the connection was lost", UNACCOUNTED)


def text_of(request):
    calls = (call.arguments for step in request.steps if isinstance(step, Answer) for call in step.calls)
    return "\n".join([request.system, *(step.text for step in request.steps), *calls])


@dataclass
class Call:
    request: Request
    at: float
    dollars: float = 0  # by the provider's own bill
    answer: Answer | None = None

    @property
    def text(self):
        return text_of(self.request)

    def extends(self, earlier):
        mine, theirs = self.request, earlier.request
        same_head = (mine.system, mine.tools) == (theirs.system, theirs.tools)
        return same_head and mine.steps[: len(theirs.steps)] == theirs.steps


class Model(StandIn):
    """Each call takes the next of `faults` (an error or an answer), or else what `respond(request)` gives or raises.

    It bills on arrival, whether or not anyone waits for the answer, and refuses any request that holds POISON.
    """

    deadline = 120

    def __init__(self, name, clock):
        settings = ModelSettings(model="openai-chat:made-up", price=RATES, cache_ttl="1h", context_window=131072)
        super().__init__(settings, Provider(clock))
        self.name = self.account = self.identity = name
        self.renews_cache, self.latency = False, 1
        self.bills_the_most = False  # a token for every byte, written to the cache, and all the output allowed
        self.calls, self.faults = [], deque()
        self.respond = lambda request: None
        self._numbers = itertools.count(1)

    @property
    def turns(self):
        return [call for call in self.calls if call.request.tools]

    async def complete(self, request):
        self.calls.append(call := Call(request, self.provider.clock()))
        for position, step in enumerate([*request.steps, None]):
            assert isinstance(step, Result) or not open_calls(request.steps[:position]), "a call was left open"
        size = len(call.text.encode())
        usage = Usage(written=size, output=request.max_output) if self.bills_the_most else Usage(size // 4, 0, 0, 20)
        try:
            call.answer = self._answer(request)
        except ModelError as error:
            call.dollars = PRICE.of(usage) if error.bill is UNACCOUNTED else 0
            await asyncio.sleep(self.latency / 10)
            raise
        call.dollars = PRICE.of(usage)
        await asyncio.sleep(self.latency)
        return Billed(call.answer, usage)

    def _answer(self, request):
        if POISON in text_of(request):
            raise ModelError(Failure.FILTER, "Content Exists Risk")
        reply = self.faults.popleft() if self.faults else self.respond(request)
        if isinstance(reply, ModelError):
            raise reply
        if reply is None and request.tools:
            return calling("send", text=f"{self.name} answer {next(self._numbers)}.")
        return reply or Answer("They talked.")


@dataclass
class Attempt:
    chat: int
    text: str
    reply_to: int | None
    at: float
    outcome: object = None  # None while it is on its way, or if the bot died meanwhile
    arrived: bool = False


class Messenger(MemoryMessenger):
    """Each post takes the next of its chat's `faults`: an outcome, of which only ARRIVED_UNSEEN reaches the chat."""

    def __init__(self, clock):
        super().__init__(MOCHI, clock)
        self.attempts, self.faults, self.latency = [], defaultdict(deque), 0.1

    async def post(self, place, part, reply_to):
        self.attempts.append(attempt := Attempt(place.chat, getattr(part, "text", ""), reply_to, self.clock()))
        fault = self.faults[place.chat].popleft() if self.faults[place.chat] else None
        await asyncio.sleep(self.latency)
        delivered = Delivered()
        if fault in (None, ARRIVED_UNSEEN):
            delivered, attempt.arrived = await super().post(place, part, reply_to), True
        await asyncio.sleep(self.latency)
        attempt.outcome = fault or delivered
        return attempt.outcome


class World(Stage):
    def __init__(self):
        self.secrets = Secrets({})
        self.settings = {
            "telegram": {"chats": [CHAT], "owners": [OWNER]},
            "models": {"main": {"model": "made:up"}},
            "bots": [{"name": "Mochi", "chattiness": 0}],
            "defaults": {"tools": ["history"]},
            "attention": {"judge": "dice"},
            "budget": {"daily": 1000, "per_member_hourly": 1000, "replies_per_member_hourly": 100_000},
        }
        super().__init__(self._configured(), MIDNIGHT + HOUR)
        self.model, self.fallback, self.messengers = Model("main", self.clock), None, [Messenger(self.clock)]
        self.unacknowledged = []
        self.clock_error = 0  # seconds by which the bot's machine is ahead of `clock`, which is Telegram's
        self._news, self._stack = asyncio.Event(), AsyncExitStack()

    def _configured(self):
        return Config(Path("made-up/tuppence.toml"), parse(self.settings), self.secrets)

    async def start(self, **tables):
        """Also a clean restart."""
        await self.stop()
        self.settings = merged(self.settings, tables)
        self.config = self._configured()
        self.bot_clock = CheckedClock(
            lambda: self.clock() + self.clock_error, lambda: TimeStamp(self.clock(), time.monotonic())
        )
        await self._stack.enter_async_context(self.running(Roster(self.model, None, {}, {}, self.fallback)))
        self._stack.callback(self.app.background.spawn(self._poll()).cancel)

    async def stop(self):
        await self._stack.aclose()

    async def crash(self):
        """What it writes while its tasks are being cancelled goes to a copy of the archive that is thrown away."""
        survivor = Database(None)
        survivor.connection.deserialize("main", self.db.connection.serialize("main"))
        await self.app.background.close()
        await self.stop()
        self.db.close()
        self.db = survivor

    def fill_disk(self, full=True):
        self.db.run(f"PRAGMA query_only = {int(full)}")

    async def _poll(self):
        while True:
            if not (batch := self.unacknowledged[:100]):
                self._news.clear()
                await self._news.wait()
                continue
            try:
                await self.hear(*self.bot_clock.stamped(batch, None))
            except StorageError:
                await asyncio.sleep(30)
                continue
            await asyncio.sleep(0.05)
            del self.unacknowledged[: len(batch)]

    def push(self, event):
        self.unacknowledged.append(event)
        self._news.set()
        return event

    def say(self, text, sender=ANA, chat=CHAT, reply_to=None):
        return self.push(self.messenger.say(sender, text, reply_to, Place(chat)))

    def edit(self, heard, text):
        edited = int(self.clock())
        mentions = frozenset([MOCHI.username] if f"@{MOCHI.username}" in text else [])
        return self.push(replace(heard, message=replace(heard.message, text=text, edited=edited), mentions=mentions))

    def mention(self, text="hello", sender=ANA, chat=CHAT):
        return self.say(f"@{MOCHI.username} {text}", sender, chat)

    async def ask(self, text="hello", sender=ANA, chat=CHAT):
        """The texts that the chat saw from then until all was done."""
        before = len(self.posts(chat))
        self.mention(text, sender, chat)
        await self.settled()
        return self.posts(chat)[before:]

    async def settled(self):
        unfinished = (
            "SELECT 1 FROM debts WHERE NOT is_postponed "
            "UNION ALL SELECT 1 FROM outbox WHERE state IN ('queued', 'sending')"
        )
        pause = 0.1
        async with asyncio.timeout(DAY + HOUR):
            while self.unacknowledged or not self.app.is_idle or self.db.row(unfinished):
                await asyncio.sleep(pause)
                pause = min(pause * 1.2, 30)

    def posts(self, chat=CHAT):
        return [attempt.text for attempt in self.messenger.attempts if attempt.arrived and attempt.chat == chat]

    def column(self, sql, *parameters):
        return [row[0] for row in self.db.rows(sql, parameters)]

    @property
    def billed(self):
        return sum(call.dollars for call in self.model.calls)

    @property
    def withheld(self):
        """The texts of the messages whose words or speaker some model does not get."""
        refused = withheld.filter_of(self.db, CHAT, None, self.clock())
        said = messages.newest(self.db, Place(CHAT), 10_000)
        return [message.text for message in said if refused.message(message) != message]

    @property
    def hidden(self):
        return self.column("SELECT text FROM messages WHERE hidden AND sender != ? ORDER BY key", MOCHI.id)
