"""`code`: a script that calls the other tools, so that only what it prints enters the context."""

import ast
import asyncio
import json
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Annotated, Any

from pydantic import Field
from pydantic_monty import AsyncMonty, CollectString, MontyError, MontyRuntimeError, ResourceLimits

from tuppence.config.settings import CodeSettings
from tuppence.context.tokens import clip
from tuppence.tools.scene import Output, Scene, ToolError
from tuppence.tools.tool import ERROR_TOKENS, PART_TOKENS, POSTING, invoke, tool
from tuppence.tools.web import UNTRUSTED

WAITING_SECONDS = 150  # beyond computing: for tools, sleep and a free worker
MOST_WORKERS = 4
MOST_CALLS = 30
MOST_SENDS = 3
MOST_BYTES = 1 << 20  # printed, or passed to one call

DESCRIPTION = (
    "Run Python for sums or many-step look-ups; print only what matters. Await other tools in it: "
    "web→[{title,url,snippet}] or {text}, history→{messages}. asyncio.gather takes return_exceptions."
)
# Values leave the sandbox only as text made under its memory limit: a small list can repeat one string a million times.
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
def _gather(*awaitables, return_exceptions):
    return asyncio.gather(*[_settled(one) if return_exceptions else one for one in awaitables])
"""


class Scripts:
    """Each script gets a fresh worker process, and none is left between scripts."""

    def __init__(self, settings: CodeSettings) -> None:
        self._settings, self._stack, self._opening = settings, AsyncExitStack(), asyncio.Lock()
        self._pool: AsyncMonty | None = None

        async def code(scene: Scene, script: Annotated[str, Field(max_length=20_000)]) -> Output:
            return await self._run(scene, script)

        self.tool = tool(DESCRIPTION)(code)

    async def close(self) -> None:
        await self._stack.aclose()

    async def _run(self, scene: Scene, script: str) -> Output:
        try:
            source = _adapted(script)
        except SyntaxError as error:
            raise ToolError(f"SyntaxError: {error.msg} at: {error.text}") from None
        except (RecursionError, MemoryError):
            raise ToolError("the script nests too deeply") from None
        calls, printed = _Calls(scene), CollectString(MOST_BYTES)
        seconds = self._settings.compute + WAITING_SECONDS
        try:
            async with asyncio.timeout(seconds):
                problem = await self._feed(source, calls, printed, scene.reader.zone.key)
                await asyncio.gather(*calls.tasks)  # A call that the script did not await still counts.
        except TimeoutError:
            problem = f"stopped after {seconds:g} s"
        finally:
            for task in calls.tasks:
                task.cancel()
        redact = scene.deployment.secrets.redact  # Before clipping, which could leave half of a secret.
        text = clip(redact(printed.output).rstrip(), PART_TOKENS)
        lines = [UNTRUSTED] if text and "web" in calls.names else []
        lines += [text, problem and f"error: {clip(' '.join(redact(problem).split()), ERROR_TOKENS)}"]
        return Output("\n".join(filter(None, lines)) or "(nothing printed)")

    async def _feed(self, source: str, calls: "_Calls", printed: CollectString, zone: str) -> str:
        """What went wrong, if anything."""
        async with self._opening:
            self._pool = self._pool or await self._stack.enter_async_context(
                AsyncMonty(min_processes=0, max_processes=MOST_WORKERS, max_checkouts_per_worker=1)
            )
        limits = ResourceLimits(
            max_feed_duration_secs=self._settings.compute, max_memory=self._settings.memory_mb << 20
        )
        functions = "".join(f"{name} = _tool({name!r})\n" for name in calls.scene.tools if name != "code")
        try:
            async with self._pool.checkout(limits=limits, os_policy={"timezone": zone}) as session:
                await session.feed_run(PRELUDE + functions)
                await session.feed_run(source, external_lookup={"_call": calls.start}, print_callback=printed)
        except MontyError as error:
            frames = error.traceback() if isinstance(error, MontyRuntimeError) else []
            lines = [frame.source_line for frame in frames if frame.filename == frames[0].filename]
            return f"{error} at: {lines[-1]}" if lines else str(error)
        return ""


class _Calls:
    """One script's calls to other tools."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.names: list[str] = []
        self.tasks: list[asyncio.Task[Output | ToolError]] = []

    def start(self, name: str, arguments: str) -> Coroutine[None, None, Any]:
        self.tasks.append(task := asyncio.create_task(self._make(name, arguments)))
        return _value_of(name, task)

    async def _make(self, name: str, arguments: str) -> Output | ToolError:
        self.names.append(name)
        sends = sum(map(self.names.count, POSTING))
        if len(self.names) > MOST_CALLS or (name in POSTING and sends > MOST_SENDS):
            return ToolError(f"a script may make {MOST_CALLS} calls, {MOST_SENDS} of them to send or draw")
        if name == "code" or len(arguments) > MOST_BYTES:
            return ToolError("scripts do not nest" if name == "code" else "the arguments are too long")
        values, named = json.loads(arguments)
        parameters = list(self.scene.tools[name].spec.parameters.get("properties", {}))
        if len(values) > len(parameters):
            return ToolError(f"it takes only {', '.join(parameters)}")
        try:
            scene = self.scene.for_script_call(len(self.names))
            return await invoke(scene, name, dict(zip(parameters, values, strict=False)) | named)
        except ToolError as error:
            return error


async def _value_of(name: str, task: asyncio.Task[Output | ToolError]) -> Any:
    if isinstance(outcome := await task, ToolError):
        raise RuntimeError(f"{name}: {outcome}")
    return outcome.text if outcome.data is None else outcome.data


def _adapted(script: str) -> str:
    """Models write `return_exceptions`, which Monty lacks, and expect to be shown a last value as in a notebook."""
    tree = ast.parse(script)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and [keyword.arg for keyword in node.keywords] == ["return_exceptions"]:
            node.func = ast.Name("_gather") if ast.unparse(node.func).endswith("gather") else node.func
    if tree.body and isinstance(last := tree.body[-1], ast.Expr | ast.Return) and last.value:
        tree.body[-1] = ast.Expr(ast.Call(ast.Name("_show"), [last.value], []))
    return ast.unparse(tree)
