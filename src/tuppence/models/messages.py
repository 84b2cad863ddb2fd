"""Our steps as pydantic-ai's messages, and its response as our answer.

A step's message depends on that step alone, so a longer history never changes the bytes of a shorter one.
"""

from datetime import UTC, datetime
from typing import Any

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

from tuppence.models.dialects import Dialect
from tuppence.models.shortcuts import prepared
from tuppence.models.types import Answer, Prompt, Result, Step, ToolCall

RESPONSE = TypeAdapter(ModelResponse)
# The parts, and who made them: signed reasoning goes back only to its maker.
REPLAYED = {"parts", "model_name", "provider_name", "canonical_system"}
UNDATED = datetime.fromtimestamp(0, UTC)


def messages_of(steps: tuple[Step, ...], dialect: Dialect) -> list[ModelMessage]:
    messages: list[Any] = []
    for before, step in zip((None, *steps), steps, strict=False):
        if (message := step.translations.get(dialect)) is None:
            message = step.translations[dialect] = prepared(dialect.model, _message(step))
        if isinstance(before, Result) and isinstance(
            step, Result
        ):  # Gemini wants those of one response together.
            message = ModelRequest([*messages.pop().parts, *message.parts])
        elif isinstance(before, Result) and isinstance(step, Prompt) and dialect.must_alternate:
            messages.append(_response(Answer("Done.")))
        messages.append(message)
    return messages


def _message(step: Step) -> ModelMessage:
    if isinstance(step, Answer):
        return _response(step)
    if isinstance(step, Result):
        return ModelRequest([ToolReturnPart(step.name, step.text, step.call_id, timestamp=UNDATED)])
    images = [BinaryContent(image.jpeg, media_type="image/jpeg") for image in step.images]
    return ModelRequest(
        [UserPromptPart([step.text, *images] if images else step.text, timestamp=UNDATED)]
    )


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
    return (
        call.args if isinstance(call.args, str) else call.args_as_json_str()
    )  # Broken JSON stays as written.


def answer_of(response: ModelResponse) -> Answer:
    calls = tuple(
        ToolCall(call.tool_call_id, call.tool_name, _arguments(call))
        for call in response.tool_calls
    )
    says_more = any(
        isinstance(part, ThinkingPart) or part.provider_details for part in response.parts
    )
    raw = (
        RESPONSE.dump_json(response, include=REPLAYED, exclude_none=True).decode()
        if says_more
        else ""
    )
    text = response.text or ""
    return Answer(text if text.strip() else "", calls, raw)
