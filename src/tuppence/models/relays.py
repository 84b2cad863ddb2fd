"""Finds the JSON in a reply, also as relays pack one of Chat Completions."""

import json
import re
from contextlib import suppress
from typing import Any

from tuppence.models.json_values import Json, dig, objects, text_at

EVENT = re.compile(r"^data: ?(\{.*)", re.MULTILINE)
STREAMED_TEXTS = ("content", "reasoning", "reasoning_content")


def body_of(content: bytes) -> Any:
    """The reply as one JSON object, or its text if it holds none."""
    text = content.decode("utf-8-sig", errors="replace").strip()
    with suppress(ValueError, IndexError, RecursionError):
        if events := EVENT.findall(text):
            return _joined(list(map(json.loads, events)))
        # `data: [DONE]` may follow it (decolua/9router#3492), and Gemini puts errors in a list.
        body = objects(json.JSONDecoder().raw_decode(text)[0])[0]
        return body["data"] if dig(body, "data.choices") else body  # cline/cline#13348
    return text


def _joined(events: list[Json]) -> Json:
    """Some servers stream although nobody asked them to (unslothai/unsloth#6570)."""
    choices = [choice for event in events for choice in objects(event.get("choices"))]
    deltas = [choice["delta"] for choice in choices if "delta" in choice]
    if not deltas:
        return events[-1]
    message: Json = {name: "".join(text_at(d, name) for d in deltas) for name in STREAMED_TEXTS}
    calls: list[Json] = []
    for piece in (piece for delta in deltas for piece in objects(dig(delta, "tool_calls"))):
        if text_at(piece, "function.name"):
            calls.append(piece)
        else:
            function = calls[-1]["function"]
            function["arguments"] = text_at(function, "arguments") + text_at(
                piece, "function.arguments"
            )
    stop = "".join(text_at(choice, "finish_reason") for choice in choices)
    whole = {"message": message | {"tool_calls": calls}, "finish_reason": stop}
    return events[-1] | {"choices": [whole]}
