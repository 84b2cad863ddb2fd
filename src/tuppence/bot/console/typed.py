"""Reads values as an owner types them on a phone. Each function raises `ValueError`."""

import re
import unicodedata
from collections.abc import Mapping
from typing import TypeVar, get_args

from tuppence.config import values
from tuppence.config.phrases import LANGUAGES, names
from tuppence.config.secrets import QUOTES
from tuppence.config.settings import Mode

T = TypeVar("T")

# A comma before three digits may be either a decimal comma or a thousands mark, so it is refused.
NUMBER = r"(\d{1,6}(?:\.\d{1,6}|,\d\d?)?|\.\d{1,6})"
TIME = r"(\d\d?)(?:[:.](\d\d))?点?"
MODES: tuple[Mode, ...] = get_args(Mode)
LONGEST_PERSONA = 8000  # characters
ALL_DAY = "00:00-24:00"


def plain(typed: str) -> str:
    """Without full-width forms, capitals, and quotes around it."""
    return unicodedata.normalize("NFKC", typed).strip(QUOTES).lower()


def means(typed: str, word: str) -> bool:
    return plain(typed) in _words_for(word)


def removal(typed: str) -> re.Match[str] | None:
    """Reads "remove 2" or "remove all", in any language. Its groups are the number and "all"."""
    remove, every = ("|".join(_words_for(word)) for word in ("remove", "all"))
    return re.fullmatch(rf"(?:{remove})\s*(?:#?(\d{{1,18}})|({every}))?", plain(typed))


def dollars(typed: str) -> float:
    number = _whole(rf"\$? ?{NUMBER} ?(?:\$|usd|dollars?|美元|美金|刀)?", typed)[1]
    return float(number.replace(",", "."))


def price(typed: str) -> dict[str, float]:
    """Dollars per million tokens in and out, or a lone 0 for a model that is free."""
    rates = [dollars(rate) for rate in re.split(r",?\s+", typed.strip())]
    return {"request": 0} if rates == [0] else dict(zip(("input", "output"), rates, strict=True))


def share(typed: str) -> float:
    number, percent, _ = plain(typed).partition("%")
    value = dollars(number) / (100 if percent else 1)
    if value > 1:
        raise ValueError(typed)
    return value


def switch(typed: str) -> bool:
    if means(typed, "on") == means(typed, "off"):
        raise ValueError(typed)
    return means(typed, "on")


def mode(typed: str) -> Mode:
    for one in MODES:
        if means(typed, one):
            return one
    raise ValueError(typed)


def language(typed: str) -> str:
    return values.language_code(plain(typed))


def zone(typed: str) -> str:
    return values.zone_name(re.sub("^(北京|上海|beijing)$", "shanghai", plain(typed)))


def hours(typed: str) -> str:
    if means(typed, "all") or means(typed, "off"):
        return ALL_DAY
    times = _whole(rf"{TIME} ?(?:[-–—~到至]|to) ?{TIME}", typed).groups("00")
    return values.checked_hours("{:02}:{:02}-{:02}:{:02}".format(*map(int, times)))


def name(typed: str) -> str:
    if not re.fullmatch(r".{1,64}", typed := typed.strip(QUOTES)):
        raise ValueError(typed)
    return typed


def persona(typed: str) -> str:
    if not 0 < len(typed) <= LONGEST_PERSONA or "\0" in typed:
        raise ValueError(typed)
    return typed


def aliases(typed: str) -> list[str]:
    """Names with commas between them, since one may hold a space."""
    parts = [] if means(typed, "off") else re.split(r"[,，、،;\n]", typed)
    return [name(part) for part in parts if part.strip()]


def sticker_sets(typed: str) -> list[str]:
    """The sets' names, or their links."""
    parts = aliases(typed.replace(" ", ","))
    return [_whole(r"(?:\S*addstickers\W(?:set=)?)?([a-z]\w*)/?", part)[1] for part in parts]


def leading(names: Mapping[str, T], text: str) -> tuple[T, str] | None:
    """What the longest name at the start of the text stands for, and the rest of the text."""
    starts = (name for name in names if text.lower().startswith(name.lower()))
    for name in sorted(starts, key=len, reverse=True):
        whole = r"(?![A-Za-z0-9_])" if name[-1].isascii() else ""
        if found := re.match(rf"{re.escape(name)}{whole}\s*[=:：]?\s*", text, re.IGNORECASE):
            return names[name], text[found.end() :]
    return None


def _words_for(word: str) -> list[str]:
    """All that the phrase `typed-WORD` lists, in every language."""
    return [one for language in LANGUAGES for one in names(language, f"typed-{word}")]


def _whole(pattern: str, typed: str) -> re.Match[str]:
    text = unicodedata.normalize("NFKC", typed).strip(QUOTES).replace("٫", ".")
    if not (found := re.fullmatch(pattern, text, re.IGNORECASE)):
        raise ValueError(typed)
    return found
