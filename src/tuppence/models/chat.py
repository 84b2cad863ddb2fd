"""A chat model. Each call to it is billed at most once."""

import json
import logging
from functools import cache, partial
from hashlib import sha256
from importlib.metadata import version
from typing import TYPE_CHECKING

from tuppence.core import imports
from tuppence.models.catalog import PricedByFacts
from tuppence.models.endpoint import Endpoint, Reply, Service
from tuppence.models.options import Thinking
from tuppence.models.types import Answer, Billed, Failure, Image, Request

if TYPE_CHECKING:
    from tuppence.models.answers import Reading
    from tuppence.models.caller import Caller

log = logging.getLogger(__name__)

LEAST_OUTPUT = 16  # OpenAI refuses a lower cap.
# Output on top of the answer's own. These match the budgets that older Claude models must be given.
THINKING_TOKENS = {"low": 2048, "medium": 10_000, "high": 16_384}
LEAST_THINKING_TOKENS = 1024  # for a model that cannot stop
LIBRARY_VERSION = version("pydantic-ai-slim")


class Chat(PricedByFacts, Service):
    def __init__(self, endpoint: Endpoint, thinking: Thinking) -> None:
        super().__init__(endpoint)
        self.window = endpoint.facts.window
        self.cache_ttl = endpoint.facts.cache_ttl
        self.renews_cache = endpoint.facts.renews_cache
        self.sees = endpoint.facts.sees
        self.identity = _identity(endpoint, thinking)
        self._facts = endpoint.facts
        self._thinking = thinking
        self._caller = cache(partial(_new_caller, endpoint, thinking))

    def load(self) -> None:
        """Loads the provider's libraries, which takes over a second. Else the first use does."""
        self._caller()

    @property
    def thinking_tokens(self) -> int:
        """The output that a call may spend on thinking."""
        if self._thinking != "off":
            return THINKING_TOKENS[self._thinking]
        return LEAST_THINKING_TOKENS if self._caller().must_think else 0

    def image_tokens(self, image: Image) -> int:
        return self.endpoint.facts.image_tokens(image)

    def output_limit(self, max_output: int) -> int:
        return max(max_output, LEAST_OUTPUT) + self.thinking_tokens

    async def complete(self, request: Request) -> Billed[Answer]:
        reply = await self.ask(request)
        answer, has_thought = reply.value
        if has_thought and answer.is_cut_off and not self.thinking_tokens:
            log.info("%s thinks although it was not asked to; it gets room for that", self.name)
            self._caller().note_unasked_thinking()
        if not answer.text and not answer.calls:
            cause = "only thinking" if has_thought else "no text and no calls"
            raise self.endpoint.error(Failure.EMPTY, f"HTTP 200: {cause} in the reply", reply.bill)
        return reply.billed(answer)

    async def ask(self, request: Request, logprobs: bool = False) -> "Reply[Reading]":
        """Makes the call. Unlike `complete`, it also returns an empty answer."""
        limit = self.output_limit(request.max_output)
        return await self._caller().ask(request, limit, self._facts.retention, logprobs)


def _new_caller(endpoint: Endpoint, thinking: Thinking) -> "Caller":
    with imports.ONE_AT_A_TIME:
        from tuppence.models.caller import Caller

        return Caller(endpoint, thinking)


def _identity(endpoint: Endpoint, thinking: Thinking) -> str:
    """The model's name, and a digest of the settings that change a request's bytes."""
    shape = [
        endpoint.route.url,
        thinking,
        endpoint.facts.retention,
        endpoint.settings.extra_body,
        LIBRARY_VERSION,
    ]
    digest = sha256(json.dumps(shape, default=str).encode()).hexdigest()
    return f"{endpoint.settings.model} {digest[:12]}"
