import shutil
import subprocess

import pytest


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
@pytest.mark.parametrize("workspace", [False, True])
async def test_systemd_finds_no_fault_in_the_unit(group, workspace):
    group.folder = group.folder / "my bot"
    group.folder.mkdir()
    group.configure(workspace={"enabled": workspace})
    status, out, _ = await group.cli("service")
    unit = group.folder / "tuppence.service"
    assert status == 0 and f"'{unit}' /etc/systemd/system/" in out
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and unit.name not in verified.stderr
    text = unit.read_text()
    assert f'ReadWritePaths="{group.folder}"' in text and group.bot.token not in text
    for forbids_the_sandbox in ("RestrictNamespaces=", "SystemCallFilter=", "ProtectKernelTunables="):
        assert (forbids_the_sandbox in text) != workspace


async def test_an_edited_unit_is_replaced_only_on_request(group):
    group.configure()
    (unit := group.folder / "tuppence.service").write_text("# mine")
    status, _, errors = await group.cli("service")
    assert (status, "--force" in errors, unit.read_text()) == (1, True, "# mine")
    assert (await group.cli("service", "--force"))[0] == 0
    assert "ExecStart=" in unit.read_text()


async def test_programs_that_the_service_starts_have_a_cache_and_the_owners_path(group, monkeypatch):
    monkeypatch.setenv("PATH", "/opt/node/bin:/odd%:/usr/bin")
    group.configure()
    await group.cli("service")
    text = (group.folder / "tuppence.service").read_text()
    assert ':/opt/node/bin:/usr/bin"\nCacheDirectory=%N' in text
