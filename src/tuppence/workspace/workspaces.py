"""Runs commands, and reads and writes files, in each chat's workspace.

This process never opens a path in a workspace: it could be a link to one of the host's files.
"""

import asyncio
import os
import shutil
import signal
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from tuppence.config.settings import WorkspaceSettings
from tuppence.core.errors import OwnerError
from tuppence.workspace import equipment
from tuppence.workspace.limits import (
    FULL,
    MB,
    Printout,
    disk_nearly_full,
    out_of_memory,
    over_quota,
    spare_disk,
)
from tuppence.workspace.proxy import BRIDGE, Proxy
from tuppence.workspace.sandbox import (
    SHOWN,
    SYSTEM_PATH,
    Mount,
    Running,
    Sandbox,
    WorkspaceError,
    writable_folder,
)
from tuppence.workspace.syscalls import seccomp_filter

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

Key = int | Literal["probe"]


@dataclass(frozen=True, slots=True)
class CommandResult:
    status: int | None  # None: it was stopped
    output: str
    limit: str | None = None  # the limit that it ran into, in words


class Workspaces:
    """All chats' workspaces. Make it with `open`.

    A `key` is a number that stays with a chat for good. `run`, `read` and `write` raise
    `WorkspaceError`.
    """

    def __init__(self, settings: WorkspaceSettings, root: Path) -> None:
        self._settings = settings
        self._root = root
        self._tools = root.parent / equipment.FOLDER
        self._sandbox = Sandbox(_bubblewrap(settings, self._tools), seccomp_filter())
        self._proxy = Proxy(settings.allowed_hosts, root / "proxy", self._sandbox)
        self._commands = asyncio.Semaphore(COMMANDS_AT_ONCE)
        self._reads = asyncio.Semaphore(READS_AT_ONCE)
        self._locks: defaultdict[Key, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.networked = bool(settings.allowed_hosts)
        self.draws_charts = (self._tools / equipment.CHART_SETTINGS).exists()
        self.programs: list[str] = []
        self.modules: list[str] = []  # Python's

    @classmethod
    async def open(cls, settings: WorkspaceSettings, root: Path) -> Self:
        """Tries a command in the sandbox, and raises `OwnerError` unless it really runs.

        `root` is a folder in the data folder, beside the programs of `tuppence workspace`.
        """
        root = root.resolve()
        _check_paths(settings, root)
        workspaces = cls(settings, root)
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
            result = await self._watched(key, WRITE, path, stdin=content)
        if result.status != 0:
            reason = result.limit or _reason(result.output)
            raise WorkspaceError(f"cannot write {path[:200]}: {reason}")

    async def read(self, key: int, path: str, limit: int) -> bytes:
        """Reads a whole file. One of more than `limit` bytes is refused."""
        async with self._reads:
            status, content = await self._captured(key, ["bash", "-c", READ, path, str(limit + 1)])
        if status != 0:
            reason = _reason(content[-200:].decode(errors="replace"))
            raise WorkspaceError(f"cannot read {path[:200]}: {reason}")
        if len(content) > limit:
            raise WorkspaceError(f"cannot read {path[:200]}: it has over {limit:,} bytes")
        return content

    async def _watched(
        self, key: Key, script: str, argument: str, mounts: Sequence[Mount] = (), stdin: bytes = b""
    ) -> CommandResult:
        """Runs a script until it ends, or until it passes one of the limits."""
        settings = self._settings
        output = Printout()
        quota = settings.disk_mb * MB
        used = await self._usage(key)
        room = max(0, min(quota - used, spare_disk(self._root)))
        limits = (
            f"--data={settings.memory_mb * MB} --fsize={room} --nproc={PROCESSES} --nofile=1024"
        )
        program = ["bash", "-c", LIMITED.format(limits=limits), script, argument]
        async with self._entered(key, program, mounts, stdin=stdin) as running:
            watchers = [
                asyncio.create_task(watcher)
                for watcher in (
                    output.collect(running.output),
                    asyncio.sleep(settings.timeout, f"ran over {settings.timeout:g} s"),
                    out_of_memory(running.proc, settings.memory_mb),
                    over_quota(lambda: self._usage(key), max(quota, used)),
                    disk_nearly_full(self._root),
                )
            ]
            try:
                limit = await next(asyncio.as_completed(watchers))
            finally:
                for watcher in watchers:
                    watcher.cancel()
                await asyncio.wait(watchers)
            status = None if limit else await running.process.wait()
        if status and (
            status == 128 + signal.SIGXFSZ or not room or await self._usage(key) >= quota
        ):
            limit = FULL
        return CommandResult(status, output.text(), limit)

    async def _usage(self, key: Key) -> int:
        """The bytes that a workspace takes up, counting at least a block for each file."""
        see_locked_folders = ["--cap-add", "CAP_DAC_READ_SEARCH"]
        _, output = await self._captured(key, ["sh", "-c", USAGE], see_locked_folders)
        match output.split():
            case [size, _, files, _]:
                return max(int(size), int(files) * 4096)
        return self._settings.disk_mb * MB + 1  # What cannot be counted is taken for full.

    async def _captured(
        self, key: Key, program: list[str], options: Sequence[str] = ()
    ) -> tuple[int, bytes]:
        """Runs one of our own programs, and returns its exit status and all of its output."""
        program = ["timeout", "-v", "30", *program]
        async with self._entered(key, program, options=options) as running:
            output = await running.output.read()
            return await running.process.wait(), output

    @asynccontextmanager
    async def _entered(
        self,
        key: Key,
        program: list[str],
        mounts: Sequence[Mount] = (),
        options: Sequence[str] = (),
        stdin: bytes = b"",
    ) -> AsyncIterator[Running]:
        folder = await writable_folder(self._root / str(key))
        mounts = [*mounts, Mount(folder, "/work", writable=True)]
        options = [*options, "--chdir", "/work", "--setenv", "HOME", "/work"]
        path = SYSTEM_PATH
        if self._tools.is_dir():
            mounts.append(Mount(self._tools, equipment.SEEN_AT))
            chart_settings = f"{equipment.SEEN_AT}/{equipment.CHART_SETTINGS}"
            options += ["--setenv", "MATPLOTLIBRC", chart_settings]
            path = f"{equipment.SEEN_AT}/bin:{path}"
        if toolchain := self._settings.toolchain:
            # Its programs know their own path, so it is mounted at the same one.
            mounts.append(Mount(Path(toolchain), toolchain))
            path = f"{toolchain}/bin:{path}"
        options += ["--setenv", "PATH", path]
        async with self._sandbox.run(program, mounts, options, stdin) as running:
            yield running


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


def _check_paths(settings: WorkspaceSettings, root: Path) -> None:
    """Raises `OwnerError` if the toolchain is unusable, or workspaces could read the bot's data."""
    shown = list(map(Path, SHOWN))
    if settings.toolchain:
        toolchain = Path(settings.toolchain)
        is_usable = toolchain.is_absolute() and (toolchain / "bin").is_dir()
        # Mounting below /work, bubblewrap before 0.12 follows a chat's links out to the host.
        if not is_usable or toolchain.is_relative_to("/work"):
            raise OwnerError(
                "`workspace.toolchain` cannot be used; "
                "give the full path, outside /work, of a folder with bin/."
            )
        shown.append(toolchain)
    for path in shown:
        if root.is_relative_to(path.resolve()):
            raise OwnerError(
                f"Every workspace can read {path}, and the bot's own folder is in it; "
                "move that elsewhere."
            )
