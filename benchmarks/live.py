"""A real `tuppence run` between the fake Telegram and a provider that takes next to no time of its own."""

import base64
import itertools
import json
import re
import sys
import tempfile
from collections import deque
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import psutil
from aiohttp import web

from tests.fakes.server import serve
from tests.fakes.telegram import FakeTelegram
from tests.stage import Stage

UNLIMITED = {"daily": 1e6, "per_member_hourly": 1e6, "replies_per_member_hourly": 10**6}
WATCHED = [sys.executable, str(Path(__file__).with_name("watched.py"))]


class InstantProvider:
    """Checks nothing. It makes the calls in `errands` first, and otherwise sends.

    An errand's arguments may be a function of the request, which is kept in `last_turn`.
    """

    def __init__(self):
        self.errands, self.calls, self._numbers = deque(), 0, itertools.count()
        self.last_turn, self.drawing = b"", b""

    async def answer(self, request):
        raw, number = await request.read(), next(self._numbers)
        self.calls += 1
        message = {"role": "assistant", "content": "They compared routers and made plans for Saturday. " * 40}
        if b'"name":"send"' in raw:
            name, arguments = (
                self.errands.popleft() if self.errands else ("send", {"text": f"Try it and see ({number})."})
            )
            self.last_turn, arguments = raw, arguments(raw) if callable(arguments) else arguments
            function = {"name": name, "arguments": json.dumps(arguments)}
            message |= {"content": None, "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]}
        prompt = len(raw) // 5
        usage = {"prompt_tokens": prompt, "completion_tokens": 20, "total_tokens": prompt + 20}
        usage["prompt_tokens_details"] = {"cached_tokens": max(prompt - 100, 0)}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        head = {"id": "r", "object": "chat.completion", "created": 1, "model": "main"}
        return web.json_response(head | {"choices": choices, "usage": usage})

    async def transcribe(self, request):
        await request.read()
        return web.json_response({"text": "Shall we meet at noon?"})

    async def draw(self, request):
        return web.json_response({"created": 1, "data": [{"b64_json": base64.b64encode(self.drawing).decode()}]})


@asynccontextmanager
async def live(*, watched=False):
    """A `Stage` to `spawn`."""
    async with AsyncExitStack() as stack:
        provider, app = InstantProvider(), web.Application(client_max_size=1 << 26)
        app.router.add_post("/v1/chat/completions", provider.answer)
        app.router.add_post("/v1/audio/transcriptions", provider.transcribe)
        app.router.add_post("/v1/images/generations", provider.draw)
        provider.url = await stack.enter_async_context(serve(app)) + "/v1"
        telegram = await stack.enter_async_context(FakeTelegram())
        stage = Stage(Path(stack.enter_context(tempfile.TemporaryDirectory())), telegram, provider)
        stage.configure(budget=UNLIMITED)
        stage.command = WATCHED if watched else stage.command
        stack.push_async_callback(stage.stop)
        yield stage


def megabytes(stage):
    bot = psutil.Process(stage.process.pid)
    return sum(process.memory_info().rss for process in (bot, *bot.children(recursive=True))) / 2**20


def cpu_seconds(stage):
    return sum(psutil.Process(stage.process.pid).cpu_times()[:2])


def stalls(stage):
    return [int(milliseconds) for milliseconds in re.findall(r"^stall (\d+)$", stage.log, re.MULTILINE)]
