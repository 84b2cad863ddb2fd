"""The whole pipeline in virtual time, with made-up members and a model that does as it is told."""

import asyncio
import functools
import json
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from datetime import UTC, datetime

from tests.stage import merged
from tuppence.archive import verdicts
from tuppence.archive.database import Database
from tuppence.bot.app import running
from tuppence.config.files import Config, parse
from tuppence.config.secrets import Secrets
from tuppence.core.chat import Sender
from tuppence.models.types import Answer, Billed, Price, Roster, ToolCall, Usage
from tuppence.owner.offline import virtual_time
from tuppence.owner.offline.messenger import GROUP, MemoryMessenger

ANA, BO, CY, ECHO = Sender(1, "Ana"), Sender(2, "Bo"), Sender(3, "Cy"), Sender(4, "Echo", "echo_bot", "bot")
NOON = datetime(2027, 1, 4, 12, tzinfo=UTC).timestamp()
JUDGED = 9  # seconds, by which a lone message has had its lull
WAITED = 181  # and a remark all its time
TWO_BOTS = [{"name": "Mochi"}, {"name": "Kiwi", "token_env": "KIWI"}]


def in_virtual_time(test):
    @functools.wraps(test)
    def run(*arguments, **named):
        return virtual_time.run(test(*arguments, **named))

    return run


class Model:
    """Both the main model and the decider. Its fields may be changed at any time."""

    name = account = identity = "told"
    deadline, calls_per_day, window, cache_ttl, sees, max_output = 600, None, 100_000, 3600, False, 1
    renews_cache = False

    def __init__(self):
        self.questions, self.requests, self.script = [], [], []
        self.probability, self.error, self.speaks = 1.0, None, True
        self.deciding = self.answering = 0  # seconds

    def with_shorter_lifetimes(self):
        return []

    def price(self, at, prompt_tokens=0):
        return Price(input=0.1, output=0.1)

    def output_limit(self, max_output):
        return max_output

    async def decide(self, question):
        self.questions.append(question)
        await asyncio.sleep(self.deciding)
        if self.error:
            raise self.error
        return Billed(self.probability, Usage(fresh=500))

    async def complete(self, request):
        self.requests.append(request)
        await asyncio.sleep(self.answering)
        words = json.dumps({"text": f"Answer {len(self.requests)}."})
        answer = Answer("", (ToolCall("call", "send", words),)) if self.speaks else Answer("pass")
        return Billed(self.script.pop(0) if self.script else answer, Usage(fresh=1000, output=10))


class Room:
    def __init__(self, app, model, transcript, clock):
        self.app, self.db, self.bots = app, app.db, list(app.bots)
        self.model, self.transcript, self.clock = model, transcript, clock

    async def say(self, text, sender=ANA, *, reply_to=None, place=GROUP, then=JUDGED):
        """Every bot hears it, and `then` seconds pass."""
        heard = self.bots[0].messenger.say(sender, text, reply_to and reply_to.id, place)
        return await self.deliver(heard, then)

    async def edit(self, message, text, *, then=JUDGED):
        heard = self.bots[0].messenger.say(message.sender, text)
        self.transcript.pop()
        edited = replace(message, text=text, edited=int(self.clock()))
        return await self.deliver(replace(heard, message=edited), then)

    async def deliver(self, heard, then):
        for bot in self.bots:
            await self.app.intake.receive(bot, [heard])
        await asyncio.sleep(then)
        return heard.message

    async def murmur(self, count, *, place=GROUP, then=0):
        """Talk that moves the chat on and is never judged."""
        for _ in range(count):
            await self.say("beep", ECHO, place=place, then=0)
        await asyncio.sleep(then)

    def verdict(self, message):
        [verdict] = verdicts.on(self.db, message.chat, message.id)
        return verdict

    def reason(self, message):
        return self.verdict(message).reason

    @property
    def posts(self):
        return [message for message in self.transcript if message.sender.id in self.app.bots]


@asynccontextmanager
async def opened(folder, *, at=NOON, token="made-up-token", **tables):
    usual = {"telegram": {"chats": [GROUP.chat]}, "models": {"main": {"model": "told:told"}}, "bots": TWO_BOTS[:1]}
    settings = parse(merged(usual | {"defaults": {"tools": []}}, tables))
    config = Config(folder / "tuppence.toml", settings, Secrets({"TELEGRAM_BOT_TOKEN": token}))
    clock, model, transcript = virtual_time.clock_from(at), Model(), []
    accounts = [Sender(100 + n, bot.name, f"{bot.name.lower()}_bot", "bot") for n, bot in enumerate(settings.bots)]
    messengers = [MemoryMessenger(account, clock, transcript) for account in accounts]
    with closing(Database(None)) as db:
        async with running(config, db, Roster(model, model, {}, {}), messengers, clock) as app:
            yield Room(app, model, transcript, clock)
