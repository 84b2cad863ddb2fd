"""`code`: a script that calls the other tools, so that only what it prints enters the context."""

import ast
import asyncio
import json
from collections.abc import Coroutine
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field
from pydantic_monty import (
    AsyncMonty,
    CollectString,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    ResourceLimits,
)

from tuppence.bot.tools.context import Output, Tool, ToolContext, ToolError
from tuppence.bot.tools.tool import PART_TOKENS, POSTING, invoke, one_line, tool
from tuppence.bot.tools.web import UNTRUSTED
from tuppence.config.settings import CodeSettings
from tuppence.context.tokens import clip

WAITING_SECONDS = 150  # beyond computing: for tools, sleep and a free worker
MOST_WORKERS = 4
MOST_CALLS = 30
MOST_SENDS = 3
MOST_BYTES = 1 << 20  # printed, or passed to one call

DESCRIPTION = (
    "Run Python for sums or many-step look-ups; print only what matters. Await other tools in it: "
    "web→[{title,url,snippet}] or {text}, history→{messages}. asyncio.gather takes return_exceptions."
)
# Values leave the sandbox as text made under its memory limit: a small list can repeat one string a million times.
PRELUDE = """
import asyncio, json
def _tool(name, dumps=json.dumps):
    return lambda *values, **named: _call(name, dumps([values, named], ensure_ascii=False, default=str))
def _show(value):
    if value is not None:
        print(value)
async def _settled(awaitable):
    try:
        return await awaitable
    except Exception as error:
        return error
def _gather(*awaitables, return_exceptions=False):
    return asyncio.gather(*[_settled(one) if return_exceptions else one for one in awaitables])
"""


def code_tool(settings: CodeSettings) -> Tool:
    workers = asyncio.Semaphore(MOST_WORKERS)
    limits = ResourceLimits(
        max_feed_duration_secs=settings.compute, max_memory=settings.memory_mb << 20
    )

    @tool(DESCRIPTION)
    async def code(
        context: ToolContext, script: Annotated[str, Field(max_length=20_000)]
    ) -> Output:
        calls, printed, seconds = (
            _Calls(context),
            CollectString(MOST_BYTES),
            settings.compute + WAITING_SECONDS,
        )
        try:
            async with asyncio.timeout(seconds), workers:
                problem = await _run(
                    await asyncio.to_thread(_adapted, script), calls, printed, limits
                )
                await asyncio.gather(
                    *calls.tasks
                )  # A call that the script did not await still counts.
        except TimeoutError:
            problem = f"stopped after {seconds:g} s"
        finally:
            for task in calls.tasks:
                task.cancel()
        redact = (
            context.deployment.secrets.redact
        )  # Before clipping, which could leave half of a secret.
        text = clip(redact(printed.output).rstrip(), PART_TOKENS)
        lines = [UNTRUSTED] if text and "web" in calls.names else []
        lines += [text, problem and f"error: {one_line(context, problem)}"]
        return Output("\n".join(filter(None, lines)) or "(nothing printed)")

    return code


async def _run(source: str, calls: "_Calls", printed: CollectString, limits: ResourceLimits) -> str:
    """In a worker process that ends with it. Returns what went wrong, if anything."""
    functions = "".join(
        f"{name} = _tool({name!r})\n" for name in calls.context.tools if name != "code"
    )
    zone = calls.context.reader.zone.key
    try:
        async with (
            AsyncMonty(min_processes=0) as pool,
            pool.checkout(limits=limits, os_policy={"timezone": zone}) as vm,
        ):
            await vm.feed_run(PRELUDE + functions)
            await vm.feed_run(
                source, external_lookup={"_call": calls.start}, print_callback=printed
            )
    except MontyError as error:
        frames = (
            error.traceback() if isinstance(error, MontyRuntimeError | MontySyntaxError) else []
        )
        lines = [frame.source_line for frame in frames if frame.filename == frames[0].filename]
        return f"{error} at: {lines[-1]}" if lines else str(error)
    return ""


class _Calls:
    """One script's calls to other tools."""

    def __init__(self, context: ToolContext) -> None:
        self.context, self._starting = context, asyncio.Lock()
        self.names: list[str] = []
        self.tasks: list[asyncio.Task[Output | ToolError]] = []

    def start(self, name: str, arguments: str) -> Coroutine[None, None, Any]:
        self.tasks.append(task := asyncio.create_task(self._make(name, arguments)))
        return self._value_of(name, task)

    async def _value_of(self, name: str, task: asyncio.Task[Output | ToolError]) -> Any:
        outcome = await task
        self.tasks.remove(task)  # Or every result would be held until the script ends.
        if isinstance(outcome, ToolError):
            raise RuntimeError(f"{name}: {outcome}")
        return outcome.text if outcome.data is None else outcome.data

    async def _make(self, name: str, arguments: str) -> Output | ToolError:
        self.names.append(name)
        sends = sum(map(self.names.count, POSTING))
        if len(self.names) > MOST_CALLS or (name in POSTING and sends > MOST_SENDS):
            return ToolError(
                f"a script may make {MOST_CALLS} calls, {MOST_SENDS} of them to send or draw"
            )
        if name == "code" or len(arguments) > MOST_BYTES:
            return ToolError(
                "scripts do not nest" if name == "code" else "the arguments are too long"
            )
        values, named = json.loads(arguments)
        parameters = list(self.context.tools[name].spec.parameters.get("properties", {}))
        if len(values) > len(parameters):
            return ToolError(f"it takes only {', '.join(parameters)}")
        context = replace(
            self.context, key=f"{self.context.key}.{len(self.names)}", closing=False, in_script=True
        )
        async with (
            self._starting
        ):  # Thirty searches of the archive, begun at once, would stall the event loop.
            await asyncio.sleep(0.005)
        try:
            return await invoke(context, name, dict(zip(parameters, values, strict=False)) | named)
        except ToolError as error:
            return error


def _adapted(script: str) -> str:
    """Models write `return_exceptions`, which Monty lacks, and expect to be shown a last value as in a notebook."""
    try:
        tree = ast.parse(script)
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and [keyword.arg for keyword in node.keywords] == [
                "return_exceptions"
            ]:
                node.func = (
                    ast.Name("_gather") if ast.unparse(node.func).endswith("gather") else node.func
                )
        if tree.body and isinstance(last := tree.body[-1], ast.Expr | ast.Return) and last.value:
            tree.body[-1] = ast.Expr(ast.Call(ast.Name("_show"), [last.value], []))
        return ast.unparse(tree)
    except (
        SyntaxError,
        ValueError,
        RecursionError,
        MemoryError,
    ):  # Monty is the judge: it knows newer f-strings.
        return script.replace("await asyncio.gather(", "await _gather(")
