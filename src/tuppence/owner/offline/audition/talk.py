"""Reads the lines of a made-up chat, and writes its small talk."""

import random
import re
import tomllib
from collections.abc import Iterator
from importlib import resources
from typing import NamedTuple

from tuppence.core.chat import DAY, HOUR, MINUTE

BOT = "bot"  # how a situation names the bot, whatever its real name
SPOKEN = re.compile(r"([^:：>]+?)(?:>([^:：]+?))?[:：]\s*(\S.*)", re.DOTALL)
SKIP = re.compile(r"\.\.\. (\d{1,3}) (line|second|minute|hour|day)s?")
PACE = 15  # seconds before each line
SECONDS = {"line": PACE, "second": 1, "minute": MINUTE, "hour": HOUR, "day": DAY}
FOLDER = resources.files(__package__) / "situations"


class Line(NamedTuple):
    """One entry of a chat: a member's words, some small talk, or else a pause."""

    written: str
    seconds: int  # that it takes
    small_talk: int = 0  # lines
    who: str = ""
    to: str | None = None  # whose last message it replies to
    text: str = ""


def read_line(entry: object) -> Line:
    """Raises `ValueError` for one that cannot be read."""
    written = str(entry)
    if skip := SKIP.fullmatch(written):
        count, unit = int(skip[1]), skip[2]
        return Line(written, count * SECONDS[unit], count if unit == "line" else 0)
    if spoken := SPOKEN.fullmatch(written):
        return Line(written, PACE, 0, *spoken.groups())
    raise ValueError(f'"{written}" is not like "Ana: hello" or "... 2 hours"')


def small_talk(language: str, seed: str) -> Iterator[Line]:
    """Endless idle lines, in English if there are none in that language."""
    tables = tomllib.loads((FOLDER / "small_talk.toml").read_text("utf-8"))
    words = tables.get(language, tables["en"])
    dice = random.Random(seed)
    while True:
        who, remark, thing = (dice.choice(words[key]) for key in ("members", "remarks", "things"))
        yield read_line(f"{who}: {remark.format(thing)}")
