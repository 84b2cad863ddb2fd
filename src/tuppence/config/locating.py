"""Finds the line of `tuppence.toml` that an error is about."""

import re
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import ParseError, TOMLKitError

MARK = "\N{OBJECT REPLACEMENT CHARACTER}"


def line_of(problem: str, text: str) -> int | None:
    """The line that the problem's sentence names, or else the line of the first key in it."""
    if stated := re.search(r"\(at line (\d+), column \d+\)", problem):
        return int(stated[1])
    try:
        document = tomlkit.parse(text)
    except ParseError as error:
        return error.line
    except TOMLKitError:
        return None
    key = re.search(r"`([^`]+)`", problem)
    path = re.findall(r"[^.\[\]]+", key[1]) if key else []
    if not path or path[0] not in document or not _mark(document, path):
        return None
    return tomlkit.dumps(document).partition(MARK)[0].count("\n") + 1


def _mark(table: Any, path: list[str]) -> bool:
    """Puts the mark in place of the value at the path, or of the nearest value that exists."""
    if isinstance(table, list):
        step: Any = _position(table, path[0]) if path else 0
    else:
        step = path[0] if path and path[0] in table else next(iter(table))
    with suppress(LookupError, TypeError):
        if isinstance(table[step], dict | list) and table[step]:
            return _mark(table[step], path[1:])
        table[step] = MARK
        return True
    return False


def _position(entries: list[Any], name: str) -> int:
    """An error names an entry by its chat's id, or by its place counted from 1."""
    ids = [str(entry.get("id")) if isinstance(entry, dict) else None for entry in entries]
    if name in ids:
        return ids.index(name)
    return int(name) - 1 if name.isdecimal() else 0
