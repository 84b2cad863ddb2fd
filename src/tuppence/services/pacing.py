"""Keeps to Telegram's rate limits, so that waiting in one chat holds up no other."""

import asyncio
from collections import defaultdict, deque

from tuppence.core.chat import is_private

USUAL_PER_MINUTE = 20
BOT_PER_SECOND = 30


class RateLimit:
    """Allows at most `count` events in any `seconds`."""

    def __init__(self, count: int, seconds: float) -> None:
        self._count = count
        self._seconds = seconds
        self._times: deque[float] = deque()

    def opens_at(self) -> float:
        """When the next event is allowed."""
        return self._times[-self._count] + self._seconds if len(self._times) >= self._count else 0

    def record(self, now: float) -> None:
        self._times.append(now)
        while self._times[0] < now - self._seconds:
            self._times.popleft()

    def take(self, now: float) -> bool:
        """Counts an event if it is allowed now. Returns whether it was."""
        if self.opens_at() > now:
            return False
        self.record(now)
        return True


class Pacer:
    """Spaces out one bot's posts."""

    def __init__(self, per_minute: int) -> None:
        scale = per_minute / USUAL_PER_MINUTE
        self._overall = RateLimit(max(1, int(BOT_PER_SECOND * scale)), 1)
        self._queue = asyncio.Lock()
        self._chats: dict[int, tuple[RateLimit, RateLimit]] = defaultdict(
            lambda: (RateLimit(per_minute, 60), RateLimit(1, 1 / scale))
        )
        self._held_until: dict[int, float] = {}

    def hold(self, chat: int, seconds: float) -> None:
        """Lets nothing go to the chat for a while."""
        until = asyncio.get_running_loop().time() + seconds
        self._held_until[chat] = max(self._held_until.get(chat, 0), until)

    async def wait(self, chat: int) -> None:
        """Returns when a post may go to the chat, and counts it."""
        now = asyncio.get_running_loop().time
        while True:
            if (delay := self._opens_at(chat) - now()) > 0:
                await asyncio.sleep(delay)
            async with self._queue:
                if (delay := self._overall.opens_at() - now()) > 0:
                    await asyncio.sleep(delay)
                if self._opens_at(chat) <= now():  # Another topic of the chat may have gone first.
                    for limit in (self._overall, *self._chats[chat]):
                        limit.record(now())
                    return

    def _opens_at(self, chat: int) -> float:
        per_minute, per_second = (limit.opens_at() for limit in self._chats[chat])
        # Only groups have a limit for the minute, and an owner's menu takes a post for every tap.
        return max(self._held_until.get(chat, 0), per_second, 0 if is_private(chat) else per_minute)
