"""The second gate: how much a bot may say unasked, and when."""

from datetime import datetime
from math import ceil
from typing import NamedTuple

from tuppence.archive import reactions, verdicts
from tuppence.archive.database import Database
from tuppence.archive.ledger import CallPurpose
from tuppence.archive.verdicts import AttentionReason
from tuppence.config.files import Config
from tuppence.config.values import hours
from tuppence.core.chat import HOUR, Clock, Place
from tuppence.services.bots import Bot
from tuppence.services.budget import Budget
from tuppence.services.chats import Chats

MOST_JOINS = 4  # in the recent talk, whose length is chosen to make this `max_share` of it
LEAST_SHARE = 0.001
# The wait between unprompted remarks, by how many members have given one a thumbs down.
HUSHES = (0, HOUR, 3 * HOUR, 8 * HOUR)


class Permission(NamedTuple):
    threshold: float  # that the decider's probability must pass
    objection: AttentionReason | None


def recent_talk(max_share: float) -> int:
    """Over how many messages the bots' share of the talk is measured."""
    return ceil(MOST_JOINS / max(max_share, LEAST_SHARE))


def room_after(joins: int) -> float:
    """1 up to half the ceiling on their share of the talk, falling to 0 at the ceiling."""
    return min(max(2 - 2 * joins / MOST_JOINS, 0), 1)


def threshold_of(chattiness: float, room: float = 1) -> float:
    return 1 - chattiness * room


class Manners:
    """All our bots count as one. The share is that of a topic, the cooldown that of a chat."""

    def __init__(
        self, config: Config, db: Database, chats: Chats, budget: Budget, clock: Clock
    ) -> None:
        self._config = config
        self._db = db
        self._chats = chats
        self._budget = budget
        self._clock = clock

    def permission(self, place: Place, bot: Bot) -> Permission:
        room = self._room(place)
        threshold = threshold_of(self._chats.chattiness(place.chat, bot.settings), room)
        return Permission(threshold, self._objection(place.chat, room))

    def cooldown_ends(self, chat: int) -> float:
        return verdicts.last_join(self._db, chat) + self._config.settings.attention.cooldown

    def _room(self, place: Place) -> float:
        max_share = self._config.settings.attention.max_share
        if not max_share:
            return 0
        return room_after(verdicts.joins(self._db, place, recent_talk(max_share)))

    def _objection(self, chat: int, room: float) -> AttentionReason | None:
        if not self._is_active(chat):
            return AttentionReason.OFF_HOURS
        if self._clock() < self.cooldown_ends(chat):
            return AttentionReason.COOLDOWN
        quiet_for = self._clock() - verdicts.last_join(self._db, chat)
        objectors = reactions.objectors(self._db, chat, self._clock())
        if objectors and quiet_for < HUSHES[min(objectors, len(HUSHES) - 1)]:
            return AttentionReason.UNWELCOME
        if not room:
            return AttentionReason.TALKATIVE
        if not self._budget.allows(CallPurpose.UNPROMPTED, chat):
            return AttentionReason.SAVING
        return None

    def _is_active(self, chat: int) -> bool:
        if (active_hours := self._chats[chat].active_hours) is None:
            return True
        start, end = hours(active_hours)
        time = datetime.fromtimestamp(self._clock(), self._chats.zone(chat)).time()
        return start <= time < end if start < end else not end <= time < start
