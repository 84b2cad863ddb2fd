"""Turns pydantic-ai's response into our answer, with sound calls and no markup in its text."""

import re
from dataclasses import replace
from typing import NamedTuple

from pydantic_ai.messages import (
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
)

from tuppence.models.envelopes import new_id
from tuppence.models.json_values import as_text
from tuppence.models.markup import offered_tool, split_calls, split_thinking
from tuppence.models.messages import raw_of
from tuppence.models.types import Answer, Request, Result, ToolCall

LONGEST_NAME = 64  # of a tool, at every provider


class Reading(NamedTuple):
    """An answer, and whether the model thought before it gave it."""

    answer: Answer
    has_thought: bool


def read_response(response: ModelResponse, request: Request, is_cut_off: bool) -> Reading:
    """The answer in a response. Whatever it holds, it can be stored and sent back."""
    thought, text = split_thinking(response.text or "")
    written_calls, text = split_calls(text, request.tools)
    text = _storable(text.strip())
    parts = _without_second_thought(_with_text(response, text))
    if not response.tool_calls:  # Otherwise the markup may repeat a real call.
        parts += [ToolCallPart(c.name, _storable(c.arguments), new_id()) for c in written_calls]
    response = replace(response, parts=_with_sound_calls(parts, request))

    calls = tuple(
        ToolCall(call.tool_call_id, call.tool_name, as_text(call.args))
        for call in response.tool_calls
    )
    thinking = [part for part in parts if isinstance(part, ThinkingPart)]
    has_thought = bool(thought) or any(part.content.strip() or part.signature for part in thinking)
    return Reading(Answer(text, calls, raw_of(response), is_cut_off), has_thought)


def _storable(text: str) -> str:
    """Without the half emoji that an escape in markup may stand for."""
    return text.encode(errors="replace").decode()


def _with_text(response: ModelResponse, text: str) -> list[ModelResponsePart]:
    """The response's parts, with this text in place of its own. Providers refuse a blank part."""
    texts = [part for part in response.parts if isinstance(part, TextPart)]
    if text == response.text and all(part.content.strip() for part in texts):
        return list(response.parts)
    parts: list[ModelResponsePart] = []
    for part in response.parts:
        if not isinstance(part, TextPart):
            parts.append(part)
        elif text and part is texts[-1]:
            parts.append(replace(part, content=text))
    return parts


def _without_second_thought(parts: list[ModelResponsePart]) -> list[ModelResponsePart]:
    """Drops thinking that came in the text if some also came in its own field.

    The library would send both back in that field, which must return unchanged.
    """
    sources = {part.id for part in parts if isinstance(part, ThinkingPart)}
    if len(sources) < 2:
        return parts
    return [part for part in parts if not (isinstance(part, ThinkingPart) and part.id == "content")]


def _with_sound_calls(parts: list[ModelResponsePart], request: Request) -> list[ModelResponsePart]:
    """Gives each call an id of its own and a name that no provider refuses in a history."""
    taken = {step.call_id for step in request.steps if isinstance(step, Result)}
    sound = []
    for part in parts:
        if isinstance(part, ToolCallPart):
            call_id = new_id() if part.tool_call_id in taken else part.tool_call_id
            taken.add(call_id)
            tool = offered_tool(part.tool_name, request.tools)
            name = tool.name if tool else _legal_name(part.tool_name)
            call: ToolCallPart = part
            part = replace(call, tool_call_id=call_id, tool_name=name)
        sound.append(part)
    return sound


def _legal_name(name: str) -> str:
    return re.sub(r"^[^A-Za-z]|[^A-Za-z0-9_-]", "_", name)[:LONGEST_NAME]
