"""Prices: the owner's, or else the list bundled with genai-prices."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from tuppence.config.settings import PriceSettings
from tuppence.models.types import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

SATURDAY = 5


@dataclass(frozen=True)
class Tariff:
    price: Callable[[float, int], Price]  # of a moment and a prompt's size
    first_step: int | None = None  # a longer prompt costs more for every token


def own_tariff(given: PriceSettings) -> Tariff:
    fresh = given.input or 0
    price = Price(
        input=fresh,
        cache_read=fresh if given.cache_read is None else given.cache_read,
        cache_write=fresh if given.cache_write is None else given.cache_write,
        output=given.output or 0,
        request=given.request or 0,
        minute=given.minute or 0,
    )
    return Tariff(lambda at, prompt_tokens: price)


def listing(vendor: str, model: str) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(model, None, vendor, None)[1]
    except LookupError:
        return None


def list_tariff(listed: "ModelInfo", vendor: str, long_cache: bool) -> Tariff:
    from genai_prices.types import TieredPrices

    schedule = (
        [entry.prices for entry in listed.prices]
        if isinstance(listed.prices, list)
        else [listed.prices]
    )
    tiered = [
        rate
        for rates in schedule
        for rate in vars(rates).values()
        if isinstance(rate, TieredPrices)
    ]
    steps = sorted({tier.start for rate in tiered for tier in rate.tiers})

    @lru_cache(maxsize=8)
    def price_in(minute: int, step: int) -> Price:
        """`step` is where the prompt's tier starts, or -1 for the base rate."""
        moment = datetime.fromtimestamp(minute * 60, UTC)
        if vendor == "deepseek" and moment.weekday() >= SATURDAY:
            moment = moment.replace(
                hour=12
            )  # The list has peak hours on every day; DeepSeek only on weekdays.
        rates = vars(listed.get_prices(moment))

        def rate(name: str, default: float = 0) -> float:
            value = rates.get(name)
            if isinstance(value, TieredPrices):
                value = [value.base, *(tier.price for tier in value.tiers if tier.start <= step)][
                    -1
                ]
            return default if value is None else float(value)

        fresh = rate("input_mtok")
        return Price(
            input=fresh,
            cache_read=rate("cache_read_mtok", fresh),
            cache_write=rate("cache_write_1h_mtok", 2 * fresh)
            if long_cache
            else rate("cache_write_mtok", fresh),
            output=rate("output_mtok"),
            request=rate("requests_kcount") / 1000,
            minute=rate("input_audio_hours") / 60,
        )

    def price(at: float, prompt_tokens: int) -> Price:
        return price_in(
            int(at // 60), max((step for step in steps if prompt_tokens > step), default=-1)
        )

    return Tariff(price, steps[0] if steps else None)
