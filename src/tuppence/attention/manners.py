"""The third gate: how much a bot may say unasked, and when."""

from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tuppence.archive import chats, verdicts
from tuppence.archive.ledger import Purpose
from tuppence.archive.verdicts import Reason
from tuppence.attention.score import LOOKBACK
from tuppence.config.settings import ChatSettings
from tuppence.config.values import hours
from tuppence.deployment import Bot, Deployment


class Manners(NamedTuple):
    threshold: float
    objection: Reason | None


def chattiness(deployment: Deployment, chat: int, bot: Bot) -> float:
    """`/set` outranks the chat's setting, and that the bot's."""
    choices = chats.state(deployment.db, chat).chattiness, deployment.served[chat].chattiness
    return next((choice for choice in choices if choice is not None), bot.settings.chattiness)


def manners(deployment: Deployment, chat: int, bot: Bot, oldest: int) -> Manners:
    """`oldest` is the id with which the recent talk begins."""
    settings, now = deployment.settings.attention, deployment.clock()
    joined = verdicts.last_joined(deployment.db, chat, LOOKBACK)
    share = sum(message >= oldest for message, _ in joined) / LOOKBACK
    # From half the ceiling on the threshold climbs, to reach certainty at the ceiling.
    crowding = min(max(2 * share / settings.max_share - 1, 0), 1) if settings.max_share else 1
    threshold = 1 - chattiness(deployment, chat, bot) * (1 - crowding)
    objections = (
        (Reason.OFF_HOURS, not _is_active(deployment.served[chat], now)),
        (Reason.COOLDOWN, any(now - at < settings.cooldown for _, at in joined)),
        (Reason.TALKATIVE, threshold >= 1),
        (Reason.SAVING, not deployment.door.allows(Purpose.UNPROMPTED, chat)),
    )
    return Manners(threshold, next((reason for reason, holds in objections if holds), None))


def _is_active(chat: ChatSettings, now: float) -> bool:
    if chat.active_hours is None:
        return True
    (start, end), time = hours(chat.active_hours), datetime.fromtimestamp(now, ZoneInfo(chat.timezone)).time()
    return start <= time < end if start < end else not end <= time < start
