"""The whole pipeline in virtual time, with made-up members and a model that does as it is told."""

import asyncio
import functools
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime

from tests.stage import merged
from tuppence.archive.work import verdicts
from tuppence.config.files import Config, parse
from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.core.chat import Sender
from tuppence.models.types import Answer, Billed, Roster, Usage
from tuppence.owner.offline import virtual_time
from tuppence.owner.offline.messenger import GROUP, MemoryMessenger
from tuppence.owner.offline.stage import Stage
from tuppence.owner.offline.stand_in import Provider, StandIn, calling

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


class Model(StandIn):
    """Both the main model and the decider. Its fields may be changed at any time."""

    deadline = 600

    def __init__(self, clock):
        price = {"input": 0.1, "output": 0.1}
        settings = ModelSettings(model="openai-chat:told", price=price, cache_ttl="1h", context_window=100_000)
        super().__init__(settings, Provider(clock))
        self.renews_cache = False
        self.questions, self.requests, self.script = [], [], []
        self.probability, self.error, self.speaks = 1.0, None, True
        self.deciding = self.answering = 0  # seconds

    async def decide(self, question):
        self.questions.append(question)
        await asyncio.sleep(self.deciding)
        if self.error:
            raise self.error
        return Billed(self.probability, Usage(fresh=500))

    async def complete(self, request):
        self.requests.append(request)
        await asyncio.sleep(self.answering)
        answer = calling("send", text=f"Answer {len(self.requests)}.") if self.speaks else Answer("pass")
        return Billed(self.script.pop(0) if self.script else answer, Usage(fresh=1000, output=10))


class Room(Stage):
    def __init__(self, config, start=NOON):
        super().__init__(config, start)
        self.model, self.transcript = Model(self.clock), []
        bots = enumerate(config.settings.bots, 100)
        accounts = [Sender(id, bot.name, f"{bot.name.lower()}_bot", "bot") for id, bot in bots]
        self.messengers = [MemoryMessenger(account, self.clock, self.transcript) for account in accounts]

    @property
    def bots(self):
        return list(self.app.bots)

    async def say(self, text, sender=ANA, *, reply_to=None, place=GROUP, then=JUDGED):
        """Every bot hears it, and `then` seconds pass."""
        heard = self.messenger.say(sender, text, reply_to and reply_to.id, place)
        return await self.deliver(heard, then)

    async def edit(self, message, text, *, then=JUDGED):
        heard = self.messenger.say(message.sender, text)
        self.transcript.pop()
        edited = replace(message, text=text, edited=int(self.clock()))
        return await self.deliver(replace(heard, message=edited), then)

    async def deliver(self, heard, then):
        await self.hear(heard)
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
    room = Room(config, at)
    async with room.running(Roster(room.model, room.model, {}, {})):
        yield room
