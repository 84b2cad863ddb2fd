"""Changes the owner's files. Each is replaced whole or not at all, and keeps their comments."""

import json
import os
import shutil
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT

from tuppence.config.mistakes import Mistake
from tuppence.config.settings import TOKEN_VARIABLE

Address = tuple[Any, ...]
"""A table and a key, such as ("budget", "daily"). Between them stands what names an entry of
[[chats]] or [[bots]]: a chat's id, or a bot's name or `token_env`."""

DRAFT = ".draft-"


def write(path: Path, text: str) -> None:
    """Replaces a file's text. A new file is private; an old one keeps its mode, its links, its
    encoding and its line ends. Raises `Mistake`."""
    path = path.resolve()
    draft = path.with_name(f"{DRAFT}{os.getpid()}-{path.name}")
    try:
        old = path.read_bytes() if path.exists() else b""
        encoding = json.detect_encoding(old[:4])
        line_end = "\r\n" if "\r\n" in old.decode(encoding, "replace") else "\n"
        draft.touch(0o600)
        with draft.open("w", encoding=encoding, newline=line_end) as file:
            file.write(text)
            file.flush()
            os.fsync(file)
        if old:
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        remove_drafts([path])
        raise Mistake("mistake-unwritable", path=path, cause=error.strerror) from None


def remove_drafts(files: Iterable[Path]) -> None:
    """Removes what a `write` that was cut short has left beside these files."""
    for file in files:
        for draft in file.resolve().parent.glob(f"{DRAFT}*"):
            with suppress(OSError):
                draft.unlink()


def value_at(document: Mapping[str, Any], address: Address) -> Any:
    """The value as it is written, or None. The document must be a valid configuration."""
    return (_table_at(document, address) or {}).get(address[-1])


def with_values(text: str, values: Mapping[Address, Any]) -> str:
    """The text of `tuppence.toml` with these values. None removes a key. Raises `Mistake`."""
    with suppress(TOMLKitError, ValueError):
        document = tomlkit.parse(text)
        for address, value in values.items():
            _put(document, address, value)
        edited = tomlkit.dumps(document)
        written = tomllib.loads(edited)
        if all(value_at(written, address) == value for address, value in values.items()):
            return edited
    raise Mistake("mistake-layout")


def _table_at(document: Mapping[str, Any], address: Address) -> Any:
    if len(address) == 2:
        return document.get(address[0])
    for entry in document.get(address[0], []):
        if address[1] in (
            entry.get("id"),
            entry.get("name"),
            entry.get("token_env", TOKEN_VARIABLE),
        ):
            return entry
    return None


def _put(document: Any, address: Address, value: Any) -> None:
    section = address[0]
    if _table_at(document, address) is None:
        if value is None or section == "bots":  # Only the owner adds a bot.
            return
        if section == "chats":
            entries = document.setdefault(section, tomlkit.aot())
            entry = tomlkit.table() if isinstance(entries, AoT) else tomlkit.inline_table()
            entry.trivia.indent = "\n" if isinstance(entries, AoT) else ""
            entries.append(entry.add("id", address[1]))
        else:
            document[section] = {}
    table = _table_at(document, address)
    _replace(table, address[-1], value)
    if section == "chats" and len(table) == 1 and "#" not in table.as_string():
        document[section].remove(table)
        if not document[section]:
            del document[section]


def _replace(table: Any, key: str, value: Any) -> None:
    """Sets or removes a value. A table or a list is changed in place, so its comments stay."""
    old = table.get(key)
    if value is None:
        table.pop(key, None)
    elif isinstance(old, dict) and isinstance(value, dict):
        for inner in value | old:
            _replace(old, inner, value.get(inner))
    elif isinstance(old, list) and old != value:
        for item in [item for item in old if item not in value]:
            old.remove(item)
        for position, item in enumerate(value):
            if old[position : position + 1] != [item]:
                old.insert(position, item)
        del old[len(value) :]
    elif old != value:
        table[key] = _inline(value)


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(inner) for key, inner in value.items()})
    return table
