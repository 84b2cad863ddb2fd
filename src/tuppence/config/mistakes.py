"""Says in one sentence what is wrong in an owner's files, in their language, and on which line."""

import difflib
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, get_args

import tomlkit
from pydantic import ValidationError
from tomlkit.exceptions import TOMLKitError

from tuppence.config.phrases import phrase, phrases
from tuppence.config.settings import Settings
from tuppence.core.errors import OwnerError

MARK = "\N{OBJECT REPLACEMENT CHARACTER}"


class Mistake(OwnerError):
    """Names the phrase that explains it. The shell and the log get the English one."""

    def __init__(self, key: str, /, **blanks: object) -> None:
        super().__init__(phrase("en", key, **blanks))
        self.key = key
        self.blanks = blanks


def in_language(error: Exception, language: str, otherwise: str = "mistake-other") -> str:
    """What is wrong. An error that has no phrase of its own goes into the phrase `otherwise`."""
    if isinstance(error, Mistake):
        return phrase(language, error.key, **error.blanks)
    return phrase(language, otherwise, problem=error)


def first_mistake(error: ValidationError, source: str) -> Mistake:
    """The one to mend first. It never quotes the value, which may be a stray key."""
    # A misspelt key also shows as a missing one, and the misspelling is the more useful news.
    first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
    key = "".join(parts).lstrip(".")
    complaint = re.sub("^(Value error,|Input|String|List) ", "", first["msg"])
    kind = first["type"]
    remedy = ""
    if not key:
        return Mistake("mistake-other", problem=f"In {source}, {complaint}.")
    if kind == "extra_forbidden":
        kind, remedy = _unknown([part for part in first["loc"] if isinstance(part, str)])
    elif f"mistake-{kind}" not in phrases("en"):
        kind = "value"
    return Mistake(f"mistake-{kind}", source=source, key=key, complaint=complaint, remedy=remedy)


def _unknown(path: list[str]) -> tuple[str, str]:
    """What kind of slip an unknown key is, and where it belongs or how it is spelt."""
    *table, name = path
    usual = ("models.main", *Settings.model_fields)
    if homes := [f"`{home}`" for home in usual if name in _keys_of(home.split("."))]:
        return "misplaced", " / ".join(homes)
    close = difflib.get_close_matches(name, _keys_of(table))
    return ("misspelt", close[0]) if close else ("unknown", "")


def _keys_of(table: list[str]) -> Iterable[str]:
    section: Any = Settings
    for key in table:
        kind = section.model_fields[key].annotation
        section, *_ = get_args(kind) or [kind]  # It may be optional, or a list of tables.
    return set(section.model_fields)


def line_of(problem: str, text: str) -> int | None:
    """The line of `tuppence.toml` that a problem's sentence names, or that of its first key."""
    if stated := re.search(r"\(at line (\d+)", problem):
        return int(stated[1])
    if "(at end of document)" in problem:
        return len(text.splitlines())
    with suppress(TOMLKitError, LookupError, TypeError, ValueError):
        document = tomlkit.parse(text)
        section, *path = re.findall(r"[^.\[\]]+", problem.split("`")[1])
        _mark(document[section], path)
        return tomlkit.dumps(document).partition(MARK)[0].count("\n") + 1
    return None


def _mark(table: Any, path: list[str]) -> None:
    """Puts the mark in place of the value at the path, or of the nearest value that exists."""
    step: Any = path[0] if path else 1
    if isinstance(table, list):
        step = int(step) - 1
    elif step not in table:
        step = list(table)[0]  # noqa: RUF015
    if isinstance(table[step], dict | list) and table[step]:
        _mark(table[step], path[1:])
    else:
        table[step] = MARK
