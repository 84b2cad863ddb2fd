"""`tuppence workspace`: checks the sandbox, equips it and turns it on."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tomlkit

from tuppence.config.editing import write
from tuppence.config.files import Config, read_text
from tuppence.core.errors import OwnerError
from tuppence.workspace import Workspaces, equipment
from tuppence.workspace.sandbox import SYSTEM_PATH

OLDEST_BUBBLEWRAP = (0, 8)
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
APPARMOR_STEPS = """\
This system lets only listed programs make a sandbox. That is left for root:

    sudo apt install bubblewrap apparmor-profiles
    sudo ln -s /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
    sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict

Then run `tuppence workspace` again."""
TRIAL = """python3 -W error::UserWarning -c '
import openpyxl, pandas, PIL.Image, matplotlib.pyplot as plt
pandas.Series({"张伟": 1}).plot.bar()
plt.savefig("/tmp/chart.png")
' && ffmpeg -v error -f lavfi -i color=d=0.1 /tmp/clip.gif"""
RESTART = """\
Restart the bot to use it. Under systemd, the unit must allow the sandbox: run
`tuppence service --force`, and then as root the commands that it prints."""


def set_up(config: Config, mirror: str | None) -> None:
    """Raises `OwnerError`, and leaves the settings as they were, unless everything works."""
    config.data.mkdir(0o700, parents=True, exist_ok=True)
    asyncio.run(_equip(config, mirror or equipment.CONDA_FORGE))
    document = tomlkit.parse(read_text(config.path))
    document.setdefault("workspace", tomlkit.table())["enabled"] = True
    write(config.path, tomlkit.dumps(document))
    print(f"✓ The workspace is on in {config.path.name}.")
    for place in (config.settings.defaults, *config.settings.chats):
        if "workspace" not in place.tools:
            print('! A `tools` list there lacks "workspace"; add it wherever you want it.')
            break
    print(RESTART)


async def _equip(config: Config, channel: str) -> None:
    tools = config.data / equipment.FOLDER
    # Root would run bubblewrap as another user, who cannot reach the data folder.
    may_bring_sandbox = sys.platform == "linux" and os.geteuid() != 0
    sandbox = ["bubblewrap"] if may_bring_sandbox and not _has_bubblewrap() else []
    if sandbox and not (tools / "bin/bwrap").exists():
        print("Installing bubblewrap…")
        await equipment.install(tools, sandbox, channel)
    problem = await _trial(config)
    print("✓ The sandbox runs.")
    if problem:
        video = [] if shutil.which("ffmpeg", path=SYSTEM_PATH) else ["ffmpeg"]
        print(f"Installing into {tools}, which takes a few minutes…")
        await equipment.install(tools, [*sandbox, *equipment.FOR_CHARTS.split(), *video], channel)
        if problem := await _trial(config):
            raise OwnerError(
                f"The programs are installed, but fail in the sandbox ({problem}); "
                "check `workspace.toolchain` and `workspace.memory_mb`, or report this."
            )
    print(
        "✓ It has Python with pandas, matplotlib, openpyxl and Pillow, a Chinese font and ffmpeg."
    )


async def _trial(config: Config) -> str:
    """Draws a Chinese chart and makes a GIF in the sandbox. Returns what went wrong, if anything.

    Raises `OwnerError` if the sandbox itself does not run.
    """
    with tempfile.TemporaryDirectory(dir=config.data) as root:  # A running bot has the usual one.
        try:
            workspaces = await Workspaces.open(config.settings.workspace, Path(root))
        except OwnerError as error:
            if os.geteuid() and APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text() == "1\n":
                raise OwnerError(f"{error}\n\n{APPARMOR_STEPS}") from None
            raise
        try:
            result = await workspaces.run("probe", TRIAL)
        finally:
            await workspaces.close()
    if result.status == 0:
        return ""
    return result.limit or result.output.strip().rpartition("\n")[2] or f"exit {result.status}"


def _has_bubblewrap() -> bool:
    """Whether the system has one that is new enough."""
    if not (program := shutil.which("bwrap", path=SYSTEM_PATH)):
        return False
    version = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    return tuple(map(int, re.findall(r"\d+", version))) >= OLDEST_BUBBLEWRAP
