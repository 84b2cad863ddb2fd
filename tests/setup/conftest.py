import asyncio
import io
import os
import re

import pexpect
import pytest
from aiohttp import web

from tests.fakes.server import serve
from tests.stage import TUPPENCE


class Terminal:
    """A command on a pseudo-terminal. `screen` is all that it has shown, and `answers` counts what was typed."""

    def __init__(self, folder, words):
        self._child = pexpect.spawn(TUPPENCE, [str(word) for word in words], cwd=folder, encoding="utf-8", timeout=60)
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
    """The names of the models in a fake Ollama. No key, proxy or Ollama of the developer's is ever noticed."""
    for name in list(os.environ):
        if re.search(r"_API_KEY$|^TELEGRAM_|_PROXY$", name, re.IGNORECASE):
            monkeypatch.delenv(name)
    names, app = [], web.Application()

    async def tags(request):
        return web.json_response({"models": [{"name": name} for name in names]})

    app.router.add_get("/api/tags", tags)
    async with serve(app) as url:
        monkeypatch.setenv("OLLAMA_HOST", url.removeprefix("http://"))
        yield names
