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

from tuppence.config.files import Config, read_text
from tuppence.config.mistakes import Mistake
from tuppence.config.settings import TOKEN_VARIABLE

Address = tuple[Any, ...]
"""A table and a key, such as ("budget", "daily"). Between them stands what names an entry of
[[chats]] or [[bots]]: a chat's id, or a bot's name or `token_env`."""

Edits = dict[Address, Any]
"""Values by their place. None removes one."""

PERSONA_FILE = "file"  # With a file's name it is an address too, whose value is the file's text.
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


def values_at(config: Config, places: Iterable[Address]) -> Edits:
    """What stands in these places now. Raises `OwnerError` if the settings are broken."""
    document = config.document()
    found = {place: value_at(document, place) for place in places}
    for place, path in _personas_in(config, found).items():
        found[place] = read_text(path) if path.exists() else None
    return found


def texts_with(config: Config, edits: Edits) -> dict[Path, str]:
    """The files to write. A persona comes first, so the settings never name a missing one."""
    values = dict(edits)
    texts = {path: values.pop(place) for place, path in _personas_in(config, edits).items()}
    texts[config.path] = with_values(read_text(config.path), values)
    return {path: text for path, text in texts.items() if text is not None}


def remove_unused_personas(config: Config, before: Edits) -> None:
    """Removes the files that a change had made, once it has failed or is undone."""
    for place, path in _personas_in(config, before).items():
        if before[place] is None and place[1] not in config.settings.persona_files:
            with suppress(OSError):
                path.unlink()


def _personas_in(config: Config, edits: Edits) -> dict[Address, Path]:
    return {place: config.persona_path(place[1]) for place in edits if place[0] == PERSONA_FILE}


def value_at(document: Mapping[str, Any], address: Address) -> Any:
    """The value as it is written, or None. The document must be a valid configuration."""
    return (_table_at(document, address) or {}).get(address[-1])


def with_values(text: str, values: Edits) -> str:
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
            entries.append({"id": address[1]})
            entries[-1].trivia.indent = "\n"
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
    elif isinstance(value, dict):
        table[key] = tomlkit.inline_table()
        table[key].update(value)
    elif old != value:
        table[key] = value
