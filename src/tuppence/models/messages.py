"""Turns our steps into pydantic-ai's messages.

A step's message depends on that step alone, so a longer history never changes the bytes of a
shorter one.
"""

from contextlib import suppress
from dataclasses import replace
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
from tuppence.models.json_values import as_object, as_text
from tuppence.models.shortcuts import prepared
from tuppence.models.types import Answer, Prompt, Result, Step

RESPONSE = TypeAdapter(ModelResponse)
# The parts, and who made them: signed reasoning goes back only to its maker.
REPLAYED = {"parts", "model_name", "provider_name", "canonical_system"}
UNDATED = datetime.fromtimestamp(0, UTC)
FILLER = ModelResponse([TextPart("Done.")], timestamp=UNDATED)


def messages_of(steps: tuple[Step, ...], dialect: Dialect) -> list[ModelMessage]:
    """The messages for a request. Each step is converted once for each model, and kept."""
    messages: list[Any] = []
    follows_result = False
    for step in steps:
        if dialect not in step.translations:
            step.translations[dialect] = prepared(dialect.model, _message(step))
        message = step.translations[dialect]
        if follows_result and isinstance(step, Result):  # Gemini wants these together.
            message = ModelRequest([*messages.pop().parts, *message.parts])
        elif follows_result and isinstance(step, Prompt) and dialect.must_alternate:
            messages.append(FILLER)
        messages.append(message)
        follows_result = isinstance(step, Result)
    return messages


def raw_of(response: ModelResponse) -> str:
    """A response in the form for `Answer.raw`. It is empty if text and calls say everything."""
    if any(isinstance(part, ThinkingPart) or part.provider_details for part in response.parts):
        return RESPONSE.dump_json(response, include=REPLAYED, exclude_none=True).decode()
    return ""


def _message(step: Step) -> ModelMessage:
    if isinstance(step, Answer):
        response = _response(step)
        return replace(response, parts=[_with_valid_arguments(part) for part in response.parts])
    if isinstance(step, Result):
        return ModelRequest([ToolReturnPart(step.name, step.text, step.call_id, timestamp=UNDATED)])
    images = [BinaryContent(image.jpeg, media_type="image/jpeg") for image in step.images]
    content: str | list[str | BinaryContent] = [step.text, *images] if images else step.text
    return ModelRequest([UserPromptPart(content, timestamp=UNDATED)])


def _response(answer: Answer) -> ModelResponse:
    if answer.raw:
        # If another version stored it, the words and calls are still good.
        with suppress(ValidationError):
            return RESPONSE.validate_json(answer.raw)
    parts: list[ModelResponsePart] = [TextPart(answer.text)] if answer.text else []
    parts += [ToolCallPart(call.name, call.arguments, call.id) for call in answer.calls]
    return ModelResponse(parts, timestamp=UNDATED)


def _with_valid_arguments(part: ModelResponsePart) -> ModelResponsePart:
    """Repairs a call's JSON: servers refuse a history with broken JSON, and models imitate it."""
    if isinstance(part, ToolCallPart):
        return replace(part, args=as_text(as_object(part.args)))
    return part
