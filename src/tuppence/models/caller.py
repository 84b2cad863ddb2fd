"""Makes a chat model's calls through pydantic-ai, which is slow to import: see `Chat.load`."""

from collections.abc import Awaitable, Callable
from functools import partial

from pydantic_ai.messages import InstructionPart, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from tuppence.models.answers import Reading, read_response
from tuppence.models.dialects import Dialect
from tuppence.models.endpoint import Endpoint, Expected, Reply
from tuppence.models.failures import stop_in
from tuppence.models.messages import messages_of
from tuppence.models.options import Negotiation, Options, Thinking, may_be_about_options
from tuppence.models.prices import Retention
from tuppence.models.types import Failure, ModelError, Prompt, Request

STOPS_AT_THE_LIMIT = ("length", "max_tokens", "max_output_tokens", "model_length", "continuation")

Sender = Callable[[Options], Awaitable[Reply[ModelResponse]]]


class Caller:
    """Calls one model, and remembers what it learns about the server."""

    def __init__(self, endpoint: Endpoint, thinking: Thinking) -> None:
        self._endpoint = endpoint
        self._dialect = Dialect(endpoint)
        levels = self._dialect.thinking_levels(thinking)
        self._negotiation = Negotiation(endpoint.settings.model, levels)

    @property
    def must_think(self) -> bool:
        return self._dialect.cannot_stop_thinking or self._negotiation.thinking == "low"

    def note_unasked_thinking(self) -> None:
        self._dialect.cannot_stop_thinking = True

    async def ask(
        self, request: Request, limit: int, retention: Retention | None, logprobs: bool
    ) -> Reply[Reading]:
        """Makes the call, with at most `limit` tokens of output."""
        reply = await self._negotiate(
            request, partial(self._send, request, limit, retention), logprobs
        )
        if reply.value.finish_reason == "content_filter":
            raise self._endpoint.error(Failure.FILTER, "HTTP 200: the model refused", reply.bill)
        usage = reply.bill.usage
        stop = stop_in(reply.body)
        used_it_all = usage is not None and usage.output >= limit
        is_cut_off = stop in STOPS_AT_THE_LIMIT if stop else used_it_all
        reading = read_response(reply.value, request, is_cut_off)
        if usage and usage.reasoning:
            reading = reading._replace(has_thought=True)
        return Reply(reading, reply.body, reply.bill)

    async def _negotiate(
        self, request: Request, send: Sender, logprobs: bool
    ) -> Reply[ModelResponse]:
        """Sends the request, and plainer forms of it for as long as they are refused for free."""
        is_offered = any(tool.name == request.force_tool for tool in request.tools)
        can_force = is_offered and self._dialect.can_force_a_tool(self._negotiation.thinking)
        usual = self._negotiation.usual(request.force_tool if can_force else None, logprobs)
        try:
            reply = await send(usual)
        except ModelError as refusal:
            for plainer in self._negotiation.plainer(usual, refusal):
                try:
                    reply = await send(plainer)
                except ModelError as error:
                    if not may_be_about_options(error):
                        raise
                else:
                    self._negotiation.note_refused(usual, refusal, plainer)
                    return reply
            raise
        self._negotiation.note_accepted(usual)
        return reply

    async def _send(
        self, request: Request, limit: int, retention: Retention | None, options: Options
    ) -> Reply[ModelResponse]:
        call = self._dialect.model.request(
            messages_of(request.steps, self._dialect),
            self._dialect.settings(limit, request.cache_key, retention, options),
            _parameters(request),
        )
        prompts = (step for step in request.steps if isinstance(step, Prompt))
        image_tokens = sum(
            self._endpoint.facts.image_tokens(image) for step in prompts for image in step.images
        )
        return await self._endpoint.attempt(call, Expected(limit, image_tokens, is_chat=True))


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
