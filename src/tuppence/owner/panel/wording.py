"""The panel's words in each language, and how it writes numbers."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib import resources

from markupsafe import Markup, escape

from tuppence.archive.figures.calls import Call
from tuppence.config.settings import Language, Settings


@cache
def words_of(language: Language) -> dict[str, str]:
    file = resources.files(__package__) / f"words/{language}.toml"
    return tomllib.loads(file.read_text("utf-8")) if file.is_file() else {}


@dataclass(frozen=True)
class Phrasebook:
    """One language's words. English stands in for any that it lacks."""

    language: Language

    @classmethod
    def for_owner(cls, settings: Settings) -> "Phrasebook":
        """The language of an owner's private chat, if it has its own, or else the default one."""
        own = (
            chat.language
            for chat in settings.chats
            if chat.id in settings.telegram.owners and "language" in chat.model_fields_set
        )
        return cls(next(own, settings.defaults.language))

    def __call__(self, key: str, /, **blanks: object) -> Markup:
        """The words as HTML. Texts in the blanks are escaped, and keep their own direction.

        If `count` is 1, a key that ends in "-one" comes first. A key without words shows as it
        is, since the archive may hold a cause or a purpose that no file names.
        """
        words = words_of(self.language) if key in words_of(self.language) else words_of("en")
        text = (blanks.get("count") == 1 and words.get(f"{key}-one")) or words.get(key, key)
        html = Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(text))))
        isolated = {name: dotted(value) for name, value in blanks.items() if isinstance(value, str)}
        return html.format(**blanks | isolated)


def anchor(text: str, address: str) -> Markup:
    return Markup('<a href="{}">{}</a>').format(address, text)


def dotted(*texts: str | None) -> Markup:
    """Several short facts on one line."""
    return Markup(" · ").join(Markup("<bdi>{}</bdi>").format(text) for text in texts if text)


def number(value: float) -> str:
    return f"{value:,.10g}"


def cached_share(call: Call) -> str:
    return f"{'≈' if call.cached is None else ''}{call.reused / (call.prompt or 1):.1%}"
