"""What can go wrong with a change of settings, and how it is told in the owner's language."""

from collections.abc import Iterator
from contextlib import contextmanager

from tuppence.bot.console.screens import Refusal, Words
from tuppence.config.mistakes import Mistake, in_language
from tuppence.config.secrets import Secrets
from tuppence.core.errors import OwnerError
from tuppence.models.types import ModelError
from tuppence.services.caps import CapReached

PROBLEMS = (Refusal, OwnerError, ModelError, CapReached)


def explain(problem: Exception, words: Words, secrets: Secrets) -> str:
    match problem:
        case Refusal():
            return words(problem.key, **problem.blanks)
        case ModelError():
            return words("set-model failed", problem=problem.said)
        case CapReached():
            return words("set-capped")
    return words("set-failed", problem=secrets.redact(_detail(problem, words)))


@contextmanager
def told_as(kind: str, **blanks: object) -> Iterator[None]:
    """Gives an `OwnerError` of the block the phrase `mistake-KIND`, for other languages."""
    try:
        yield
    except Mistake:
        raise
    except OwnerError as error:
        raise Mistake(str(error), kind, **blanks) from None


def _detail(error: Exception, words: Words) -> str:
    """What was wrong. It never points to `doctor`, which cannot see a change that was not made."""
    if words.language == "en":
        return str(error)
    if not isinstance(error, Mistake) or error.kind == "other":
        return words("set-untranslated", problem=error)
    if error.kind == "value":
        return words("set-bad value", **error.blanks)
    return in_language(error, words.language)
