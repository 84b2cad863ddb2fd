"""Finds the files and addresses that a chat's `documents` setting stands for."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tuppence.config.files import Config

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
    return {source: found for entry in entries for source, found in _expand(config, entry)}


def _expand(config: Config, entry: str) -> Iterator[tuple[str, Listed]]:
    path = config.persona_path(entry)
    if ADDRESS.fullmatch(entry):
        yield entry, Listed(entry)
    elif _is_private(config, path):
        yield entry, Listed(entry, problem="private")
    elif path.is_file():
        yield entry, _file(path)
    else:
        inside = {
            f"{entry.rstrip('/')}/{file.relative_to(path)}": _file(file)
            for file in sorted(path.rglob("*"))
            if IN_A_FOLDER.fullmatch(file.suffix)
            and "/." not in f"/{file.relative_to(path)}"
            and file.is_file()
            and not _is_private(config, file)
        }
        yield from inside.items() or [(entry, Listed(entry, problem="missing"))]


def _file(path: Path) -> Listed:
    status = path.stat()
    return Listed(path.stem, f"{status.st_size} {status.st_ctime_ns}")


def _is_private(config: Config, path: Path) -> bool:
    """Whether it is, or links to, the keys, the settings or anything in `data/`."""
    own = filter(Path.exists, (config.path, config.folder / ".env"))
    return path.exists() and (
        path.resolve().is_relative_to(config.data.resolve())
        or path.resolve().name.startswith(".env")
        or any(map(path.samefile, own))
    )
