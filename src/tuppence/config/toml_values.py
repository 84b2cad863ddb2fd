"""Reads and replaces single values in the text of `tuppence.toml`, and leaves all else as it is."""

import tomllib
from collections.abc import Mapping, MutableMapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, InlineTable

from tuppence.core.errors import OwnerError

Address = tuple[Any, ...]
"""A table, perhaps an entry's name, and a key: ("budget", "daily"), ("bots", "Mochi", "model")."""

NAMED_BY = {"chats": "id", "bots": "name"}


def value_at(document: Mapping[str, Any], address: Address) -> Any:
    """The value as it is written, or None. The document must be a valid configuration."""
    return (_table_at(document, address) or {}).get(address[-1])


def with_values(text: str, values: Mapping[Address, Any]) -> str:
    """The text with these values. None removes a key."""
    try:
        document = tomlkit.parse(text)
        for address, value in values.items():
            _put(document, address, value)
        edited = tomlkit.dumps(document)
        written = tomllib.loads(edited)
        if all(value_at(written, address) == value for address, value in values.items()):
            return edited
    except (TOMLKitError, ValueError):
        pass
    raise OwnerError("tuppence.toml is laid out in a way that I cannot edit; change it by hand.")


def _table_at(document: Mapping[str, Any], address: Address) -> Any:
    section = address[0]
    if section not in NAMED_BY:
        return document.get(section)
    entries = document.get(section, [])
    return next((entry for entry in entries if entry[NAMED_BY[section]] == address[1]), None)


def _put(document: Any, address: Address, value: Any) -> None:
    section = address[0]
    if _table_at(document, address) is None:
        if value is None:
            return
        if section == "bots":
            raise OwnerError(f"tuppence.toml has no bot named {address[1]} now; restart the bot.")
        if section == "chats":
            document.setdefault(section, tomlkit.aot()).append(
                _entry(document[section], address[1])
            )
        else:
            document[section] = tomlkit.table()
    table = _table_at(document, address)
    _replace(table, address[-1], value)
    if section == "chats" and len(table) == 1 and "#" not in table.as_string():
        del document[section][list(document[section]).index(table)]
        if not document[section]:
            del document[section]


def _entry(entries: object, chat: int) -> Any:
    entry = tomlkit.table() if isinstance(entries, AoT) else tomlkit.inline_table()
    entry["id"] = chat
    entry.trivia.indent = "\n" if isinstance(entries, AoT) else ""
    return entry


def _replace(table: MutableMapping[str, Any], key: str, value: Any) -> None:
    """Sets or removes a value. A table is changed key by key, so that its comments stay."""
    old = table.get(key)
    if value is None:
        table.pop(key, None)
    elif isinstance(old, dict) and isinstance(value, dict):
        for inner in [*value, *(name for name in old if name not in value)]:
            _replace(table[key], inner, value.get(inner))
    elif old != value:
        table[key] = _inline(value) if isinstance(value, dict) else value


def _inline(values: Mapping[str, Any]) -> InlineTable:
    table = tomlkit.inline_table()
    for key, value in values.items():
        table[key] = _inline(value) if isinstance(value, dict) else value
    return table
