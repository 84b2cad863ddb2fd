"""Declaring a tool from a typed function, and calling one on a model's behalf."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model
from pydantic_core import from_json

from tuppence.archive.database import StorageError
from tuppence.bot.tools.context import Output, Tool, ToolContext, ToolError
from tuppence.context.lines import defuse
from tuppence.context.tokens import CUT, clip
from tuppence.core.errors import ToolFailure
from tuppence.models.types import ModelError, ToolCall, ToolSpec
from tuppence.services.caps import CapReached

log = logging.getLogger(__name__)

RESULT_TOKENS = 3000
PART_TOKENS = 1700  # by estimate, which leaves room under 2,048 for its error
ERROR_TOKENS = 80
POSTING = ("send", "draw")

Function = Callable[..., Awaitable[Output]]


def tool(description: str, *, without: Collection[str] = ()) -> Callable[[Function], Tool]:
    """For `async def name(scene: Scene, ...) -> Output`. `Annotated[..., Field(...)]` bounds or describes an argument.

    Arguments named in `without` keep their defaults and are not offered.
    """

    def declare(function: Function) -> Tool:
        _, *parameters = inspect.signature(function).parameters.values()
        fields: dict[str, Any] = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default)
            for p in parameters
            if p.name not in without
        }
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        model = create_model(function.__name__, __config__=config, **fields)

        async def run(context: ToolContext, arguments: Mapping[str, Any]) -> Output:
            try:
                valid = model.model_validate(
                    {key: value for key, value in arguments.items() if value is not None}
                )
            except ValidationError as error:
                first = error.errors()[0]
                raise ToolError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
            return await function(context, **dict(valid))

        return Tool(ToolSpec(function.__name__, description, _lean(model.model_json_schema())), run)

    return declare


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """Only what a model needs. Bounds are left to the error that it gets for passing one."""
    schema = {**schema, **next(iter(schema.get("anyOf", [])), {})}
    lean: dict[str, Any] = {
        key: schema[key] for key in ("type", "enum", "description") if key in schema
    }
    if "items" in schema:
        lean["items"] = _lean(schema["items"])
    if "properties" in schema:
        lean["properties"] = {name: _lean(part) for name, part in schema["properties"].items()}
    if "required" in schema:
        lean["required"] = schema["required"]
    return lean


def part_of(text: str, start: int) -> str:
    """As much of a long text as is worth reading at once, and how to read on."""
    if start and start >= len(text):
        raise ToolError(f"it ends at {len(text)}")
    shown = clip(text[start:], PART_TOKENS).removesuffix(CUT)
    end = start + len(shown)
    return shown + (f"\n[read on with start={end}, of {len(text)}]" if end < len(text) else "")


async def invoke(context: ToolContext, name: str, arguments: Mapping[str, Any]) -> Output:
    """Raises only `ToolError`, with one short line, unless the archive itself fails."""
    if name not in context.tools:
        raise ToolError(f"there is no such tool; there are {', '.join(context.tools)}")
    try:
        return await context.tools[name].run(context, arguments)
    except (ToolFailure, CapReached, ModelError) as error:
        problem = str(error)
    except StorageError:
        raise
    except Exception as error:
        log.exception("the %s tool failed", name)
        problem = f"the tool failed ({type(error).__name__})"
    raise ToolError(one_line(context, problem))


def one_line(context: ToolContext, problem: str) -> str:
    return clip(" ".join(context.deployment.secrets.redact(problem)[:10_000].split()), ERROR_TOKENS)


async def answer_call(context: ToolContext, call: ToolCall, tokens: int = RESULT_TOKENS) -> Output:
    """A result that is safe to put in a context: bounded, with no secret and no forged note."""
    try:
        output = await invoke(context, call.name, _arguments(call))
    except ToolError as error:
        output = Output(f"error: {error}")
    text = context.deployment.secrets.redact(output.text.encode(errors="replace").decode())
    return replace(output, text=defuse(clip(text, min(tokens, RESULT_TOKENS))) or "(nothing)")


def _arguments(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = from_json(call.arguments or "{}")
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        raise ToolError(
            "the arguments are not a whole JSON object; if they were cut off, write less"
        )
    return arguments
