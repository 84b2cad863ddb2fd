"""`code`: runs a script that may call the other tools. Only what it prints enters the context."""

import ast
import asyncio
import json
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from functools import partial
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import Field
from pydantic_monty import (
    AsyncMonty,
    CollectString,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    OSPolicy,
    ResourceLimits,
)

from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext
from tuppence.bot.tools.tool import PART_TOKENS, failure, outcome_of, tool
from tuppence.bot.tools.web import UNTRUSTED
from tuppence.config.settings import CodeSettings
from tuppence.context.tokens import clip
from tuppence.core.errors import ToolFailure
from tuppence.core.workers import WorkerShares

WAITING_SECONDS = 150  # beyond computing: for tools, sleep and a free worker
SLEEPING_SECONDS = 20  # A sleeping script holds its worker.
MOST_WORKERS = 4
SHARES = WorkerShares(per_member=1, per_chat=MOST_WORKERS - 1)
MOST_CALLS = 30
MOST_POSTS = 3
MOST_BYTES = 1 << 20  # printed, or passed to one call

PURPOSE = "Run Python for sums or many-step look-ups; print only what matters."
MODULES = "asyncio json re math decimal statistics random datetime collections itertools csv"
LIBRARY = f"Imports: only {MODULES}. For zoneinfo, use the built-in tz(name,date) as tzinfo."
# Values leave the sandbox as text made under its memory limit: a small list can repeat one string
# a million times.
PRELUDE = """
import asyncio, json
def tz(name, date):
    return _zone(str(name)[:100], str(date)[:100])
def _tool(name, dumps=json.dumps):
    def call(*values, **named):
        return _call(name, dumps([values, named], ensure_ascii=False, default=str))
    return call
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


class Scripts:
    """Runs scripts, a few at a time."""

    def __init__(self) -> None:
        self._workers = asyncio.Semaphore(MOST_WORKERS)

    def tool(self, settings: CodeSettings, others: Sequence[Tool]) -> Tool:
        """The `code` tool for a chat that has these other tools."""
        shapes = ", ".join(
            f"{each.spec.name}→{each.script_result}" for each in others if each.script_result
        )
        calling = f" Await other tools in it: {shapes}. asyncio.gather takes return_exceptions."

        @tool(f"{PURPOSE}{calling if shapes else ''} {LIBRARY}", in_scripts=False)
        async def code(
            context: ToolContext, script: Annotated[str, Field(max_length=20_000)]
        ) -> Output:
            run = _ScriptRun(context)
            seconds = settings.compute + WAITING_SECONDS
            try:
                async with asyncio.timeout(seconds), SHARES.taken(), self._workers, run.calls:
                    problem = await run.in_worker(script, settings)
            except TimeoutError:
                problem = f"stopped after {seconds:g} s"
            except ExceptionGroup as faults:  # The archive's, which the script must not swallow.
                raise faults.exceptions[0] from None
            # It is redacted before clipping, which could leave half of a secret.
            text = clip(context.redact(run.printed.output).rstrip(), PART_TOKENS)
            if text and run.has_outside_text:
                text = f"{UNTRUSTED}\n{text}"
            if problem:
                text += f"\n{failure(context, problem).text}"
            return Output(text.lstrip("\n") or "(nothing printed)")

        return code


class _ScriptRun:
    """One run of a script, with its calls to other tools."""

    def __init__(self, context: ToolContext) -> None:
        self.context = replace(context, is_closing=False, posts_after=0, in_script=True)
        self.tools = {name: each for name, each in context.tools.items() if each.in_scripts}
        self.printed = CollectString(MOST_BYTES)
        self.calls = asyncio.TaskGroup()  # One that the script does not await is still made.
        self.has_outside_text = False
        self._count = self._posts = 0
        self._starting = asyncio.Lock()

    async def in_worker(self, script: str, settings: CodeSettings) -> str:
        """Runs it in a process that ends with it. Returns what went wrong, if anything."""
        source = await asyncio.to_thread(_adapted, script)
        limits = ResourceLimits(
            max_feed_duration_secs=settings.compute,
            max_memory=settings.memory_mb << 20,
            max_total_sleep_secs=SLEEPING_SECONDS,
        )
        # Its clock is the bot's, which may not be the machine's, and stands still while it runs.
        now = datetime.fromtimestamp(int(self.context.clock()), UTC)
        clock: OSPolicy = {"timezone": self.context.reader.zone.key, "datetime": now}
        functions = "".join(f"{name} = _tool({name!r})\n" for name in self.tools)
        try:
            async with (
                AsyncMonty(min_processes=0) as pool,
                pool.checkout(limits=limits, os_policy=clock) as vm,
            ):
                await vm.feed_run(PRELUDE + functions)
                lookup = {"_call": self._start, "_zone": _zone_on}
                await vm.feed_run(source, external_lookup=lookup, print_callback=self.printed)
        except (MontyRuntimeError, MontySyntaxError) as error:
            frames = error.traceback()
            lines = [frame.source_line for frame in frames if frame.filename == frames[0].filename]
            return f"{error} at: {lines[-1]}" if lines else str(error)
        except MontyError as error:
            return str(error)
        return ""

    def _start(self, name: str, arguments: str) -> Awaitable[Any]:
        called = self.tools[name]
        make = partial(self._make, called, arguments, self.has_outside_text)
        call = self.calls.create_task(outcome_of(self.context, make))

        async def value() -> Any:
            output = await call
            self.has_outside_text |= called.returns_outside_text
            data = output.text if output.data is None else output.data
            if output.effect is Effect.FAILED:
                raise RuntimeError(f"{name}: {data}")
            return data

        return value()

    async def _make(self, called: Tool, arguments: str, follows_outside: bool) -> Output:
        self._count += 1
        self._posts += called.posts
        if self._count > MOST_CALLS or (called.posts and self._posts > MOST_POSTS):
            raise ToolFailure(f"a script may make {MOST_CALLS} calls, {MOST_POSTS} of them posts")
        if len(arguments) > MOST_BYTES:
            raise ToolFailure("the arguments are too long")
        values, named = json.loads(arguments)
        parameters = called.spec.parameters.get("properties", {})
        if len(values) > len(parameters):
            raise ToolFailure(f"it takes only {', '.join(parameters)}")
        key = f"{self.context.key}.{self._count}"
        context = replace(self.context, key=key, follows_outside_text=follows_outside)
        async with self._starting:  # Thirty searches begun at once would stall the event loop.
            await asyncio.sleep(0.005)
        return await called.run(context, dict(zip(parameters, values, strict=False)) | named)


def _zone_on(name: str, date: str) -> timezone:
    """A time zone's offset at a time, or at noon on a date. Monty knows only fixed offsets."""
    zone = ZoneInfo(name)
    moment = datetime.fromisoformat(date if ":" in date else f"{date} 12:00")
    moment = moment.replace(tzinfo=moment.tzinfo or zone).astimezone(zone)
    return timezone(moment.utcoffset() or timedelta(), moment.strftime("%Z"))


def _adapted(script: str) -> str:
    """Rewrites two habits of models that the Monty interpreter lacks.

    They pass `return_exceptions` to `gather`, and expect to see a last value as in a notebook.
    """
    try:
        tree = ast.parse(script)
        for node in ast.walk(tree):
            if (
                isinstance(node, ast.Call)
                and node.keywords
                and ast.unparse(node.func).endswith("gather")
            ):
                node.func = ast.Name("_gather")
        if tree.body and isinstance(last := tree.body[-1], ast.Expr | ast.Return) and last.value:
            tree.body[-1] = ast.Expr(ast.Call(ast.Name("_show"), [last.value], []))
        return ast.unparse(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # Monty is the judge: it knows newer f-strings than this Python may.
        return script.replace("await asyncio.gather(", "await _gather(")
