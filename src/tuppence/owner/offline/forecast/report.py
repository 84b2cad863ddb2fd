"""Lays out forecasts for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from tuppence.owner.offline.forecast.past import COMPARED_MESSAGES, Past
from tuppence.owner.offline.forecast.replay import Assumptions, Forecast
from tuppence.owner.offline.screen import table
from tuppence.services.reports.money import money

ASSUMED = """\
Assumed:
- {0.wake_share:.1%} of messages address the bot (--wake-share).
- The decider, if it is asked, says yes {0.join_share:.0%} of the time (--join-share).
- Answers are {0.answer_tokens} tokens (--answer-tokens).
- Notes on old talk are {0.summary_tokens} tokens a call (--summary-tokens).
- One call an answer: no thinking, look-ups, pictures or speech.
- A cache always hits within its lifetime, and a half-price tier always has room.
- Tokens are estimated, and alike for all models."""


def report(found: list[Forecast], past: Past, assumed: Assumptions) -> Iterator[RenderableType]:
    """The paragraphs and tables that compare models. Its strings are plain text, not markup."""
    first = found[0]
    size = len(past.messages)
    newest = f", the newest of {past.total:,}," if past.total > size else ""
    short = " (counted as one)" if past.days < 1 else ""
    sample = f". The last {COMPARED_MESSAGES:,} stand for all" if size > COMPARED_MESSAGES else ""
    extent = f"{size:,} messages{newest} over {past.days:.1f} days{short}{sample}"
    yield f"{extent}: {first.replies:,} replies.\n"
    prices = table("Model", "a day", "a month", "1,000 replies")
    shares = table("Where it goes", *first.dollars_by_item)
    for each in found:
        style = "bold" if each is first else None
        sums = each.dollars_per_day, each.dollars_per_month, each.dollars_per_1000_replies
        prices.add_row(each.model, *map(money, sums), style=style)
        parts = (f"{part / (each.dollars or 1):.0%}" for part in each.dollars_by_item.values())
        shares.add_row(each.model.rpartition(":")[2].rpartition("/")[2], *parts, style=style)
    yield from (prices, "", shares, "")
    plain = first.dollars_per_month_with_plain_cache
    if plain and money(plain) != money(first.dollars_per_month):
        yield (
            f"The bot times {first.model}'s cache by this chat's gaps. With the longest lifetime "
            f"and no warming, a month would cost {money(plain)}.\n"
        )
    for cap in first.caps_reached:
        yield f"With {first.model} the bot would reach {cap}. The figures leave caps out.\n"
    yield ASSUMED.format(assumed)
