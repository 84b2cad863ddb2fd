"""Our steps as pydantic-ai's messages, and its response as our answer.

A step's message depends on that step alone, so a longer history never changes the bytes of a shorter one.
"""

from datetime import UTC, datetime
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import TypeAdapter, ValidationError
from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model

from tuppence.models.shortcuts import prepared
from tuppence.models.types import Answer, Prompt, Result, Step, ToolCall

RESPONSE = TypeAdapter(ModelResponse)
# The parts, and who made them: signed reasoning goes back only to its maker.
REPLAYED = {"parts", "model_name", "provider_name", "canonical_system"}
UNDATED = datetime.fromtimestamp(0, UTC)


class Translator:
    """For one model. Every call sends all the steps again, so a step's message is kept for as long as the step is."""

    def __init__(self, model: Model, must_alternate: bool) -> None:
        """`must_alternate`: the model refuses a user's message right after a tool's result."""
        self._model, self._must_alternate = model, must_alternate
        self._messages = WeakKeyDictionary[Step, ModelMessage]()

    def messages_of(self, steps: tuple[Step, ...]) -> list[ModelMessage]:
        messages: list[ModelMessage] = []
        for before, step in zip((None, *steps), steps, strict=False):
            if (message := self._messages.get(step)) is None:
                message = self._messages[step] = prepared(self._model, _message(step))
            if isinstance(before, Result) and isinstance(step, Result):  # Gemini wants those of one response together.
                results: list[Any] = [*messages.pop().parts, *message.parts]
                message = ModelRequest(results)
            elif isinstance(before, Result) and isinstance(step, Prompt) and self._must_alternate:
                messages.append(_response(Answer("Done.")))
            messages.append(message)
        return messages


def _message(step: Step) -> ModelMessage:
    if isinstance(step, Answer):
        return _response(step)
    if isinstance(step, Result):
        return ModelRequest([ToolReturnPart(step.name, step.text, step.call_id, timestamp=UNDATED)])
    images = [BinaryContent(image.jpeg, media_type="image/jpeg") for image in step.images]
    return ModelRequest([UserPromptPart([step.text, *images] if images else step.text, timestamp=UNDATED)])


def _response(answer: Answer) -> ModelResponse:
    if answer.raw:
        try:
            return RESPONSE.validate_json(answer.raw)
        except ValidationError:
            pass  # Stored by another version. The words and calls are still good.
    parts: list[ModelResponsePart] = [TextPart(answer.text)] if answer.text else []
    parts += [ToolCallPart(call.name, call.arguments, call.id) for call in answer.calls]
    return ModelResponse(parts, timestamp=UNDATED)


def _arguments(call: ToolCallPart) -> str:
    return call.args if isinstance(call.args, str) else call.args_as_json_str()  # Broken JSON stays as written.


def answer_of(response: ModelResponse) -> Answer:
    calls = tuple(ToolCall(call.tool_call_id, call.tool_name, _arguments(call)) for call in response.tool_calls)
    says_more = any(isinstance(part, ThinkingPart) or part.provider_details for part in response.parts)
    raw = RESPONSE.dump_json(response, include=REPLAYED, exclude_none=True).decode() if says_more else ""
    text = response.text or ""
    return Answer(text if text.strip() else "", calls, raw)
