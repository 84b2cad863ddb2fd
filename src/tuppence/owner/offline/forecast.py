"""What a chat would cost, for the configured model and beside popular ones."""

import math
from dataclasses import dataclass, replace

from tuppence.bot.agent.warming import can_be_warmed
from tuppence.config.files import Config
from tuppence.config.settings import ContextSettings, ModelRoles, ModelSettings
from tuppence.models.catalog import POPULAR, facts_of
from tuppence.owner.offline.ordinary import ordinary_talk
from tuppence.owner.offline.past import Past
from tuppence.owner.offline.rehearsal import changed, rehearsal
from tuppence.owner.offline.replay import Assumptions, Replayed, replay
from tuppence.owner.offline.stand_in import Bill
from tuppence.services.reports.money import money

MONTH = 30  # days
COMPARED_MESSAGES = 1500  # for each model of a table


@dataclass(frozen=True)
class Forecast:
    model: str
    replies: int
    dollars: float
    dollars_per_day: float
    dollars_per_month: float
    dollars_per_1000_messages: float
    dollars_per_1000_replies: float | None
    dollars_by_item: Bill
    caps_reached: list[str]
    # With the longest lifetime and no warming. None if its cache is used in that way anyway.
    dollars_per_month_with_plain_cache: float | None = None


def ordinary_past(messages_a_day: int, least: int = COMPARED_MESSAGES) -> Past:
    """Whole days, with at `least` so many messages, of a made-up group that is not new."""
    days = math.ceil(least / messages_a_day)
    earlier = math.ceil(ContextSettings().keep_messages / messages_a_day) * messages_a_day
    talk = ordinary_talk(messages_a_day, earlier + days * messages_a_day)
    return Past(None, talk[earlier:], len(talk) - earlier, talk[:earlier], whole_days=days)


def forecasts(config: Config, past: Past, assumed: Assumptions, *, compare: bool) -> list[Forecast]:
    """A forecast for the configured model, then with `compare` one for each popular model.

    A popular model takes every role. To compare, only the newest messages are replayed, and they
    stand for the rest.
    """
    own = rehearsal(config, past.chat)
    others = [
        changed(own, models=ModelRoles(main=ModelSettings(model=popular.model)))
        for popular in POPULAR
        if compare and popular.model != own.settings.models.main.model
    ]
    sample = past.newest(COMPARED_MESSAGES) if compare else past
    days = max(past.days, 1) * len(sample.messages) / len(past.messages)
    plain = _with_plain_cache(own)
    configs = [own, *others, *([plain] if plain else [])]
    found = [
        _forecast(each.settings.models.main.model, replayed, len(sample.messages), days)
        for each, replayed in zip(configs, replay(configs, sample, assumed), strict=True)
    ]
    if plain:
        monthly = found.pop().dollars_per_month
        found[0] = replace(found[0], dollars_per_month_with_plain_cache=monthly)
    return found


def _with_plain_cache(config: Config) -> Config | None:
    """The same with the longest cache lifetime and no warming, if that is any different."""
    settings = config.settings
    facts = facts_of("models.main", settings.models.main)
    if not facts.shorter and not (settings.context.keep_warm and can_be_warmed(facts)):
        return None
    main = settings.models.main.model_copy(update={"cache_ttl": facts.cache_ttl})
    return changed(
        config,
        models=settings.models.model_copy(update={"main": main}),
        context=settings.context.model_copy(update={"keep_warm": False}),
    )


def _forecast(model: str, replayed: Replayed, messages: int, days: float) -> Forecast:
    dollars = sum(replayed.bill.values())
    dearest_day = max(dollars / days, *replayed.by_day.values())
    needed = {"daily": dearest_day, "monthly": MONTH * dollars / days}
    reached = [cap for cap in replayed.caps if needed[cap.kind] > cap.dollars]
    caps = [f"{cap.setting}, against {money(needed[cap.kind])}" for cap in reached]
    if replayed.over_member_cap:
        caps.append(f"a member's hourly cap, for up to {replayed.over_member_cap:,} questions")
    return Forecast(
        model=model,
        replies=replayed.replies,
        dollars=dollars,
        dollars_per_day=dollars / days,
        dollars_per_month=needed["monthly"],
        dollars_per_1000_messages=1000 * dollars / messages,
        dollars_per_1000_replies=1000 * dollars / replayed.replies if replayed.replies else None,
        dollars_by_item=replayed.bill,
        caps_reached=caps,
    )
