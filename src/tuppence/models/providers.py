"""The providers that a model's name may start with."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from tuppence.config.settings import ModelSettings
from tuppence.core.errors import OwnerError


class Wire(Enum):
    CHAT = auto()  # OpenAI's Chat Completions, which most servers speak
    RESPONSES = auto()
    OPENROUTER = auto()
    ANTHROPIC = auto()
    GEMINI = auto()


@dataclass(frozen=True)
class Provider:
    vendor: str  # whose price list applies
    wire: Wire
    url: str
    key_variable: str


PROVIDERS = {
    "deepseek": Provider("deepseek", Wire.CHAT, "https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    "anthropic": Provider(
        "anthropic", Wire.ANTHROPIC, "https://api.anthropic.com", "ANTHROPIC_API_KEY"
    ),
    "openai": Provider("openai", Wire.RESPONSES, "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "openai-chat": Provider("openai", Wire.CHAT, "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "google": Provider(
        "google", Wire.GEMINI, "https://generativelanguage.googleapis.com", "GOOGLE_API_KEY"
    ),
    "openrouter": Provider(
        "openrouter", Wire.OPENROUTER, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"
    ),
    "groq": Provider("groq", Wire.CHAT, "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "ollama": Provider("ollama", Wire.CHAT, "http://localhost:11434/v1", "OLLAMA_API_KEY"),
}
DECISIONS = "openrouter-decisions"  # For a decision model whose name does not give it away.


@dataclass(frozen=True)
class Route:
    """Where a model's requests go."""

    provider: Provider
    model: str  # without the provider
    url: str

    @property
    def is_custom(self) -> bool:
        return self.url != self.provider.url

    @property
    def is_deepseek(self) -> bool:
        """DeepSeek's own API, perhaps behind a relay."""
        return self.provider.vendor == "deepseek" or (
            self.provider.vendor == "openai" and self.named("^deepseek")
        )

    def named(self, pattern: str) -> bool:
        return re.search(pattern, self.model, re.IGNORECASE) is not None


def route_of(key: str, settings: ModelSettings) -> Route:
    prefix, _, model = settings.model.partition(":")
    provider = PROVIDERS.get("openrouter" if prefix == DECISIONS else prefix)
    if provider is None or not model:
        raise OwnerError(
            f'`{key}.model` "{settings.model}" names no known provider and model; write PROVIDER:NAME with one of '
            f"{', '.join(PROVIDERS)}, or openai-chat:NAME with `base_url` for any compatible server."
        )
    return Route(provider, model, settings.base_url or provider.url)
