"""A model's prices: the owner's, or else those of the list bundled with genai-prices.

A rate that is not known is taken at its dearest plausible value, so that a cap still holds.
"""

from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from tuppence.config.settings import PriceSettings
from tuppence.models.json_values import Json, text_at
from tuppence.models.types import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

Retention = Literal["none", "5m", "30m", "1h", "12h"]

# What a cache write costs, as a multiple of the input price, for each lifetime that is asked for.
WRITE_FACTORS: dict[Retention | None, float] = {"5m": 1.25, "30m": 1.25, "1h": 2, "12h": 2.5}
# The fields of `extra_body` that choose a tier of service.
TIER_FIELDS = ("service_tier", "serviceTier", "speed")
PLAIN_TIERS = ("", "auto", "default", "standard", "standard_only", "on_demand", "flex")
PRIORITY_FACTOR = 2.5  # the highest that the list has for any model
DEAREST_FACTOR = 6  # OpenAI's "ultrafast", and so any tier that is not known
REGION_FACTOR = 1.1  # Anthropic's `inference_geo`
# Switches that let the provider search the web, for a fee on top of the tokens.
SEARCH_SWITCHES = {"web_search_options", "plugins", "tools"}
SEARCH_FEE = 0.035
SATURDAY = 5


def own_price(given: PriceSettings, retention: Retention | None) -> Price:
    """The owner's prices, with those that they left out filled in."""
    fresh = given.input or 0
    price = Price(cache_read=fresh, cache_write=fresh * WRITE_FACTORS.get(retention, 1))
    return replace(price, **given.model_dump(exclude_none=True))


def listing(vendor: str, model: str) -> "ModelInfo | None":
    """The model's entry in the bundled list, if it has one."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(model, None, vendor, None)[1]
    except LookupError:
        return None


def list_price(
    listed: "ModelInfo",
    at: float,
    prompt_tokens: int,
    retention: Retention | None,
    extra_body: Json,
) -> Price:
    """The list's prices for one call, raised by whatever `extra_body` switches on."""
    moment = datetime.fromtimestamp(at, UTC)
    if "deepseek" in listed.id and moment.weekday() >= SATURDAY:
        moment = moment.replace(hour=12)  # The list wrongly has peak hours at weekends too.
    factor = _surcharge(extra_body)
    rates = {
        name: factor * _rate(rate, prompt_tokens) for name, rate in _rates(listed, moment).items()
    }
    fresh = rates.get("input_mtok", 0)
    written = max(rates.get("cache_write_mtok", 0), fresh * WRITE_FACTORS.get(retention, 1))
    fee = SEARCH_FEE if SEARCH_SWITCHES & extra_body.keys() else 0
    return Price(
        input=fresh,
        cache_read=rates.get("cache_read_mtok", fresh),
        cache_write=fresh if retention == "none" else written,
        output=rates.get("output_mtok", 0),
        request=rates.get("requests_kcount", 0) / 1000 + fee,
        minute=rates.get("input_audio_hours", 0) / 60,
    )


def price_steps(listed: "ModelInfo") -> list[int]:
    """The prompt sizes above which the model costs more for every token."""
    rates = _rates(listed, datetime.now(UTC)).values()
    return [tier.start for rate in rates for tier in getattr(rate, "tiers", ())]


def _rates(listed: "ModelInfo", moment: datetime) -> Json:
    return {
        name: rate for name, rate in vars(listed.get_prices(moment)).items() if rate is not None
    }


def _rate(rate: Any, prompt_tokens: int) -> float:
    """One rate of the list, in the tier that a prompt of this size has reached."""
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if prompt_tokens > tier.start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))


def _surcharge(extra_body: Json) -> float:
    factor = 1 if extra_body.get("inference_geo", "global") == "global" else REGION_FACTOR
    for tier in (text_at(extra_body, field).lower() for field in TIER_FIELDS):
        if tier not in PLAIN_TIERS:
            factor *= PRIORITY_FACTOR if tier in ("priority", "fast") else DEAREST_FACTOR
    return factor
