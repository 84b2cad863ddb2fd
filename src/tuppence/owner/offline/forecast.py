"""What a chat would cost, for the configured model and beside popular ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

from rich.console import RenderableType
from rich.table import Column, Table

from tuppence.bot.agent.warming import can_be_warmed
from tuppence.config.files import Config
from tuppence.config.settings import ContextSettings, ModelRoles, ModelSettings
from tuppence.models.catalog import POPULAR, facts_of
from tuppence.owner.offline.ordinary import ordinary_talk
from tuppence.owner.offline.past import Past
from tuppence.owner.offline.rehearsal import changed, rehearsal
from tuppence.owner.offline.replay import Assumptions, Replayed, replay
from tuppence.owner.offline.stand_in import Bill, Item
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


def report(found: list[Forecast], past: Past, assumed: Assumptions) -> Iterator[RenderableType]:
    """The paragraphs and tables that compare models. Its strings are plain text, not markup."""
    first = found[0]
    yield _extent(past, first.replies)
    prices = _table("Model", "a day", "a month", "1,000 replies")
    shares = _table("Where it goes", *get_args(Item))
    for each in found:
        style = "bold" if each is first else None
        prices.add_row(
            each.model,
            money(each.dollars_per_day),
            money(each.dollars_per_month),
            money(each.dollars_per_1000_replies),
            style=style,
        )
        parts = (
            f"{dollars / (each.dollars or 1):.0%}" for dollars in each.dollars_by_item.values()
        )
        shares.add_row(each.model.rpartition(":")[2].rpartition("/")[2], *parts, style=style)
    yield from (prices, "", shares, "")
    if (plain := first.dollars_per_month_with_plain_cache) is not None:
        yield (
            f"The bot times {first.model}'s cache by this chat's gaps. With the longest lifetime "
            f"and no warming, a month would cost {money(plain)}.\n"
        )
    for cap in first.caps_reached:
        yield f"With {first.model} the bot would reach {cap}. The figures leave caps out.\n"
    yield _assumptions(assumed)


def _extent(past: Past, replies: int) -> str:
    size = len(past.messages)
    newest = f", the newest of {past.total:,}," if past.total > size else ""
    short = " (counted as one)" if past.days < 1 else ""
    extent = f"{size:,} messages{newest} over {past.days:.1f} days{short}"
    if size <= COMPARED_MESSAGES:
        return f"{extent}: {replies:,} replies.\n"
    return f"{extent}. The last {COMPARED_MESSAGES:,} stand for all: {replies:,} replies.\n"


def _assumptions(assumed: Assumptions) -> str:
    return (
        f"Assumed:\n- {assumed.wake_share:.1%} of messages address the bot (--wake-share).\n"
        f"- The decider, if it is asked, says yes {assumed.join_share:.0%} of the time "
        "(--join-share).\n"
        f"- Answers are {assumed.answer_tokens} tokens (--answer-tokens).\n"
        f"- Summaries are {assumed.summary_tokens} tokens (--summary-tokens).\n"
        "- One call an answer: no thinking, look-ups, pictures or speech.\n"
        "- A cache always hits within its lifetime.\n"
        "- Tokens are estimated, and alike for all models."
    )


def _table(first: str, *figures: str) -> Table:
    columns = (Column(name, justify="right", no_wrap=True) for name in figures)
    return Table(
        Column(first, overflow="fold"), *columns, box=None, pad_edge=False, header_style="dim"
    )
