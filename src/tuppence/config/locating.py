"""Finds the line of `tuppence.toml` or `.env` that an error is about."""

import io
import re
from contextlib import suppress
from typing import Any

import tomlkit
from dotenv.parser import parse_stream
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
    with suppress(LookupError, TypeError, ValueError):
        if isinstance(table, list):
            step: Any = _position(table, path[0]) if path else 0
        else:
            step = path[0] if path and path[0] in table else next(iter(table))
        if isinstance(table[step], dict | list) and table[step]:
            return _mark(table[step], path[1:])
        table[step] = MARK
        return True
    return False


def _position(entries: list[Any], name: str) -> int:
    """The index of the entry that an error names by its chat's id, or by its place from 1."""
    ids = [str(entry.get("id")) if isinstance(entry, dict) else None for entry in entries]
    return ids.index(name) if name in ids else int(name) - 1


def unreadable_line(env: str) -> int | None:
    """The first line of a `.env` file that is skipped because it cannot be read."""
    for binding in parse_stream(io.StringIO(env)):
        if binding.error:
            text, first_line = binding.original
            return first_line + text.removesuffix(text.lstrip()).count("\n")
    return None
