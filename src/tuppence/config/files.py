"""Reads a deployment's folder: `tuppence.toml`, `.env` and the personas."""

import io
import json
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from pydantic import ValidationError

from tuppence.config.mistakes import Mistake, first_mistake
from tuppence.config.secrets import PROXY_VARIABLES, SEARCH_KEY, Secrets
from tuppence.config.settings import BotSettings, Settings
from tuppence.core.errors import OwnerError
from tuppence.core.texts import packaged_text


@dataclass
class Config:
    """A deployment's settings and secrets, and where its files are.

    A running bot's settings change, so read them at each use. Whatever keeps something that is made
    from them renews it in `on_change`.
    """

    path: Path  # of tuppence.toml
    settings: Settings
    secrets: Secrets
    _listeners: list[Callable[[], object]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.secrets.protect_named_in(self.settings)

    def on_change(self, listener: Callable[[], object]) -> None:
        """Has `listener` called whenever new settings, personas or keys are in force."""
        self._listeners.append(listener)

    def become(self, other: "Config") -> None:
        self.settings = other.settings
        self.secrets.variables = other.secrets.variables
        self.secrets.overridden = other.secrets.overridden
        for listener in self._listeners:
            listener()

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def data(self) -> Path:
        return self.folder / "data"

    def token(self, bot: BotSettings) -> str:
        """Raises `OwnerError` if it is not set."""
        return self.secrets.require(bot.token_env, f"{bot.name}'s token from @BotFather")

    def check_tokens(self) -> None:
        """Raises `OwnerError` if one is missing or used twice."""
        if len(set(map(self.token, self.settings.bots))) < len(self.settings.bots):
            raise OwnerError("Two bots have the same token; make one for each with @BotFather.")

    def document(self) -> dict[str, Any]:
        """The settings as they are written now. Raises `OwnerError` if they are broken."""
        document = read_table(read_text(self.path))
        parse(document)
        return document

    def personas(self, unwritten: Mapping[Path, str]) -> dict[str | None, str]:
        """Each persona in use, by file. A text in `unwritten` stands in for its file."""
        return {
            file: (file and unwritten.get(self.persona_path(file), "").strip())
            or self.persona(file)
            for file in self.settings.persona_files
        }

    def persona_path(self, file: str) -> Path:
        return self.folder / file.replace("\\", "/")

    def persona(self, file: str | None) -> str:
        """The text of a persona file, or of the built-in persona if none is named."""
        if file is None:
            return packaged_text(__package__, "persona.md")
        path = self.persona_path(file)
        if path.is_file() and (persona := read_text(path).strip()):
            return persona
        raise Mistake("mistake-persona", path=path)


def load(path: Path) -> Config:
    """Reads `tuppence.toml` and its `.env`. Raises `OwnerError`."""
    if not path.is_file():
        raise OwnerError(
            f"There is no {path}; run `tuppence init` to make one, or name yours with --config."
        )
    table = read_table(read_text(path), path.name)
    return Config(path.absolute(), parse(table, path.name), read_secrets(path.parent))


def read_table(text: str, source: str = "tuppence.toml") -> dict[str, Any]:
    """The settings as they are written, unchecked. Raises `OwnerError` unless it is TOML."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Mistake("mistake-syntax", source=source, cause=error) from None


def parse(table: dict[str, Any], source: str = "tuppence.toml") -> Settings:
    """Checks a table of settings. Raises `OwnerError`, which names `source`, for a fault."""
    try:
        return Settings.model_validate(table)
    except ValidationError as error:
        raise first_mistake(error, source) from None


def read_secrets(folder: Path) -> Secrets:
    """The variables of the environment, over those of the folder's `.env`.

    It also exports the proxy variables of `.env`, which libraries read from the environment alone.
    Nothing else is exported, so no child process inherits a key.
    """
    saved = read_env(folder)
    exported = {name: value for name, value in os.environ.items() if value}
    overridden = [name for name in saved if exported.get(name, saved[name]).strip() != saved[name]]
    secrets = Secrets(saved | exported, overridden)
    secrets.protect_keys_in(env_text(folder))
    secrets.get(SEARCH_KEY)
    for name, value in secrets.variables.items():
        if name.lower() in PROXY_VARIABLES:
            secrets.protect_passwords_in(f"://{value}")  # Its scheme may be left out.
            if name.lower() not in map(str.lower, exported):
                os.environ.pop(name.lower(), None)  # Empty, it would switch the upper-case one off.
                os.environ[name] = value
    return secrets


def read_env(folder: Path) -> dict[str, str]:
    """The variables that have a value in the folder's `.env`."""
    variables = dotenv_values(stream=io.StringIO(env_text(folder)), interpolate=False)
    return {name: value.strip() for name, value in variables.items() if value}


def env_text(folder: Path) -> str:
    return read_text(folder / ".env") if (folder / ".env").is_file() else ""


def read_text(path: Path) -> str:
    """Reads a file in UTF-8, 16 or 32, with any line ends.

    A legacy code page cannot be told from another, so it is refused.
    """
    try:
        return decode(path.read_bytes())
    except UnicodeDecodeError:
        raise Mistake("mistake-encoding", path=path) from None
    except OSError as error:
        raise OwnerError(
            f"{path} cannot be read ({error.strerror}); check its owner and permissions."
        ) from None


def decode(content: bytes) -> str:
    """The text of a Unicode file, with plain line ends. Raises `UnicodeDecodeError`."""
    return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content[:4])).read()
