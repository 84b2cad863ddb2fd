"""Declares a tool from a typed function, and calls one on a model's behalf."""

import inspect
import logging
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from pydantic import ConfigDict, ValidationError, create_model
from pydantic.config import ExtraValues
from pydantic_core import from_json

from tuppence.archive.database import StorageError
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext, ToolError
from tuppence.context.lines import defuse
from tuppence.context.tokens import CUT, clip
from tuppence.core.errors import ToolFailure
from tuppence.core.workers import working_for
from tuppence.models.json_values import as_object, dig, repaired
from tuppence.models.types import ModelError, ToolCall, ToolSpec
from tuppence.services.caps import CapReached

log = logging.getLogger(__name__)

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
    description: str,
    *,
    without: Collection[str] = (),
    aliases: Mapping[str, str] | None = None,
    **traits: Unpack[Traits],
) -> Callable[[Function], Tool]:
    """Makes a tool of `async def name(context: ToolContext, ...) -> Output`.

    `Annotated[..., Field(...)]` bounds or describes an argument. Arguments named in `without` keep
    their defaults and are not offered. `aliases` are wrong names that models give to arguments.
    """

    def declare(function: Function) -> Tool:
        _, *parameters = inspect.signature(function).parameters.values()
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in parameters
            if each.name not in without
        }
        # Words are worth posting without an extra. A search or reminder would come out wrong.
        extra: ExtraValues = "ignore" if traits.get("posts") else "forbid"
        config = ConfigDict(extra=extra, coerce_numbers_to_str=True)
        model = create_model(function.__name__, __config__=config, **fields)
        schema = _lean(model.model_json_schema())
        known = {name: name for name in fields} | dict(aliases or {})
        names = {_letters(written): name for written, name in known.items()}

        async def run(context: ToolContext, arguments: Mapping[str, Any]) -> Output:
            given = {}
            for key, value in sorted(
                _unwrapped(arguments).items(), key=lambda item: item[0] in fields
            ):
                name = names.get(_letters(key), key)
                if isinstance(value, str) and dig(schema, f"properties.{name}.items"):
                    value = repaired(value) or value  # a list, written as JSON text
                is_blank = value is None or (value == "" and key not in schema.get("required", ()))
                if not is_blank and key not in without:
                    given[name] = value
            try:
                valid = model.model_validate(given)
            except ValidationError as error:
                first = error.errors()[0]
                raise ToolError(f"{first['loc'][0]}: {first['msg']}") from None
            return await function(context, **dict(valid))

        return Tool(ToolSpec(function.__name__, description, schema), run, **traits)

    return declare


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _unwrapped(arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """Some models write the whole call, with the arguments inside it."""
    if arguments.keys() - {"name"} in ({"arguments"}, {"parameters"}):
        return as_object(dig(arguments, "arguments", "parameters")) or arguments
    return arguments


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
        output = await invoke(context, call.name, _arguments(context, call))
    except ToolError as error:
        output = Output(f"error: {error}", effect=Effect.FAILED)
    text = context.redact(output.text.encode(errors="replace").decode())
    return replace(output, text=defuse(clip(text, min(tokens, RESULT_TOKENS))) or "(nothing)")


def _arguments(context: ToolContext, call: ToolCall) -> dict[str, Any]:
    """A call's arguments. Sloppy JSON is repaired, but half a call is never taken for a whole."""
    written = call.arguments.strip() or "{}"
    try:
        arguments = from_json(written)
    except ValueError:
        if context.is_cut_off or not HAS_AN_END.search(written):
            raise ToolError("the arguments were cut off, or are not JSON; write less") from None
        if len(set(RUN_TOGETHER.split(written))) > 1:
            raise ToolError(
                "those are the arguments of several calls; make each by itself"
            ) from None
        arguments = None
    if isinstance(arguments, str) and "{" not in arguments:
        return {"text": arguments}  # only the words, in quotes
    if not isinstance(arguments, dict) and not (arguments := as_object(written)):
        raise ToolError("the arguments are not a JSON object")
    return arguments
