"""Works out how long a provider should cache a context, and when to renew it."""

import math
from collections.abc import Sequence
from statistics import fmean

from tuppence.context.window import ContextMeter
from tuppence.models.types import Price, Usage

NEW_SHARE = 0.07  # of a request's tokens, which the one before did not hold
TURNS_A_WRITING = 40  # after which even a cache that never expires is taken to be written anew
SECOND_LOOKS = 1.5  # Passages are read again in later turns, and some need a second call.


def cost_of_lifetime(gaps: Sequence[float], lifetime: float, price: Price) -> float:
    """What a million tokens of context would have cost, in requests with these gaps between them.

    A request that comes in time reads the cache, and a late one writes it all again.
    """
    in_time = (1 - NEW_SHARE) * price.cache_read + NEW_SHARE * price.cache_miss
    return sum(in_time if gap < lifetime else price.cache_miss for gap in gaps)


def most_worth_holding(
    meter: ContextMeter, gaps: Sequence[float], lifetime: float, price: Price, look_up: int
) -> float:
    """How many tokens of documents cost no more in the prefix than a look-up for each question.

    That puts `look_up` tokens of titles in the prefix, and as many of passages after it.
    """
    late = fmean(gap >= lifetime and not meter.outlasts for gap in gaps)
    held = max(late, 1 / TURNS_A_WRITING) * price.cache_miss + (1 - late) * meter.reread_price(
        price
    )
    return look_up * (1 + SECOND_LOOKS * price.cache_miss / held) if held else math.inf


def is_worth_renewing(
    meter: ContextMeter, price: Price, turns: float, output: int, renewals: int
) -> bool:
    """Whether reading the cached context once more, to keep it, is likely to save money.

    `turns` are expected within the lifetime that this buys. Without it, the first of them would
    start a new epoch at the full price. `output` is the most that the reading may write. However
    likely a turn seems, all the `renewals` since the last must cost less than they can save.
    """
    reread = meter.reread_price(price) * meter.prompt / 1e6
    saving = meter.start * price.cache_miss / 1e6 - reread
    cost = reread + price.of(Usage(output=output))
    chance = 1 - math.exp(-turns)
    return chance * saving > cost and saving > renewals * cost
