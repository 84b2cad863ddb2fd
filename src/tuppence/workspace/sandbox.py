"""Starts a program in a fresh bubblewrap, and ends it with all that it started."""

import asyncio
import errno
import json
import os
import shlex
import signal
import socket
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import NamedTuple

from anyio import run_process

from tuppence.core.errors import OwnerError, ToolFailure

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
# The host's paths that a sandbox can read.
SHOWN = """/usr /bin /sbin /lib /lib64 /etc/alternatives /etc/ld.so.cache /etc/ssl/certs /etc/fonts
    /etc/ImageMagick-6 /etc/ImageMagick-7""".split()  # noqa: SIM905
UNUSED_UID = 60_999  # in a range that neither Debian nor systemd hands out
ARGUMENT_LIMIT = 100_000  # the kernel's is 128 KiB
ISOLATION = f"""--unshare-all --unshare-user --disable-userns --die-with-parent --new-session
    --cap-drop ALL --clearenv --setenv LANG C.UTF-8 --setenv PATH {SYSTEM_PATH}
    --uid 1000 --gid 1000 --hostname box
    --proc /proc --dev /dev --size 67108864 --tmpfs /dev/shm --size 268435456 --tmpfs /tmp"""
SEALED = "--remount-ro /dev --remount-ro /"  # once everything is mounted
ETC = {
    "/etc/passwd": b"bot:x:1000:1000::/work:/bin/bash\n",
    "/etc/group": b"bot:x:1000:\n",
    "/etc/hosts": b"127.0.0.1 localhost box\n",
    # Chromium's own sandbox cannot start inside ours.
    "/etc/chromium.d/flags": b'CHROMIUM_FLAGS="--headless --no-sandbox --log-level=3"\n',
}
# A bubblewrap that is killed while it sets up leaves its program running. So the program waits at
# this gate until we hold a handle that is sure to kill it.
GATE = 'echo ready; read -r _ && exec "$@"'
# The dangerous system calls that namespaces and resource limits leave open.
REFUSED = {
    # The kernel's keyring has no namespace; the others are the usual ways in to kernel bugs.
    errno.EPERM: "keyctl add_key request_key io_uring_setup bpf perf_event_open userfaultfd ptrace",
    # These take memory or disk that no limit counts. On these errors programs use ordinary files.
    errno.ENOSYS: "memfd_create shmget",
    errno.EOPNOTSUPP: "fallocate",
}


class WorkspaceError(ToolFailure):
    """A command or file could not be handled. The message is one line fit for a model."""


class Mount(NamedTuple):
    source: Path
    target: str
    writable: bool = False


class Running(NamedTuple):
    process: asyncio.subprocess.Process
    output: asyncio.StreamReader  # standard output and error, as they came
    proc: Path  # the sandbox's own /proc, seen from outside


@dataclass(frozen=True)
class Sandbox:
    bubblewrap: str
    seccomp: bytes

    @asynccontextmanager
    async def run(
        self,
        program: list[str],
        mounts: Sequence[Mount],
        options: Sequence[str],
        stdin: bytes = b"",
    ) -> AsyncIterator[Running]:
        """Runs a program in a fresh sandbox. `options` are passed to bubblewrap.

        Nothing in the sandbox outlives the block, or the thread that entered it.
        """
        if any("\0" in word or len(word.encode()) > ARGUMENT_LIMIT for word in program):
            raise WorkspaceError(
                f"a command or path may have no NUL and at most {ARGUMENT_LIMIT:,} bytes"
            )
        descriptors = []

        def memory_file(content: bytes) -> str:
            """Makes a file that bubblewrap inherits, and returns its descriptor as an argument."""
            descriptors.append(descriptor := os.memfd_create("sandbox"))
            os.pwrite(descriptor, content, 0)
            return str(descriptor)

        for mount in mounts:
            if mount.writable:
                await _make_writable(mount.source)
        launcher, mounts = _leaving_root(mounts) if os.geteuid() == 0 else ([], mounts)
        info = memory_file(b"")
        argv = [*launcher, self.bubblewrap, *ISOLATION.split(), "--info-fd", info]
        argv += ["--seccomp", memory_file(self.seccomp)]
        for path in SHOWN:
            argv += ["--ro-bind-try", path, path]
        for path, content in ETC.items():
            argv += ["--ro-bind-data", memory_file(content), path]
        for mount in mounts:
            argv += ["--bind" if mount.writable else "--ro-bind", str(mount.source), mount.target]
        argv += [*options, *SEALED.split(), "/bin/sh", "-c", GATE, "sh", *program]
        spawning = asyncio.create_task(
            asyncio.create_subprocess_exec(
                *argv,
                # --clearenv is not enough: /proc/1/environ shows bubblewrap's own environment.
                env={"PATH": SYSTEM_PATH},
                cwd="/",
                stdin=PIPE,
                stdout=PIPE,
                stderr=STDOUT,
                pass_fds=descriptors,
                start_new_session=True,
            )
        )
        init = None
        try:
            process = await asyncio.shield(spawning)
            assert process.stdin and process.stdout
            await wait_for(b"ready\n", process.stdout, "the sandbox")
            pid = json.loads(os.pread(int(info), 4096, 0))["child-pid"]
            descriptors.append(init := os.pidfd_open(pid))
            process.stdin.write(b"\n" + stdin)  # The first line opens the gate.
            process.stdin.close()
            yield Running(process, process.stdout, Path(f"/proc/{pid}/root/proc"))
        finally:
            try:
                await _end(await spawning, init)
            finally:
                for descriptor in descriptors:
                    os.close(descriptor)


async def wait_for(word: bytes, output: asyncio.StreamReader, what: str) -> None:
    """Raises `WorkspaceError` if a program ends before it has said that it is up."""
    try:
        await output.readuntil(word)
    except asyncio.IncompleteReadError as error:
        raise WorkspaceError(f"{what} did not start: {last_line(error.partial)}") from None


async def _end(process: asyncio.subprocess.Process, init: int | None) -> None:
    """Kills the sandbox and waits for it. `init` is a pidfd of its first process, if known."""
    assert process.stdin and process.stdout
    with suppress(ProcessLookupError):
        if init is not None:
            # The kernel then ends the rest of its namespace.
            signal.pidfd_send_signal(init, signal.SIGKILL)
        elif process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
    process.stdin.close()
    await process.stdout.read()
    await process.wait()


def _leaving_root(mounts: Sequence[Mount]) -> tuple[list[str], list[Mount]]:
    """Returns a launcher that gives up root, and the mounts as they are seen after it.

    Root in a sandbox would still read root's files and escape the process limit. Another user
    cannot pass through root's private folders, so the sources are first bound to an open place, in
    a mount namespace of their own.
    """
    staged = []
    script = ["mount -n -t tmpfs stage /dev/shm"]
    for number, mount in enumerate(mounts):
        stage = Path(f"/dev/shm/{number}")
        script.append(f"{'mkdir' if mount.source.is_dir() else ':>'} {stage}")
        script.append(f"mount -n --rbind {shlex.quote(str(mount.source))} {stage}")
        staged.append(mount._replace(source=stage))
    script.append(f'exec setpriv --reuid {UNUSED_UID} --regid {UNUSED_UID} --clear-groups "$@"')
    return ["unshare", "--mount", "sh", "-ec", "\n".join(script), "sh"], staged


async def _make_writable(folder: Path) -> None:
    """Makes the folder, and gives it to the sandbox's user. A restored backup needs that too."""
    folder.mkdir(exist_ok=True)
    if os.geteuid() == 0 and folder.stat().st_uid != UNUSED_UID:
        await run_process(["chown", "-RhP", f"{UNUSED_UID}:{UNUSED_UID}", folder], check=False)
    folder.chmod(0o700)  # A command may have locked itself out.


def seccomp_filter() -> bytes:
    """Compiles the filter of system calls, in the form that bubblewrap takes."""
    try:
        import pyseccomp
    except (ImportError, RuntimeError):
        raise OwnerError(
            "The workspace needs libseccomp; run `sudo apt install libseccomp2`."
        ) from None

    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for error, names in REFUSED.items():
        for name in names.split():
            rules.add_rule(pyseccomp.ERRNO(error), name)
    # Vsock leads out of a virtual machine. The kernel ignores the argument's upper half: so do we.
    vsock = pyseccomp.Arg(0, pyseccomp.MASKED_EQ, 0xFFFFFFFF, socket.AF_VSOCK)
    rules.add_rule(pyseccomp.ERRNO(errno.EPERM), "socket", vsock)
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()


def last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2][:200]
