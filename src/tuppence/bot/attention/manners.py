"""The third gate: how much a bot may say unasked, and when."""

from datetime import datetime
from math import ceil
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tuppence.archive import verdicts
from tuppence.archive.ledger import CallPurpose
from tuppence.archive.verdicts import AttentionReason
from tuppence.config.settings import ChatSettings
from tuppence.config.values import hours
from tuppence.core.chat import Place
from tuppence.services.deployment import Bot, Deployment

MOST_JOINS = 4  # in the recent talk, which is as long as makes this the ceiling
LEAST_SHARE = 0.001


class Manners(NamedTuple):
    threshold: float
    objection: AttentionReason | None


def manners(deployment: Deployment, place: Place, bot: Bot) -> Manners:
    """All our bots count as one. The share is that of the topic, and the cooldown that of the whole chat."""
    db, settings, own = deployment.db, deployment.settings.attention, deployment.served[place.chat]
    now, recent = deployment.clock(), ceil(MOST_JOINS / max(settings.max_share, LEAST_SHARE))
    # From half the ceiling on the threshold climbs, to reach certainty at the ceiling.
    room = (
        min(max(2 - 2 * verdicts.joins(db, place, recent) / MOST_JOINS, 0), 1)
        if settings.max_share
        else 0
    )
    threshold = 1 - deployment.served.chattiness(place.chat, bot.settings) * room
    objections = (
        (AttentionReason.OFF_HOURS, not _is_active(own, now)),
        (AttentionReason.COOLDOWN, now - verdicts.last_join(db, place.chat) < settings.cooldown),
        (AttentionReason.TALKATIVE, not room),
        (AttentionReason.SAVING, not deployment.door.allows(CallPurpose.UNPROMPTED, place.chat)),
    )
    return Manners(threshold, next((reason for reason, holds in objections if holds), None))


def _is_active(chat: ChatSettings, now: float) -> bool:
    if chat.active_hours is None:
        return True
    (start, end), time = (
        hours(chat.active_hours),
        datetime.fromtimestamp(now, ZoneInfo(chat.timezone)).time(),
    )
    return start <= time < end if start < end else not end <= time < start
