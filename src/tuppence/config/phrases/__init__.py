"""The program's fixed words to members and owners: one TOML file for each language."""

import tomllib
from functools import cache
from importlib import resources

from tuppence.config.settings import Language


@cache
def phrases(language: Language) -> dict[str, str]:
    """All phrases of one language, by key."""
    file = resources.files(__package__).joinpath(f"{language}.toml")
    return tomllib.loads(file.read_text("utf-8"))


def phrase(language: Language, key: str, /, **blanks: object) -> str:
    """One phrase with its blanks filled in. English stands in where a language lacks it."""
    template = phrases(language).get(key) or phrases("en")[key]
    return template.format(**blanks)
