"""Gathers talk into bursts. One ends with a lull, or after a while in a chat that never pauses."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence

from tuppence.core.chat import Place
from tuppence.core.messenger import IncomingMessage
from tuppence.services.deployment import Deployment

LONGEST = 40  # seconds
MOVED_ON = 10  # newer messages, after which one is past joining in on


class Bursts:
    def __init__(
        self,
        deployment: Deployment,
        on_end: Callable[[Place, Sequence[IncomingMessage]], Awaitable[None]],
    ) -> None:
        self._deployment, self._on_end = deployment, on_end
        self._heard: dict[Place, deque[IncomingMessage]] = {}
        self._last_heard: dict[Place, float] = {}

    def add(self, incoming: IncomingMessage) -> None:
        place = incoming.message.place
        if place not in self._heard:
            self._deployment.background.spawn(self._await_lull(place))
        self._heard.setdefault(place, deque(maxlen=MOVED_ON)).append(incoming)
        self._last_heard[place] = self._deployment.clock()

    async def _await_lull(self, place: Place) -> None:
        clock, lull = self._deployment.clock, self._deployment.settings.attention.lull
        latest = clock() + max(LONGEST, lull)
        while (wait := min(self._last_heard[place] + lull, latest) - clock()) > 0.001:
            await asyncio.sleep(wait)
        del self._last_heard[place]
        await self._on_end(place, self._heard.pop(place))
