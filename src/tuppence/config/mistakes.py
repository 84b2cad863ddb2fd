"""Mistakes in an owner's files, which can be told in the owner's language."""

from tuppence.config.phrases import phrase
from tuppence.config.settings import Language
from tuppence.core.errors import OwnerError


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
