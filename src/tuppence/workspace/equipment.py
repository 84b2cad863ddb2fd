"""Installs programs for the workspaces from conda-forge, into one folder and without root.

Every sandbox sees that folder at the same path, so it can be moved with the bot.
"""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from anyio import run_process

from tuppence.core.errors import OwnerError
from tuppence.workspace.sandbox import last_line

FOLDER = "tools"  # in the data folder
SEEN_AT = "/opt/tools"
CONDA_FORGE = "https://conda.anaconda.org/conda-forge"
FOR_CHARTS = "python=3.13 pandas matplotlib-base openpyxl pillow font-ttf-noto-cjk harfbuzz"
ROOM_NEEDED = 2 * 2**30  # bytes, while it installs
WEIGHTS = {"Regular": 400, "Bold": 700}
CHART_SETTINGS = "etc/matplotlibrc"
# Each letter comes from the first family that has it.
MATPLOTLIBRC = """\
backend: agg
font.family: DejaVu Sans, Noto Sans CJK SC
figure.autolayout: True
savefig.dpi: 150
"""


async def install(folder: Path, packages: Sequence[str], channel: str) -> None:
    """Replaces the folder with one that holds these packages. Raises `OwnerError`.

    Nothing changes until all of it is ready.
    """
    is_for_charts = "matplotlib-base" in packages
    if is_for_charts and shutil.disk_usage(folder.parent).free < ROOM_NEEDED:
        raise OwnerError(f"Equipping the workspace needs 2 GB free in {folder.parent}; make room.")
    with (
        tempfile.TemporaryDirectory(dir=folder.parent, prefix=".tools-") as scratch,
        ExitStack() as undo,
    ):
        undo.callback(os.umask, os.umask(0o022))  # Under root, a sandbox runs as another user.
        draft = Path(scratch, FOLDER)
        await _download(draft, packages, channel, Path(scratch, "cache"))
        if is_for_charts:
            await _set_up_fonts(draft)
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        draft.rename(folder)


async def _download(draft: Path, packages: Sequence[str], channel: str, cache: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            [channel],
            packages,
            gateway=rattler.Gateway(cache),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records,
            draft,
            cache / "packages",
            execute_link_scripts=False,  # They would run outside any sandbox.
            alternative_target_prefix=SEEN_AT,
        )
    except Exception as error:  # Its errors have no base of their own.
        raise OwnerError(
            f"The programs could not be installed ({' '.join(str(error).split())[:300]}); "
            "check the network and the disk space, or name a mirror of conda-forge with --mirror."
        ) from None


async def _set_up_fonts(draft: Path) -> None:
    """Gives matplotlib a Chinese font, which also has Japanese and Korean.

    The package holds ten variable fonts, of which matplotlib would draw only the thinnest weight.
    """
    fonts = draft / "fonts"
    [for_matplotlib, *_] = draft.glob("lib/python*/site-packages/matplotlib/mpl-data/fonts/ttf")
    for style, weight in WEIGHTS.items():
        font = fonts / f"NotoSansCJKsc-{style}.ttf"
        options = ["--keep-everything", f"--variations=wght={weight}", "-o", str(font)]
        cutting = await run_process(
            [draft / "bin/hb-subset", *options, fonts / "NotoSansCJKsc-VF.ttf"], check=False
        )
        if cutting.returncode:
            raise OwnerError(
                f"The Chinese font could not be prepared ({last_line(cutting.stderr)}); "
                "check the disk space, and run this again."
            )
        (for_matplotlib / font.name).hardlink_to(font)
    for font in fonts.glob("Noto*CJK*-VF.ttf"):
        font.unlink()
    (draft / CHART_SETTINGS).write_text(MATPLOTLIBRC)
