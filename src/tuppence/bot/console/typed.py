"""Reads values as an owner types them on a phone. Each function raises `ValueError`."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import TypeVar, get_args

from pydantic import TypeAdapter

from tuppence.config.settings import Language, ToolName
from tuppence.config.values import Hours, Zone, language_code

T = TypeVar("T")

TOOLS: tuple[str, ...] = get_args(ToolName)
# A comma before three digits may be either a decimal comma or a thousands mark, so it is refused.
NUMBER = r"(\d{1,6}(?:\.\d{1,6}|,\d\d?)?|\.\d{1,6})"
TIME = r"(\d\d?)(?:[:.](\d\d))?点?"
ALL_DAY = "00:00-24:00"
DEFAULT = ("default", "默认")
YES = ("on", "yes", "true", "1", "开", "是", "开启")
NO = ("off", "no", "false", "0", "关", "否", "关闭", "none", "无")


def plain(typed: str) -> str:
    """Without full-width forms, capitals, and quotes around it."""
    return unicodedata.normalize("NFKC", typed).strip().strip("\"'“”「」").lower()


def dollars(typed: str) -> float:
    return _number(rf"\$? ?{NUMBER} ?(?:\$|usd|dollars?|美元|美金|刀)?", typed)


def share(typed: str) -> float:
    value = _number(rf"{NUMBER} ?%?", typed) / (100 if "%" in plain(typed) else 1)
    if value > 1:
        raise ValueError(typed)
    return value


def switch(typed: str) -> bool:
    if plain(typed) not in (*YES, *NO):
        raise ValueError(typed)
    return plain(typed) in YES


def language(typed: str) -> str:
    code = language_code({"英文": "en", "英语": "en"}.get(plain(typed), plain(typed)))
    return TypeAdapter[str](Language).validate_python(code)


def zone(typed: str) -> str:
    name = {"北京": "asia/shanghai", "上海": "asia/shanghai"}.get(plain(typed), plain(typed))
    return TypeAdapter[str](Zone).validate_python(name)


def hours(typed: str) -> str:
    if plain(typed) in ("always", "全天", *NO):
        return ALL_DAY
    if not (found := re.fullmatch(rf"{TIME} ?(?:[-–—~到至]|to) ?{TIME}", plain(typed))):
        raise ValueError(typed)
    span = "{:0>2}:{}-{:0>2}:{}".format(*found.groups("00"))
    return TypeAdapter[str](Hours).validate_python(span)


def tools(typed: str, now_on: Sequence[str]) -> list[str]:
    """A whole list such as "web history", or changes to the present one such as "+code -web"."""
    if plain(typed) in ("all", "全部", *NO):
        return [] if plain(typed) in NO else list(TOOLS)
    words = re.split(r"[\s,、]+", plain(typed))
    if any(word.lstrip("+-") not in TOOLS for word in words):
        raise ValueError(typed)
    kept = now_on if all(word[0] in "+-" for word in words) else ()
    wanted = {*kept, *(word.lstrip("+") for word in words)}
    return [tool for tool in TOOLS if tool in wanted and f"-{tool}" not in words]


def leading(names: Mapping[str, T], text: str) -> tuple[T, str] | None:
    """What the longest name at the start of the text stands for, and the rest of the text."""
    starts = (name for name in names if name and text[: len(name)].lower() == name.lower())
    for name in sorted(starts, key=len, reverse=True):
        whole = r"(?![A-Za-z0-9_])" if name[-1].isascii() else ""
        if found := re.match(rf"{re.escape(name)}{whole}\s*[=:：]?\s*", text, re.IGNORECASE):
            return names[name], text[found.end() :]
    return None


def _number(pattern: str, typed: str) -> float:
    if not (found := re.fullmatch(pattern, plain(typed))):
        raise ValueError(typed)
    return float(found[1].replace(",", "."))
