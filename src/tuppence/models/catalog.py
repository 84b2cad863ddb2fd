"""What is known of a model from its settings alone, with no key, network or provider's library."""

import copy
import math
import re
from typing import TYPE_CHECKING, Self

from tuppence.config.settings import ModelSettings, PriceSettings
from tuppence.core.chat import HOUR, MINUTE
from tuppence.core.errors import OwnerError
from tuppence.models.prices import (
    TIER_FIELDS,
    Retention,
    list_price,
    listing,
    own_price,
    price_steps,
)
from tuppence.models.providers import Route, Wire
from tuppence.models.types import Image, Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

UNKNOWN_WINDOW = 32_768
FLEX_VENDORS = ("openai", "google")
BREAKPOINT_GPT = r"^gpt-(5\.[6-9]|[6-9])"  # These charge for cache writes, and offer lifetimes.
SEEING = (
    r"claude|gemini|gpt-(4o|4\.1|[5-9])|deepseek-(v4\.1-)?flash|vision|[-.\d]vl\b|llava|pixtral"
)
# The fewest tokens that a model caches. The first pattern that matches counts.
LEAST_CACHED = {
    r"haiku-5": 512,
    r"gemini|haiku|opus-4[.-][56]": 4096,
    r"claude|gpt": 1024,
    r"deepseek": 0,
}
# The seconds of each lifetime that can be asked for.
LIFETIMES: dict[Retention, float] = {
    "12h": 12 * HOUR,
    "1h": HOUR,
    "30m": 30 * MINUTE,
    "5m": 5 * MINUTE,
    "none": 0,
}
# Ollama passes these on to its paid service, for which there is no list. This is about what the
# dearest open models cost elsewhere.
OLLAMA_CLOUD_MODELS = r"[-:]cloud$"
OLLAMA_CLOUD_PRICE = PriceSettings(input=3, output=15)
# The price list still has these, but their vendors no longer serve them. Each has a successor.
RETIRED = {
    r"deepseek:deepseek-(chat|reasoner)": "deepseek:deepseek-flash",
    r"openai:(gpt-5(-mini|-nano)?|o4-mini)(-\d{4}-.*)?": "openai:gpt-6-luna",
    r"google:gemini-(2\.0-flash.*|2\.5-flash(-preview.*)?)": "google:gemini-3.5-flash-lite",
}
# The models that `init` offers.
POPULAR = (
    ModelSettings(model="deepseek:deepseek-flash"),
    ModelSettings(model="openai:gpt-6-luna"),
    ModelSettings(model="anthropic:claude-haiku-5-5"),
    ModelSettings(model="google:gemini-3.5-flash-lite"),
    ModelSettings(model="openrouter:deepseek/deepseek-v4.1-flash"),
)


class Facts:
    """What is known of one configured model. Every model, real or stand-in, is built on it."""

    def __init__(self, key: str, settings: ModelSettings) -> None:
        """Raises `OwnerError` for an unknown provider, or if the model has no price.

        `key`, such as "models.main", is for errors.
        """
        self.key = key
        self.settings = settings
        self.route = route = Route(key, settings)
        self._prices = _prices(key, settings, route)
        self.window = _window(settings, route)
        self.sees = route.named(SEEING) if settings.sees is None else settings.sees
        # A request that can wait may be served at half the price, unless the owner chose a tier.
        offers_flex = route.vendor in FLEX_VENDORS and route.is_at_vendor
        self.has_flex = offers_flex and settings.extra_body.keys().isdisjoint(TIER_FIELDS)
        self.successor = _successor(route)  # to use instead, if its vendor has retired this one

        self.key_variable = settings.key_variable
        self.needs_key = settings.api_key_env or not (route.is_custom or route.vendor == "ollama")
        # A vendor's key goes to another address only if `api_key_env` names it.
        self.may_send_key = bool(settings.api_key_env or route.is_at_vendor)

        self.renews_cache = not route.named("gemini")  # by reading it; Google does not say so
        self.cache_ttl = (
            _usual_lifetime(route) if settings.cache_ttl is None else settings.cache_ttl
        )
        self.retention: Retention | None = None  # the lifetime to ask for, where there is a choice
        if offered := _lifetimes_offered(route):
            self.cache_ttl = min(self.cache_ttl, LIFETIMES[offered[0]])
            self.retention = [each for each in offered if LIFETIMES[each] >= self.cache_ttl][-1]
        # A shorter prefix is not cached. The known caches that last briefly all have a minimum.
        known = (least for name, least in LEAST_CACHED.items() if route.named(name))
        self.min_cached = next(known, 1024 if self.cache_ttl < HOUR else 0)

    def with_shorter_lifetimes(self) -> list[Self]:
        """A copy for each shorter lifetime that may be chosen. They share a connection."""
        given = self.settings
        has_chosen = given.cache_ttl is not None or (
            given.price and given.price.cache_write is not None
        )
        if has_chosen or not self.retention:
            return []
        shorter: list[Retention] = [*_lifetimes_offered(self.route)[1:], "none"]
        copies = []
        for retention in shorter:
            copies.append(model := copy.copy(self))
            model.retention, model.cache_ttl = retention, LIFETIMES[retention]
        return copies

    def price(self, at: float, prompt_tokens: int = 0) -> Price:
        if not isinstance(self._prices, PriceSettings):
            return list_price(
                self._prices, at, prompt_tokens, self.retention, self.settings.extra_body
            )
        # A relay that speaks another format for Claude chooses the cache's lifetime itself.
        dearest: Retention | None = "1h" if self.route.named("claude") else None
        return own_price(self._prices, self.retention or dearest)

    def image_tokens(self, image: Image) -> int:
        """What a picture adds to a prompt."""
        if self.route.named("claude"):
            return math.ceil(image.width / 28) * math.ceil(image.height / 28)
        if self.route.named("gemini"):
            return 1120
        if self.route.named("deepseek"):
            return 1024
        return math.ceil(1.2 * math.ceil(image.width / 32) * math.ceil(image.height / 32))


def _prices(key: str, settings: ModelSettings, route: Route) -> "PriceSettings | ModelInfo":
    if settings.price:
        return settings.price
    fix = (
        "give it `price = { input = …, output = … }` in dollars per million tokens, "
        "or `price = { request = 0 }` if it is free."
    )
    if route.is_custom:
        raise OwnerError(f"`{key}` has its own `base_url`, where no list price applies; {fix}")
    if route.vendor == "ollama":
        return OLLAMA_CLOUD_PRICE if route.named(OLLAMA_CLOUD_MODELS) else PriceSettings(request=0)
    if listed := listing(route.vendor, route.model):
        return listed
    raise OwnerError(f'No price is known for `{key}` "{settings.model}"; check its name, or {fix}')


def _window(settings: ModelSettings, route: Route) -> int:
    """The context window, or the size at which the price steps up if that is less."""
    listed = listing("deepseek" if route.is_deepseek else route.vendor, route.model)
    window = settings.context_window or (listed and listed.context_window) or UNKNOWN_WINDOW
    return min([window, *price_steps(listed)]) if listed and not settings.price else window


def _successor(route: Route) -> str | None:
    name = f"{route.vendor}:{route.model}"
    successors = (new for old, new in RETIRED.items() if re.fullmatch(old, name))
    return next(successors, None) if route.is_at_vendor else None  # A relay may still serve it.


def _lifetimes_offered(route: Route) -> list[Retention]:
    """The cache lifetimes to choose from, longest first."""
    if route.wire is Wire.ANTHROPIC or (route.wire is Wire.OPENROUTER and route.named("claude")):
        return ["1h", "5m"]
    if route.named(BREAKPOINT_GPT):
        return ["12h", "30m"] if route.wire is Wire.RESPONSES else ["30m"]
    return []


def _usual_lifetime(route: Route) -> float:
    """How long the cache lasts. Of a choice, the longest serves until a chat's gaps are known."""
    if offered := _lifetimes_offered(route):
        return LIFETIMES[offered[0]]
    if route.is_deepseek:
        return 12 * HOUR
    is_unknown_server = route.wire is Wire.CHAT and not route.named("^gpt")
    return HOUR if is_unknown_server else 10 * MINUTE
