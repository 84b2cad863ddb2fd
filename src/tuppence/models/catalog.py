"""What is known of a model from its settings alone: no key, no network and no provider's library."""

import math
from dataclasses import dataclass
from typing import Literal

from tuppence.config.settings import ModelSettings
from tuppence.core.chat import HOUR, MINUTE
from tuppence.core.errors import OwnerError
from tuppence.models.prices import Tariff, list_tariff, listing, own_tariff
from tuppence.models.providers import PROVIDERS, Route, Wire, route_of
from tuppence.models.types import Image, Price

Retention = Literal["5m", "30m", "1h", "12h"]

UNKNOWN_WINDOW = 32_768
BREAKPOINT_GPT = (
    r"^gpt-(5\.[6-9]|[6-9])"  # These charge for cache writes and offer a choice of lifetime.
)
SEEING = (
    r"claude|gemini|gpt-(4o|4\.1|[5-9])|deepseek-(v4\.1-)?flash|vision|[-.\d]vl\b|llava|pixtral"
)


@dataclass(frozen=True)
class Popular:
    model: str
    label: str

    @property
    def key_variable(self) -> str:
        return PROVIDERS[self.model.partition(":")[0]].key_variable


POPULAR = (
    Popular("deepseek:deepseek-flash", "DeepSeek"),
    Popular("openai:gpt-6-luna", "OpenAI"),
    Popular("anthropic:claude-haiku-5-5", "Anthropic"),
    Popular("google:gemini-3.5-flash-lite", "Google"),
    Popular("openrouter:deepseek/deepseek-v4.1-flash", "OpenRouter"),
)


@dataclass(frozen=True)
class Facts:
    route: Route
    tariff: Tariff
    window: int  # the context window, or the size at which the price steps up if that is less
    cache_ttl: float
    retention: Retention | None  # the lifetime to ask for, where the provider offers a choice
    min_cached: int  # tokens; a shorter prefix is not cached
    sees: bool
    key_variable: str
    needs_key: bool

    def price(self, at: float, prompt_tokens: int = 0) -> Price:
        return self.tariff.price(at, prompt_tokens)

    def image_tokens(self, image: Image) -> int:
        if self.route.named("claude"):
            return math.ceil(image.width / 28) * math.ceil(image.height / 28)
        if self.route.named("gemini"):
            return 1120
        if self.route.named("deepseek"):
            return 1024
        return math.ceil(1.2 * math.ceil(image.width / 32) * math.ceil(image.height / 32))


def facts_of(key: str, settings: ModelSettings) -> Facts:
    """`key`, such as "models.main", is for errors: an unknown provider, or no price."""
    route = route_of(key, settings)
    cache_ttl, retention = _cache_life(route, settings.cache_ttl)
    tariff = _tariff(key, settings, route, long_cache=retention in ("1h", "12h"))
    window = settings.context_window or _known_window(route)
    return Facts(
        route=route,
        tariff=tariff,
        window=min(window, tariff.first_step or window),
        cache_ttl=cache_ttl,
        retention=retention,
        min_cached=4096
        if route.named("gemini|haiku")
        else 1024
        if route.named("claude|gpt")
        else 0,
        sees=route.named(SEEING) if settings.sees is None else settings.sees,
        key_variable=settings.api_key_env or route.provider.key_variable,
        needs_key=bool(settings.api_key_env)
        or not (route.is_custom or route.provider.vendor == "ollama"),
    )


def _tariff(key: str, settings: ModelSettings, route: Route, long_cache: bool) -> Tariff:
    if settings.price:
        return own_tariff(settings.price)
    fix = "`price = { input = …, output = … }` in dollars per million tokens, or `price = { request = 0 }` if it is free"
    if route.is_custom:
        raise OwnerError(
            f"`{key}` has its own `base_url`, where no list price applies; give it {fix}."
        )
    if route.provider.vendor == "ollama":
        return Tariff(lambda at, prompt_tokens: Price())
    if listed := listing(route.provider.vendor, route.model):
        return list_tariff(listed, route.provider.vendor, long_cache)
    raise OwnerError(
        f'No price is known for `{key}` "{settings.model}"; check its name, or give it {fix}.'
    )


def _known_window(route: Route) -> int:
    listed = listing("deepseek" if route.is_deepseek else route.provider.vendor, route.model)
    return (listed and listed.context_window) or UNKNOWN_WINDOW


def _cache_life(route: Route, wanted: float | None) -> tuple[float, Retention | None]:
    """The longer lifetime by default: in a chat, one expiry costs more than an epoch of dearer writes."""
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
