"""Keeps to Telegram's rate limits, so that waiting in one chat holds up no other."""

import asyncio
from collections import defaultdict, deque

from tuppence.core.chat import MINUTE, is_private

USUAL_PER_MINUTE = 20
BOT_PER_SECOND = 30
COMMANDS_SHARE = 0.75  # of a group's posts. The rest is kept for talk.


class RateLimit:
    """Allows at most `count` events in any `seconds`, and always at least one."""

    def __init__(self, count: float, seconds: float) -> None:
        self.times = deque[float](maxlen=max(1, int(count)))  # of the latest events
        self.seconds = seconds

    def opens_at(self) -> float:
        return self.times[0] + self.seconds if len(self.times) == self.times.maxlen else 0


class Pacer:
    """Spaces out one bot's posts."""

    def __init__(self, per_minute: int) -> None:
        scale = per_minute / USUAL_PER_MINUTE
        self._overall = RateLimit(BOT_PER_SECOND * scale, 1)
        self._chats: dict[int, list[RateLimit]] = defaultdict(
            lambda: [
                RateLimit(1, 1 / scale),
                RateLimit(per_minute, MINUTE),
                RateLimit(per_minute * COMMANDS_SHARE, MINUTE),
            ]
        )
        self._held_until = defaultdict[int, float](float)

    def hold(self, chat: int, seconds: float) -> None:
        """Lets nothing go to the chat for a while."""
        until = asyncio.get_running_loop().time() + seconds
        self._held_until[chat] = max(self._held_until[chat], until)

    async def wait(self, chat: int, *, for_command: bool) -> None:
        """Returns when a post may go to the chat, and counts it."""
        now = asyncio.get_running_loop().time
        per_second, per_minute, of_commands = self._chats[chat]
        limits = [self._overall, per_second]
        # Only groups have a limit for the minute, and an owner's menu takes a post for every tap.
        if not is_private(chat):
            limits += [per_minute, of_commands] if for_command else [per_minute]
        while (opens := max(self._held_until[chat], *map(RateLimit.opens_at, limits))) > now():
            await asyncio.sleep(opens - now())
        for limit in limits:
            limit.times.append(now())
