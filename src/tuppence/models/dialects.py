"""Each wire format's pydantic-ai model, and the settings that cache, think and cap output on it.

A provider's SDK is imported only when a model needs it: each costs tens of megabytes.
"""

from typing import NamedTuple, cast

from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from tuppence.core.texts import short_hash
from tuppence.models.endpoint import Endpoint
from tuppence.models.json_values import Json
from tuppence.models.prices import Retention
from tuppence.models.providers import Route, Wire

# What pydantic-ai's profile says of a model that always thinks a little.
SIGNS_OF_THINKING = (
    "thinking_always_enabled",
    "google_thinking_levels",
    "google_supports_thinking_level",
)
LOWEST_LEVEL_IS_LOW = r"gpt-oss|gemini-(flash|pro)-latest"
ALWAYS_THINKING = rf"{LOWEST_LEVEL_IS_LOW}|deepseek-r1|qwq|magistral|[-:]thinking"
OPENAI_MODELS = r"^(gpt-\d|o\d|chatgpt)"
TOP_LOGPROBS = 20
# The lowest cap on output that a format takes, where that is not 1.
LEAST_CAPS = {Wire.ANTHROPIC: 0, Wire.RESPONSES: 16}


class Options(NamedTuple):
    """The parts of a request that it can go without."""

    thinking: str | None  # "off" or a level. None sends no switch, which leaves it to the server.
    force_tool: str | None = None
    logprobs: bool = False
    is_renewal: bool = False  # of the cache alone, with no output
    flex: bool = False


def library_model(endpoint: Endpoint) -> Model:
    makers = {Wire.ANTHROPIC: _anthropic_model, Wire.GEMINI: _gemini_model}
    return makers.get(endpoint.route.wire, _openai_model)(endpoint)


def cannot_stop_thinking(route: Route, model: Model) -> bool:
    return any(map(model.profile.get, SIGNS_OF_THINKING)) or route.named(ALWAYS_THINKING)


def thinking_levels(endpoint: Endpoint, model: Model) -> list[str | None]:
    """The level to ask for, and then those to try if the server refuses it."""
    route = endpoint.route
    if endpoint.settings.thinking != "off":
        return [endpoint.settings.thinking]
    if route.is_deepseek:
        return ["off", None] if route.is_custom else ["off"]
    if route.named(LOWEST_LEVEL_IS_LOW):
        return ["low", None]
    if model.profile.get("thinking_always_enabled"):
        return ["minimal", "low", None]
    if route.wire is Wire.CHAT and route.vendor != "ollama" and not route.named(OPENAI_MODELS):
        return [None]  # Compatible servers share no switch.
    return ["off", "low", None]


def can_force(route: Route, model: Model, thinking: str | None) -> bool:
    """False where `tool_choice` is known to be refused."""
    if thinking != "off" and route.named("claude|deepseek"):
        return thinking is None and not route.is_deepseek  # on a compatible server
    return model.profile.get("supports_forced_tool_choice", True)


def settings(
    endpoint: Endpoint,
    cache_key: str | None,
    limit: int,
    retention: Retention | None,
    options: Options,
) -> ModelSettings:
    """pydantic-ai's settings for one request."""
    route = endpoint.route
    chosen: Json = {"max_tokens": limit, "framing_announcement": "never"}
    body: Json = {}
    if options.thinking:
        _add_thinking(chosen, body, route, options.thinking)
    _add_caching(chosen, body, route, cache_key, retention)
    if options.force_tool:
        chosen["tool_choice"] = [options.force_tool]
        if route.named("claude"):
            # Claude reads no messages from its cache under another `tool_choice`, so this call
            # costs the full input price. That is better than a lost answer, and it is rare.
            # A write would double it for nothing: the next call finds the earlier entry.
            chosen.pop("cache", None)
    if options.logprobs:
        chosen.update(openai_logprobs=True, openai_top_logprobs=TOP_LOGPROBS)
    if options.flex:
        chosen["service_tier"] = "flex"
    if options.is_renewal:
        chosen["max_tokens"] = LEAST_CAPS.get(route.wire, 1)
    if route.wire is Wire.RESPONSES:
        chosen["openai_store"] = False
        if options.is_renewal and retention in ("30m", "12h"):
            body["prompt_cache_options"] = {"ttl": retention, "prewarm": True}
    if route.wire is not Wire.GEMINI:  # Its client is given the owner's fields.
        chosen["extra_body"] = body | endpoint.settings.extra_body
    return cast(ModelSettings, chosen)


def _add_thinking(chosen: Json, body: Json, route: Route, level: str) -> None:
    if route.is_deepseek:
        body["thinking"] = {"type": "disabled" if level == "off" else "enabled"}
    if level != "off":
        chosen["thinking"] = level
    elif route.vendor == "ollama":
        body["reasoning_effort"] = "none"
    elif not route.is_deepseek:
        chosen["thinking"] = False


def _add_caching(
    chosen: Json, body: Json, route: Route, cache_key: str | None, retention: Retention | None
) -> None:
    is_openai = route.vendor == "openai" and route.named(OPENAI_MODELS)
    if cache_key is None or retention == "none":
        if is_openai and retention:  # With no breakpoint there is no write to pay for.
            chosen["openai_prompt_cache_options"] = {"mode": "explicit"}
        return
    session = short_hash(cache_key, 32)  # A chat's id is not the provider's business.
    if retention:
        chosen["cache"] = retention
    if route.wire is Wire.OPENROUTER:
        chosen.setdefault("cache", True)
        body["session_id"] = session
    elif is_openai:
        chosen["openai_prompt_cache_key"] = session


def _anthropic_model(endpoint: Endpoint) -> Model:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider = AnthropicProvider(
        api_key=endpoint.api_key, base_url=endpoint.route.url, http_client=endpoint.http
    )
    provider.client.max_retries = 0
    return AnthropicModel(endpoint.route.model, provider=provider)


def _gemini_model(endpoint: Endpoint) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    options = HttpOptions(
        base_url=endpoint.route.url,
        api_version="v1beta",
        timeout=int(endpoint.deadline * 1000),
        extra_body=endpoint.settings.extra_body,
        httpx_async_client=endpoint.http,
        # Its blocking client is never used, but would fail on an odd proxy.
        client_args={"trust_env": False},
    )
    client = Client(vertexai=False, api_key=endpoint.api_key, http_options=options)
    return GoogleModel(endpoint.route.model, provider=GoogleProvider(client=client))


def _openai_model(endpoint: Endpoint) -> Model:
    """A model on any of the formats that OpenAI's SDK speaks."""
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.deepseek import DeepSeekProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    route = endpoint.route
    client = AsyncOpenAI(
        api_key=endpoint.api_key, base_url=route.url, http_client=endpoint.http, max_retries=0
    )
    if route.wire is Wire.RESPONSES:
        return OpenAIResponsesModel(route.model, provider=OpenAIProvider(openai_client=client))
    if route.wire is Wire.OPENROUTER:
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        return OpenRouterModel(route.model, provider=OpenRouterProvider(openai_client=client))
    profile = OpenAIModelProfile()
    if not route.named(OPENAI_MODELS):
        # Other servers may ignore `max_completion_tokens`, which would leave the output uncapped.
        profile["openai_chat_supports_max_completion_tokens"] = False
        profile["supports_thinking"] = True
    if route.is_deepseek:  # The library cannot tell when thinking is off; `can_force` can.
        profile["supports_forced_tool_choice_with_thinking"] = True
    vendor = DeepSeekProvider if route.is_deepseek else OpenAIProvider
    return OpenAIChatModel(route.model, provider=vendor(openai_client=client), profile=profile)
