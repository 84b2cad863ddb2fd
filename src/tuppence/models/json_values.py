"""Reading JSON whose shape cannot be relied on."""

import json
from contextlib import suppress
from typing import Any

import json_repair
from pydantic_core import from_json

Json = dict[str, Any]
MOST_OPEN_BRACKETS = 100  # A model in a loop leaves more, and repairing that takes seconds.


def dig(value: Any, *paths: str) -> Any:
    """What lies at the first of these dotted paths that leads anywhere, else None."""
    for path in paths:
        found = value
        with suppress(LookupError, TypeError):
            for part in path.split("."):
                found = found[int(part) if part.isdigit() else part]
            if found is not None:
                return found
    return None


def text_at(value: Any, *paths: str) -> str:
    """The first text at one of these paths that is not empty, else an empty one."""
    found = (dig(value, path) for path in paths)
    return next((text for text in found if text and isinstance(text, str)), "")


def objects(value: Any) -> list[Json]:
    """The objects in a list. A lone object counts as a list of one."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


def as_text(arguments: Any) -> str:
    """A tool call's arguments as JSON text. Text is left as written, even if it is broken."""
    if arguments and isinstance(arguments, str):
        return arguments
    return json.dumps(arguments or {}, ensure_ascii=False)


def repaired(text: str) -> Any:
    """The value that this JSON was meant to be, in a form that any server can read. Else None."""
    if text.count("{") + text.count("[") > MOST_OPEN_BRACKETS + text.count("}") + text.count("]"):
        return None
    try:
        strict = json.dumps(json_repair.loads(text), ensure_ascii=False, allow_nan=False)
        return from_json(strict.encode(errors="replace"))  # It refuses very deep nesting.
    except (ValueError, RecursionError):
        return None


def as_object(arguments: Any) -> Json:
    """A tool call's arguments as a valid object, which is empty if they cannot be repaired."""
    value = repaired(as_text(arguments))
    if isinstance(value, str):  # They were encoded twice.
        value = repaired(value)
    return next(iter(objects(value)), {})
