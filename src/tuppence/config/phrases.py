"""The program's fixed words to members and owners, in each language."""

import tomllib
from functools import cache
from importlib import resources

from tuppence.config.settings import Language


@cache
def phrases() -> dict[str, dict[Language, str]]:
    return tomllib.loads(resources.files(__package__).joinpath("phrases.toml").read_text("utf-8"))


def phrase(language: Language, key: str, /, **blanks: object) -> str:
    return phrases()[key][language].format(**blanks)
