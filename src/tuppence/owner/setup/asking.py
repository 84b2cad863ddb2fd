"""`init`'s questions on the terminal."""

import sys

import typer

from tuppence.config.secrets import QUOTES
from tuppence.core.errors import OwnerError


def can_ask() -> bool:
    return sys.stdin.isatty()


def ask(
    question: str, instead: str = "", default: str | None = None, *, secret: bool = False
) -> str:
    """Asks on the terminal. Without one it raises `OwnerError`, which says what to do `instead`."""
    if not can_ask():
        raise OwnerError(f"There is no terminal to ask in; {instead}.")
    answer: str = typer.prompt(question, default, hide_input=secret, show_default=bool(default))
    return answer.strip(QUOTES)


def agrees(question: str, *, default: bool) -> bool:
    """Asks for a yes or a no. With no terminal the answer is no."""
    return can_ask() and typer.confirm(question, default)
