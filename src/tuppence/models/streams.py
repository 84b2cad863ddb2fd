"""Joins the events of a stream into one reply. Some relays stream although nobody asked them to."""

from collections import defaultdict

from tuppence.models.json_values import Json, as_text, dig, error_in, objects, text_at

CHAT_TEXTS = ("content", "reasoning", "reasoning_content", "refusal")


def assembled(events: list[Json]) -> Json:
    """The reply that the server would have sent without streaming."""
    for event in events:
        if error_in(event) or event.get("type") == "error":
            return {"error": error_in(event) or event}
    kinds = {text_at(event, "type") for event in events}
    if "content_block_start" in kinds:
        return _anthropic(events)
    if any("candidates" in event for event in events):
        return _gemini(events)
    if any(dig(event, "choices.0.delta") for event in events):
        return _chat(events)
    if "response.output_item.done" in kinds:
        return _responses(events)
    return events[-1]


def _latest(pieces: list[Json]) -> Json:
    """Each field with the last value that it was given."""
    return {name: value for piece in pieces for name, value in piece.items() if value}


def _joined(pieces: list[Json], path: str) -> str:
    return "".join(text_at(piece, path) for piece in pieces)


def _all(pieces: list[Json], path: str) -> list[Json]:
    return [item for piece in pieces for item in objects(dig(piece, path))]


def _chat(events: list[Json]) -> Json:
    choices = _all(events, "choices")
    deltas = _all(choices, "delta")
    message: Json = {name: _joined(deltas, name) for name in CHAT_TEXTS}
    message["reasoning_details"] = _all(deltas, "reasoning_details")
    message["tool_calls"] = _chat_calls(_all(deltas, "tool_calls"))
    if legacy := _all(deltas, "function_call"):
        message["function_call"] = _chat_function(legacy)
    logprobs = {"content": _all(choices, "logprobs.content")}
    choice = _latest(choices) | {"message": message, "logprobs": logprobs}
    return _latest(events) | {"choices": [choice]}


def _chat_calls(fragments: list[Json]) -> list[Json]:
    calls: list[list[Json]] = []
    open_calls: dict[str, list[Json]] = {}  # by index
    for fragment in fragments:
        index = str(fragment.get("index"))
        call = open_calls.get(index)
        # Some servers give every call the same index, or none.
        if call is None or _starts_another(fragment, call[0]):
            call = open_calls[index] = []
            calls.append(call)
        call.append(fragment)
    return [_latest(call) | {"function": _chat_function(_all(call, "function"))} for call in calls]


def _starts_another(fragment: Json, first: Json) -> bool:
    is_named = bool(dig(fragment, "function.name"))
    return is_named and (not fragment.get("id") or fragment["id"] != first.get("id"))


def _chat_function(fragments: list[Json]) -> Json:
    pieces = [as_text(piece["arguments"]) for piece in fragments if piece.get("arguments")]
    return _latest(fragments) | {"arguments": "".join(pieces)}


def _responses(events: list[Json]) -> Json:
    finished = [event for event in events if event.get("type") == "response.output_item.done"]
    return events[-1] | {"output": _all(finished, "item")}


def _anthropic(events: list[Json]) -> Json:
    by_block: dict[str, list[Json]] = defaultdict(list)
    for event in events:
        if text_at(event, "type").startswith("content_block"):
            by_block[str(event.get("index"))].append(event)
    start = _latest(_all(events, "message"))
    return start | {
        "content": [_anthropic_block(block) for block in by_block.values()],
        "stop_reason": _joined(events, "delta.stop_reason"),
        "usage": {"input_tokens": 0} | _latest(objects(start.get("usage")) + _all(events, "usage")),
    }


def _anthropic_block(events: list[Json]) -> Json:
    block = _latest(_all(events, "content_block"))
    for name in ("text", "thinking", "signature"):
        block[name] = text_at(block, name) + _joined(events, f"delta.{name}")
    block["input"] = _joined(events, "delta.partial_json") or block.get("input")
    return block


def _gemini(events: list[Json]) -> Json:
    candidates = _all(events, "candidates")
    content = {"parts": _all(candidates, "content.parts")}
    return _latest(events) | {"candidates": [_latest(candidates) | {"content": content}]}
