"""Runs commands, and reads and writes files, in each chat's workspace.

This process never opens a path in a workspace: it could be a link to one of the host's files.
"""

import asyncio
import os
import shutil
import signal
import sys
from collections import defaultdict
from collections.abc import Coroutine, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from tuppence.config.settings import WorkspaceSettings
from tuppence.core.errors import OwnerError
from tuppence.workspace import equipment, limits
from tuppence.workspace.limits import MB
from tuppence.workspace.proxy import BRIDGE, Proxy
from tuppence.workspace.sandbox import (
    SHOWN,
    SYSTEM_PATH,
    Mount,
    Running,
    Sandbox,
    WorkspaceError,
    seccomp_filter,
)

# The model is told which of these are installed.
PROBE = """type -P python3 uv node git ffmpeg magick convert rg curl jq gcc chromium
python3 -c 'import importlib.util, sys
print(*filter(importlib.util.find_spec, sys.argv[1:]))' pandas matplotlib openpyxl PIL 2> /dev/null
true"""
INPUT = "/tmp/chat.csv"  # It ends with its command, so that no erasure has to find it.
COMMANDS_AT_ONCE = 2
READS_AT_ONCE = 4
PROCESSES = 256  # threads count too, and a browser has over a hundred
# Process 1 is bubblewrap's, but a command can reach it, so it is limited too. If the server runs
# short of memory or time, commands give way to the bot.
LIMITED = (
    "prlimit --pid 1 {limits} && "
    'exec prlimit {limits} --core=0 choom -n 1000 -- nice bash -c "$0" "$1"'
)
READ = 'test -f "$0" || { echo no such file; exit 1; }; exec head -c "$1" < "$0"'
# A write that fails leaves the old content.
WRITE = """\
path=$(realpath -m -- "$0") && [[ $path == /work/* ]] || { echo it is outside /work; exit 1; }
[[ -f $path || ! -e $path ]] || { echo not a file; exit 1; }
mkdir -p "${path%/*}" && draft=$(mktemp -p "${path%/*}") || exit
trap 'rm -f "$draft"' EXIT
chmod --reference="$path" "$draft" 2> /dev/null
cat > "$draft" && mv -T "$draft" "$path"
"""
USAGE = "du -s -B1 /work 2> /dev/null; du -s --inodes /work 2> /dev/null"
AT_WORK = f"""--chdir /work --setenv HOME /work
    --setenv MATPLOTLIBRC {equipment.SEEN_AT}/{equipment.CHART_SETTINGS}"""
FULL = "/work is full; delete files"

Key = int | Literal["probe"]


@dataclass(frozen=True)
class CommandResult:
    status: int | None  # None: it was stopped
    output: str
    limit: str | None = None  # the limit that it ran into, in words


class Workspaces:
    """All chats' workspaces. Make it with `open`.

    A `key` is a number that stays with a chat for good. `run`, `read` and `write` raise
    `WorkspaceError`.
    """

    programs: list[str]  # that the probe found
    modules: list[str]  # Python's

    def __init__(self, settings: WorkspaceSettings, root: Path) -> None:
        tools = root.parent / equipment.FOLDER
        self._settings = settings
        self._root = root
        self._mounts = _toolchains(settings, tools, root)
        self._sandbox = Sandbox(_bubblewrap(settings, tools), seccomp_filter())
        self._proxy = Proxy(settings.allowed_hosts, root / "proxy", self._sandbox)
        self._commands = asyncio.Semaphore(COMMANDS_AT_ONCE)
        self._reads = asyncio.Semaphore(READS_AT_ONCE)
        self._locks = defaultdict[Key, asyncio.Lock](asyncio.Lock)
        self.networked = bool(settings.allowed_hosts)
        self.draws_charts = (tools / equipment.CHART_SETTINGS).exists()

    @classmethod
    async def open(cls, settings: WorkspaceSettings, root: Path) -> Self:
        """Tries a command in the sandbox, and raises `OwnerError` unless it really runs.

        `root` is a folder in the data folder, beside the programs of `tuppence workspace`.
        """
        workspaces = cls(settings, root.resolve())
        root.mkdir(0o700, parents=True, exist_ok=True)
        try:
            probe = await workspaces.run("probe", PROBE)
            if probe.status != 0:
                raise WorkspaceError(probe.limit or " ".join(probe.output.split()))
        except WorkspaceError as error:
            await workspaces.close()
            raise OwnerError(
                f"The workspace does not work here ({error}). It needs bubblewrap 0.8, which "
                "`tuppence workspace` installs, and cannot run in a container. Under systemd, "
                "run `tuppence service --force`. Or set `workspace.enabled = false`."
            ) from None
        found = probe.output.split()
        workspaces.programs = [Path(path).name for path in found if "/" in path]
        workspaces.modules = [name for name in found if "/" not in name]
        return workspaces

    async def close(self) -> None:
        await self._proxy.close()

    async def run(self, key: Key, command: str, given: bytes = b"") -> CommandResult:
        """Runs a command. It finds what it is `given` in the file INPUT."""
        script = (BRIDGE if self.networked else "") + 'exec bash -c "$0"'
        if given:
            script = f"cat > {INPUT} || exit\n{script}"
        async with self._locks[key], self._commands:
            mounts = [await self._proxy.socket()] if self.networked else []
            return await self._watched(key, script, command, mounts, given)

    async def write(self, key: int, path: str, content: bytes) -> None:
        async with self._locks[key]:
            result = await self._watched(key, WRITE, path, [], content)
        if result.status != 0:
            reason = result.limit or _reason(result.output)
            raise WorkspaceError(f"cannot write {path[:200]}: {reason}")

    async def read(self, key: int, path: str, limit: int) -> bytes:
        """Reads a whole file. One of more than `limit` bytes is refused."""
        async with self._reads:
            status, content = await self._captured(key, [READ, path, str(limit + 1)])
        if status or len(content) > limit:
            reason = (
                _reason(content[-200:].decode(errors="replace"))
                if status
                else f"it has over {limit:,} bytes"
            )
            raise WorkspaceError(f"cannot read {path[:200]}: {reason}")
        return content

    async def _watched(
        self, key: Key, script: str, argument: str, mounts: list[Mount], stdin: bytes
    ) -> CommandResult:
        """Runs a script until it ends, or until it passes one of the limits."""
        settings = self._settings
        output = bytearray()
        quota = settings.disk_mb * MB
        used = await self._usage(key)
        room = max(0, min(quota - used, limits.spare_disk(self._root)))
        most = f"--data={settings.memory_mb * MB} --fsize={room} --nproc={PROCESSES} --nofile=1024"
        program = ["bash", "-c", LIMITED.format(limits=most), script, argument]
        async with self._entered(key, program, mounts, [], stdin) as running:
            limit = await _first_of(
                limits.too_much_output(running.output, output),
                asyncio.sleep(settings.timeout, f"ran over {settings.timeout:g} s"),
                limits.out_of_memory(running.proc, settings.memory_mb),
                limits.disk_nearly_full(self._root),
                self._over_quota(key, max(quota, used)),
            )
            status = None if limit else await running.process.wait()
        if status and (
            status == 128 + signal.SIGXFSZ or not room or await self._usage(key) >= quota
        ):
            limit = FULL
        return CommandResult(status, limits.shortened(output), limit)

    async def _over_quota(self, key: Key, most: int) -> str:
        while True:
            await asyncio.sleep(0.5)
            if await self._usage(key) > most:
                return FULL

    async def _usage(self, key: Key) -> int:
        """The bytes that a workspace takes up, counting at least a block for each file."""
        # The capability lets it see into folders that a command has locked.
        _, output = await self._captured(key, [USAGE], "--cap-add", "CAP_DAC_READ_SEARCH")
        match output.split():
            case [size, _, files, _]:
                return max(int(size), int(files) * 4096)
        return self._settings.disk_mb * MB + 1  # What cannot be counted is taken for full.

    async def _captured(self, key: Key, script: list[str], *options: str) -> tuple[int, bytes]:
        """Runs one of our own scripts, and returns its exit status and all of its output."""
        program = ["timeout", "-v", "30", "bash", "-c", *script]
        async with self._entered(key, program, [], options, b"") as running:
            output = await running.output.read()
            return await running.process.wait(), output

    def _entered(
        self,
        key: Key,
        program: list[str],
        mounts: list[Mount],
        options: Sequence[str],
        stdin: bytes,
    ) -> AbstractAsyncContextManager[Running]:
        work = Mount(self._root / str(key), "/work", writable=True)
        path = "".join(f"{mount.target}/bin:" for mount in self._mounts) + SYSTEM_PATH
        options = [*options, *AT_WORK.split(), "--setenv", "PATH", path]
        return self._sandbox.run(program, [*mounts, work, *self._mounts], options, stdin)


async def _first_of(*watchers: Coroutine[Any, Any, str | None]) -> str | None:
    tasks = list(map(asyncio.create_task, watchers))
    try:
        return await next(asyncio.as_completed(tasks))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


def _reason(output: str) -> str:
    """The end of a shell's error message, such as "Permission denied"."""
    return output.strip().rpartition(": ")[2]


def _bubblewrap(settings: WorkspaceSettings, tools: Path) -> str:
    """The sandbox's program. Raises `OwnerError` unless this is Linux, with all that it needs."""
    if sys.platform != "linux":
        raise OwnerError(
            "The workspace needs Linux; "
            "run the bot in a Linux VM, or set `workspace.enabled = false`."
        )
    # Our own copy is there only if the system's was missing or too old. Root cannot use it.
    own = tools / "bin/bwrap"
    bubblewrap = str(own) if own.exists() and os.geteuid() else "bwrap"
    packages = {bubblewrap: "bubblewrap"}
    if settings.allowed_hosts:
        packages |= {"squid": "squid", "socat": "socat"}
    missing = [packages[name] for name in packages if not shutil.which(name, path=SYSTEM_PATH)]
    if missing:
        raise OwnerError(
            f"The workspace lacks a program; run `sudo apt install {' '.join(missing)}`."
        )
    return bubblewrap


def _toolchains(settings: WorkspaceSettings, tools: Path, root: Path) -> list[Mount]:
    """The folders of programs that go before the system's.

    Raises `OwnerError` if the owner's is unusable, or workspaces could read the bot's data.
    """
    mounts = []
    if settings.toolchain:
        toolchain = Path(settings.toolchain)
        is_usable = toolchain.is_absolute() and (toolchain / "bin").is_dir()
        # Mounting below /work, bubblewrap before 0.12 follows a chat's links out to the host.
        if not is_usable or toolchain.is_relative_to("/work"):
            raise OwnerError(
                "`workspace.toolchain` cannot be used; "
                "give the full path, outside /work, of a folder with bin/."
            )
        mounts.append(Mount(toolchain, settings.toolchain))  # Its programs know their own path.
    for path in filter(None, [*SHOWN, settings.toolchain]):
        if root.is_relative_to(Path(path).resolve()):
            raise OwnerError(
                f"Every workspace can read {path}, and the bot's own folder is in it; "
                "move that elsewhere."
            )
    if tools.is_dir():
        mounts.append(Mount(tools, equipment.SEEN_AT))
    return mounts
