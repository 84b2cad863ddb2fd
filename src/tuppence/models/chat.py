"""A chat model. Each call to it is billed at most once."""

import json
from functools import cache, partial
from hashlib import sha256
from importlib.metadata import version
from typing import TYPE_CHECKING

from tuppence.core import imports
from tuppence.models.endpoint import Endpoint, Service
from tuppence.models.types import Answer, Billed, Failure, Request

if TYPE_CHECKING:
    from tuppence.models.caller import Caller, Outcome

LEAST_OUTPUT = 16  # OpenAI refuses a lower cap.
# Output on top of the answer's own. These match the budgets that older Claude models must be given.
THINKING_TOKENS = {"low": 2048, "medium": 10_000, "high": 16_384}
LEAST_THINKING_TOKENS = 1024  # for a model that cannot stop
LIBRARY = version("pydantic-ai-slim")


class Chat(Service):
    def __init__(self, endpoint: Endpoint, thinking: str) -> None:
        super().__init__(endpoint)
        facts = endpoint.facts
        self.window = facts.window
        self.cache_ttl = facts.cache_ttl
        self.renews_cache = facts.renews_cache
        self.sees = facts.sees
        self.image_tokens = facts.image_tokens
        # all that changes a request's bytes
        shape = [self.route.url, thinking, facts.retention, endpoint.settings.extra_body, LIBRARY]
        digest = sha256(json.dumps(shape, default=str).encode()).hexdigest()
        self.identity = f"{self.name} {digest[:12]}"
        self.thinking = thinking
        # Loading the provider's libraries takes over a second. The first use does it.
        self.load = cache(partial(_new_caller, endpoint, thinking))

    def output_limit(self, max_output: int) -> int:
        least_thinking = LEAST_THINKING_TOKENS if self.load().must_think else 0
        thinking = THINKING_TOKENS.get(self.thinking, least_thinking)
        # A renewal need not finish a thought, but Claude may refuse a cap below its thinking's.
        needs_room = max_output or (self.thinking != "off" and self.route.named("claude"))
        return max(max_output, LEAST_OUTPUT) + (thinking if needs_room else 0)

    async def complete(self, request: Request) -> Billed[Answer]:
        answer, has_thought, reply = await self.ask(request)
        if has_thought and answer.is_cut_off:  # From now on it gets room for that.
            self.load().must_think = True
        if request.max_output and not answer.text and not answer.calls:
            cause = "only thinking" if has_thought else "no text and no calls"
            raise self.endpoint.error(Failure.EMPTY, f"{cause} in the reply", reply.bill)
        return reply.billed(answer)

    async def ask(self, request: Request, logprobs: bool = False) -> "Outcome":
        """Makes the call. Unlike `complete`, it also returns an empty answer."""
        limit = self.output_limit(request.max_output)
        return await self.load().ask(request, limit, self._facts.retention, logprobs)


def _new_caller(endpoint: Endpoint, thinking: str) -> "Caller":
    with imports.ONE_AT_A_TIME:
        from tuppence.models.caller import Caller

        return Caller(endpoint, thinking)
