import asyncio
import errno
import os
import socket
import sys

import pexpect
import pyseccomp
import pytest

from tuppence.workspace import WorkspaceError


async def test_the_host_and_other_chats_are_out_of_sight(workspaces, canary):
    await workspaces.write(1, "private", b"tweet")
    outcome = await workspaces.run(2, f"cat {canary} ../1/private; grep -rs tweet /work /tmp /dev/shm /etc/passwd")
    assert "tweet" not in outcome.output
    assert outcome.output.count("No such file") == 2
    visible = set((await workspaces.run(2, "ls /")).output.split())
    assert visible <= {"bin", "dev", "etc", "lib", "lib64", "proc", "sbin", "tmp", "usr", "work"}


async def test_links_do_not_lead_to_the_hosts_files(workspaces, canary):
    await workspaces.run(1, f"ln -s {canary} file; ln -s {canary.parent} folder")
    for path in ("file", "folder/canary", str(canary), "../../canary"):
        with pytest.raises(WorkspaceError, match="no such file"):
            await workspaces.read(1, path, 100)
        with pytest.raises(WorkspaceError, match="outside /work"):
            await workspaces.write(1, path, b"eaten")
    assert canary.read_text() == "tweet"


async def test_a_fifo_hangs_nothing(workspaces):
    await workspaces.run(1, "mkfifo pipe")
    with pytest.raises(WorkspaceError, match="no such file"):
        await workspaces.read(1, "pipe", 100)
    with pytest.raises(WorkspaceError, match="not a file"):
        await workspaces.write(1, "pipe", b"stuck")


async def test_no_secret_is_inherited(workspaces, monkeypatch, canary):
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", "tweet")
    with canary.open() as file:
        os.set_inheritable(file.fileno(), True)
        outcome = await workspaces.run(1, "env; cat /proc/[0-9]*/environ; ls -l /proc/[0-9]*/fd/")
    assert "HOME=/work" in outcome.output
    assert "tweet" not in outcome.output
    assert str(canary) not in outcome.output


async def test_a_command_is_never_root_and_cannot_become_it(workspaces, sleeper):
    running = asyncio.create_task(workspaces.run(1, sleeper.command))
    process = await sleeper.started()
    assert 0 not in (*process.uids(), *process.gids())
    running.cancel()
    await asyncio.wait([running])
    outcome = await workspaces.run(1, "grep -E 'CapEff|NoNewPrivs' /proc/self/status; unshare --user true")
    assert outcome.output.startswith("CapEff:\t0000000000000000\nNoNewPrivs:\t1\nunshare: unshare failed")


async def test_the_system_is_read_only_and_scratch_space_is_small(workspaces):
    outcome = await workspaces.run(1, "touch /x /dev/x /usr/x /etc/x; df -m --output=size /tmp /dev/shm")
    assert outcome.output.count("Read-only file system") == 4
    assert outcome.output.split()[-2:] == ["256", "64"]


def test_the_owners_terminal_is_out_of_reach(tmp_path):
    script = f"""
import asyncio, pathlib
from tuppence.config.settings import WorkspaceSettings
from tuppence.workspace import Workspaces
async def main():
    open("/dev/tty").close()
    workspaces = await Workspaces.open(WorkspaceSettings(), pathlib.Path({str(tmp_path)!r}))
    print(await workspaces.run(1, ": < /dev/tty"))
asyncio.run(main())
"""
    assert b"/dev/tty: No such device" in pexpect.spawn(sys.executable, ["-c", script], timeout=60).read()


async def test_system_calls_that_reach_past_the_sandbox_are_refused(workspaces):
    # With these arguments each would do nothing, and fail with another error, if it were let through.
    calls = [(name, -1, errno.EPERM) for name in ("keyctl", "add_key", "request_key", "io_uring_setup", "ptrace")]
    calls += [("socket", family, errno.EPERM) for family in (socket.AF_VSOCK, socket.AF_VSOCK + (1 << 32))]
    calls += [("memfd_create", 0, errno.ENOSYS), ("shmget", -1, errno.ENOSYS), ("fallocate", -1, errno.EOPNOTSUPP)]
    script = "".join(
        f'syscall({pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name)}, {first:d}, -1, 0); printf "%d ", $!;'
        for name, first, _ in calls
    )
    outcome = await workspaces.run(1, f"perl -e '{script}'")
    assert outcome.output.split() == [str(error) for *_, error in calls]


async def test_there_is_no_network_by_default_not_even_the_hosts_own(workspaces, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as loopback, socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind(f"\0{tmp_path}")
        abstract.listen()
        for address in (f"TCP:127.0.0.1:{loopback.getsockname()[1]}", f"ABSTRACT-CONNECT:{tmp_path}"):
            assert "Connection refused" in (await workspaces.run(1, f"socat -u /dev/null {address}")).output
    assert not workspaces.networked
    assert (await workspaces.run(1, "tail -n +2 /proc/net/route")).output == ""
