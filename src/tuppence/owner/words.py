"""What the shell's commands say. The words are in `words.toml`, by key."""

import tomllib
from importlib import resources

from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable_lines

WORDS: dict[str, str] = tomllib.loads(
    resources.files(__package__).joinpath("words.toml").read_text("utf-8")
)


def words(key: str, /, **blanks: object) -> str:
    """They are safe to print, whatever a member or a server has put in the blanks."""
    return printable_lines(WORDS[key].format(**blanks))


def say(key: str, /, **blanks: object) -> None:
    print(words(key, **blanks))


def refusal(key: str, /, **blanks: object) -> OwnerError:
    return OwnerError(words(key, **blanks))
