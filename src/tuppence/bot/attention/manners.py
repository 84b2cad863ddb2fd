"""The second gate: how much a bot may say unasked, and when."""

from dataclasses import dataclass
from datetime import datetime
from math import ceil

from tuppence.archive.database import Database
from tuppence.archive.ledger import CallPurpose
from tuppence.archive.talk import reactions
from tuppence.archive.work import hushes, verdicts
from tuppence.archive.work.verdicts import AttentionReason
from tuppence.config.files import Config
from tuppence.config.values import hours
from tuppence.core.chat import HOUR, Clock, Place
from tuppence.services.bots import Bot
from tuppence.services.budget import Budget
from tuppence.services.chats import Chats

MOST_JOINS = 4  # in the recent talk, whose length is chosen to make this `max_share` of it
FORGIVEN_AFTER = HOUR  # In a quiet chat, the recent talk may reach back for days.
EVEN_ODDS = 0.5
# The wait between unprompted remarks, by how many members have given one a thumbs down.
SULKS = (0, HOUR, 3 * HOUR, 8 * HOUR)


@dataclass(frozen=True)
class Manners:
    """All our bots count as one. The share is that of a topic, the cooldown that of a chat."""

    config: Config
    db: Database
    chats: Chats
    budget: Budget
    clock: Clock

    def threshold(self, place: Place, bot: Bot, *, is_asked: bool) -> float:
        """What the decider's probability must pass."""
        if is_asked:
            return EVEN_ODDS
        return 1 - self.chats.chattiness(place.chat, bot.settings) * self._room(place)

    def objection(self, place: Place) -> AttentionReason | None:
        chat = place.chat
        now = self.clock()
        quiet_for = now - verdicts.last_join(self.db, chat)
        objectors = reactions.objectors(self.db, chat, now)
        objections = {
            AttentionReason.HUSHED: hushes.asked_by(self.db, place, now, self.chats.is_desk(place)),
            AttentionReason.SAVING: not self.budget.allows(CallPurpose.UNPROMPTED, chat),
            AttentionReason.OFF_HOURS: not self._is_active(chat),
            AttentionReason.COOLDOWN: now < self.cooldown_ends(chat),
            AttentionReason.UNWELCOME: quiet_for < SULKS[min(objectors, len(SULKS) - 1)],
            AttentionReason.TALKATIVE: not self._room(place),
        }
        return next((reason for reason, holds in objections.items() if holds), None)

    def cooldown_ends(self, chat: int) -> float:
        return verdicts.last_join(self.db, chat) + self.config.settings.attention.cooldown

    def _room(self, place: Place) -> float:
        """1 up to half the ceiling on their share of the talk, falling to 0 at the ceiling."""
        if not (max_share := self.config.settings.attention.max_share):
            return 0
        recent = min(ceil(MOST_JOINS / max_share), 10_000)
        joins = verdicts.joins(self.db, place, recent, self.clock() - FORGIVEN_AFTER)
        return min(max(2 - 2 * joins / MOST_JOINS, 0), 1)

    def _is_active(self, chat: int) -> bool:
        if (active_hours := self.chats[chat].active_hours) is None:
            return True
        start, end = hours(active_hours)
        time = datetime.fromtimestamp(self.clock(), self.chats.zone(chat)).time()
        return start <= time < end if start < end else not end <= time < start
