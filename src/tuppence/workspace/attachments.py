"""Copies of members' files in a workspace. Each is named after its message, and goes with it."""

import mimetypes
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from tuppence.core.chat import EARLIER_ERA, Media

FOLDER = "in"


def path_for(message: int, media: Media) -> str:
    """Where a message's file is saved, below /work."""
    name = media.label if media.kind == "file" and media.label else media.kind
    name = re.sub(r"[^\w.-]", "_", name)[-50:]  # A member chose it, and it goes into commands.
    if "." not in name:
        name += ".jpg" if media.kind == "photo" else mimetypes.guess_extension(media.mime) or ""
    return f"{FOLDER}/{message}-{name}"


def remove(workspace: Path, messages: Collection[int]) -> None:
    """Deletes these messages' files. It follows no link, since a command may have planted one."""
    with suppress(OSError):
        folder = os.open(workspace / FOLDER, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            # A file that was saved before its group became a supergroup has the old id.
            ids = {str(id) for message in messages for id in (message, message + EARLIER_ERA)}
            for name in os.listdir(folder):  # noqa: PTH208
                if (found := re.match(r"(-?\d+)-", name)) and found[1] in ids:
                    with suppress(OSError):
                        os.unlink(name, dir_fd=folder)
        finally:
            os.close(folder)


def remove_beginning_with(workspace: Path, start: bytes) -> None:
    """Deletes the files that begin with these bytes, whatever their names. It follows no link."""
    with suppress(OSError, RecursionError):
        for _, _, names, folder in os.fwalk(workspace):
            for name in names:
                with suppress(OSError):
                    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                    with os.fdopen(os.open(name, flags, dir_fd=folder), "rb", 0) as file:
                        # A byte order mark, or the comma of an index column, may come first.
                        if start in (file.read(len(start) + 3) or b""):
                            os.unlink(name, dir_fd=folder)
