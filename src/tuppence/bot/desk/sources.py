"""Finds the files and addresses that a chat's `documents` setting stands for."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tuppence.config.files import Config
from tuppence.core.texts import storable

ADDRESS = re.compile(r"(?i)https?://\S+")
# What is read in a folder. A file that is named by itself may be of any kind.
IN_A_FOLDER = re.compile(
    r"(?i)\.(md|markdown|mdx|txt|rst|adoc|html?|csv|pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|epub)"
)


class Listed(NamedTuple):
    name: str  # as it is cited
    stamp: str = ""  # differs when the file has changed
    problem: str = ""  # the phrase that says why it is not read


def listed(config: Config, entries: list[str]) -> dict[str, Listed]:
    """By source: an address, or a path as from the settings' folder. Call it in a thread."""
    found: dict[str, Listed] = {}
    for entry in entries:
        inside = {}
        with suppress(OSError):
            inside = _expand(config, entry)
        found |= inside or {entry: Listed(entry, problem="missing")}
    return found


def _expand(config: Config, entry: str) -> dict[str, Listed]:
    path = config.persona_path(entry)
    if ADDRESS.fullmatch(entry):
        return {entry: Listed(entry)}
    if _is_private(config, path):
        return {entry: Listed(entry, problem="private")}
    files = {entry: path} | {
        # A name in an old code page cannot be stored. With this one it is reported as unreadable.
        storable(str(entry / file.relative_to(path))): file
        for file in sorted(path.rglob("*"))
        if IN_A_FOLDER.fullmatch(file.suffix) and "/." not in f"/{file.relative_to(path)}"
    }
    return {
        source: Listed(Path(source).stem, str(file.stat().st_ctime_ns))
        for source, file in files.items()
        if file.is_file() and not _is_private(config, file)
    }


def _is_private(config: Config, path: Path) -> bool:
    """Whether it is, or links to, the keys, the settings or anything in `data/`."""
    own = filter(Path.exists, (config.path, config.folder / ".env"))
    return path.exists() and (
        path.resolve().is_relative_to(config.data.resolve())
        or path.resolve().name.startswith(".env")
        or any(map(path.samefile, own))
    )
