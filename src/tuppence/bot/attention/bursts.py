"""Decides when the messages that a bot might answer unasked are judged.

Each judgement is a paid call, so one call reads all that has gathered. Only what someone is
waiting on makes it come early.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tuppence.archive.work.verdicts import AttentionReason
from tuppence.bot.attention.cues import Cue, newer_than
from tuppence.core.chat import Message
from tuppence.core.messenger import IncomingMessage
from tuppence.services.bots import Bot

MOVED_ON = 10  # newer messages, after which it is too late to join in on one
CROWDED = 8  # newer messages, after which a remark cannot wait any longer
LONGEST_FOR_A_LULL = 20  # seconds, in a chat that never pauses
LONGEST_FOR_A_REMARK = 180  # seconds
LULLS_FOR_A_REMARK = 25  # so that a shorter `attention.lull` hastens remarks too
LULLS_FOR_A_FOLLOW_UP = 1 / 4


class Candidate(NamedTuple):
    """A message that has passed the free gate, and waits for the decider."""

    message: Message
    bot: Bot
    score: float
    cue: Cue
    answer: Message | None  # the bot's last to this speaker
    heard_at: float
    not_before: float = 0
    first_look: AttentionReason | None = None  # of a question that has come back for a second

    @property
    def asker(self) -> int | None:
        """Who would be owed an answer after a yes."""
        return self.message.sender.id if self.cue.is_for_the_bot else None

    @property
    def rank(self) -> tuple[Cue, float]:
        """Of several, the highest is answered. An asker's last message stands for the others."""
        return self.cue, self.message.id if self.asker else self.score


@dataclass
class Burst:
    """What waits to be judged in one place."""

    unread: dict[int, IncomingMessage] = field(default_factory=dict)  # by id
    candidates: list[Candidate] = field(default_factory=list)
    last_heard: float = 0
    woken: asyncio.Event = field(default_factory=asyncio.Event)

    def add(self, incoming: IncomingMessage, now: float) -> None:
        self.unread[incoming.message.id] = incoming
        self.last_heard = now
        self.woken.set()

    def due(self, talk: Sequence[Message], lull: float) -> float:
        """When the next judgement should be made, unless more is said."""
        return min(max(self._latest(one, talk, lull), one.not_before) for one in self.candidates)

    def take(self, now: float) -> list[Candidate]:
        """Removes and returns all that may be judged now, oldest first."""
        ready = [candidate for candidate in self.candidates if candidate.not_before <= now]
        self.candidates = [one for one in self.candidates if one.not_before > now]
        return sorted(ready, key=lambda candidate: candidate.message.id)

    def _latest(self, candidate: Candidate, talk: Sequence[Message], lull: float) -> float:
        if candidate.cue is Cue.FOLLOW_UP:
            return candidate.heard_at + LULLS_FOR_A_FOLLOW_UP * lull
        if candidate.cue is Cue.REMARK and newer_than(candidate.message, talk) < CROWDED:
            return candidate.heard_at + max(
                min(LULLS_FOR_A_REMARK * lull, LONGEST_FOR_A_REMARK), lull
            )
        return min(self.last_heard + lull, candidate.heard_at + max(LONGEST_FOR_A_LULL, lull))
