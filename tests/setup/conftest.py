import asyncio
import io
import os
import re
import signal
from functools import partial

import pexpect
import pytest
from aiohttp import web

from tests.fakes.server import failing_proxy, serve
from tests.stage import TUPPENCE


class Terminal:
    """A command on a pseudo-terminal. `screen` is all that it has shown, and `answers` counts what was typed."""

    def __init__(self, folder, words):
        # A test run in the background would hand on that it ignores Ctrl-C.
        heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        self._child = pexpect.spawn(
            TUPPENCE, list(map(str, words)), cwd=folder, encoding="utf-8", timeout=60, preexec_fn=heed_interrupts
        )
        self._child.logfile_read = self._shown = io.StringIO()
        self.answers = 0

    @property
    def screen(self):
        return self._shown.getvalue()

    async def shows(self, pattern):
        await asyncio.to_thread(self._child.expect, pattern)
        return self._child.match

    async def answer(self, question, text):
        await self.shows(question + r"[^\n]*: $")
        self._child.sendline(text)
        self.answers += 1

    async def link(self, kind):
        """The code of the next `start` or `startgroup` link."""
        return (await self.shows(rf"https://t\.me/mochi_bot\?{kind}=([\w-]{{1,64}})\s"))[1]

    def interrupt(self):
        self._child.sendintr()

    async def status(self):
        await self.shows(pexpect.EOF)
        return self._child.wait()

    def close(self):
        self._child.close(force=True)


@pytest.fixture
def terminal(tmp_path):
    opened = []
    yield lambda *words: opened.append(Terminal(tmp_path, words)) or opened[-1]
    for each in opened:
        each.close()


@pytest.fixture(autouse=True)
async def ollama(monkeypatch):
    """The models in a fake Ollama. No key, proxy, locale or Ollama of the developer's counts; no vendor is reached."""
    for name in list(os.environ):
        if re.search(r"_API_KEY$|^TELEGRAM_|_PROXY$|^LANGUAGE$|^LC_", name, re.IGNORECASE):
            monkeypatch.delenv(name)
    models, app = [], web.Application()

    async def tags(request):
        return web.json_response({"models": models})

    async def chat(request):
        call = {"id": "1", "type": "function", "function": {"name": "send", "arguments": "{}"}}
        return web.json_response({"choices": [{"message": {"tool_calls": [call]}}]})

    app.router.add_get("/api/tags", tags)
    app.router.add_post("/v1/chat/completions", chat)
    async with serve(app) as url, failing_proxy("http", stalls=False) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        monkeypatch.setenv("LANG", "C.UTF-8")
        monkeypatch.setenv("OLLAMA_HOST", url.removeprefix("http://"))
        yield models
