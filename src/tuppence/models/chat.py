"""A chat model. Each call to it is billed at most once."""

import json
from functools import cache, partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.core import imports
from tuppence.core.log import log
from tuppence.core.texts import short_hash
from tuppence.models.deciders import share_of_yes, verdict_in
from tuppence.models.endpoint import Endpoint
from tuppence.models.providers import Wire
from tuppence.models.types import Answer, Billed, Failure, Prompt, Question, Request

if TYPE_CHECKING:
    from tuppence.models.caller import Caller, Completion


LEAST_OUTPUT = 16  # OpenAI refuses a lower cap.
# Output on top of the answer's own. These match the budgets that older Claude models must be given.
THINKING_TOKENS = {"low": 2048, "medium": 10_000, "high": 16_384}
LEAST_THINKING_TOKENS = 1024  # for a model that cannot stop
# A decider's tokens for thinking: what to try when each was too few.
MORE_ROOM = {0: 1024, 1024: 4096}
LIBRARY = version("pydantic-ai-slim")


class Chat(Endpoint):
    """Both a `ChatModel` and a `Decider`."""

    _room = 0  # a decision's tokens for thinking, beyond those that the model is known to need
    _has_had_room = False

    def __init__(self, key: str, settings: ModelSettings, secrets: Secrets) -> None:
        super().__init__(key, settings, secrets)
        # all that changes a request's bytes
        shape = [self.route.url, settings.thinking, self.retention, settings.extra_body, LIBRARY]
        self.identity = f"{self.name} {short_hash(json.dumps(shape, default=str), 12)}"
        # Loading the provider's libraries takes over a second. The first use does it.
        self.load = cache(partial(_new_caller, self))

    def output_limit(self, max_output: int) -> int:
        level = self.settings.thinking
        thinking = THINKING_TOKENS.get(
            level, LEAST_THINKING_TOKENS if self.load().must_think else 0
        )
        # A renewal need not finish a thought, but Claude may refuse a cap below its thinking's.
        needs_room = max_output or (level != "off" and self.route.named("claude"))
        return max(max_output, LEAST_OUTPUT) + (thinking if needs_room else 0)

    async def complete(self, request: Request) -> Billed[Answer]:
        answer, has_thought, reply = await self._ask(request)
        if has_thought and answer.is_cut_off:  # From now on it gets room for that.
            self.load().must_think = True
        if request.max_output and not answer.text and not answer.calls:
            cause = "only thinking" if has_thought else "no text and no calls"
            raise self.error(Failure.EMPTY, f"{cause} in the reply", reply.bill)
        return reply.billed(answer)

    @property
    def max_output(self) -> int:
        return self.output_limit(LEAST_OUTPUT + self._room)

    async def decide(self, question: Question) -> Billed[float]:
        """Asks for one word. The model gets more output only while it needs to think."""
        room = self._room
        request = Request(question.system_prompt, (Prompt(question.state),), LEAST_OUTPUT + room)
        has_logprobs = self.route.wire not in (Wire.ANTHROPIC, Wire.GEMINI)
        is_one_word = self.max_output == LEAST_OUTPUT
        answer, has_thought, reply = await self._ask(request, has_logprobs and is_one_word)
        # Some servers hide the thinking, and it shows only in the output spent.
        spent = reply.bill.usage.output if reply.bill.usage else 0
        has_thought |= not answer.text or spent > len(answer.text.encode()) + LEAST_OUTPUT
        if not has_thought:
            self._room = 0
        if (is_yes := verdict_in(answer.text)) is not None:
            share = None if has_thought else share_of_yes(reply.body)
            return reply.billed(float(is_yes) if share is None else share)
        # Thinking with no opening tag looks like plain words. One try tells them apart.
        if answer.is_cut_off and room in MORE_ROOM and (has_thought or not self._has_had_room):
            self._room, self._has_had_room = MORE_ROOM[room], True
            log.info("%s thinks before it decides; it gets %d tokens", self.name, self.max_output)
            raise self.error(Failure.TRANSIENT, "its output ran out before a yes or no", reply.bill)
        raise self.error(Failure.EMPTY, "the answer was neither yes nor no", reply.bill)

    async def _ask(self, request: Request, logprobs: bool = False) -> "Completion":
        limit = self.output_limit(request.max_output)
        return await self.load().ask(request, limit, self.retention, logprobs)


def _new_caller(endpoint: Endpoint) -> "Caller":
    with imports.ONE_AT_A_TIME:
        from tuppence.models.caller import Caller

        return Caller(endpoint)
