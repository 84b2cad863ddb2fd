"""Rebuilds a chat model's reply in the exact shape of its wire format, for the library to read.

Relays and local servers leave fields out, or give them another type. Each function here takes only
what an answer needs, wherever it is found, and supplies the rest. The bill and the reason for
stopping are read from the original body, so they are left out.
"""

import re
from typing import Any
from uuid import uuid4

from tuppence.models.json_values import Json, as_object, as_text, dig, objects, text_at
from tuppence.models.providers import Route, Wire

TEXT_KINDS = ("", "text", "output_text")
ITEM_PREFIXES = {"reasoning": "rs_", "function_call": "fc_"}  # OpenAI checks them in a history.
REASONING_DETAILS = ("reasoning.text", "reasoning.summary", "reasoning.encrypted")  # OpenRouter's
UNNAMED = "unnamed"  # stands in for a tool's name
UNCLOSED_THOUGHT = re.compile(r"\s*<think>(?!.*</think>)", re.DOTALL)


def mended(body: Any, route: Route) -> Json:
    """Raises `ValueError` if the body is no reply in this route's format."""
    model = text_at(body, "model", "modelVersion") or route.model
    match route.provider.wire:
        case Wire.RESPONSES:
            return _responses(body, model)
        case Wire.ANTHROPIC:
            return _anthropic(body, model)
        case Wire.GEMINI:
            return _gemini(body, model)
        case Wire.CHAT | Wire.OPENROUTER:
            return _chat(body, model)


def new_id() -> str:
    """An id for a tool call or a reply. Mistral takes only nine letters and digits."""
    return uuid4().hex[:9]


def _id(value: Any, *paths: str) -> str:
    return text_at(value, *paths) or new_id()


def _required(body: Any, *paths: str) -> Any:
    if (found := dig(body, *paths)) is None:
        raise ValueError(f"it has no `{paths[0]}`")
    return found


def _blocks(content: Any) -> list[Json]:
    """Content as a list of objects, whether it came as that, as one of them or as bare text."""
    items = content if isinstance(content, list) else [content]
    return objects([{"text": item} if isinstance(item, str) else item for item in items])


def _text(content: Any) -> str:
    texts = (block for block in _blocks(content) if text_at(block, "type") in TEXT_KINDS)
    return "".join(text_at(block, "text", "text.value") for block in texts)


def _kept(source: Json, **kinds: type) -> Json:
    """Those of the named fields that have a value of the right type."""
    return {
        name: source[name]
        for name, kind in kinds.items()
        if source.get(name) and isinstance(source[name], kind)
    }


def _name(call: Json) -> str:
    return text_at(call, "function.name", "name") or UNNAMED


def _arguments(call: Json) -> Any:
    return dig(call, "function.arguments", "function.parameters", "arguments", "input", "args")


def _chat(body: Any, model: str) -> Json:
    # Some relays put the text in one choice and each call in another.
    choices = _blocks(_required(body, "choices"))
    messages = [
        message
        for choice in choices
        for message in _blocks(dig(choice, "message", "delta") or choice)
    ]
    text = "".join(_text(dig(message, "content", "text")) for message in messages)
    if UNCLOSED_THOUGHT.match(text):  # The library would drop the tag and keep the thought as text.
        text += "</think>"
    calls = [_chat_call(call) for message in messages for call in _chat_calls(message)]
    whole: Json = {"role": "assistant", "content": text, "tool_calls": calls}
    for message in messages:
        whole |= _kept(message, reasoning=str, reasoning_content=str, refusal=str)
        whole |= _kept(message, extra_content=dict)  # Gemini's signature
    whole["reasoning_details"] = [
        {name: value for name, value in detail.items() if value is not None}
        for message in messages
        for detail in objects(message.get("reasoning_details"))
        if detail.get("type") in REASONING_DETAILS
    ]
    return {
        "id": _id(body, "id"),
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "provider": text_at(body, "provider"),  # OpenRouter's upstream
        "choices": [{"index": 0, "finish_reason": "stop", "message": whole}],
    }


def _chat_calls(message: Json) -> list[Json]:
    in_content = [
        block for block in objects(message.get("content")) if block.get("type") == "tool_use"
    ]
    calls = (
        objects(message.get("tool_calls")) or objects(message.get("function_call")) or in_content
    )
    return [call for call in calls if _name(call) != UNNAMED or _arguments(call)]  # not blank ones


def _chat_call(call: Json) -> Json:
    function = {"name": _name(call), "arguments": as_text(_arguments(call))}
    signature = _kept(call, extra_content=dict)  # Gemini's
    return {"id": _id(call, "id"), "type": "function", "function": function} | signature


def _responses(body: Any, model: str) -> Json:
    items = map(_responses_item, _blocks(_required(body, "output", "output_text")))
    return {
        "id": _id(body, "id"),
        "object": "response",
        "created_at": 0,
        "model": model,
        "status": "completed",
        "output": [item for item in items if item],
    }


def _responses_item(item: Json) -> Json | None:
    kind = text_at(item, "type")
    if not kind:
        kind = "function_call" if "name" in item else "message"
    head = {"id": text_at(item, "id") or ITEM_PREFIXES.get(kind, "msg_") + new_id()}
    if kind == "reasoning":
        thoughts = {
            name: [part for part in objects(item.get(name)) if text_at(part, "text")]
            for name in ("summary", "content")
        }
        return head | {"type": kind} | thoughts | _kept(item, encrypted_content=str)
    if kind == "function_call":
        call = {"name": _name(item), "arguments": as_text(_arguments(item))}
        return head | {"type": "function_call", "call_id": _id(item, "call_id", "id")} | call
    if kind not in ("message", *TEXT_KINDS):
        return None
    content = dig(item, "content", "text")
    part = {"type": "output_text", "text": _text(content), "annotations": []}
    if refusal := text_at(content, "0.refusal"):
        part = {"type": "refusal", "refusal": refusal}
    message = {"type": "message", "role": "assistant", "status": "completed", "content": [part]}
    return head | message | _kept(item, phase=str)


def _anthropic(body: Any, model: str) -> Json:
    blocks = map(_anthropic_block, _blocks(_required(body, "content")))
    return {
        "id": _id(body, "id"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [block for block in blocks if block],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


def _anthropic_block(block: Json) -> Json | None:
    kind = text_at(block, "type")
    if kind == "thinking":
        return {name: text_at(block, name) for name in ("type", "thinking", "signature")}
    if kind == "redacted_thinking":
        return {"type": kind, "data": text_at(block, "data")}
    if kind == "tool_use" or (not kind and "name" in block):
        call = {"name": _name(block), "input": as_text(_arguments(block))}
        return {"type": "tool_use", "id": _id(block, "id")} | call
    return {"type": "text", "text": text} if (text := _text(block)) else None


def _gemini(body: Any, model: str) -> Json:
    candidates = objects(_required(body, "candidates"))
    given = _blocks(dig(candidates, "0.content.parts", "0.content"))
    content = {"role": "model", "parts": [part for part in map(_gemini_part, given) if part]}
    return {"candidates": [{"content": content, "finishReason": "STOP"}], "modelVersion": model}


def _gemini_part(part: Json) -> Json | None:
    signature = _kept(part, thoughtSignature=str)
    for call in objects(dig(part, "functionCall", "function_call")):
        function = {"name": _name(call), "args": as_object(_arguments(call))}
        return {"functionCall": function | _kept(call, id=str)} | signature
    if text := text_at(part, "text"):
        return {"text": text} | _kept(part, thought=bool) | signature
    return None
