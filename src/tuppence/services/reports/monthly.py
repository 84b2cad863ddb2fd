"""What a month would cost with a given model."""

from statistics import fmean
from typing import NamedTuple

from tuppence.archive.figures.past_answers import Traffic
from tuppence.core.chat import DAY, HOUR, ORDINARY_MESSAGES_A_DAY
from tuppence.models.catalog import Facts
from tuppence.models.types import Price, Usage

MONTH = 30 * DAY
HOURS_OF_A_WEEK = range(7 * 24)


class Calls(NamedTuple):
    number: int
    usage: Usage


# What 1,000 messages of the forecast's ordinary group use. `benchmarks.cost` checks these.
TURNS = {  # with their summaries, by the least that the cache lasts
    12 * HOUR: Calls(61, Usage(fresh=17_000, cached=850_000, written=37_000, output=7000)),
    HOUR: Calls(75, Usage(fresh=18_000, cached=870_000, written=62_000, output=7500)),
    0: Calls(62, Usage(fresh=18_500, cached=260_000, written=240_000, output=8000)),
}
DECISIONS = Calls(237, Usage(fresh=68_000, output=237))
CACHED_DECISIONS = Calls(237, Usage(fresh=38_000, cached=30_000, output=237))


def monthly_cost(facts: Facts, now: float, past: Traffic | None = None) -> float:
    """Dollars for a month like the past, or for an ordinary group if there is no past.

    Some prices depend on the hour, so it averages.
    """
    prices = [facts.price(now + hour * HOUR) for hour in HOURS_OF_A_WEEK]
    if past is None or past.first_at is None:
        thousands = MONTH / DAY * ORDINARY_MESSAGES_A_DAY / 1000
        return thousands * fmean(_thousand_messages(facts, each) for each in prices)
    covered = max(now - past.first_at, DAY)
    return MONTH / covered * fmean(repriced(past, each) for each in prices)


def _thousand_messages(facts: Facts, price: Price) -> float:
    """Dollars for 1,000 messages of an ordinary group, with this model in every role."""
    turns = next(used for least, used in TURNS.items() if facts.cache_ttl >= least)
    caches_short_requests = not facts.min_cached and not facts.retention
    decisions = CACHED_DECISIONS if caches_short_requests else DECISIONS
    return sum(price.of(usage) + (calls - 1) * price.request for calls, usage in (turns, decisions))


def repriced(past: Traffic, price: Price) -> float:
    """The dollars that the same calls would cost at another price."""
    return price.of(past.usage) + (past.calls - 1) * price.request
