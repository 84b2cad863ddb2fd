"""Finds the JSON in a reply's bytes, however a server or a relay has packed it."""

import json
import re
from typing import Any

from tuppence.models.json_values import dig, objects
from tuppence.models.streams import assembled

# The fields that hold the answer, in any wire format.
ANSWER_FIELDS = ("choices", "output", "content", "candidates")
WRAPPERS = ("data", "response", "result", "body")
KEEP_ALIVE = re.compile(r"(?:\s|:[^\n]*)*")  # blank lines, and the comments of an event stream
EVENT = re.compile(r"^data:(.*)", re.MULTILINE)
SURROGATE = re.compile(r"\\ud[89a-f]", re.IGNORECASE)
DECODER = json.JSONDecoder(strict=False, parse_constant=lambda name: None)


def body_of(content: bytes) -> Any:
    """The reply as one JSON value, or its text if it holds none."""
    text = content.decode("utf-8-sig", errors="replace")
    body = _json_in(text)
    if isinstance(body, str):  # It was encoded twice.
        body = _json_in(body)
    if not isinstance(body, dict | list):
        body = [_json_in(event) for event in EVENT.findall(text)]
    if isinstance(body, list):
        events = [_unwrapped(event) for event in objects(body)]
        return assembled(events) if events else text
    return _unwrapped(body)


def _json_in(text: str) -> Any:
    """The JSON value that the text starts with, else None."""
    padding = KEEP_ALIVE.match(text)
    try:
        value, _ = DECODER.raw_decode(text, padding.end() if padding else 0)
        if SURROGATE.search(text):  # Half an emoji could be neither stored nor sent back.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    return value


def _unwrapped(body: Any) -> Any:
    """The reply inside a relay's own envelope, such as `{"success": true, "data": …}`."""
    if dig(body, *ANSWER_FIELDS) is not None:
        return body
    for wrapper in WRAPPERS:
        inner = dig(body, wrapper)
        if dig(inner, *ANSWER_FIELDS, "error") is not None:
            return {"usage": body.get("usage")} | inner
    return body
