"""What a month would cost with a given model."""

from statistics import fmean

from tuppence.archive.figures.past_answers import Traffic
from tuppence.core.chat import DAY, HOUR, ORDINARY_MESSAGES_A_DAY
from tuppence.models.catalog import Facts
from tuppence.models.types import Price, Usage

MONTH = 30 * DAY

# What 1,000 messages of the forecast's ordinary group use. `benchmarks.cost` checks these.
TURNS = {  # with their summaries, by the least that the cache lasts
    12 * HOUR: Traffic(61, Usage(fresh=17_000, cached=850_000, written=37_000, output=7000)),
    HOUR: Traffic(75, Usage(fresh=18_000, cached=870_000, written=62_000, output=7500)),
    0: Traffic(62, Usage(fresh=18_500, cached=260_000, written=240_000, output=8000)),
}
DECISIONS = Traffic(237, Usage(fresh=68_000, output=237))
CACHED_DECISIONS = Traffic(237, Usage(fresh=38_000, cached=30_000, output=237))


def monthly_cost(facts: Facts, now: float, past: Traffic | None = None) -> float:
    """Dollars for a month like the past, or else for an ordinary group with this model in every
    role. Some prices depend on the hour, so it averages over a week.
    """
    if past and past.first_at:
        used, seconds = [past], max(now - past.first_at, DAY)
    else:
        turns = next(TURNS[least] for least in TURNS if facts.cache_ttl >= least)
        caches_short_requests = not facts.min_cached and not facts.retention
        used = [turns, CACHED_DECISIONS if caches_short_requests else DECISIONS]
        seconds = 1000 / ORDINARY_MESSAGES_A_DAY * DAY
    prices = [facts.price(now + hour * HOUR) for hour in range(7 * 24)]
    return MONTH / seconds * fmean(sum(repriced(each, price) for each in used) for price in prices)


def repriced(past: Traffic, price: Price) -> float:
    """The dollars that the same calls would cost at another price."""
    return price.of(past.usage) + (past.calls - 1) * price.request
