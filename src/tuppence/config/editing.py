"""Changes the owner's files. Each is replaced whole or not at all, and keeps their comments."""

import json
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
    """Replaces a file's text. A new file is private; an old one keeps its mode, its links, its
    encoding and its line ends."""
    path = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            encoding, line_end = _form_of(path)
            with draft.open("w", encoding=encoding, newline=line_end) as file:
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


def _form_of(path: Path) -> tuple[str, str]:
    """The encoding and the line end that a file was saved with."""
    content = path.read_bytes() if path.exists() else b""
    encoding = json.detect_encoding(content[:4])
    return encoding, "\r\n" if "\r\n" in content.decode(encoding, "replace") else "\n"


def add_secrets(path: Path, secrets: Mapping[str, str]) -> None:
    """Appends to a `.env` file the variables that it lacks, and new values, which then count.

    A value that is only exported does not replace a saved one.
    """
    saved = read_env(path)
    missing = {
        name: value
        for name, value in secrets.items()
        if not saved.get(name) or value not in (saved[name], os.environ.get(name, "").strip())
    }
    if not missing:
        return
    text = ""
    if path.exists():
        path.chmod(0o600)
        text = read_text(path)
    if text and not text.endswith("\n"):
        text += "\n"
    write(path, text + "".join(f"{name}={shlex.quote(value)}\n" for name, value in missing.items()))


def add_chat(path: Path, chat: int) -> None:
    """Adds a chat to `telegram.chats`, unless it is there."""
    try:
        document: Any = tomlkit.parse(read_text(path))
        if chat not in (chats := document["telegram"]["chats"]):
            chats.append(chat)
    except (TOMLKitError, TypeError, AttributeError):
        raise OwnerError(
            f"{path.name} has been broken since the start; `tuppence doctor` says where."
        ) from None
    write(path, tomlkit.dumps(document))
