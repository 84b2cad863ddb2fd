"""Gathers talk into bursts. One ends with a lull, or after a while in a chat that never pauses."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence

from tuppence.config.files import Config
from tuppence.core.background import Background
from tuppence.core.chat import Clock, Place
from tuppence.core.messenger import IncomingMessage

LONGEST = 40  # seconds
MOVED_ON = 10  # newer messages, after which it is too late to join in on one


class Bursts:
    def __init__(
        self,
        config: Config,
        background: Background,
        clock: Clock,
        on_end: Callable[[Place, Sequence[IncomingMessage]], Awaitable[None]],
    ) -> None:
        self._config = config
        self._background = background
        self._clock = clock
        self._on_end = on_end
        self._heard: dict[Place, deque[IncomingMessage]] = {}
        self._last_heard: dict[Place, float] = {}

    def add(self, incoming: IncomingMessage) -> None:
        place = incoming.message.place
        if place not in self._heard:
            self._background.spawn(self._await_lull(place))
        self._heard.setdefault(place, deque(maxlen=MOVED_ON)).append(incoming)
        self._last_heard[place] = self._clock()

    async def _await_lull(self, place: Place) -> None:
        lull = self._config.settings.attention.lull
        latest = self._clock() + max(LONGEST, lull)
        while (wait := min(self._last_heard[place] + lull, latest) - self._clock()) > 0.001:
            await asyncio.sleep(wait)
        del self._last_heard[place]
        await self._on_end(place, self._heard.pop(place))
