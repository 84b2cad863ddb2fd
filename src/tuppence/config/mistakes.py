"""Says in one sentence what is wrong in an owner's files, in the owner's language."""

import difflib
from collections.abc import Iterable, Iterator
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tuppence.config.phrases import phrase
from tuppence.config.settings import Language, Settings
from tuppence.core.errors import OwnerError

EXPECTED = {
    "int_type": "a whole number, without quotes",
    "float_type": "a number, without quotes",
    "bool_type": "true or false, without quotes",
    "string_type": "text in quotes",
    "list_type": "a list in square brackets, or tables headed [[like.this]]",
    "model_type": "a table",
}


class Mistake(OwnerError):
    """A common mistake. Its message is for the shell; the phrase `mistake-KIND` says the same."""

    def __init__(self, message: str, kind: str, /, **blanks: object) -> None:
        super().__init__(message)
        self.kind = kind
        self.blanks = blanks


def in_language(error: Exception, language: Language) -> str:
    """What is wrong with the files. For a rare mistake, other languages point to the details."""
    if language == "en":
        return str(error)
    if isinstance(error, Mistake):
        return phrase(language, f"mistake-{error.kind}", **error.blanks)
    return phrase(language, "mistake-other")


def first_mistake(error: ValidationError, source: str) -> Mistake:
    """The one to mend first, of all that is wrong with the settings in the file `source`."""
    # A misspelt key also shows as a missing one, and the misspelling is the more useful news.
    first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    found = _explain(first)
    return Mistake(f"In {source}, {found}.", found.kind, **found.blanks)


def _explain(error: ErrorDetails) -> Mistake:
    """Says what is wrong with a setting. It never quotes the value, which may be a stray key."""
    location = error["loc"]
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)
    key = "".join(parts).lstrip(".")
    match error["type"]:
        case "extra_forbidden":
            return _explain_unknown(key, [part for part in location if isinstance(part, str)])
        case "missing":
            fix = "add it (`tuppence init` writes an example in a new folder)"
            return Mistake(f"`{key}` is missing; {fix}", "missing", key=key)
        case kind if kind in EXPECTED:
            return Mistake(f"`{key}` should be {EXPECTED[kind]}", kind, key=key)
    complaint = error["msg"].removeprefix("Value error, ")
    for subject in ("Input ", "String ", "List "):
        complaint = complaint.removeprefix(subject)
    return Mistake(f"`{key}` {complaint}", "value", key=key) if key else Mistake(complaint, "other")


def _explain_unknown(key: str, path: list[str]) -> Mistake:
    """Says where an unknown key belongs, or how it should be spelt."""
    *table, name = path
    tables = dict(_tables(Settings))
    usual = (home for home in tables if len(home) == 1 or home == ("models", "main"))
    if homes := [f"`{'.'.join(home)}`" for home in usual if name in tables[home]]:
        message = f"`{key}` is not a setting there; move it to {' or '.join(homes)}"
        return Mistake(message, "misplaced", key=key, homes=" / ".join(homes))
    if close := difflib.get_close_matches(name, tables[tuple(table)], n=1):
        message = f"`{key}` is not a setting; write `{close[0]}` instead"
        return Mistake(message, "misspelt", key=key, meant=close[0])
    return Mistake(f"`{key}` is not a setting; remove it", "unknown", key=key)


def _tables(
    section: type[BaseModel], *path: str
) -> Iterator[tuple[tuple[str, ...], Iterable[str]]]:
    """The path and the keys of this table, and of each table within it."""
    yield path, section.model_fields
    for key, declared in section.model_fields.items():
        for kind in (declared.annotation, *get_args(declared.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from _tables(kind, *path, key)
