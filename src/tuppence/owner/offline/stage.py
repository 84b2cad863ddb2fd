"""The whole bot in memory, in a chat whose members speak by a function call."""

import asyncio
import time
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tuppence.archive.database import Database
from tuppence.archive.work import posts, tasks
from tuppence.bot.app import running
from tuppence.bot.health.clock import CheckedClock
from tuppence.config.files import Config
from tuppence.core.chat import Message, Place, Sender
from tuppence.core.messenger import Event
from tuppence.models.types import Roster
from tuppence.owner.offline.messenger import GROUP, MemoryMessenger
from tuppence.owner.offline.virtual_time import VirtualLoop
from tuppence.web.client import WebAccess

POLL = 0.01  # seconds


def member(name: str) -> Sender:
    """The made-up account with this name. "Ana#2" is a second one that is called Ana."""
    return Sender(zlib.crc32(name.encode()), name.partition("#")[0])


class Stage:
    """Its time passes with the running loop's, which is real or virtual. To let it pass, sleep.

    stage = Stage(config)
    async with stage.running(Provider(stage.clock).roster(config)):
        await stage.say("Mochi, lunch?", member("Ana"))
        await stage.settled()
    """

    def __init__(self, config: Config, start: float = 0, db: Database | None = None) -> None:
        """Its clock begins at `start`, or else now."""
        self.config = config
        self.db = db or Database(None)
        self._loop = asyncio.get_running_loop()
        self._offset = (start or time.time()) - self._loop.time()
        self.bot_clock = CheckedClock(self.clock)
        account = Sender(10**10, config.settings.bots[0].name, "tuppence_bot", "bot")
        self.messengers = [MemoryMessenger(account, self.clock)]

    @property
    def messenger(self) -> MemoryMessenger:
        return self.messengers[0]

    def clock(self) -> float:
        return self._offset + self._loop.time()

    def skip(self, seconds: float) -> None:
        """Sets the clock forward. Timers do not notice."""
        self._offset += seconds

    @asynccontextmanager
    async def running(
        self,
        roster: Roster,
        web: WebAccess | None = None,
        *,
        upkeep: bool = True,
        is_live: bool = False,
    ) -> AsyncIterator[None]:
        """Runs the bot. It may be run again afterwards, as after a restart.

        If it `is_live`, real servers or processes work for it, and virtual time waits for them.
        """
        has_started = False
        if is_live and isinstance(self._loop, VirtualLoop):  # At the start, workers read documents.
            self._loop.jumper.must_wait = lambda: not has_started or self.is_at_work()
        parts = self.config, self.db, roster, self.messengers, self.bot_clock
        async with running(*parts, web, upkeep=upkeep) as self.app:
            has_started = True
            yield

    async def hear(self, *events: Event) -> None:
        """Hands the bots one batch."""
        for bot in self.app.bots:
            await self.app.intake.receive(bot, events)

    async def say(
        self, text: str, sender: Sender, reply_to: int | None = None, place: Place = GROUP
    ) -> Message:
        await self.hear(incoming := self.messenger.say(sender, text, reply_to, place))
        return incoming.message

    def is_at_work(self) -> bool:
        """Whether a turn, a call, a task or a post is under way."""
        is_calling = self.app.models.budget.in_flight or not self.app.is_idle
        return bool(
            is_calling or tasks.unfinished(self.db) or posts.unfinished_conversations(self.db)
        )

    async def settled(self) -> None:
        """Waits until all that was said is judged, and all that came of it is done."""
        while (is_at_work := self.is_at_work()) or self.app.gates.bursts:
            await asyncio.sleep(POLL if is_at_work else 1)
