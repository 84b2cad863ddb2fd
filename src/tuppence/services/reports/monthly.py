"""What a month would cost with a given model."""

from collections.abc import Callable
from statistics import fmean

from tuppence.archive.past_answers import Traffic
from tuppence.core.chat import DAY, HOUR
from tuppence.models.types import Price, Usage

MONTH = 30 * DAY
REPLIES_A_DAY = 100
USUAL_REPLY = Usage(cached=12_000, written=250, output=40)  # with its share of epochs and summaries
HOURS_OF_A_WEEK = range(7 * 24)


def monthly_cost(price: Callable[[float], Price], now: float, past: Traffic | None = None) -> float:
    """Dollars for a month like the past, or of usual replies if there is no past.

    Some prices depend on the hour, so it averages.
    """
    prices = [price(now + hour * HOUR) for hour in HOURS_OF_A_WEEK]
    if past is None or past.first_at is None:
        return 30 * REPLIES_A_DAY * fmean(each.of(USUAL_REPLY) for each in prices)
    covered = max(now - past.first_at, DAY)
    return MONTH / covered * fmean(repriced(past, each) for each in prices)


def repriced(past: Traffic, price: Price) -> float:
    """The dollars that the same calls would cost at another price."""
    return price.of(past.usage) + (past.calls - 1) * price.request
