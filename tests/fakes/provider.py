"""A model provider on loopback. It speaks every wire format, enforces each one's rules and bills a prefix cache.

    async with FakeProvider() as provider:
        # model = "openai-chat:fake", base_url = provider.url, price = { input = 1, output = 2 }
        provider.script(call("web", query="x") + send("One moment"), send("Found it", reply_to=3))
        await provider.wait_for_requests(2)
        assert provider.requests[-1].results

Each request takes the next scripted reply, or else what `provider.respond(request)` returns. A request that breaks
a rule gets the provider's 400, and leaving the `async with` then fails unless `provider.violations` was cleared.

`provider.reshape = function` changes each successful reply on its way out, as a sloppy relay would. The function
takes the body and returns another, or bytes. `provider_mutations.MUTATIONS` has those of Chat Completions.
"""

import asyncio
import inspect
import itertools
import json
from collections import deque
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from aiohttp import web

from tests.fakes.provider_base import Ledger, Refusal, Request, require
from tests.fakes.provider_formats import FORMATS
from tests.fakes.server import serve


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple = ()  # (name, arguments as JSON)
    probability: float | None = None
    picture: bytes | None = None
    stop: str | None = None  # in the format's own words
    failure: tuple | None = None  # (status, body, headers)
    hangs_up: bool = False
    gate: asyncio.Event | None = None

    def __add__(self, other):
        """One response with both."""
        return replace(self, text=self.text + other.text, calls=self.calls + other.calls)

    def after(self, event):
        """The request is recorded at once, and answered when the event is set."""
        return replace(self, gate=event)


def call(tool, /, **arguments):
    return raw_call(tool, json.dumps(arguments, ensure_ascii=False))


def raw_call(tool, arguments):
    """The arguments as text, which need not be JSON."""
    return Reply(calls=((tool, arguments),))


def send(text=None, **arguments):
    return call("send", **({} if text is None else {"text": text}), **arguments)


def say(text, stop=None):
    """Private text, a summary, a description or a transcript. `say("")` is an empty answer."""
    return Reply(text=text, stop=stop)


def verdict(probability):
    """A decision model's probability, or a chat model's word with logprobs if they were asked for."""
    return Reply(text="yes" if probability >= 0.5 else "no", probability=probability)


def picture(data):
    return Reply(picture=data)


def fail(status, body="The server had an error", headers=None):
    """`body`: an error's message, a dict to send as JSON, or bytes to send as they are."""
    return Reply(failure=(status, {"error": {"message": body}} if isinstance(body, str) else body, headers))


def hang_up():
    return Reply(hangs_up=True)


class FakeProvider:
    def __init__(self, key=None):
        self.key = key  # if set, any other gets a 401
        self.requests = []
        self.violations = []
        self.respond = self.default_reply  # may be async; None from it means the default
        self.reshape = lambda body: body
        self.reports_cache = True
        self.reports_usage = True
        self.has_flex_capacity = True
        self._queue = deque()
        self._ledger = Ledger()
        self._numbers = itertools.count(1)
        self._arrived = asyncio.Condition()
        self._stack = AsyncExitStack()

    async def __aenter__(self):
        app = web.Application(client_max_size=48 << 20)
        app.router.add_post("/{path:.*}", self._handle)
        self.url = await self._stack.enter_async_context(serve(app)) + "/v1"
        return self

    async def __aexit__(self, kind, *_):
        await self._stack.aclose()
        assert kind or not self.violations, self.violations

    def script(self, *replies):
        self._queue.extend(replies)

    def forget_cache(self):
        self._ledger.prefixes.clear()

    async def wait_for_requests(self, count, timeout=20):
        """Until `count` have arrived in all."""
        async with asyncio.timeout(timeout), self._arrived:
            await self._arrived.wait_for(lambda: len(self.requests) >= count)
        return self.requests

    def default_reply(self, request):
        if "send" in request.tools:
            return send(f"Reply number {next(self._numbers)}.")
        if request.format == "decisions" or "yes or no" in request.system:
            return verdict(0.01)
        return say("A short plain text.")

    async def _handle(self, http):
        wire = next((wire for suffix, wire in FORMATS.items() if http.path.endswith(suffix)), None)
        if wire is None:
            return web.json_response({"error": {"message": f"No such path: {http.path}"}}, status=404)
        if http.content_type == "multipart/form-data":
            raw, body = b"", dict(await http.post())
        else:
            raw, body = await http.read(), await http.json()
        request = Request(wire.name, http.path, http.headers, raw, body, body.get("model", ""))
        key = http.headers.get("x-goog-api-key" if "/v1beta/" in http.path else "Authorization", "")
        if self.key and key.removeprefix("Bearer ") != self.key:
            return web.json_response({"error": {"message": "Incorrect API key provided"}}, status=401)
        try:
            wire.read(request, self._ledger)
            require(request.forced_tool in (None, *request.tools), "tool_choice names a tool that is not offered")
        except Refusal as refusal:
            self.violations.append(str(refusal))
            return web.json_response({"error": {"type": "invalid_request_error", "message": str(refusal)}}, status=400)

        if request.is_flex and not self.has_flex_capacity:  # It is never moved to the usual tier.
            self.requests.append(request)
            error = {"message": "Resource unavailable", "code": "resource_unavailable"}
            return web.json_response({"error": error}, status=503 if wire.name == "gemini" else 429)
        reply = await self._reply_to(request)
        if request.only_caches:
            reply = replace(reply, text="", calls=())
        if reply.hangs_up:
            http.transport.close()
            return web.Response()
        if reply.failure:
            status, body, headers = reply.failure
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            return web.Response(status=status, body=data, headers=headers, content_type="application/json")
        request.bill = self._ledger.charge(request, reply)
        answer = wire.write(request, reply, self._ledger, self.reports_cache)
        hidden = () if self.reports_usage else ("usage", "usageMetadata")
        body = self.reshape({name: value for name, value in answer.items() if name not in hidden})
        if not isinstance(body, bytes):
            return web.json_response(body)
        is_stream = body.startswith((b"data:", b"event:"))
        return web.Response(body=body, content_type="text/event-stream" if is_stream else "application/json")

    async def _reply_to(self, request):
        self.requests.append(request)
        reply = self._queue.popleft() if self._queue else None
        async with self._arrived:
            self._arrived.notify_all()
        try:
            reply = reply or self.respond(request)
            reply = (await reply if inspect.isawaitable(reply) else reply) or self.default_reply(request)
        except Exception as error:
            self.violations.append(f"respond() raised {error!r}")
            raise
        if reply.gate:
            await reply.gate.wait()
        return reply
