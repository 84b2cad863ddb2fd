import asyncio
import json
import os
import sys
import uuid
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from subprocess import PIPE

import psutil
import pytest

from tuppence.config.settings import WorkspaceSettings
from tuppence.workspace import CommandResult, Workspaces

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture
async def open_workspaces(tmp_path):
    tmp_path.chmod(0o700)
    async with AsyncExitStack() as stack:

        async def open_with(**settings):
            workspaces = await Workspaces.open(WorkspaceSettings(**settings), tmp_path / "workspaces")
            stack.push_async_callback(workspaces.close)
            return workspaces

        yield open_with


@pytest.fixture
async def workspaces(open_workspaces):
    return await open_workspaces()


@pytest.fixture
def canary(tmp_path):
    """A file of the host's that anybody may read and write, so that only the sandbox protects it."""
    (path := tmp_path / "canary").write_text("tweet")
    path.chmod(0o666)
    return path


class Sleeper:
    """A command that can be told from every other process on the machine."""

    def __init__(self):
        self.name = uuid.uuid4().hex
        self.command = f"(trap '' TERM; exec -a {self.name} sleep 100)"

    def alive(self):
        return [p for p in psutil.process_iter(["cmdline"]) if self.name in " ".join(p.info["cmdline"] or ())]

    async def started(self):
        async with asyncio.timeout(30):
            while not (found := [p for p in self.alive() if p.info["cmdline"][0] == self.name]):
                await asyncio.sleep(0.02)
        return found[0]

    async def gone(self):
        async with asyncio.timeout(10):
            while self.alive():
                await asyncio.sleep(0.02)
        return True


@pytest.fixture
def sleeper():
    return Sleeper()


class Island:
    """The other end of `island.py`."""

    def __init__(self, process):
        self.process = process

    async def run(self, command):
        self.process.stdin.write(json.dumps(command).encode() + b"\n")
        reply = json.loads(await self.process.stdout.readline())
        self.requests, self.lookups = reply.pop("requests"), reply.pop("lookups")
        return CommandResult(**reply)


@pytest.fixture
async def island():
    """Starts workspaces in a process, a network and a small disk of their own."""
    processes = []

    async def start(*, as_user=False, **settings):
        unshare = ["unshare", "--net", "--mount"] + (["--map-current-user", "--keep-caps"] if os.geteuid() else [])
        program = [sys.executable, Path(__file__).with_name("island.py"), json.dumps([as_user, settings])]
        processes.append(process := await asyncio.create_subprocess_exec(*unshare, *program, stdin=PIPE, stdout=PIPE))
        assert await process.stdout.readline() == b"open\n"
        return Island(process)

    yield start
    for process in processes:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
