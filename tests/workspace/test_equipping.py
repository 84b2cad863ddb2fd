"""`tuppence workspace`, without its download. benchmarks/workspace.py runs the real one."""

import asyncio
import tomllib

import pytest

from tests.fakes.web import FakeSite
from tuppence.config.files import load
from tuppence.core.errors import OwnerError
from tuppence.owner.setup import workspace
from tuppence.workspace import equipment


def python_that(group, script):
    """Puts a stand-in for the installed Python among the workspaces' programs."""
    (programs := group.folder / "data" / equipment.FOLDER / "bin").mkdir(parents=True)
    (programs / "python3").write_text(f"#!/bin/sh\n{script}\n")
    (programs / "python3").chmod(0o755)
    return programs


async def test_with_the_programs_in_place_it_turns_the_workspace_on_and_the_model_is_told(group):
    programs = python_that(group, "echo pandas")
    (programs.parent / "etc").mkdir()
    (programs.parent / equipment.CHART_SETTINGS).touch()
    group.configure(workspace={"disk_mb": 50})
    status, out, _ = await group.cli("workspace")
    group.settings = tomllib.loads((group.folder / "tuppence.toml").read_text())
    assert (status, group.settings["workspace"]) == (0, {"disk_mb": 50, "enabled": True}), out
    assert "Installing" not in out
    await group.start()
    await group.ask()
    assert b"Python has pandas. Charts show Chinese" in group.turns[-1].raw


async def test_a_failed_download_says_why_and_changes_nothing(group, monkeypatch):
    monkeypatch.setattr(equipment, "ROOM_NEEDED", 0)
    programs = python_that(group, "exit 1")
    group.configure()
    config = load(group.folder / "tuppence.toml")
    async with FakeSite() as empty_mirror:
        with pytest.raises(OwnerError, match=r"could not be installed \(.+\); .*--mirror"):
            await asyncio.to_thread(workspace.set_up, config, f"{empty_mirror.url}/conda-forge")
    assert not load(config.path).settings.workspace.enabled
    assert list(config.data.iterdir()) == [programs.parent] and (programs / "python3").exists()
