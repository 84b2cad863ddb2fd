"""Decides when the messages that a bot might join in on are judged.

Each judgement is a paid call, so one call reads all that has gathered. Only what someone is
waiting on makes it come early.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tuppence.bot.attention.cues import Cue, position
from tuppence.core.background import wait_for_event
from tuppence.core.chat import Message
from tuppence.core.messenger import IncomingMessage
from tuppence.services.bots import Bot

MOVED_ON = 10  # newer messages, after which it is too late to join in on one
CROWDED = 7  # newer messages, after which a remark cannot wait any longer
LONGEST_FOR_A_LULL = 20  # seconds, in a chat that never pauses
LONGEST_FOR_A_REMARK = 180  # seconds
LULLS_FOR_A_REMARK = 25  # so that a shorter `attention.lull` hastens remarks too


class Candidate(NamedTuple):
    """A message that has passed the free gate, and waits for the decider."""

    message: Message
    bot: Bot
    score: float
    cue: Cue
    heard_at: float
    not_before: float = 0
    is_overdue: bool = False  # a question that has come back for a second look
    was_refused: bool = False  # by the decider, at the first look


@dataclass
class Burst:
    """What waits to be judged in one place."""

    unread: list[IncomingMessage] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    last_heard: float = 0
    woken: asyncio.Event = field(default_factory=asyncio.Event)

    def add(self, incoming: IncomingMessage, now: float) -> None:
        self.unread.append(incoming)
        self.last_heard = now
        self.woken.set()

    async def sleep(self, seconds: float) -> None:
        """Waits that long, or until something is said."""
        await wait_for_event(self.woken, seconds)

    def only_adds_to(self, talk: Sequence[Message]) -> bool:
        """Whether there are unread messages, and all of them come after this talk."""
        oldest = min((incoming.message.id for incoming in self.unread), default=None)
        return bool(talk) and oldest is not None and oldest > talk[-1].id

    def due(self, talk: Sequence[Message], lull: float) -> float:
        """When the next judgement should be made, unless more is said."""
        return min(
            max(self._latest(candidate, talk, lull), candidate.not_before)
            for candidate in self.candidates
        )

    def take(self, now: float) -> list[Candidate]:
        """Removes and returns all that may be judged now, oldest first."""
        ready = [candidate for candidate in self.candidates if candidate.not_before <= now]
        self.candidates = [one for one in self.candidates if one.not_before > now]
        return sorted(ready, key=lambda candidate: candidate.message.id)

    def _latest(self, candidate: Candidate, talk: Sequence[Message], lull: float) -> float:
        if candidate.cue is Cue.REMARK and newer_than(candidate.message, talk) < CROWDED:
            patience = min(LULLS_FOR_A_REMARK * lull, LONGEST_FOR_A_REMARK)
            return candidate.heard_at + max(patience, lull)
        latest = candidate.heard_at + max(LONGEST_FOR_A_LULL, lull)
        return min(self.last_heard + lull, latest)


def newer_than(message: Message, talk: Sequence[Message]) -> int:
    """How many messages of `talk` came after this one."""
    return len(talk) - position(message, talk) - 1
