"""Turns our steps and tools into pydantic-ai's, and its response into our answer.

A step's message depends on that step and the one before it alone, so a longer history never
changes the bytes of a shorter one.
"""

import json
import re
from contextlib import suppress
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

from cachetools import cached
from pydantic import TypeAdapter, ValidationError
from pydantic_ai.messages import (
    BinaryContent,
    InstructionPart,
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
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from tuppence.core.texts import storable
from tuppence.models.json_values import Json, as_object, as_text, dig, objects, text_at
from tuppence.models.markup import split_calls, split_thinking
from tuppence.models.types import Answer, Prompt, Request, Result, Step, ToolCall, ToolSpec

RESPONSE = TypeAdapter(ModelResponse)
# The parts, and who made them: signed reasoning goes back only to its maker.
REPLAYED = {"parts", "model_name", "provider_name", "canonical_system"}
FILLER = ModelResponse([TextPart("Done.")])
COMBINATIONS = ("anyOf", "oneOf", "allOf")
LONGEST_NAME = 64  # of a tool, at every provider


def messages_of(steps: tuple[Step, ...], takes_turns: bool) -> list[ModelMessage]:
    """The messages for a request. With `takes_turns`, the model speaks before each later prompt."""
    messages: list[Any] = []
    for before, step in zip((None, *steps), steps, strict=False):
        message = _message(step)
        if isinstance(step, Result) and isinstance(before, Result):  # Gemini wants these together.
            message = ModelRequest([*messages.pop().parts, *message.parts])
        elif takes_turns and isinstance(step, Prompt) and isinstance(before, Prompt | Result):
            messages.append(FILLER)
        messages.append(message)
    return messages


def parameters_of(request: Request) -> ModelRequestParameters:
    return ModelRequestParameters(
        function_tools=list(map(_definition, request.tools)),
        instruction_parts=[InstructionPart(request.system)] if request.system else [],
    )


def _definition(tool: ToolSpec) -> ToolDefinition:
    """The library fits a schema to each model, but for two rules that MCP servers often break.

    The top must be one plain object, and an array must have `items`. The result may allow more
    than the tool does, since its own server still checks the arguments.
    """
    schema = json.loads(json.dumps(tool.parameters), object_hook=_with_items)
    parts = [part for name in COMBINATIONS for part in objects(schema.pop(name, None))]
    properties = [dig(part, "properties") or {} for part in (*parts, schema)]
    schema |= {"type": "object", "properties": {k: v for p in properties for k, v in p.items()}}
    return ToolDefinition(
        name=tool.name, description=tool.description, parameters_json_schema=schema, strict=False
    )


def _with_items(node: Json) -> Json:
    return node | {"items": node.get("items", {})} if node.get("type") == "array" else node


# Every call sends all steps again, so each one's message is kept for as long as the step is.
@cached(WeakKeyDictionary(), key=lambda step: step)
def _message(step: Step) -> ModelMessage:
    if isinstance(step, Result):
        return ModelRequest([ToolReturnPart(step.name, step.text, step.call_id)])
    if isinstance(step, Prompt):
        images = [BinaryContent(image.jpeg, media_type="image/jpeg") for image in step.images]
        return ModelRequest([UserPromptPart([step.text, *images] if images else step.text)])
    try:
        response = RESPONSE.validate_json(step.raw)
    except ValidationError:  # There is none, or another version's. The words and calls will do.
        calls = list(map(_call_part, step.calls))
        response = ModelResponse([TextPart(step.text), *calls] if step.text else calls)
    for call in response.tool_calls:  # Servers refuse broken JSON, and models imitate it.
        call.args = as_text(as_object(call.args))
    return response


def _call_part(call: ToolCall) -> ToolCallPart:
    return ToolCallPart(call.name, call.arguments, call.id)


def loosely_read(body: Any, provider: str) -> ModelResponse | None:
    """The answer in a Chat Completions reply that the library refuses, if it holds one.

    Relays leave out or retype `id`, `object` and the like (pydantic/pydantic-ai#2996), give
    arguments as an object (ggml-org/llama.cpp#20198), or pack the reply as `relays.py` knows.
    """
    message = dig(body, "choices.0.message")
    if message is None:
        return None
    pieces = objects(dig(message, "content"))
    text = text_at(message, "content") or "".join(text_at(piece, "text") for piece in pieces)
    parts: list[ModelResponsePart] = [TextPart(text)]
    for field in ("reasoning", "reasoning_content"):
        if thought := text_at(message, field):
            parts.insert(0, ThinkingPart(thought, id=field, provider_name=provider))
            break
    for call in objects(dig(message, "tool_calls")):
        name, arguments = text_at(call, "function.name"), as_text(dig(call, "function.arguments"))
        part = ToolCallPart(name, arguments, text_at(call, "id"), provider_name=provider)
        if signature := call.get("extra_content"):  # Gemini's, which must come back
            part.provider_details = {"extra_content": signature}
        parts.append(part)
    return ModelResponse(parts, provider_name=provider)


def answer_in(response: ModelResponse, body: Any, request: Request) -> tuple[Answer, bool]:
    """The answer, which can be stored and sent back, and whether the model thought first."""
    texts = [part for part in response.parts if isinstance(part, TextPart)]
    parsed = "".join(part.content for part in texts)
    # The library would take the tag off a thought that was cut off, and keep its words.
    thought, text = split_thinking(text_at(body, "choices.0.message.content") or parsed)
    written_calls, text = split_calls(text, request.tools)
    text = storable(text.strip())

    parts = list(response.parts)
    if text != parsed or not all(part.content.strip() for part in texts):
        # Providers refuse a blank text in a history.
        parts = [part for part in parts if not isinstance(part, TextPart)]
        thinking = sum(isinstance(part, ThinkingPart) for part in parts)
        parts[thinking:thinking] = [TextPart(text)] if text else []
    if not response.tool_calls:  # Otherwise the markup may repeat a real call.
        parts += map(_call_part, written_calls)
    response.parts = parts

    taken = {"", *(step.call_id for step in request.steps if isinstance(step, Result))}
    calls = []
    for call in response.tool_calls:
        if call.tool_call_id in taken:
            call.tool_call_id = uuid4().hex[:9]  # Mistral takes only nine letters and digits.
        taken.add(call.tool_call_id)
        call.tool_name = _legal_name(call.tool_name)
        call.args = storable(as_text(call.args))
        calls.append(ToolCall(call.tool_call_id, call.tool_name, call.args))

    raw = ""  # if the text and the calls say everything
    if any(isinstance(part, ThinkingPart) or part.provider_details for part in parts):
        with suppress(ValueError):  # half an emoji
            raw = RESPONSE.dump_json(response, include=REPLAYED, exclude_none=True).decode()
    has_thought = thought or any(isinstance(part, ThinkingPart) for part in parts)
    return Answer(text, tuple(calls), raw), bool(has_thought)


def _legal_name(name: str) -> str:
    """A name that no provider refuses in a history, without what gpt-oss's servers leave on it.

    That is `functions.` before it, or a token after it (vllm-project/vllm#32587).
    """
    name = name.removeprefix("functions.").partition("<|")[0]
    return re.sub(r"^[^A-Za-z]|[^A-Za-z0-9_-]|^$", "_", name)[:LONGEST_NAME]
