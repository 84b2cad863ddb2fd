"""The program's fixed words to members and owners: one TOML file for each language."""

import re
import tomllib
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib import resources
from string import Formatter

FOLDER = resources.files(__package__)
LANGUAGES = sorted(file.name[:-5] for file in FOLDER.iterdir() if file.name.endswith(".toml"))
"""The codes of the languages, which are the names of their files."""


@cache
def phrases(language: str) -> dict[str, str]:
    """All phrases of one language, by key."""
    file = FOLDER.joinpath(f"{language}.toml")
    return tomllib.loads(file.read_text("utf-8"))


def phrase(language: str, key: str, /, **blanks: object) -> str:
    """One phrase with its blanks filled in. A date among them is written in the language."""
    return _Filler(language).format(_template(language, key), **blanks)


def names(language: str, key: str) -> list[str]:
    """A phrase that is a list, such as `weekdays`."""
    return _template(language, key).split("|")


def written_date(language: str, at: date, form: str = "") -> str:
    """A date by a `strftime` form, or else the phrase `date`, with the language's own names."""
    own = {
        "%a": names(language, "weekdays-short")[at.weekday()],
        "%A": names(language, "weekdays")[at.weekday()],
        "%b": names(language, "months-short")[at.month - 1],
        "%B": names(language, "months")[at.month - 1],
    }
    form = form or _template(language, "date")
    return at.strftime(re.sub("%[aAbB]", lambda code: own[code[0]], form))


def _template(language: str, key: str) -> str:
    """English stands in where a language lacks the phrase."""
    return phrases(language).get(key) or phrases("en")[key]


@dataclass
class _Filler(Formatter):
    language: str

    def format_field(self, value: object, form: str) -> str:
        if isinstance(value, date):
            return written_date(self.language, value, form)
        return format(value, form)
