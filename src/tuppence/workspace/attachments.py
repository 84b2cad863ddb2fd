"""Members' files in a workspace, and deleting what must go. A copy is named after its message.

No link is ever followed, since a command may have planted one.
"""

import mimetypes
import os
import re
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from tuppence.core.chat import EARLIER_ERA, Media
from tuppence.core.errors import OwnerError

FOLDER = "in"


def path_for(message: int, media: Media) -> str:
    """Where a message's file is saved, below /work."""
    name = media.label if media.kind == "file" and media.label else media.kind
    name = re.sub(r"[^\w.-]", "_", name)[-50:]  # A member chose it, and it goes into commands.
    if "." not in name:
        name += ".jpg" if media.kind == "photo" else mimetypes.guess_extension(media.mime) or ""
    return f"{FOLDER}/{message}-{name}"


def remove(workspace: Path, messages: Collection[int]) -> None:
    """Deletes these messages' files."""
    # A file that was saved before its group became a supergroup has the old id.
    starts = tuple(f"{id}-" for message in messages for id in (message, message + EARLIER_ERA))
    for name, folder in _files_below(workspace / FOLDER):
        if name.startswith(starts):
            with suppress(OSError):
                os.unlink(name, dir_fd=folder)


def remove_beginning_with(workspace: Path, start: bytes) -> None:
    """Deletes the files that begin with these bytes, whatever their names."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    for name, folder in _files_below(workspace):
        with suppress(OSError), os.fdopen(os.open(name, flags, dir_fd=folder), "rb", 0) as file:
            # A byte order mark, or the comma of an index column, may come first.
            if start in (file.read(len(start) + 3) or b""):
                os.unlink(name, dir_fd=folder)


def remove_workspace(folder: Path) -> None:
    """Deletes all of it, also folders that a command has locked or nested deeply."""
    script = 'chmod -R u+rwx -- "$0"; rm -rf -- "$0"'
    if subprocess.run(["sh", "-c", script, folder], capture_output=True).returncode:
        raise OwnerError(f"{folder} cannot be deleted; delete it yourself, and run this again.")


def _files_below(top: Path) -> Iterator[tuple[str, int]]:
    """Yields each file's name, and the descriptor of its folder."""
    with suppress(OSError, RecursionError):
        for _, _, names, folder in os.fwalk(top):
            for name in names:
                yield name, folder
