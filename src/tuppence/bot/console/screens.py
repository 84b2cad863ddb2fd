"""What the owner is shown, and in which words."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tuppence.config.phrases import phrase
from tuppence.config.settings import Language
from tuppence.core.messenger import Button, Keyboard


class Screen(NamedTuple):
    text: str
    buttons: Keyboard = ()


@dataclass(frozen=True)
class Words:
    """Gives phrases in one language."""

    language: Language

    def __call__(self, key: str, /, **blanks: object) -> str:
        return phrase(self.language, key, **blanks)


class Refusal(Exception):
    """What the owner asked for cannot be done. It names the phrase that says why."""

    def __init__(self, key: str, /, **blanks: object) -> None:
        self.key = key
        self.blanks = blanks


def button(label: str, verb: str, *arguments: object) -> Button:
    return Button(label, " ".join(map(str, (verb, *arguments))))


def rows(buttons: Iterable[Button], width: int) -> Keyboard:
    listed = tuple(buttons)
    return tuple(listed[first : first + width] for first in range(0, len(listed), width))


def shortened(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"
