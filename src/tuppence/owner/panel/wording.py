"""The panel's words in each language, and how it writes numbers and dates."""

import re
import tomllib
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib import resources

from markupsafe import Markup, escape

from tuppence.archive.figures.charts import Call
from tuppence.config.settings import Language, Settings

CODE = re.compile("`([^`]+)`")


@cache
def words_of(language: Language) -> dict[str, str]:
    file = resources.files(__package__).joinpath("words", f"{language}.toml")
    return tomllib.loads(file.read_text("utf-8"))


@dataclass(frozen=True)
class Words:
    """One language's words. English stands in for any that it lacks.

    If the blank `count` is 1, the key with "-one" at its end is used, where there is one.
    """

    language: Language

    @classmethod
    def for_owner(cls, settings: Settings) -> "Words":
        """The language of an owner's private chat, if it has its own, or else the default one."""
        own = (
            chat.language
            for chat in settings.chats
            if chat.id in settings.telegram.owners and "language" in chat.model_fields_set
        )
        return cls(next(own, settings.defaults.language))

    def __call__(self, key: str, /, **blanks: object) -> str:
        return self._template(key, blanks).format(**blanks)

    def html(self, key: str, /, **blanks: object) -> Markup:
        """With `code` set as such. Texts in the blanks are escaped, and keep their direction."""
        escaped = str(escape(self._template(key, blanks)))
        template = Markup(CODE.sub(r"<code>\1</code>", escaped))
        isolated = {
            name: Markup("<bdi>{}</bdi>").format(value) if isinstance(value, str) else value
            for name, value in blanks.items()
        }
        return template.format(**isolated)

    def name(self, kind: str, stored: str) -> str:
        """What something in the archive is called. One that has no words here shows as stored."""
        key = f"{kind}-{stored}"
        return self(key) if key in words_of("en") else stored

    def day(self, day: date) -> str:
        return self("day", day=day)

    def _template(self, key: str, blanks: dict[str, object]) -> str:
        own = words_of(self.language)
        words = own if key in own else words_of("en")
        return words.get(f"{key}-one", words[key]) if blanks.get("count") == 1 else words[key]


def number(value: float) -> str:
    return f"{value:,.0f}"


def share(part: float, whole: float, *, guessed: bool = False) -> str:
    if not whole:
        return "–"
    return f"{'≈' if guessed else ''}{part / whole:.1%}"


def cached_share(call: Call) -> str:
    return share(call.reused, call.prompt, guessed=call.cached is None)
