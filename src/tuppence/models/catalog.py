"""What is known of a model from its settings alone, with no key, network or provider's library."""

import copy
import math
import re
from dataclasses import dataclass, replace
from typing import Self

from tuppence.config.settings import ModelSettings
from tuppence.core.chat import HOUR, MINUTE
from tuppence.core.errors import OwnerError
from tuppence.models.prices import (
    Retention,
    Tariff,
    flat_tariff,
    list_tariff,
    listing,
    own_tariff,
    price_steps,
    tier_in,
)
from tuppence.models.providers import Route, Wire, route_of
from tuppence.models.types import Image, Price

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
OLLAMA_CLOUD_PRICE = Price(input=3, cache_read=3, cache_write=3, output=15)
# The price list still has these, but their vendors no longer serve them. Each has a successor.
RETIRED = {
    r"deepseek:deepseek-(chat|reasoner)": "deepseek:deepseek-flash",
    r"openai:(gpt-5(-mini|-nano)?|o4-mini)(-\d{4}-.*)?": "openai:gpt-6-luna",
    r"google:gemini-(2\.0-flash.*|2\.5-flash(-preview.*)?)": "google:gemini-3.5-flash-lite",
}


@dataclass(frozen=True)
class Popular:
    """A model that `init` offers."""

    model: str
    label: str

    @property
    def key_variable(self) -> str:
        return ModelSettings(model=self.model).key_variable


POPULAR = (
    Popular("deepseek:deepseek-flash", "DeepSeek"),
    Popular("openai:gpt-6-luna", "OpenAI"),
    Popular("anthropic:claude-haiku-5-5", "Anthropic"),
    Popular("google:gemini-3.5-flash-lite", "Google"),
    Popular("openrouter:deepseek/deepseek-v4.1-flash", "OpenRouter"),
)


@dataclass(frozen=True)
class Facts:
    """What is known of one configured model."""

    route: Route
    tariff: Tariff
    window: int  # the context window, or the size at which the price steps up if that is less
    cache_ttl: float
    retention: Retention | None  # the lifetime to ask for, where the provider offers a choice
    renews_cache: bool  # reading the cache starts its lifetime again
    min_cached: int  # tokens; a shorter prefix is not cached
    sees: bool
    has_flex: bool  # A request that can wait may be served at half the price.
    key_variable: str
    needs_key: bool
    may_send_key: bool  # A vendor's key goes to another address only if `api_key_env` names it.
    successor: str | None  # the model to use instead, if its vendor has retired this one
    shorter: tuple["Facts", ...] = ()  # the same with each shorter lifetime that may be chosen

    def price(self, at: float, prompt_tokens: int = 0) -> Price:
        return self.tariff(at, prompt_tokens)

    def image_tokens(self, image: Image) -> int:
        """What a picture adds to a prompt."""
        if self.route.named("claude"):
            return math.ceil(image.width / 28) * math.ceil(image.height / 28)
        if self.route.named("gemini"):
            return 1120
        if self.route.named("deepseek"):
            return 1024
        return math.ceil(1.2 * math.ceil(image.width / 32) * math.ceil(image.height / 32))


class PricedByFacts:
    """The part of a model, real or stand-in, that follows from its facts."""

    _facts: Facts
    cache_ttl: float

    def with_shorter_lifetimes(self) -> list[Self]:
        """Copies that share all else with this one, such as its connection."""
        copies = []
        for facts in self._facts.shorter:
            model = copy.copy(self)
            model._facts = facts
            model.cache_ttl = facts.cache_ttl
            copies.append(model)
        return copies

    def price(self, at: float, prompt_tokens: int = 0) -> Price:
        return self._facts.price(at, prompt_tokens)


def facts_of(key: str, settings: ModelSettings) -> Facts:
    """Looks a model up. Raises `OwnerError` for an unknown provider, or if it has no price.

    `key`, such as "models.main", is for those errors.
    """
    route = route_of(key, settings)
    offered = _lifetimes_offered(route)
    wanted = settings.cache_ttl
    if offered:
        # The longest serves until a chat's own gaps are known.
        cache_ttl = min(LIFETIMES[offered[0]], math.inf if wanted is None else wanted)
        retention = [each for each in offered if LIFETIMES[each] >= cache_ttl][-1]
    else:
        cache_ttl, retention = _usual_lifetime(route) if wanted is None else wanted, None
    offers_flex = route.vendor in FLEX_VENDORS and route.is_at_vendor
    names_its_key = settings.api_key_env is not None
    may_be_keyless = route.is_custom or route.vendor == "ollama"
    facts = Facts(
        route=route,
        tariff=_tariff(key, settings, route, retention),
        window=_window(settings, route),
        cache_ttl=cache_ttl,
        retention=retention,
        renews_cache=not route.named("gemini"),  # Google does not say so.
        min_cached=_least_cached(route, cache_ttl),
        sees=route.named(SEEING) if settings.sees is None else settings.sees,
        has_flex=offers_flex and not tier_in(settings.extra_body),
        key_variable=settings.key_variable,
        needs_key=names_its_key or not may_be_keyless,
        may_send_key=names_its_key or route.is_at_vendor,
        successor=_successor(route),
    )
    sets_write_price = settings.price and settings.price.cache_write is not None
    if not offered or wanted is not None or sets_write_price:  # The owner has chosen.
        return facts
    choices: list[Retention] = [*offered[1:], "none"]
    shorter = (
        replace(
            facts,
            tariff=_tariff(key, settings, route, each),
            cache_ttl=LIFETIMES[each],
            retention=each,
        )
        for each in choices
    )
    return replace(facts, shorter=tuple(shorter))


def _least_cached(route: Route, cache_ttl: float) -> int:
    """Of the known providers, those with a short-lived cache have a minimum, and no other has."""
    unknown = 1024 if cache_ttl < HOUR else 0
    return next((least for name, least in LEAST_CACHED.items() if route.named(name)), unknown)


def _tariff(key: str, settings: ModelSettings, route: Route, retention: Retention | None) -> Tariff:
    if settings.price:
        # A relay that speaks another format for Claude chooses the cache's lifetime itself.
        dearest: Retention | None = "1h" if route.named("claude") else None
        return own_tariff(settings.price, retention or dearest)
    fix = (
        "give it `price = { input = …, output = … }` in dollars per million tokens, "
        "or `price = { request = 0 }` if it is free."
    )
    if route.is_custom:
        raise OwnerError(f"`{key}` has its own `base_url`, where no list price applies; {fix}")
    if route.vendor == "ollama":
        return flat_tariff(OLLAMA_CLOUD_PRICE if route.named(OLLAMA_CLOUD_MODELS) else Price())
    if listed := listing(route.vendor, route.model):
        return list_tariff(listed, route.vendor, retention, settings.extra_body)
    raise OwnerError(f'No price is known for `{key}` "{settings.model}"; check its name, or {fix}')


def _window(settings: ModelSettings, route: Route) -> int:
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
    """How long the cache lasts where there is no choice."""
    if route.is_deepseek:
        return 12 * HOUR
    is_unknown_server = route.wire is Wire.CHAT and not route.named("^gpt")
    return HOUR if is_unknown_server else 10 * MINUTE
