"""What is known of a model from its settings alone, with no key, network or provider's library."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Self

from tuppence.config.settings import ModelSettings
from tuppence.core.chat import HOUR, MINUTE
from tuppence.core.errors import OwnerError
from tuppence.models.prices import Retention, Tariff, flat_tariff, list_tariff, listing, own_tariff
from tuppence.models.providers import Route, Wire, route_of
from tuppence.models.types import Image, Price

UNKNOWN_WINDOW = 32_768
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
# What may be asked for instead of a provider's longest lifetime, with its seconds.
SHORTER_LIFETIMES: dict[Retention, dict[Retention, float]] = {
    "12h": {"30m": 30 * MINUTE, "none": 0},
    "1h": {"5m": 5 * MINUTE, "none": 0},
    "30m": {"none": 0},
}
# Ollama passes these on to its paid service, for which there is no list. This is about what the
# dearest open models cost elsewhere.
OLLAMA_CLOUD_MODELS = r"[-:]cloud$"
OLLAMA_CLOUD_PRICE = Price(input=3, cache_read=3, cache_write=3, output=15)
# The price list still has these, but their vendors no longer serve them. Each has a successor.
RETIRED = {
    ("deepseek", r"^deepseek-(chat|reasoner)$"): "deepseek:deepseek-flash",
    ("openai", r"^(gpt-5-mini|gpt-5-nano|o4-mini)(-\d{4}-\d\d-\d\d)?$"): "openai:gpt-6-luna",
    ("google", r"^gemini-(2\.0-flash.*|2\.5-flash(-preview.*)?)$"): "google:gemini-3.5-flash-lite",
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
    key_variable: str
    needs_key: bool
    may_send_key: bool  # A vendor's key goes to another address only if `api_key_env` names it.
    successor: str | None  # the model to use instead, if its vendor has retired this one
    shorter: tuple["Facts", ...] = ()  # the same with each shorter lifetime that may be chosen

    def price(self, at: float, prompt_tokens: int = 0) -> Price:
        return self.tariff.price(at, prompt_tokens)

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
    """The part of a chat model, real or stand-in, that follows from its facts."""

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
    cache_ttl, retention = _cache_life(route, settings.cache_ttl)
    tariff = _tariff(key, settings, route, retention)
    window = settings.context_window or _known_window(route)
    names_its_key = settings.api_key_env is not None
    may_be_keyless = route.is_custom or route.provider.vendor == "ollama"
    facts = Facts(
        route=route,
        tariff=tariff,
        window=min(window, tariff.first_step or window),
        cache_ttl=cache_ttl,
        retention=retention,
        renews_cache=not route.named("gemini"),  # Google does not say so.
        min_cached=_least_cached(route, cache_ttl),
        sees=route.named(SEEING) if settings.sees is None else settings.sees,
        key_variable=settings.key_variable,
        needs_key=names_its_key or not may_be_keyless,
        may_send_key=names_its_key or route.is_at_vendor,
        successor=_successor(route),
    )
    owner_has_chosen = settings.cache_ttl is not None or (
        settings.price is not None and settings.price.cache_write is not None
    )
    if retention is None or owner_has_chosen:
        return facts
    shorter = (
        replace(facts, tariff=_tariff(key, settings, route, each), cache_ttl=life, retention=each)
        for each, life in SHORTER_LIFETIMES[retention].items()
    )
    return replace(facts, shorter=tuple(shorter))


def _least_cached(route: Route, cache_ttl: float) -> int:
    """Of the known providers, those with a short-lived cache have a minimum, and no other has."""
    unknown = 1024 if cache_ttl < HOUR else 0
    return next((least for name, least in LEAST_CACHED.items() if route.named(name)), unknown)


def _tariff(key: str, settings: ModelSettings, route: Route, retention: Retention | None) -> Tariff:
    vendor = route.provider.vendor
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
    if vendor == "ollama":
        return flat_tariff(OLLAMA_CLOUD_PRICE if route.named(OLLAMA_CLOUD_MODELS) else Price())
    if listed := listing(vendor, route.model):
        return list_tariff(listed, vendor, retention, settings.extra_body)
    raise OwnerError(f'No price is known for `{key}` "{settings.model}"; check its name, or {fix}')


def _known_window(route: Route) -> int:
    listed = listing("deepseek" if route.is_deepseek else route.provider.vendor, route.model)
    return (listed and listed.context_window) or UNKNOWN_WINDOW


def _successor(route: Route) -> str | None:
    if not route.is_at_vendor:  # A relay may still serve the name.
        return None
    for (vendor, name), successor in RETIRED.items():
        if vendor == route.provider.vendor and route.named(name):
            return successor
    return None


def _cache_life(route: Route, wanted: float | None) -> tuple[float, Retention | None]:
    """How long the cache lasts, and the lifetime to ask for where there is a choice.

    The longer one serves until a chat's own gaps are known.
    """
    wire = route.provider.wire
    if wire is Wire.ANTHROPIC or (wire is Wire.OPENROUTER and route.named("claude")):
        life = HOUR if wanted is None else min(wanted, HOUR)
        return life, "1h" if life > 5 * MINUTE else "5m"
    if wire in (Wire.RESPONSES, Wire.CHAT) and route.named(BREAKPOINT_GPT):
        longest = 12 * HOUR if wire is Wire.RESPONSES else 30 * MINUTE
        life = longest if wanted is None else min(wanted, longest)
        return life, "12h" if life > 30 * MINUTE else "30m"
    if wanted is not None:
        return wanted, None
    if route.is_deepseek:
        return 12 * HOUR, None
    is_unknown_server = wire is Wire.CHAT and not route.named("^gpt")
    return HOUR if is_unknown_server else 10 * MINUTE, None
