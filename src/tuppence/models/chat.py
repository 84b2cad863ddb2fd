"""A chat model: one request, one attempt."""

import json
from hashlib import sha256

import pydantic_ai
from pydantic_ai.messages import InstructionPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from tuppence.models.dialects import Dialect, Thinking
from tuppence.models.endpoint import Endpoint, Reply, Service
from tuppence.models.messages import answer_of, messages_of
from tuppence.models.types import Answer, Billed, Failure, Image, Prompt, Request

LEAST_OUTPUT = 16  # OpenAI refuses a lower cap.


class Chat(Service):
    def __init__(self, endpoint: Endpoint, thinking: Thinking) -> None:
        super().__init__(endpoint)
        facts = endpoint.facts
        self.window, self.cache_ttl, self.sees = facts.window, facts.cache_ttl, facts.sees
        self._dialect = Dialect(endpoint, thinking)
        self.thinking_tokens = self._dialect.thinking_tokens
        shape = [
            facts.route.url,
            thinking,
            facts.retention,
            endpoint.settings.extra_body,
            pydantic_ai.__version__,
        ]
        self.identity = (
            f"{self.name} {sha256(json.dumps(shape, default=str).encode()).hexdigest()[:12]}"
        )

    def image_tokens(self, image: Image) -> int:
        return self.endpoint.facts.image_tokens(image)

    def output_limit(self, max_output: int) -> int:
        return max(max_output, LEAST_OUTPUT) + self.thinking_tokens

    async def complete(self, request: Request) -> Billed[Answer]:
        reply = await self.ask(request)
        return reply.billed(reply.value)

    async def ask(self, request: Request, logprobs: bool = False) -> Reply[Answer]:
        tools = [
            ToolDefinition(
                name=t.name,
                description=t.description,
                parameters_json_schema=t.parameters,
                strict=False,
            )
            for t in request.tools
        ]
        instructions = [InstructionPart(request.system)] if request.system else []
        call = self._dialect.model.request(
            messages_of(request.steps, self._dialect),
            self._dialect.settings(
                self.output_limit(request.max_output), request.cache_key, logprobs
            ),
            ModelRequestParameters(function_tools=tools, instruction_parts=instructions),
        )
        has_images = any(isinstance(step, Prompt) and step.images for step in request.steps)
        reply = await self.endpoint.attempt(call, has_images)
        if reply.value.finish_reason == "content_filter":
            raise self.endpoint.error(Failure.FILTER, "the model refused", reply.bill)
        answer = answer_of(reply.value)
        if not answer.text and not answer.calls:
            raise self.endpoint.error(Failure.EMPTY, "no text and no calls", reply.bill)
        return Reply(answer, reply.body, reply.bill)
