"""Declares a tool from a typed function, and calls one on a model's behalf."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from pydantic import ConfigDict, ValidationError, create_model
from pydantic_core import from_json

from tuppence.archive.database import StorageError
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext, ToolError
from tuppence.context.lines import defuse
from tuppence.context.tokens import CUT, clip
from tuppence.core.errors import ToolFailure
from tuppence.core.workers import working_for
from tuppence.models.types import ModelError, ToolCall, ToolSpec
from tuppence.services.caps import CapReached

log = logging.getLogger(__name__)

RESULT_TOKENS = 3000
PART_TOKENS = 1700  # by estimate, which leaves room under 2,048 for its error
ERROR_TOKENS = 80

Function = Callable[..., Awaitable[Output]]


class Traits(TypedDict, total=False):
    """The flags of a `Tool`."""

    posts: bool
    acts: bool
    returns_outside_text: bool
    in_scripts: bool
    script_result: str


def tool(
    description: str, *, without: Collection[str] = (), **traits: Unpack[Traits]
) -> Callable[[Function], Tool]:
    """Makes a tool of `async def name(context: ToolContext, ...) -> Output`.

    `Annotated[..., Field(...)]` bounds or describes an argument. Arguments named in `without` keep
    their defaults and are not offered.
    """

    def declare(function: Function) -> Tool:
        _, *parameters = inspect.signature(function).parameters.values()
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in parameters
            if each.name not in without
        }
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        model = create_model(function.__name__, __config__=config, **fields)

        async def run(context: ToolContext, arguments: Mapping[str, Any]) -> Output:
            given = {key: value for key, value in arguments.items() if value is not None}
            try:
                valid = model.model_validate(given)
            except ValidationError as error:
                first = error.errors()[0]
                raise ToolError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
            return await function(context, **dict(valid))

        spec = ToolSpec(function.__name__, description, _lean(model.model_json_schema()))
        return Tool(spec, run, **traits)

    return declare


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """Cuts a schema down to what a model needs. It learns of a bound from the error, if ever."""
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
    """Runs a tool. Raises only `ToolError`, with one short line, unless the archive fails."""
    if name not in context.tools:
        raise ToolError(f"there is no such tool; there are {', '.join(context.tools)}")
    try:
        with working_for(context.charge.chat, context.charge.main_payer):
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
    return clip(" ".join(context.redact(problem)[:10_000].split()), ERROR_TOKENS)


async def answer_call(context: ToolContext, call: ToolCall, tokens: int = RESULT_TOKENS) -> Output:
    """Runs a model's call. The result is bounded, and holds no secret and no forged note."""
    try:
        output = await invoke(context, call.name, _arguments(call))
    except ToolError as error:
        output = Output(f"error: {error}", effect=Effect.FAILED)
    text = context.redact(output.text.encode(errors="replace").decode())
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
