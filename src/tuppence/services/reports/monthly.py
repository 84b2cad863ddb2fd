"""What a month would cost with a given model."""

from statistics import fmean

from tuppence.archive.figures.past_answers import Traffic
from tuppence.core.chat import DAY, HOUR, ORDINARY_MESSAGES_A_DAY
from tuppence.models.catalog import Facts
from tuppence.models.types import Price, Usage

MONTH = 30 * DAY

# What 1,000 messages of the forecast's ordinary group use. `benchmarks.cost` checks these.
TURNS = {  # with their summaries, by the least that the cache lasts
    12 * HOUR: Traffic(74, Usage(fresh=19_000, cached=990_000, written=41_000, output=7800)),
    HOUR: Traffic(86, Usage(fresh=20_000, cached=930_000, written=69_000, output=7900)),
    # The mean of two providers: warming pays at one of them, and not at the other.
    0: Traffic(100, Usage(fresh=20_000, cached=550_000, written=267_000, output=8200)),
}
DECISIONS = Traffic(353, Usage(fresh=89_000, output=353))
CACHED_DECISIONS = Traffic(353, Usage(fresh=53_000, cached=44_000, output=353))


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
