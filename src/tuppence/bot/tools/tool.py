"""Declares a tool from a typed function, and calls one on a model's behalf."""

import inspect
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from pydantic import ConfigDict, ValidationError, create_model
from pydantic_core import from_json

from tuppence.archive.database import StorageError
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext
from tuppence.context.lines import defuse
from tuppence.context.tokens import CUT, clip
from tuppence.core.errors import ToolFailure
from tuppence.core.log import log
from tuppence.core.texts import storable
from tuppence.core.workers import working_for
from tuppence.models.json_values import as_object, dig, repaired
from tuppence.models.types import ModelError, ToolCall, ToolSpec
from tuppence.services.caps import CapReached

RESULT_TOKENS = 3000
PART_TOKENS = 1700  # by estimate, which leaves room under 2,048 for its error
ERROR_TOKENS = 120
RUN_TOGETHER = re.compile(r'(?<=})\s*(?=\{\s*")')
HAS_AN_END = re.compile(r"""}|[]"'][`\s]*$""")

Function = Callable[..., Awaitable[Output]]


class Traits(TypedDict, total=False):
    """The flags of a `Tool`."""

    posts: bool
    acts: bool
    returns_outside_text: bool
    in_scripts: bool
    needs_epoch: bool
    script_result: str


def tool(
    description: str, *, without: Collection[str] = (), **traits: Unpack[Traits]
) -> Callable[[Function], Tool]:
    """Makes a tool of `async def name(context: ToolContext, ...) -> Output`.

    `Annotated[..., Field(...)]` bounds or describes an argument. Arguments named in `without` keep
    their defaults and are not offered.
    """

    def declare(function: Function) -> Tool:
        name = function.__name__
        _, *parameters = inspect.signature(function).parameters.values()
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in parameters
            if each.name not in without
        }
        # Words are worth posting without an unknown argument. Other work would come out wrong.
        is_speech = traits.get("posts") and not traits.get("acts")
        config = ConfigDict(extra="ignore" if is_speech else "forbid", coerce_numbers_to_str=True)
        model = create_model(name, __config__=config, **fields)
        schema = _lean(model.model_json_schema())

        async def run(context: ToolContext, arguments: Mapping[str, Any]) -> Output:
            try:
                valid = model.model_validate(_as_meant(arguments, schema))
            except ValidationError as error:
                first = error.errors()[0]
                raise ToolFailure(f"{first['loc'][0]}: {first['msg']}") from None
            return await function(context, **dict(valid))

        return Tool(ToolSpec(name, description, schema), run, **traits)

    return declare


def _as_meant(arguments: Mapping[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """Unwraps a whole call, drops what is left blank, and reads a list written as JSON text."""
    given = as_object(dig(arguments, "arguments", "parameters")) or arguments
    meant = {}
    for name, value in given.items():
        if isinstance(value, str) and dig(schema, f"properties.{name}.items"):
            value = repaired(value) or value
        if value is not None and (value != "" or name in schema.get("required", ())):
            meant[name] = value
    return meant


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """Cuts a schema down to what a model needs. It learns of a bound from the error, if ever."""
    schema = schema | next(iter(schema.get("anyOf", [])), {})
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
        raise ToolFailure(f"it ends at {len(text)}")
    shown = clip(text[start:], PART_TOKENS).removesuffix(CUT)
    end = start + len(shown)
    return shown + (f"\n[read on with start={end}, of {len(text)}]" if end < len(text) else "")


async def answer_call(context: ToolContext, call: ToolCall, tokens: int = RESULT_TOKENS) -> Output:
    """Runs a model's call. The result is bounded, and holds no secret and no forged note."""

    async def run() -> Output:
        if call.name not in context.tools:
            raise ToolFailure(f"there is no such tool; there are {', '.join(context.tools)}")
        return await context.tools[call.name].run(context, _arguments(context, call))

    output = await outcome_of(context, run)
    text = context.redact(storable(output.text))
    return replace(output, text=defuse(clip(text, min(tokens, RESULT_TOKENS))) or "(nothing)")


async def outcome_of(context: ToolContext, run: Callable[[], Awaitable[Output]]) -> Output:
    """Runs a call. Any error but the archive's becomes one short line."""
    try:
        with working_for(context.charge.chat, context.charge.main_payer):
            return await run()
    except (ToolFailure, CapReached, ModelError) as error:
        return failure(context, str(error))
    except StorageError:
        raise
    except Exception as error:
        log.exception("a tool failed")
        return failure(context, f"the tool failed ({type(error).__name__})")


def failure(context: ToolContext, problem: str) -> Output:
    line = clip(" ".join(context.redact(problem)[:10_000].split()), ERROR_TOKENS)
    return Output(f"error: {line}", line, Effect.FAILED)


def _arguments(context: ToolContext, call: ToolCall) -> dict[str, Any]:
    """A call's arguments. Sloppy JSON is repaired, but half a call is never taken for a whole."""
    written = call.arguments.strip() or "{}"
    with suppress(ValueError):
        if isinstance(arguments := from_json(written), dict):
            return arguments
    if context.is_cut_off or not HAS_AN_END.search(written):
        raise ToolFailure("the arguments were cut off, or are not JSON; write less")
    if len(set(RUN_TOGETHER.split(written))) > 1:
        raise ToolFailure("those are the arguments of several calls; make each by itself")
    return as_object(written)
