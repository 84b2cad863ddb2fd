"""`code`: runs a script that may call the other tools. Only what it prints enters the context."""

import ast
import asyncio
import json
import time
from collections.abc import Coroutine, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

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

from tuppence.bot.tools.context import Output, Tool, ToolContext, ToolError
from tuppence.bot.tools.tool import PART_TOKENS, invoke, one_line, tool
from tuppence.bot.tools.web import UNTRUSTED
from tuppence.config.settings import CodeSettings
from tuppence.context.tokens import clip
from tuppence.core.chat import MINUTE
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

    def __init__(self, settings: CodeSettings) -> None:
        self._settings = settings
        self._workers = asyncio.Semaphore(MOST_WORKERS)

    def tool(self, others: Sequence[Tool]) -> Tool:
        """The `code` tool for a chat that has these other tools."""

        @tool(_description(others), in_scripts=False)
        async def code(
            context: ToolContext, script: Annotated[str, Field(max_length=20_000)]
        ) -> Output:
            return await self._run(context, script)

        return code

    async def _run(self, context: ToolContext, script: str) -> Output:
        calls = _Calls(context)
        printed = CollectString(MOST_BYTES)
        seconds = self._settings.compute + WAITING_SECONDS
        try:
            async with asyncio.timeout(seconds), SHARES.taken(), self._workers:
                source = await asyncio.to_thread(_adapted, script)
                problem = await self._run_in_worker(source, calls, printed)
                await asyncio.gather(*calls.tasks)  # A call that was not awaited still counts.
        except TimeoutError:
            problem = f"stopped after {seconds:g} s"
        finally:
            for task in calls.tasks:
                task.cancel()
        # It is redacted before clipping, which could leave half of a secret.
        text = clip(context.redact(printed.output).rstrip(), PART_TOKENS)
        lines = [text] if text else []
        if text and any(called.returns_outside_text for called in calls.made):
            lines.insert(0, UNTRUSTED)
        if problem:
            lines.append(f"error: {one_line(context, problem)}")
        return Output("\n".join(lines) or "(nothing printed)")

    async def _run_in_worker(self, source: str, calls: "_Calls", printed: CollectString) -> str:
        """Runs a script in a process that ends with it. Returns what went wrong, if anything."""
        limits = ResourceLimits(
            max_feed_duration_secs=self._settings.compute,
            max_memory=self._settings.memory_mb << 20,
            max_total_sleep_secs=SLEEPING_SECONDS,
        )
        functions = "".join(f"{name} = _tool({name!r})\n" for name in calls.tools)
        try:
            async with (
                AsyncMonty(min_processes=0) as pool,
                pool.checkout(limits=limits, os_policy=_clock_policy(calls.context)) as vm,
            ):
                await vm.feed_run(PRELUDE + functions)
                lookup = {"_call": calls.start, "_zone": _zone_on}
                await vm.feed_run(source, external_lookup=lookup, print_callback=printed)
        except (MontyRuntimeError, MontySyntaxError) as error:
            frames = error.traceback()
            lines = [frame.source_line for frame in frames if frame.filename == frames[0].filename]
            return f"{error} at: {lines[-1]}" if lines else str(error)
        except MontyError as error:
            return str(error)
        return ""


def _description(others: Sequence[Tool]) -> str:
    """Names only tools that the chat has."""
    results = [f"{each.spec.name}→{each.script_result}" for each in others if each.script_result]
    if not results:
        return f"{PURPOSE} {LIBRARY}"
    calling = f"Await other tools in it: {', '.join(results)}."
    return f"{PURPOSE} {calling} asyncio.gather takes return_exceptions. {LIBRARY}"


def _clock_policy(context: ToolContext) -> OSPolicy:
    """A script's time is the bot's. Where that is not the machine's, it stands at the minute."""
    zone = context.reader.zone
    now = context.clock()
    if abs(now - time.time()) < MINUTE:
        return {"timezone": zone.key}
    return {"timezone": zone.key, "datetime": datetime.fromtimestamp(now - now % MINUTE, UTC)}


def _zone_on(name: str, date: str) -> timezone:
    """A time zone's offset on a date, or at a time. Monty knows only fixed offsets."""
    try:
        zone = ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name} is no time zone; give one such as Asia/Tokyo") from None
    moment = datetime.fromisoformat(date)
    if len(date) <= len("2000-01-01"):
        moment = moment.replace(hour=12)  # Clocks change at night.
    moment = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    return timezone(moment.utcoffset() or timedelta(), moment.tzname() or name)


class _Calls:
    """One script's calls to other tools."""

    def __init__(self, context: ToolContext) -> None:
        self.context = context
        self.tools = {name: each for name, each in context.tools.items() if each.in_scripts}
        self.made: list[Tool] = []
        self.tasks: list[asyncio.Task[Output | ToolError]] = []
        self._starting = asyncio.Lock()
        self._has_outside_text = False

    def start(self, name: str, arguments: str) -> Coroutine[None, None, Any]:
        task = asyncio.create_task(self._make(name, arguments, self._has_outside_text))
        self.tasks.append(task)
        return self._value_of(name, task)

    async def _value_of(self, name: str, task: asyncio.Task[Output | ToolError]) -> Any:
        outcome = await task
        self.tasks.remove(task)  # Or every result would be held until the script ends.
        if name in self.tools and self.tools[name].returns_outside_text:
            self._has_outside_text = True
        if isinstance(outcome, ToolError):
            raise RuntimeError(f"{name}: {outcome}")
        return outcome.text if outcome.data is None else outcome.data

    async def _make(self, name: str, arguments: str, follows_outside: bool) -> Output | ToolError:
        if not (called := self.tools.get(name)):
            return ToolError("a script cannot call that")
        self.made.append(called)
        posts = sum(each.posts for each in self.made)
        if len(self.made) > MOST_CALLS or (called.posts and posts > MOST_POSTS):
            return ToolError(f"a script may make {MOST_CALLS} calls, {MOST_POSTS} of them posts")
        if len(arguments) > MOST_BYTES:
            return ToolError("the arguments are too long")
        values, named = json.loads(arguments)
        parameters = list(called.spec.parameters.get("properties", {}))
        if len(values) > len(parameters):
            return ToolError(f"it takes only {', '.join(parameters)}")
        key = f"{self.context.key}.{len(self.made)}"
        context = replace(
            self.context,
            key=key,
            is_closing=False,
            posts_after=0,
            in_script=True,
            follows_outside_text=follows_outside,
        )
        async with self._starting:  # Thirty searches begun at once would stall the event loop.
            await asyncio.sleep(0.005)
        try:
            return await invoke(context, name, dict(zip(parameters, values, strict=False)) | named)
        except ToolError as error:
            return error


def _adapted(script: str) -> str:
    """Rewrites two habits of models that the Monty interpreter lacks.

    They pass `return_exceptions` to `gather`, and expect to see a last value as in a notebook.
    """
    try:
        tree = ast.parse(script)
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and _is_forgiving_gather(node):
                node.func = ast.Name("_gather")
        if tree.body and isinstance(last := tree.body[-1], ast.Expr | ast.Return) and last.value:
            tree.body[-1] = ast.Expr(ast.Call(ast.Name("_show"), [last.value], []))
        return ast.unparse(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # Monty is the judge: it knows newer f-strings than this Python may.
        return script.replace("await asyncio.gather(", "await _gather(")


def _is_forgiving_gather(call: ast.Call) -> bool:
    keywords = [keyword.arg for keyword in call.keywords]
    return keywords == ["return_exceptions"] and ast.unparse(call.func).endswith("gather")
