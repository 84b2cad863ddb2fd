"""A chat model. Each call to it is billed at most once."""

import copy
import json
import logging
from hashlib import sha256

import pydantic_ai
from pydantic_ai.messages import InstructionPart, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from tuppence.models.answers import Reading, read_response
from tuppence.models.dialects import Dialect, Thinking
from tuppence.models.endpoint import Endpoint, Expected, Reply, Service
from tuppence.models.failures import stop_in
from tuppence.models.messages import messages_of
from tuppence.models.options import Negotiation, Options, may_be_about_options
from tuppence.models.types import Answer, Billed, Failure, Image, ModelError, Price, Prompt, Request

log = logging.getLogger(__name__)

LEAST_OUTPUT = 16  # OpenAI refuses a lower cap.
# Output on top of the answer's own. These match the budgets that older Claude models must be given.
THINKING_TOKENS = {"low": 2048, "medium": 10_000, "high": 16_384}
LEAST_THINKING_TOKENS = 1024  # for a model that cannot stop
STOPS_AT_THE_LIMIT = ("length", "max_tokens", "max_output_tokens", "model_length", "continuation")


class Chat(Service):
    def __init__(self, endpoint: Endpoint, thinking: Thinking) -> None:
        super().__init__(endpoint)
        self.window = endpoint.facts.window
        self.cache_ttl = endpoint.facts.cache_ttl
        self.renews_cache = endpoint.facts.renews_cache
        self.sees = endpoint.facts.sees
        self.identity = _identity(endpoint, thinking)
        self._facts = endpoint.facts
        self._thinking = thinking
        self._dialect = Dialect(endpoint)
        self._negotiation = Negotiation(self.name, self._dialect.thinking_levels(thinking))

    def with_shorter_lifetimes(self) -> list["Chat"]:
        """Copies that share this one's connection, and what it has learnt about the server."""
        copies = []
        for facts in self._facts.shorter:
            chat = copy.copy(self)
            chat._facts = facts
            chat.cache_ttl = facts.cache_ttl
            copies.append(chat)
        return copies

    def price(self, at: float, prompt_tokens: int = 0) -> Price:
        return self._facts.price(at, prompt_tokens)

    @property
    def thinking_tokens(self) -> int:
        """The output that a call may spend on thinking."""
        if self._thinking != "off":
            return THINKING_TOKENS[self._thinking]
        must_think = self._dialect.cannot_stop_thinking or self._negotiation.thinking == "low"
        return LEAST_THINKING_TOKENS if must_think else 0

    def image_tokens(self, image: Image) -> int:
        return self.endpoint.facts.image_tokens(image)

    def output_limit(self, max_output: int) -> int:
        return max(max_output, LEAST_OUTPUT) + self.thinking_tokens

    async def complete(self, request: Request) -> Billed[Answer]:
        reply = await self.ask(request)
        answer, has_thought = reply.value
        if has_thought and answer.is_cut_off and not self.thinking_tokens:
            log.info("%s thinks although it was not asked to; it gets room for that", self.name)
            self._dialect.cannot_stop_thinking = True
        if not answer.text and not answer.calls:
            cause = "only thinking" if has_thought else "no text and no calls"
            raise self.endpoint.error(Failure.EMPTY, f"HTTP 200: {cause} in the reply", reply.bill)
        return reply.billed(answer)

    async def ask(self, request: Request, logprobs: bool = False) -> Reply[Reading]:
        """Makes the call. Unlike `complete`, it also returns an empty answer."""
        limit = self.output_limit(request.max_output)
        reply = await self._negotiate(request, limit, logprobs)
        if reply.value.finish_reason == "content_filter":
            raise self.endpoint.error(Failure.FILTER, "HTTP 200: the model refused", reply.bill)
        usage = reply.bill.usage
        stop = stop_in(reply.body)
        used_it_all = usage is not None and usage.output >= limit
        is_cut_off = stop in STOPS_AT_THE_LIMIT if stop else used_it_all
        reading = read_response(reply.value, request, is_cut_off)
        if usage and usage.reasoning:
            reading = reading._replace(has_thought=True)
        return Reply(reading, reply.body, reply.bill)

    async def _negotiate(
        self, request: Request, limit: int, logprobs: bool
    ) -> Reply[ModelResponse]:
        """Sends the request, and plainer forms of it for as long as they are refused for free."""
        is_offered = any(tool.name == request.force_tool for tool in request.tools)
        can_force = is_offered and self._dialect.can_force_a_tool(self._negotiation.thinking)
        usual = self._negotiation.usual(request.force_tool if can_force else None, logprobs)
        try:
            reply = await self._send(request, limit, usual)
        except ModelError as refusal:
            for plainer in self._negotiation.plainer(usual, refusal):
                try:
                    reply = await self._send(request, limit, plainer)
                except ModelError as error:
                    if not may_be_about_options(error):
                        raise
                else:
                    self._negotiation.note_refused(usual, refusal, plainer)
                    return reply
            raise
        self._negotiation.note_accepted(usual)
        return reply

    async def _send(self, request: Request, limit: int, options: Options) -> Reply[ModelResponse]:
        call = self._dialect.model.request(
            messages_of(request.steps, self._dialect),
            self._dialect.settings(limit, request.cache_key, self._facts.retention, options),
            _parameters(request),
        )
        prompts = (step for step in request.steps if isinstance(step, Prompt))
        image_tokens = sum(self.image_tokens(image) for step in prompts for image in step.images)
        return await self.endpoint.attempt(call, Expected(limit, image_tokens, is_chat=True))


def _identity(endpoint: Endpoint, thinking: Thinking) -> str:
    """The model's name, and a digest of the settings that change a request's bytes."""
    shape = [
        endpoint.route.url,
        thinking,
        endpoint.facts.retention,
        endpoint.settings.extra_body,
        pydantic_ai.__version__,
    ]
    digest = sha256(json.dumps(shape, default=str).encode()).hexdigest()
    return f"{endpoint.settings.model} {digest[:12]}"


def _parameters(request: Request) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=tool.parameters,
            strict=False,
        )
        for tool in request.tools
    ]
    instructions = [InstructionPart(request.system)] if request.system else []
    return ModelRequestParameters(function_tools=tools, instruction_parts=instructions)
