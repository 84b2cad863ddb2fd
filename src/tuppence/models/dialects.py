"""Each wire format's pydantic-ai model, and the settings that cache, think and cap output on it.

A provider's SDK is imported only when a model needs it: each costs tens of megabytes.
"""

from hashlib import sha256
from typing import Any, cast

from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile, merge_profile
from pydantic_ai.settings import ModelSettings

from tuppence.models.endpoint import Endpoint
from tuppence.models.options import Options, Thinking, ThinkingLevel
from tuppence.models.prices import Retention
from tuppence.models.providers import Wire
from tuppence.models.shortcuts import speed_up_gemini, speed_up_openai

Fields = dict[str, Any]

# What pydantic-ai's profile says of a model that always thinks a little.
SIGNS_OF_THINKING = (
    "thinking_always_enabled",
    "google_thinking_levels",
    "google_supports_thinking_level",
)
LOWEST_LEVEL_IS_LOW = r"gpt-oss|gemini-(flash|pro)-latest"
ALWAYS_THINKING = rf"{LOWEST_LEVEL_IS_LOW}|deepseek-r1|qwq|magistral|[-:]thinking"
OPENAI_MODELS = r"^(gpt-\d|o\d|chatgpt)"
MISTRAL_MODELS = "mi[sx]tral|(dev|mini|magi)stral"
TOP_LOGPROBS = 20


class Dialect:
    """How to word a request for one model."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._route = endpoint.route
        self._wire = endpoint.route.provider.wire
        self.model = _model(endpoint)
        # Mistral refuses a user's message right after a tool's result.
        self.must_alternate = self._route.named(MISTRAL_MODELS)
        has_signs = any(self.model.profile.get(sign) for sign in SIGNS_OF_THINKING)
        self.cannot_stop_thinking = has_signs or self._route.named(ALWAYS_THINKING)

    def thinking_levels(self, wanted: Thinking) -> list[ThinkingLevel]:
        """The level to ask for, and then those to try if the server refuses it."""
        if wanted != "off":
            return [wanted]
        if self._route.is_deepseek and self._wire is Wire.CHAT:
            return ["off", None] if self._route.is_custom else ["off"]
        if self._route.named(LOWEST_LEVEL_IS_LOW):
            return ["low", None]
        if self.model.profile.get("thinking_always_enabled"):
            return ["minimal", "low", None]
        is_known = self._route.provider.vendor == "ollama" or self._route.named(OPENAI_MODELS)
        if self._wire is Wire.CHAT and not is_known:
            return [None]  # Compatible servers share no switch.
        return ["off", "low", None]

    def can_force_a_tool(self, thinking: ThinkingLevel) -> bool:
        """False where `tool_choice` is known to be refused."""
        if thinking != "off" and self._route.named("claude|deepseek"):
            return thinking is None and not self._route.is_deepseek  # on a compatible server
        return self.model.profile.get("supports_forced_tool_choice", True)

    def settings(
        self, max_tokens: int, cache_key: str | None, retention: Retention | None, options: Options
    ) -> ModelSettings:
        """pydantic-ai's settings for one request."""
        settings: Fields = {"max_tokens": max_tokens, "framing_announcement": "never"}
        body: Fields = {}
        self._add_thinking(settings, body, options.thinking)
        self._add_caching(settings, body, cache_key, retention)
        if options.force_tool:
            settings["tool_choice"] = [options.force_tool]
            if self._route.named("claude"):
                # Claude reads no messages from its cache under another `tool_choice`, so this call
                # costs the full input price. That is better than a lost answer, and it is rare.
                # A write would double it for nothing: the next call finds the earlier entry.
                settings.pop("cache", None)
        if options.logprobs:
            settings |= {"openai_logprobs": True, "openai_top_logprobs": TOP_LOGPROBS}
        if self._wire is Wire.RESPONSES:
            settings["openai_store"] = False
        if self._wire is not Wire.GEMINI:  # Gemini's is added by `speed_up_gemini`.
            settings["extra_body"] = body | self._endpoint.settings.extra_body
        return cast(ModelSettings, settings)

    def _add_thinking(self, settings: Fields, body: Fields, level: ThinkingLevel) -> None:
        if level is None:
            return
        is_deepseek = self._route.is_deepseek and self._wire is Wire.CHAT
        if is_deepseek:
            body["thinking"] = {"type": "disabled" if level == "off" else "enabled"}
        if level != "off":
            settings["thinking"] = level
        elif self._route.provider.vendor == "ollama":
            body["reasoning_effort"] = "none"
        elif not is_deepseek:
            settings["thinking"] = False

    def _add_caching(
        self, settings: Fields, body: Fields, cache_key: str | None, retention: Retention | None
    ) -> None:
        is_openai = self._route.provider.vendor == "openai" and self._route.named(OPENAI_MODELS)
        if cache_key is None or retention == "none":
            if is_openai and retention:  # With no breakpoint there is no write to pay for.
                settings["openai_prompt_cache_options"] = {"mode": "explicit"}
            return
        # A chat's id is not the provider's business.
        session = sha256(cache_key.encode()).hexdigest()[:32]
        if retention or self._wire is Wire.OPENROUTER:
            settings["cache"] = retention or True
        if self._wire is Wire.OPENROUTER:
            body["session_id"] = session
        elif is_openai:
            settings["openai_prompt_cache_key"] = session


def _model(endpoint: Endpoint) -> Model:
    # With no transformer, tools' schemas go as they stand. A known window saves looking one up.
    profile = ModelProfile(json_schema_transformer=None, context_window=endpoint.facts.window)
    match endpoint.route.provider.wire:
        case Wire.ANTHROPIC:
            return _anthropic_model(endpoint, profile)
        case Wire.GEMINI:
            return _gemini_model(endpoint, profile)
        case _:
            return _openai_model(endpoint, profile)


def _anthropic_model(endpoint: Endpoint, profile: ModelProfile) -> Model:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider = AnthropicProvider(
        api_key=endpoint.api_key, base_url=endpoint.route.url, http_client=endpoint.http
    )
    provider.client.max_retries = 0
    return AnthropicModel(endpoint.route.model, provider=provider, profile=profile)


def _gemini_model(endpoint: Endpoint, profile: ModelProfile) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    options = HttpOptions(
        base_url=endpoint.route.url,
        api_version="v1beta",
        timeout=int(endpoint.settings.deadline * 1000),
        httpx_async_client=endpoint.http,
        # Its blocking client is never used, but would fail on an odd proxy.
        client_args={"trust_env": False},
    )
    client = Client(vertexai=False, api_key=endpoint.api_key, http_options=options)
    speed_up_gemini(client.aio.models, endpoint.settings.extra_body)
    return GoogleModel(
        endpoint.route.model, provider=GoogleProvider(client=client), profile=profile
    )


def _openai_model(endpoint: Endpoint, profile: ModelProfile) -> Model:
    """A model on any of the formats that OpenAI's SDK speaks."""
    from openai import AsyncOpenAI
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.deepseek import DeepSeekProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    route = endpoint.route
    client = AsyncOpenAI(
        api_key=endpoint.api_key, base_url=route.url, http_client=endpoint.http, max_retries=0
    )
    if route.provider.wire is Wire.RESPONSES:
        speed_up_openai(client, endpoint.http, client.responses, "responses", Response)
        openai = OpenAIProvider(openai_client=client)
        return OpenAIResponsesModel(route.model, provider=openai, profile=profile)

    completions = client.chat.completions
    speed_up_openai(client, endpoint.http, completions, "chat/completions", ChatCompletion)
    if route.provider.wire is Wire.OPENROUTER:
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        if route.named("gemini"):  # On this route it takes only a subset of JSON Schema.
            del profile["json_schema_transformer"]
        openrouter = OpenRouterProvider(openai_client=client)
        return OpenRouterModel(route.model, provider=openrouter, profile=profile)

    if not route.named(OPENAI_MODELS):
        # Other servers may ignore `max_completion_tokens`, which would leave the output uncapped.
        compatible = OpenAIModelProfile(
            openai_chat_supports_max_completion_tokens=False, supports_thinking=True
        )
        profile = merge_profile(profile, compatible)
    if route.is_deepseek:  # The library cannot tell when thinking is off; `can_force_a_tool` can.
        profile["supports_forced_tool_choice_with_thinking"] = True
    vendor = DeepSeekProvider if route.is_deepseek else OpenAIProvider
    return OpenAIChatModel(route.model, provider=vendor(openai_client=client), profile=profile)
