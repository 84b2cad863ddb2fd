"""A whole deployment between a fake Telegram and a fake provider, in this process or as a real `tuppence run`."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from contextlib import AsyncExitStack, closing
from functools import cache
from pathlib import Path

import tomlkit

from tests.fakes.telegram import GROUP
from tuppence.archive.connection import Connection
from tuppence.archive.database import FILE_NAME, Database
from tuppence.bot.serve import serving
from tuppence.config.files import load

TUPPENCE = str(Path(sys.executable).with_name("tuppence"))
KEY = "sk-made-up-key-0123456789"
PRICE = {"input": 0.14, "cache_read": 0.0028, "output": 0.28}


@cache
def empty_archive():
    """Copying this is ten times quicker than running the migrations for each test."""
    return Database(None)


def merged(base, changes):
    """Tables are merged; anything else is replaced, and None removes a key."""
    result = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict) and key != "price"
        result[key] = merged(base[key], value) if both else value
    return {key: value for key, value in result.items() if value is not None}


async def eventually(condition, timeout=20):
    async with asyncio.timeout(timeout):
        while not (result := condition()):
            await asyncio.sleep(0.005)
    return result


def bytes_in(folder):
    """All that its files hold. Another process reads them: closing one here would drop SQLite's locks."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return subprocess.run(["cat", os.devnull, *files], capture_output=True, check=False).stdout


class Stage:
    """await group.start(budget={"daily": 0.01})   # any tables of tuppence.toml, over the usual ones
    [post] = await group.ask("lunch?")          # mentions the bot, and waits until it is done
    group.telegram.say("no mention")            # the fakes are `group.telegram` and `group.provider`

    `start` runs the bot in this process, wired as `run` wires it, where `settled` and `skip` work.
    `spawn` runs the real command.
    Starting again after `stop` or `kill` keeps the data and the settings.
    """

    def __init__(self, folder, telegram, provider):
        self.folder, self.telegram, self.provider = folder, telegram, provider
        self.bot = telegram.add_bot("Mochi", "mochi_bot")
        self.skipped = 0
        telegram.clock = self.clock
        self.env = {"TELEGRAM_BOT_TOKEN": self.bot.token, "OPENAI_API_KEY": KEY}  # written to .env
        self.settings = {
            "telegram": {"api_url": telegram.url, "chats": [GROUP], "sends_per_minute": 100_000},
            "models": {"main": self.model("main")},
            "bots": [{"name": "Mochi", "chattiness": 0}],
        }
        self.command = [TUPPENCE]
        self.app = self.process = None
        self._stack = AsyncExitStack()

    def model(self, name, **more):
        """A `[models.…]` table. Its requests have `request.model == name`."""
        table = {"model": f"openai-chat:{name}", "base_url": self.provider.url, "api_key_env": "OPENAI_API_KEY"}
        return table | {"context_window": 131072, "price": PRICE} | more

    def clock(self):
        return time.time() + self.skipped

    def skip(self, seconds):
        """Moves the clock on. Timers do not notice."""
        self.skipped += seconds

    def configure(self, **tables):
        self.settings = merged(self.settings, tables)
        (self.folder / "tuppence.toml").write_text(tomlkit.dumps(self.settings))
        (self.folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in self.env.items()))

    async def start(self, **tables):
        await self.stop()
        self.configure(**tables)
        if not (data := self.folder / "data").exists():
            data.mkdir(0o700)
            empty_archive().copy_to(data / FILE_NAME)
        config = load(self.folder / "tuppence.toml")
        self.app, self.listeners, _ = await self._stack.enter_async_context(serving(config, self.clock))

    async def spawn(self, *, wait=True, **tables):
        """Its output goes to `group.log`."""
        await self.stop()
        self.configure(**tables)
        polls = len(self.telegram.called("getUpdates"))
        with (self.folder / "bot.log").open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                *self.command, "run", cwd=self.folder, stdin=asyncio.subprocess.DEVNULL, stdout=log, stderr=log,
                start_new_session=True,
            )  # fmt: skip
        if wait:
            await eventually(lambda: len(self.telegram.called("getUpdates")) > polls or self.process.returncode, 90)
            assert self.process.returncode is None, self.log

    async def kill(self):
        if self.process and self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            await self.process.wait()

    async def stop(self):
        await self.kill()
        await self._stack.aclose()
        self.app = None

    async def settled(self):
        """Until all that was said is stored, and no turn, summary or post is under way."""
        await self.telegram.acknowledged()
        unfinished = "SELECT 1 FROM debts UNION ALL SELECT 1 FROM outbox WHERE state IN ('queued', 'sending')"
        if not self.app:
            return await eventually(lambda: not self.rows(unfinished))
        return await eventually(lambda: self.app.is_idle and not self.rows(unfinished))

    async def ask(self, text="hello", **how):
        """Returns the posts that it led to."""
        before = len(self.telegram.posts)
        self.asked = self.telegram.say(f"@{self.bot.username} {text}", **how)
        await self.settled()
        return self.telegram.posts[before:]

    async def cli(self, *words):
        """Another command in the same folder: its exit status, output and errors."""
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            TUPPENCE, *map(str, words), cwd=self.folder, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe
        )
        out, errors = await process.communicate()
        return process.returncode, out.decode(), errors.decode()

    def rows(self, sql, *parameters):
        with closing(Connection(self.folder / "data" / FILE_NAME)) as db:
            return db.rows(sql, parameters)

    @property
    def log(self):
        return (self.folder / "bot.log").read_text()

    @property
    def turns(self):
        """The requests that were part of a conversation."""
        return [request for request in self.provider.requests if "send" in request.tools]
