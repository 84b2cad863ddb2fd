"""A model's prices: the owner's, or else those of the list bundled with genai-prices.

A rate that is not known is taken at its dearest plausible value, so that a cap still holds.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal

from tuppence.config.settings import PriceSettings
from tuppence.models.types import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

Retention = Literal["none", "5m", "30m", "1h", "12h"]
Tariff = Callable[[float, int], Price]  # by the moment, and by the prompt's tokens

# What a cache write costs, as a multiple of the input price, for each lifetime that is asked for.
WRITE_FACTORS: dict[Retention | None, float] = {"5m": 1.25, "30m": 1.25, "1h": 2, "12h": 2.5}
# Values of `service_tier` or `speed` in `extra_body`. Where the list lacks a model's price for a
# dearer one, the factor is the highest that it has for any model.
PLAIN_TIERS = ("auto", "default", "standard", "standard_only", "on_demand", "flex")
PRIORITY_TIERS = ("priority", "fast")
PRIORITY_FACTOR = 2.5
DEAREST_FACTOR = 6  # OpenAI's "ultrafast", and so any tier that is not known
REGION_FACTOR = 1.1  # Anthropic's `inference_geo`
# Switches that let the provider search the web, for a fee on top of the tokens.
SEARCH_SWITCHES = ("web_search_options", "plugins", "tools")
SEARCH_FEE = 0.035
SATURDAY = 5
BASE_TIER = -1


def flat_tariff(price: Price) -> Tariff:
    return lambda at, prompt_tokens: price


def own_tariff(given: PriceSettings, retention: Retention | None) -> Tariff:
    """The owner's prices, with those that they left out filled in."""
    fresh = given.input or 0
    price = Price(cache_read=fresh, cache_write=fresh * WRITE_FACTORS.get(retention, 1))
    return flat_tariff(replace(price, **given.model_dump(exclude_none=True)))


def listing(vendor: str, model: str) -> "ModelInfo | None":
    """The model's entry in the bundled list, if it has one."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(model, None, vendor, None)[1]
    except LookupError:
        return None


def list_tariff(
    listed: "ModelInfo", vendor: str, retention: Retention | None, extra_body: Mapping[str, Any]
) -> Tariff:
    """The list's prices, raised by whatever `extra_body` switches on."""
    steps = price_steps(listed)
    switches, factor = _surcharge(listed, extra_body)
    fee = SEARCH_FEE if any(switch in extra_body for switch in SEARCH_SWITCHES) else 0

    @lru_cache(maxsize=8)
    def price_in(minute: int, step: int) -> Price:
        moment = datetime.fromtimestamp(minute * 60, UTC)
        if vendor == "deepseek" and moment.weekday() >= SATURDAY:
            moment = moment.replace(hour=12)  # The list wrongly has peak hours at weekends too.
        rates = {
            name: factor * _rate(value, step)
            for name, value in vars(listed.get_prices(moment, switches or None)).items()
            if value is not None and not name.startswith("_")
        }
        return _price(rates, retention, fee)

    def price(at: float, prompt_tokens: int) -> Price:
        step = max((step for step in steps if prompt_tokens > step), default=BASE_TIER)
        return price_in(int(at // 60), step)

    return price


def _price(rates: Mapping[str, float], retention: Retention | None, fee: float) -> Price:
    """A price from the list's rates."""
    fresh = rates.get("input_mtok", 0)
    listed_write = rates.get("cache_write_1h_mtok" if retention == "1h" else "cache_write_mtok", 0)
    written = max(listed_write, fresh * WRITE_FACTORS.get(retention, 1))
    return Price(
        input=fresh,
        cache_read=rates.get("cache_read_mtok", fresh),
        cache_write=fresh if retention == "none" else written,
        output=rates.get("output_mtok", 0),
        request=rates.get("requests_kcount", 0) / 1000 + fee,
        minute=rates.get("input_audio_hours", 0) / 60,
    )


def _rate(value: Any, step: int) -> float:
    """One rate of the list, in the tier that starts at `step`."""
    reached = [tier.price for tier in getattr(value, "tiers", ()) if tier.start <= step]
    return float(reached[-1] if reached else getattr(value, "base", value))


def price_steps(listed: "ModelInfo") -> list[int]:
    """The prompt sizes above which the model costs more for every token."""
    rates = vars(listed.get_prices(datetime.now(UTC))).values()
    return sorted({tier.start for rate in rates for tier in getattr(rate, "tiers", ())})


def tier_in(extra_body: Mapping[str, Any]) -> Any:
    """The service tier that the owner has chosen, if any."""
    return extra_body.get("service_tier") or extra_body.get("serviceTier")


def _surcharge(listed: "ModelInfo", extra_body: Mapping[str, Any]) -> tuple[dict[str, str], float]:
    """The switches that the list has this model's prices for, and a factor for the others."""
    asked = {"service_tier": tier_in(extra_body), "speed": extra_body.get("speed")}
    known = [variant.when for variant in listed.price_variants or ()]
    switches = {}
    factor = 1 if extra_body.get("inference_geo", "global") == "global" else REGION_FACTOR
    for name, given in asked.items():
        tier = str(given or "default").lower()
        if tier in PLAIN_TIERS:
            continue
        if {name: tier} in known:
            switches[name] = tier
        else:
            factor *= PRIORITY_FACTOR if tier in PRIORITY_TIERS else DEAREST_FACTOR
    return switches, factor
