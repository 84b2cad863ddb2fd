"""Deleting a chat's workspace."""

import subprocess
from pathlib import Path

from tuppence.core.errors import OwnerError


def remove_workspace(folder: Path) -> None:
    """Follows no link, and copes with folders that a command has locked or nested deeply."""
    if not folder.exists():
        return
    subprocess.run(["chmod", "-R", "u+rwx", "--", folder], capture_output=True, check=False)
    removal = subprocess.run(["rm", "-rf", "--", folder], capture_output=True, check=False)
    if removal.returncode:
        raise OwnerError(f"{folder} cannot be deleted; delete it yourself, and run this again.")
