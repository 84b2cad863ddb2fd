import math

import pytest

from tuppence.context.window import LEAST_SPAN, ContextMeter, TokenLimits, cheapest_span, has_outgrown
from tuppence.models.types import Price

STEEP, FLAT = Price(0.14, 0.0028, 0.14, 0.28), Price(3, 0.3, 3.75, 15)


def span(price, hit_rate=1):
    return cheapest_span(ContextMeter(start=9000, fixed=700, turns=10, hit_rate=hit_rate), 9800, price, price)


def test_cheap_rereading_makes_long_epochs():
    assert 6000 < span(STEEP) < 12_000
    assert 3000 < span(FLAT) < 5000


def test_a_cache_that_misses_makes_short_ones():
    assert span(STEEP, 0) == LEAST_SPAN < span(STEEP, 0.9) < span(STEEP)


def test_a_free_model_grows_to_its_window():
    assert span(Price()) == math.inf


def test_no_cut_falls_within_five_turns_of_a_look_up():
    meters = [ContextMeter(start=9000, turns=turns, lookup_turn=50) for turns in range(50, 57)]
    assert [has_outgrown(meter, 20_000, 8000) for meter in meters] == [False] * 5 + [True] * 2


@pytest.mark.parametrize("window", [4096, 8192, 32768, 10**6])
def test_a_new_epoch_starts_well_below_what_ends_one(window):
    room = TokenLimits.within(window, None, 16_000, 8_000)
    assert room.keep + room.batch < room.soft < room.hard <= window - room.output
