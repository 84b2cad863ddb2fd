"""Deleting a chat's workspace."""

import subprocess
from pathlib import Path

from tuppence.core.errors import OwnerError


def remove_workspace(folder: Path) -> None:
    """Follows no link, and copes with folders that a command has locked or nested deeply."""
    script = 'chmod -R u+rwx -- "$0"; rm -rf -- "$0"'
    removal = subprocess.run(["sh", "-c", script, folder], capture_output=True)
    if removal.returncode:
        raise OwnerError(f"{folder} cannot be deleted; delete it yourself, and run this again.")
