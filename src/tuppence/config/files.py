"""Reading a deployment's folder, with one sentence for whatever is wrong in it."""

import difflib
import io
import json
import os
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, get_args

from dotenv import dotenv_values
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tuppence.config.secrets import Secrets
from tuppence.config.settings import Settings
from tuppence.core.errors import OwnerError

EXPECTED = {
    "int_type": "a whole number, without quotes",
    "float_type": "a number, without quotes",
    "bool_type": "true or false, without quotes",
    "string_type": "text in quotes",
    "list_type": "a list in square brackets, or tables headed [[like.this]]",
    "model_type": "a table",
}


@dataclass(frozen=True)
class Config:
    path: Path  # of tuppence.toml
    settings: Settings
    secrets: Secrets

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def data(self) -> Path:
        return self.folder / "data"

    def persona(self, file: str | None) -> str:
        if file is None:
            return resources.files(__package__).joinpath("persona.md").read_text("utf-8").strip()
        if not (path := self.folder / file.replace("\\", "/")).is_file():
            raise OwnerError(
                f"`persona` names {path}, which is not a file; create it or remove the key."
            )
        if not (persona := read_text(path).strip()):
            raise OwnerError(
                f"`persona` names {path}, which is empty; describe the bot there or remove the key."
            )
        return persona


def load(path: Path) -> Config:
    if not path.is_file():
        raise OwnerError(
            f"There is no {path}; run `tuppence init` to make one, or name yours with --config."
        )
    text, secrets = read_text(path), read_secrets(path.parent)
    secrets.protect_passwords_in(text)
    try:
        settings = parse(tomllib.loads(text), path.name)
    except tomllib.TOMLDecodeError as error:
        raise OwnerError(f"{path.name} is not valid TOML; mend this: {error}.") from None
    return Config(path.absolute(), settings, secrets)


def parse(table: dict[str, Any], source: str = "tuppence.toml") -> Settings:
    try:
        return Settings.model_validate(table)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the more useful to hear of.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise OwnerError(f"In {source}, {_explain(first)}.") from None


def read_secrets(folder: Path) -> Secrets:
    return Secrets(
        {
            name: value
            for name, value in (*read_env(folder / ".env").items(), *os.environ.items())
            if value
        }
    )


def read_env(path: Path) -> dict[str, str | None]:
    return (
        dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
        if path.is_file()
        else {}
    )


def read_text(path: Path) -> str:
    """UTF-8, 16 or 32, with any line ends. A legacy code page cannot be told from another, so it is refused."""
    try:
        with path.open("rb") as file:
            return path.read_text(json.detect_encoding(file.read(4)))
    except UnicodeDecodeError:
        raise OwnerError(f"{path} is not Unicode text; save it as UTF-8.") from None
    except OSError as error:
        raise OwnerError(
            f"{path} cannot be read ({error.strerror}); check its owner and permissions."
        ) from None


def _explain(error: ErrorDetails) -> str:
    """Never quotes the value, which may be a key in the wrong place."""
    location = error["loc"]
    key = "".join(
        f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location
    ).lstrip(".")
    match error["type"]:
        case "extra_forbidden":
            *table, name = (part for part in location if isinstance(part, str))
            tables = dict(_tables(Settings))
            usual = (path for path in tables if len(path) == 1 or path == ("models", "main"))
            if homes := [f"`{'.'.join(path)}`" for path in usual if name in tables[path]]:
                return f"`{key}` is not a setting there; move it to {' or '.join(homes)}"
            close = difflib.get_close_matches(name, tables[tuple(table)], n=1)
            return f"`{key}` is not a setting; " + (
                f"write `{close[0]}` instead" if close else "remove it"
            )
        case "missing":
            return f"`{key}` is missing; add it (docs/configuration.md has an example)"
        case kind if kind in EXPECTED:
            return f"`{key}` should be {EXPECTED[kind]}"
    complaint = error["msg"].removeprefix("Value error, ")
    for subject in ("Input ", "String ", "List "):
        complaint = complaint.removeprefix(subject)
    return f"`{key}` {complaint}" if key else complaint


def _tables(
    section: type[BaseModel], *path: str
) -> Iterator[tuple[tuple[str, ...], Iterable[str]]]:
    """Each one's path and keys."""
    yield path, section.model_fields
    for key, field in section.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from _tables(kind, *path, key)
