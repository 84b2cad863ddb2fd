"""Changing the owner's files. Each is replaced whole or not at all, and keeps what the owner wrote in it."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from tuppence.config.files import read_env, read_text
from tuppence.core.errors import OwnerError


def write(path: Path, text: str) -> None:
    """A new file is private. An old one keeps its mode, and a link to it stays a link."""
    path = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
            (draft := Path(folder, path.name)).touch(0o600)
            with draft.open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
    except OSError as error:
        raise OwnerError(
            f"{path} cannot be written ({error.strerror}); check its folder and the disk space."
        ) from None


def add_secrets(path: Path, secrets: Mapping[str, str]) -> None:
    """Appends those that the `.env` at `path` lacks."""
    old, saved = read_text(path) if path.exists() else "", read_env(path)
    if lines := [
        f"{name}={shlex.quote(value)}\n" for name, value in secrets.items() if not saved.get(name)
    ]:
        if path.exists():
            path.chmod(0o600)
        write(path, "".join([old and old.removesuffix("\n") + "\n", *lines]))


def add_chat(path: Path, chat: int) -> None:
    try:
        document: Any = tomlkit.parse(read_text(path))
        if chat not in (chats := document["telegram"]["chats"]):
            chats.append(chat)
    except (TOMLKitError, TypeError, AttributeError):
        raise OwnerError(
            f"{path.name} has been broken since the start; `tuppence doctor` says where."
        ) from None
    write(path, tomlkit.dumps(document))
