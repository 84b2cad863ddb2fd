"""Lays out forecasts for the terminal."""

from collections.abc import Iterator
from typing import get_args

from rich.console import RenderableType
from rich.table import Column, Table

from tuppence.owner.offline.forecast import COMPARED_MESSAGES, Forecast
from tuppence.owner.offline.past import Past
from tuppence.owner.offline.replay import Assumptions
from tuppence.owner.offline.stand_in import Item
from tuppence.services.reports.money import money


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
