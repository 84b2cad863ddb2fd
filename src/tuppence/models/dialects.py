"""Each wire format's pydantic-ai model, and the settings that cache, think and cap output on it.

A provider's SDK is imported only when a model needs it: each costs tens of megabytes.
"""

from hashlib import sha256
from typing import Any, Literal, cast

from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile, merge_profile
from pydantic_ai.settings import ModelSettings

from tuppence.models.endpoint import Endpoint
from tuppence.models.providers import Wire
from tuppence.models.shortcuts import map_once, speed_up_gemini, speed_up_openai

Thinking = Literal["off", "low", "medium", "high"]

# Output on top of the answer's own. The levels match the budgets that Anthropic's older models must be given.
THINKING_TOKENS = {"off": 1024, "low": 2048, "medium": 10_000, "high": 16_384}
SIGNS_OF_THINKING = (
    "thinking_always_enabled",
    "google_thinking_levels",
    "google_supports_thinking_level",
)
OPENAI_MODELS = r"^(gpt-\d|o\d|chatgpt)"
MISTRAL_MODELS = "mi[sx]tral|(dev|mini|magi)stral"
TOP_LOGPROBS = 20


class Dialect:
    def __init__(self, endpoint: Endpoint, thinking: Thinking) -> None:
        self.endpoint, self.thinking, self.model = endpoint, thinking, _model(endpoint)
        self.must_alternate = endpoint.route.named(
            MISTRAL_MODELS
        )  # It refuses a user's message after a tool's result.
        cannot_stop = any(self.model.profile.get(sign) for sign in SIGNS_OF_THINKING)
        self.thinking_tokens = THINKING_TOKENS[thinking] if thinking != "off" or cannot_stop else 0

    def settings(self, max_tokens: int, cache_key: str | None, logprobs: bool) -> ModelSettings:
        route, retention = self.endpoint.route, self.endpoint.facts.retention
        wire = route.provider.wire
        settings: dict[str, Any] = {"max_tokens": max_tokens, "framing_announcement": "never"}
        body: dict[str, Any] = {}

        if route.is_deepseek and wire is Wire.CHAT:
            body["thinking"] = {"type": "disabled" if self.thinking == "off" else "enabled"}
            if self.thinking != "off":
                settings["thinking"] = self.thinking
        elif self.thinking != "off":
            settings["thinking"] = self.thinking
        elif self.model.profile.get("thinking_always_enabled"):
            settings["thinking"] = "minimal"
        elif route.provider.vendor == "ollama":
            body["reasoning_effort"] = "none"
        elif wire is not Wire.CHAT or route.named(
            OPENAI_MODELS
        ):  # An unknown server may refuse any such switch.
            settings["thinking"] = False

        is_openai = route.provider.vendor == "openai" and route.named(OPENAI_MODELS)
        if cache_key is not None:
            session = sha256(cache_key.encode()).hexdigest()[
                :32
            ]  # A chat's id is not the provider's business.
            if retention or wire is Wire.OPENROUTER:
                settings["cache"] = retention or True
            if wire is Wire.OPENROUTER:
                body["session_id"] = session
            elif is_openai:
                settings["openai_prompt_cache_key"] = session
        elif is_openai and retention:
            settings["openai_prompt_cache_options"] = {
                "mode": "explicit"
            }  # No breakpoint, so no write to pay for.

        if wire is Wire.RESPONSES:
            settings["openai_store"] = False
        if logprobs:
            settings |= {"openai_logprobs": True, "openai_top_logprobs": TOP_LOGPROBS}
        if wire is not Wire.GEMINI:
            settings["extra_body"] = body | self.endpoint.settings.extra_body
        return cast(ModelSettings, settings)


def _model(endpoint: Endpoint) -> Model:
    route = endpoint.route
    # No transformer: tools' schemas go as they stand. A known window saves looking one up.
    profile = ModelProfile(json_schema_transformer=None, context_window=endpoint.facts.window)
    if route.provider.wire is Wire.ANTHROPIC:
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(
            api_key=endpoint.api_key, base_url=route.url, http_client=endpoint.http
        )
        anthropic.client.max_retries = 0
        return AnthropicModel(route.model, provider=anthropic, profile=profile)
    if route.provider.wire is Wire.GEMINI:
        from google.genai import Client
        from google.genai.types import HttpOptions
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        options = HttpOptions(
            base_url=route.url,
            api_version="v1beta",
            timeout=int(endpoint.settings.deadline * 1000),
            httpx_async_client=endpoint.http,
            client_args={
                "trust_env": False
            },  # Its blocking client is never used, but would choke on an odd proxy.
        )
        google = Client(vertexai=False, api_key=endpoint.api_key, http_options=options)
        speed_up_gemini(google.aio.models, endpoint.settings.extra_body)
        return GoogleModel(route.model, provider=GoogleProvider(client=google), profile=profile)
    return _openai_model(endpoint, profile)


def _openai_model(endpoint: Endpoint, profile: ModelProfile) -> Model:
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
    speed_up_openai(
        client, endpoint.http, client.chat.completions, "chat/completions", ChatCompletion
    )
    if route.provider.wire is Wire.OPENROUTER:
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        if route.named("gemini"):
            del profile[
                "json_schema_transformer"
            ]  # On this route Gemini takes only a subset of JSON Schema.
        return OpenRouterModel(
            route.model, provider=OpenRouterProvider(openai_client=client), profile=profile
        )
    if route.provider.wire is Wire.RESPONSES:
        speed_up_openai(client, endpoint.http, client.responses, "responses", Response)
        return OpenAIResponsesModel(
            route.model, provider=OpenAIProvider(openai_client=client), profile=profile
        )
    if not route.named(OPENAI_MODELS):
        # Other servers may ignore `max_completion_tokens`, which would leave the output without a cap.
        plain = OpenAIModelProfile(
            openai_chat_supports_max_completion_tokens=False, supports_thinking=True
        )
        profile = merge_profile(profile, plain)
    provider = (DeepSeekProvider if route.is_deepseek else OpenAIProvider)(openai_client=client)
    model = OpenAIChatModel(route.model, provider=provider, profile=profile)
    if (
        not endpoint.facts.retention
    ):  # Cache breakpoints are written into the mapped messages, and must move on.
        map_once(model)
    return model
