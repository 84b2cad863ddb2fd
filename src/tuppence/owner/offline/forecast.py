"""What a chat would cost, for the configured model and beside popular ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from rich.console import RenderableType
from rich.table import Column, Table

from tuppence.config.files import Config
from tuppence.config.settings import ModelRoles, ModelSettings
from tuppence.context.window import CACHE_BLOCK as BLOCK
from tuppence.models.catalog import POPULAR
from tuppence.owner.offline.past import Past
from tuppence.owner.offline.rehearsal import changed, rehearsal
from tuppence.owner.offline.replay import Assumptions, Replayed, replay
from tuppence.owner.offline.stand_in import Bill, Item
from tuppence.services.reports.money import money

MONTH = 30  # days


@dataclass(frozen=True)
class Forecast:
    model: str
    replies: int
    dollars: float
    dollars_per_day: float
    dollars_per_month: float
    dollars_per_1000_replies: float | None
    dollars_by_item: Bill
    caps_reached: list[str]


def forecasts(config: Config, past: Past, assumed: Assumptions, *, compare: bool) -> list[Forecast]:
    """A forecast for the configured model, then with `compare` one for each popular model.

    A popular model takes every role.
    """
    own = rehearsal(config, past.chat)
    others = [
        popular.model
        for popular in POPULAR
        if compare and popular.model != own.settings.models.main.model
    ]
    configs = [
        own,
        *(changed(own, models=ModelRoles(main=ModelSettings(model=model))) for model in others),
    ]
    replays = zip(configs, replay(configs, past.messages, assumed), strict=True)
    return [
        _forecast(each.settings.models.main.model, replayed, max(past.days, 1))
        for each, replayed in replays
    ]


def _forecast(model: str, replayed: Replayed, days: float) -> Forecast:
    dollars = sum(replayed.bill.values())
    needed = {"daily": max(replayed.by_day.values()), "monthly": MONTH * dollars / days}
    reached = [cap for cap in replayed.caps if needed[cap.kind] > cap.dollars]
    caps = [f"{cap.setting}, against {money(needed[cap.kind])}" for cap in reached]
    if replayed.over_member_cap:
        caps.append(f"a member's hourly cap, for up to {replayed.over_member_cap:,} questions")
    per_1000 = 1000 * dollars / replayed.replies if replayed.replies else None
    return Forecast(
        model,
        replayed.replies,
        dollars,
        dollars / days,
        needed["monthly"],
        per_1000,
        replayed.bill,
        caps,
    )


def report(found: list[Forecast], past: Past, assumed: Assumptions) -> Iterator[RenderableType]:
    """The paragraphs and tables to print. Its strings are plain text, not markup."""
    first = found[0]
    newest = f", the newest of {past.total:,}," if past.total > len(past.messages) else ""
    short = " (counted as one)" if past.days < 1 else ""
    extent = f"{len(past.messages):,} messages{newest} over {past.days:.1f} days{short}"
    yield f"{extent}: {first.replies:,} replies.\n"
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
    for cap in first.caps_reached:
        yield f"With {first.model} the bot would reach {cap}. The figures leave caps out.\n"
    yield _assumptions(assumed)


def _assumptions(assumed: Assumptions) -> str:
    tokens = assumed.answer_tokens
    length = f"{tokens} tokens" if tokens else "as long as the chat's own messages"
    return (
        f"Assumed:\n- {assumed.wake_share:.1%} of messages address the bot (--wake-share).\n"
        f"- The decider, if it is asked, says yes {assumed.join_share:.0%} of the time "
        "(--join-share).\n"
        f"- Answers are {length} (--answer-tokens).\n"
        f"- Summaries are {assumed.summary_tokens} tokens (--summary-tokens).\n"
        "- One call an answer: no thinking, look-ups, pictures or speech.\n"
        f"- A cache always hits within its lifetime, in blocks of {BLOCK} tokens.\n"
        "- The decider's and the summaries' requests are never cached.\n"
        "- Tokens are estimated, and alike for all models."
    )


def _table(first: str, *figures: str) -> Table:
    columns = (Column(name, justify="right", no_wrap=True) for name in figures)
    return Table(
        Column(first, overflow="fold"), *columns, box=None, pad_edge=False, header_style="dim"
    )
