"""The providers that a model's name may start with, and where its requests go."""

import re
from enum import Enum, auto
from typing import NamedTuple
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


class Server(NamedTuple):
    wire: Wire
    url: str


PROVIDERS = {
    "deepseek": Server(Wire.CHAT, "https://api.deepseek.com"),
    "anthropic": Server(Wire.ANTHROPIC, "https://api.anthropic.com"),
    "openai": Server(Wire.RESPONSES, "https://api.openai.com/v1"),
    "openai-chat": Server(Wire.CHAT, "https://api.openai.com/v1"),
    "google": Server(Wire.GEMINI, "https://generativelanguage.googleapis.com"),
    "openrouter": Server(Wire.OPENROUTER, "https://openrouter.ai/api/v1"),
    "groq": Server(Wire.CHAT, "https://api.groq.com/openai/v1"),
    "ollama": Server(Wire.CHAT, "http://localhost:11434/v1"),
}
OLLAMA_CLOUD = "https://ollama.com"
DECISION_MODELS = r"openrouter(-decisions|:.*(decide|decision)|:liquid/d\d)"


class Route:
    """Where a configured model's requests go."""

    def __init__(self, key: str, settings: ModelSettings) -> None:
        """`key`, such as "models.main", is for errors."""
        prefix, _, self.model = settings.model.partition(":")
        provider = PROVIDERS.get(prefix.replace("openrouter-decisions", "openrouter"))
        if not provider or not self.model:
            raise OwnerError(
                f'`{key}.model` "{settings.model}" names no known provider and model; '
                f"write PROVIDER:NAME with one of {', '.join(PROVIDERS)}, "
                "or openai-chat:NAME with `base_url` for any compatible server."
            )
        self.vendor = prefix.partition("-")[0]  # whose price list and key apply
        self.wire = provider.wire
        self.url = settings.base_url or provider.url
        self.is_custom = self.url != provider.url
        home = OLLAMA_CLOUD if self.vendor == "ollama" else provider.url
        self.is_at_vendor = not self.is_custom or _is_part_of(self.url, home)
        self.only_decides = re.match(DECISION_MODELS, settings.model, re.IGNORECASE)
        # It is DeepSeek's own API, perhaps behind a relay.
        self.is_deepseek = prefix == "deepseek" or (
            prefix == "openai-chat" and self.named("^deepseek")
        )

    def named(self, pattern: str) -> bool:
        """Whether the model's name holds this pattern."""
        return bool(re.search(pattern, self.model, re.IGNORECASE))


def _is_part_of(url: str, home: str) -> bool:
    """Whether an address is the vendor's own, if perhaps with another path or region."""
    host = f".{urlsplit(url).hostname}"
    return url.startswith("https:") and host.endswith(f".{urlsplit(home).hostname}")
