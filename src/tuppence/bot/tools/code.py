"""`code`: runs a script that may call the other tools. Only what it prints enters the context."""

import ast
import asyncio
import json
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field, replace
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


@dataclass
class Scripts:
    """Runs scripts, a few at a time."""

    settings: CodeSettings
    _workers: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MOST_WORKERS))

    def tool(self, others: Sequence[Tool]) -> Tool:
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
            seconds = self.settings.compute + WAITING_SECONDS
            try:
                async with asyncio.timeout(seconds), SHARES.taken(), self._workers:
                    problem = await run.in_worker(script, self.settings)
                    await asyncio.gather(*run.calls)  # A call that was not awaited still counts.
            except TimeoutError:
                problem = f"stopped after {seconds:g} s"
            finally:
                for call in run.calls:
                    call.cancel()
            # It is redacted before clipping, which could leave half of a secret.
            text = clip(context.redact(run.printed.output).rstrip(), PART_TOKENS)
            if text and run.has_outside_text:
                text = f"{UNTRUSTED}\n{text}"
            if problem:
                text += f"\nerror: {one_line(context, problem)}"
            return Output(text.lstrip("\n") or "(nothing printed)")

        return code


class _ScriptRun:
    """One run of a script, with its calls to other tools."""

    def __init__(self, context: ToolContext) -> None:
        self.context = context
        self.tools = {name: each for name, each in context.tools.items() if each.in_scripts}
        self.printed = CollectString(MOST_BYTES)
        self.calls: list[asyncio.Task[Output | ToolError]] = []  # that it has not yet awaited
        self.has_outside_text = False
        self._called: list[Tool] = []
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

    def _start(self, name: str, arguments: str) -> Coroutine[None, None, Any]:
        call = asyncio.create_task(self._make(name, arguments, self.has_outside_text))
        self.calls.append(call)

        async def value() -> Any:
            outcome = await call
            self.calls.remove(call)  # Or every result would be held until the script ends.
            self.has_outside_text |= name in self.tools and self.tools[name].returns_outside_text
            if isinstance(outcome, ToolError):
                raise RuntimeError(f"{name}: {outcome}")
            return outcome.text if outcome.data is None else outcome.data

        return value()

    async def _make(self, name: str, arguments: str, follows_outside: bool) -> Output | ToolError:
        if not (called := self.tools.get(name)):
            return ToolError("a script cannot call that")
        self._called.append(called)
        number = len(self._called)
        posts = sum(each.posts for each in self._called)
        if number > MOST_CALLS or (called.posts and posts > MOST_POSTS):
            return ToolError(f"a script may make {MOST_CALLS} calls, {MOST_POSTS} of them posts")
        if len(arguments) > MOST_BYTES:
            return ToolError("the arguments are too long")
        values, named = json.loads(arguments)
        parameters = called.spec.parameters.get("properties", {})
        if len(values) > len(parameters):
            return ToolError(f"it takes only {', '.join(parameters)}")
        context = replace(
            self.context,
            key=f"{self.context.key}.{number}",
            is_closing=False,
            posts_after=0,
            in_script=True,
            follows_outside_text=follows_outside,
        )
        # Thirty searches begun at once would stall the event loop.
        async with self._starting:
            await asyncio.sleep(0.005)
        try:
            return await invoke(context, name, dict(zip(parameters, values, strict=False)) | named)
        except ToolError as error:
            return error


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
