"""`tuppence workspace`: checks the sandbox, equips it and turns it on."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from tuppence.config.editing import with_values, write
from tuppence.config.files import Config, read_text
from tuppence.core.errors import OwnerError
from tuppence.owner.words import refusal, say
from tuppence.workspace import Workspaces, equipment
from tuppence.workspace.sandbox import SYSTEM_PATH

OLDEST_BUBBLEWRAP = (0, 8)
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
TRIAL = """python3 -W error::UserWarning -c '
import openpyxl, pandas, PIL.Image, matplotlib.pyplot as plt
pandas.Series({"张伟": 1}).plot.bar()
plt.savefig("/tmp/chart.png")
' && ffmpeg -v error -f lavfi -i color=d=0.1 /tmp/clip.gif"""


def set_up(config: Config, mirror: str | None) -> None:
    """Raises `OwnerError`, and leaves the settings as they were, unless everything works."""
    config.data.mkdir(0o700, parents=True, exist_ok=True)
    asyncio.run(_equip(config, mirror or equipment.CONDA_FORGE))
    write(config.path, with_values(read_text(config.path), {("workspace", "enabled"): True}))
    say("workspace-on", file=config.path.name)
    settings = config.settings
    if any("workspace" not in each.tools for each in (settings.defaults, *settings.chats)):
        say("workspace-not a tool")


@asynccontextmanager
async def trial_sandbox(config: Config) -> AsyncIterator[Workspaces]:
    """One beside that of a running bot. Raises `OwnerError` if it does not run."""
    with tempfile.TemporaryDirectory(dir=config.data) as root:
        try:
            workspaces = await Workspaces.open(config.settings.workspace, Path(root))
        except OwnerError as error:
            if os.geteuid() and APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text() == "1\n":
                raise refusal("workspace-apparmor", problem=error) from None
            raise
        try:
            yield workspaces
        finally:
            await workspaces.close()


async def _equip(config: Config, channel: str) -> None:
    tools = config.data / equipment.FOLDER
    # Root would run bubblewrap as another user, who cannot reach the data folder.
    may_bring_sandbox = sys.platform == "linux" and os.geteuid() != 0
    sandbox = ["bubblewrap"] if may_bring_sandbox and not _has_bubblewrap() else []
    if sandbox and not (tools / "bin/bwrap").exists():
        say("workspace-bubblewrap")
        await equipment.install(tools, sandbox, channel)
    if await _problem(config):
        video = [] if shutil.which("ffmpeg", path=SYSTEM_PATH) else ["ffmpeg"]
        say("workspace-installing", folder=tools)
        await equipment.install(tools, [*sandbox, *equipment.FOR_CHARTS.split(), *video], channel)
        if problem := await _problem(config):
            raise refusal("workspace-fails", problem=problem)


async def _problem(config: Config) -> str:
    """Draws a Chinese chart and makes a GIF in the sandbox. Says what went wrong, if anything."""
    async with trial_sandbox(config) as workspaces:
        result = await workspaces.run("probe", TRIAL)
    if result.status == 0:
        return ""
    return result.limit or result.output.strip().rpartition("\n")[2] or f"exit {result.status}"


def _has_bubblewrap() -> bool:
    """Whether the system has one that is new enough."""
    if not (program := shutil.which("bwrap", path=SYSTEM_PATH)):
        return False
    version = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    return tuple(map(int, re.findall(r"\d+", version))) >= OLDEST_BUBBLEWRAP
