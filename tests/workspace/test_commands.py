import asyncio
import os
import shutil
import sys

import pytest

from tuppence.core.errors import OwnerError
from tuppence.workspace import CommandResult, WorkspaceError


async def test_a_command_gives_its_status_and_all_that_it_printed(workspaces):
    outcome = await workspaces.run(1, "pwd; whoami; echo 猫 >&2; printf '\\xff'; cat; exit 3")
    assert outcome == CommandResult(3, "/work\nbot\n猫\n\ufffd")


async def test_only_work_lasts_and_it_outlives_a_restart(open_workspaces):
    await (await open_workspaces()).run(-100, "echo kept > note; echo lost > /tmp/note")
    assert (await (await open_workspaces()).run(-100, "cat note; ls /tmp")).output == "kept\n"


async def test_files_go_in_and_out_unchanged_whatever_their_names(workspaces):
    content = os.urandom(3_000_000)
    for path in ("-n", "new folder/$(touch x) '猫'.bin", "/work/absolute"):
        await workspaces.write(1, path, content)
        assert await workspaces.read(1, path, len(content)) == content
    assert (await workspaces.run(1, "ls")).output == "-n\nabsolute\nnew folder\n"


async def test_a_rewritten_script_still_runs(workspaces):
    await workspaces.run(1, "touch go; chmod +x go")
    await workspaces.write(1, "go", b"echo gone")
    assert await workspaces.run(1, "./go") == CommandResult(0, "gone\n")


@pytest.mark.parametrize(
    ("path", "reason"),
    [("missing", "no such file"), (".", "no such file"), ("/dev/zero", "no such file"), ("/bin/sh", "over 10 bytes")],
)
async def test_a_file_that_cannot_be_read_says_why(workspaces, path, reason):
    with pytest.raises(WorkspaceError, match=reason):
        await workspaces.read(1, path, 10)


async def test_a_write_that_would_not_last_is_refused(workspaces):
    for path in ("/usr/note", "/tmp/note", "../note"):
        with pytest.raises(WorkspaceError, match="outside /work"):
            await workspaces.write(1, path, b"lost")


@pytest.mark.parametrize("command", ["echo \0", "#" * 200_000], ids=["nul", "long"])
async def test_a_command_that_linux_cannot_pass_on_is_refused(workspaces, command):
    with pytest.raises(WorkspaceError, match="no NUL and at most"):
        await workspaces.run(1, command)


async def test_a_chat_cannot_lock_itself_out(workspaces):
    await workspaces.run(1, "chmod 0 /work")
    assert await workspaces.run(1, "touch again") == CommandResult(0, "")


async def test_a_file_can_be_read_while_a_command_runs(workspaces, sleeper):
    running = asyncio.create_task(workspaces.run(1, f"echo early > note; {sleeper.command}"))
    await sleeper.started()
    assert await workspaces.read(1, "note", 10) == b"early\n"
    running.cancel()
    await asyncio.wait([running])


async def test_a_workspace_restored_from_a_backup_can_be_written_to(workspaces, tmp_path, canary):
    (restored := tmp_path / "workspaces/1").mkdir()
    (restored / "note").write_text("old\n")
    (restored / "link").symlink_to(canary)
    assert (await workspaces.run(1, "echo new >> note; cat note")).output == "old\nnew\n"
    assert canary.stat().st_uid == os.geteuid()


async def test_a_toolchain_is_listed_comes_first_and_is_read_only(open_workspaces, tmp_path):
    (programs := tmp_path / "tools/bin").mkdir(parents=True)
    shutil.copy("/bin/echo", programs / "rg")
    programs.chmod(0o777)
    workspaces = await open_workspaces(toolchain=str(programs.parent))
    assert [name for name in workspaces.programs if name in ("rg", "ffmpeg")] == ["ffmpeg", "rg"]
    assert (await workspaces.run(1, f"type -P {' '.join(workspaces.programs)}")).output.count("\n") == len(
        workspaces.programs
    )
    assert (await workspaces.run(1, "rg ours")).output == "ours\n"
    assert "Read-only" in (await workspaces.run(1, f"touch {programs}/new")).output


async def test_a_toolchain_that_would_show_the_bots_folder_is_refused(open_workspaces, tmp_path):
    (tmp_path / "bin").mkdir()
    with pytest.raises(OwnerError, match="own folder is in it"):
        await open_workspaces(toolchain=str(tmp_path))


@pytest.mark.parametrize(
    "settings",
    [
        {"toolchain": "tools"},
        {"toolchain": "/nowhere"},
        {"allowed_hosts": ["https://example.org"]},
        {"allowed_hosts": ["example.org\nhttp_access allow all"]},
        {"allowed_hosts": ["127.0.0.1"]},
    ],
)
async def test_a_bad_setting_is_named(open_workspaces, settings):
    with pytest.raises(OwnerError, match=f"`workspace.{next(iter(settings))}`"):
        await open_workspaces(**settings)


async def test_where_namespaces_are_forbidden_the_owner_is_told_and_nothing_falls_back(tmp_path):

    script = f"""
import asyncio, pathlib, pyseccomp
from tuppence.config.settings import WorkspaceSettings
from tuppence.workspace import Workspaces
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(1), "mount")
rules.load()
asyncio.run(Workspaces.open(WorkspaceSettings(), pathlib.Path({str(tmp_path)!r})))
"""
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", script, stderr=asyncio.subprocess.PIPE)
    complaint = (await process.communicate())[1].decode().splitlines()[-1]
    assert "OwnerError: The workspace does not work here (the sandbox did not start: " in complaint
    assert "`tuppence workspace`" in complaint
