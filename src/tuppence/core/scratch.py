"""The folder in which a backup is put together. It holds a whole archive, so none may be left.

A note in the data folder says where it is, so that it can be found after a kill or a power cut.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from tuppence.core.log import log

PREFIX = ".unfinished-backup-"
"""Begins the names of the folder and of its note, which holds the path of the folder's parent."""


@contextmanager
def scratch_folder(data: Path, parent: Path) -> Iterator[Path]:
    """Makes a private folder in `parent`, and removes it after the block."""
    name = PREFIX + token_hex(8)
    note = data / f"{name}.note"
    try:
        with note.open("xb", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # It says that the folder is in use.
            file.write(bytes(parent.absolute()))
            os.fsync(file)
            (parent / name).mkdir(0o700)
            yield parent / name
    finally:
        remove_unfinished_backups(data)


def remove_unfinished_backups(data: Path) -> None:
    """Removes what killed backups left, wherever they wrote. A running one is left alone."""
    for note in data.glob(f"{PREFIX}*.note"):
        try:
            with note.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                with suppress(FileNotFoundError, NotADirectoryError):
                    shutil.rmtree(Path(os.fsdecode(file.read()), note.stem))
                note.unlink()
        except (BlockingIOError, FileNotFoundError):
            pass  # It is in use, or another process has just removed it.
        except OSError as error:
            log.warning("cannot remove an unfinished backup, which holds messages: %s", error)
