"""Commands and files, by chat. This process never opens a path in a workspace: it could be a link to the host's."""

import asyncio
import io
import shutil
import signal
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from tuppence.config.settings import WorkspaceSettings
from tuppence.core.errors import OwnerError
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
    CHUNK,
    SHOWN,
    SYSTEM_PATH,
    Mount,
    Running,
    WorkspaceError,
    sandbox,
    writable_folder,
)
from tuppence.workspace.syscalls import seccomp_filter

NOTABLE = (
    "python3",
    "uv",
    "node",
    "git",
    "ffmpeg",
    "magick",
    "convert",
    "rg",
    "curl",
    "jq",
    "gcc",
    "chromium",
)
COMMANDS_AT_ONCE = 2
READS_AT_ONCE = 4
PROCESSES = 256  # threads count too, and a browser has over a hundred
ARGUMENT_LIMIT = 100_000  # the kernel's is 128 KiB
# Process 1 is bubblewrap's, but within a command's reach. If the server runs short, commands give way to the bot.
LIMITED = 'prlimit --pid 1 {limits} && exec prlimit {limits} --core=0 choom -n 1000 -- nice bash -c "$0" "$1"'
READ = 'test -f "$0" || { echo no such file; exit 1; }; exec head -c "$1" < "$0"'
# A write that fails leaves the old content.
WRITE = """path=$(realpath -m -- "$0") && [[ $path == /work/* ]] || { echo it is outside /work; exit 1; }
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
    """`key` is a number that stays with a chat for good. `run`, `read` and `write` raise `WorkspaceError`."""

    def __init__(self, settings: WorkspaceSettings, root: Path) -> None:
        self._settings, self._root, self._seccomp = settings, root, seccomp_filter()
        self._proxy = (
            Proxy(settings.allowed_hosts, root / "proxy", self._seccomp)
            if settings.allowed_hosts
            else None
        )
        self._commands, self._reads = (
            asyncio.Semaphore(COMMANDS_AT_ONCE),
            asyncio.Semaphore(READS_AT_ONCE),
        )
        self._turns: defaultdict[Key, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.networked = self._proxy is not None
        self.programs: tuple[str, ...] = ()

    @classmethod
    async def open(cls, settings: WorkspaceSettings, root: Path) -> Self:
        """Raises `OwnerError` unless a command really runs in the sandbox."""
        _check(settings, root := root.resolve())
        root.mkdir(0o700, parents=True, exist_ok=True)
        workspaces = cls(settings, root)
        try:
            probe = await workspaces.run("probe", f"type -P {' '.join(NOTABLE)}; true")
            if probe.status != 0:
                raise WorkspaceError(probe.limit or " ".join(probe.output.split()))
        except BaseException as error:
            await workspaces.close()
            if isinstance(error, WorkspaceError):
                fix = "see “If it does not start” in docs/workspace.md, or set `workspace.enabled = false`"
                raise OwnerError(f"The workspace does not work here ({error}); {fix}.") from None
            raise
        workspaces.programs = tuple(Path(path).name for path in probe.output.splitlines())
        return workspaces

    async def close(self) -> None:
        if self._proxy:
            await self._proxy.close()

    async def run(self, key: Key, command: str) -> CommandResult:
        script = (BRIDGE if self._proxy else "") + 'exec bash -c "$0"'
        async with self._turns[key], self._commands:
            return await self._watched(
                key, script, command, [await self._proxy.socket()] if self._proxy else []
            )

    async def write(self, key: int, path: str, content: bytes) -> None:
        async with self._turns[key]:
            result = await self._watched(key, WRITE, path, stdin=content)
        if result.status != 0:
            raise WorkspaceError(
                f"cannot write {path[:200]}: {result.limit or _reason(result.output)}"
            )

    async def read(self, key: int, path: str, limit: int) -> bytes:
        """All of the file, which may have at most `limit` bytes."""
        async with self._reads:
            status, content = await self._captured(key, ["bash", "-c", READ, path, str(limit + 1)])
        if status != 0:
            raise WorkspaceError(
                f"cannot read {path[:200]}: {_reason(content[-200:].decode(errors='replace'))}"
            )
        if len(content) > limit:
            raise WorkspaceError(f"cannot read {path[:200]}: it has over {limit:,} bytes")
        return content

    async def _watched(
        self, key: Key, script: str, argument: str, mounts: Sequence[Mount] = (), stdin: bytes = b""
    ) -> CommandResult:
        settings, output = self._settings, Printout()
        quota, used = settings.disk_mb * MB, await self._usage(key)
        room = max(0, min(quota - used, spare_disk(self._root)))
        limits = (
            f"--data={settings.memory_mb * MB} --fsize={room} --nproc={PROCESSES} --nofile=1024"
        )
        program = ["bash", "-c", LIMITED.format(limits=limits), script, argument]
        async with await self._sandbox(key, program, mounts, stdin=stdin) as running:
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
        """In bytes, and at least a block for each file. The capability sees into folders that a command has locked."""
        _, output = await self._captured(
            key, ["sh", "-c", USAGE], ["--cap-add", "CAP_DAC_READ_SEARCH"]
        )
        match output.split():
            case [size, _, files, _]:
                return max(int(size), int(files) * 4096)
        return self._settings.disk_mb * MB + 1  # What cannot be counted is taken for full.

    async def _captured(
        self, key: Key, program: list[str], options: Sequence[str] = ()
    ) -> tuple[int, bytes]:
        async with await self._sandbox(
            key, ["timeout", "-v", "30", *program], options=options
        ) as running:
            output = io.BytesIO()
            while chunk := await running.output.read(CHUNK):
                output.write(chunk)
            return await running.process.wait(), output.getvalue()

    async def _sandbox(
        self,
        key: Key,
        program: list[str],
        mounts: Sequence[Mount] = (),
        options: Sequence[str] = (),
        stdin: bytes = b"",
    ) -> AbstractAsyncContextManager[Running]:
        if any("\0" in argument or len(argument.encode()) > ARGUMENT_LIMIT for argument in program):
            raise WorkspaceError(
                f"a command or path may have no NUL and at most {ARGUMENT_LIMIT:,} bytes"
            )
        mounts = [
            *mounts,
            Mount(await writable_folder(self._root / str(key)), "/work", writable=True),
        ]
        options = [*options, "--chdir", "/work", "--setenv", "HOME", "/work"]
        if toolchain := self._settings.toolchain:
            mounts.append(
                Mount(Path(toolchain), toolchain)
            )  # Its programs know their own path, so it cannot move.
            options += ["--setenv", "PATH", f"{toolchain}/bin:{SYSTEM_PATH}"]
        return sandbox(program, mounts, self._seccomp, options, stdin)


def _reason(output: str) -> str:
    return output.strip().rpartition(": ")[2]


def _check(settings: WorkspaceSettings, root: Path) -> None:
    if sys.platform != "linux":
        raise OwnerError(
            "The workspace needs Linux; run the bot in a Linux VM, or set `workspace.enabled = false`."
        )
    needed = {"bwrap": "bubblewrap"} | (
        {"squid": "squid", "socat": "socat"} if settings.allowed_hosts else {}
    )
    if missing := " ".join(
        package for name, package in needed.items() if not shutil.which(name, path=SYSTEM_PATH)
    ):
        raise OwnerError(
            f"The workspace lacks a program; run `sudo apt install {missing}` (see docs/workspace.md)."
        )
    shown = [Path(path) for path in SHOWN.split()]
    if settings.toolchain:
        shown.append(toolchain := Path(settings.toolchain))
        # Before 0.12, bubblewrap follows a chat's links out to the host when it mounts something below /work.
        if (
            not toolchain.is_absolute()
            or not (toolchain / "bin").is_dir()
            or toolchain.is_relative_to("/work")
        ):
            raise OwnerError(
                "`workspace.toolchain` cannot be used; give the full path, outside /work, of a folder with bin/."
            )
    for path in shown:
        if root.is_relative_to(path.resolve()):
            raise OwnerError(
                f"Every workspace can read {path}, and the bot's own folder is in it; move that elsewhere."
            )
