"""The providers that a model's name may start with, and where its requests go."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from urllib.parse import urlsplit

from tuppence.config.settings import ModelSettings
from tuppence.core.errors import OwnerError


class Wire(Enum):
    """The format of requests and replies."""

    CHAT = auto()  # OpenAI's Chat Completions, which most servers speak
    RESPONSES = auto()
    OPENROUTER = auto()
    ANTHROPIC = auto()
    GEMINI = auto()


@dataclass(frozen=True)
class Provider:
    vendor: str  # whose price list and key apply
    wire: Wire
    url: str


PROVIDERS = {
    "deepseek": Provider("deepseek", Wire.CHAT, "https://api.deepseek.com"),
    "anthropic": Provider("anthropic", Wire.ANTHROPIC, "https://api.anthropic.com"),
    "openai": Provider("openai", Wire.RESPONSES, "https://api.openai.com/v1"),
    "openai-chat": Provider("openai", Wire.CHAT, "https://api.openai.com/v1"),
    "google": Provider("google", Wire.GEMINI, "https://generativelanguage.googleapis.com"),
    "openrouter": Provider("openrouter", Wire.OPENROUTER, "https://openrouter.ai/api/v1"),
    "groq": Provider("groq", Wire.CHAT, "https://api.groq.com/openai/v1"),
    "ollama": Provider("ollama", Wire.CHAT, "http://localhost:11434/v1"),
}
OLLAMA_CLOUD = "https://ollama.com"
DECISION_MODELS = r"openrouter(-decisions|:.*(decide|decision)|:liquid/d\d)"


@dataclass(frozen=True)
class Route:
    """Where a model's requests go."""

    provider: Provider
    vendor: str
    wire: Wire
    model: str  # without the provider
    url: str
    only_decides: bool  # It is one of OpenRouter's decision models.

    @property
    def is_custom(self) -> bool:
        return self.url != self.provider.url

    @property
    def is_at_vendor(self) -> bool:
        """Whether the address is the vendor's own, if perhaps with another path or region."""
        home = OLLAMA_CLOUD if self.vendor == "ollama" else self.provider.url
        address = urlsplit(self.url)
        is_its_host = f".{address.hostname}".endswith(f".{urlsplit(home).hostname}")
        return not self.is_custom or (is_its_host and address.scheme == "https")

    @property
    def is_deepseek(self) -> bool:
        """Whether this is DeepSeek's own API, perhaps behind a relay."""
        return self.vendor == "deepseek" or (self.vendor == "openai" and self.named("^deepseek"))

    def named(self, pattern: str) -> bool:
        """Whether the model's name holds this pattern."""
        return re.search(pattern, self.model, re.IGNORECASE) is not None


def route_of(key: str, settings: ModelSettings) -> Route:
    """The route of a configured model. `key`, such as "models.main", is for errors."""
    prefix, _, model = settings.model.partition(":")
    provider = PROVIDERS.get(prefix.replace("openrouter-decisions", "openrouter"))
    if provider is None or not model:
        raise OwnerError(
            f'`{key}.model` "{settings.model}" names no known provider and model; '
            f"write PROVIDER:NAME with one of {', '.join(PROVIDERS)}, "
            "or openai-chat:NAME with `base_url` for any compatible server."
        )
    url = settings.base_url or provider.url
    only_decides = re.match(DECISION_MODELS, settings.model, re.IGNORECASE) is not None
    return Route(provider, provider.vendor, provider.wire, model, url, only_decides)
