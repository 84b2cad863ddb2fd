"""What the shell's commands say and ask. The words are in `words.toml`, by key."""

import sys
import tomllib

import typer

from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable_lines
from tuppence.core.texts import packaged_text

WORDS: dict[str, str] = tomllib.loads(packaged_text(__package__, "words.toml"))


def words(key: str, /, **blanks: object) -> str:
    """They are safe to print, whatever a member or a server has put in the blanks."""
    return printable_lines(WORDS[key].format(**blanks))


def say(key: str, /, **blanks: object) -> None:
    print(words(key, **blanks))


def refusal(key: str, /, **blanks: object) -> OwnerError:
    return OwnerError(words(key, **blanks))


def can_ask() -> bool:
    return sys.stdin.isatty()


def ask(key: str, default: str | None = None, *, secret: bool = False, **blanks: object) -> str:
    """Without a terminal it raises `OwnerError`, in the words of `KEY-instead`."""
    from tuppence.config.secrets import QUOTES

    if not can_ask():
        raise refusal(f"{key}-instead", **blanks)
    question = words(key, **blanks)
    answer: str = typer.prompt(question, default, hide_input=secret, show_default=bool(default))
    return answer.strip(QUOTES)
