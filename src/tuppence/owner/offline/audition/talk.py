"""Reads the lines of a made-up chat, and writes out its small talk."""

import random
import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import resources
from itertools import cycle, islice, product
from typing import Any, NamedTuple

from tuppence.core.chat import DAY, HOUR, MINUTE

BOT = "bot"  # how a situation names the bot, whatever its real name
SPOKEN = re.compile(r"(?P<who>[^:：>]+?)(?:>(?P<to>[^:：]+?))?[:：]\s*(?P<text>\S.*)", re.DOTALL)
SKIP = re.compile(r"\.\.\. (?P<count>\d{1,3}) (?P<unit>line|minute|hour|day)s?")
UNITS = {"minute": MINUTE, "hour": HOUR, "day": DAY}
EARLIER_GAP = 40  # seconds before a line, like the next
NEW_GAP = 5


class Line(NamedTuple):
    who: str  # "Ana#2" is a second account with the name Ana
    text: str
    reply_to: int | None  # the line's number, counted from 1
    age: int  # seconds before the last line
    is_new: bool

    @property
    def shown_name(self) -> str:
        return self.who.partition("#")[0]


def lines_of(earlier: Sequence[str], new: Sequence[str], language: str, seed: str) -> list[Line]:
    """The chat that these entries describe. Raises `ValueError` for one that cannot be read."""
    small_talk = _small_talk(language, random.Random(seed))
    lines: list[Line] = []
    last_by: dict[str, int] = {}
    now = 0
    for entries, is_new, gap in ((earlier, False, EARLIER_GAP), (new, True, NEW_GAP)):
        for entry in entries:
            skip = SKIP.fullmatch(entry)
            if skip and skip["unit"] != "line":
                now += int(skip["count"]) * UNITS[skip["unit"]]
                continue
            for text in islice(small_talk, int(skip["count"])) if skip else [entry]:
                if not (spoken := SPOKEN.fullmatch(text)):
                    raise ValueError(f'has the line "{text}", which is not like "Ana: hello"')
                if spoken["to"] and spoken["to"] not in last_by:
                    raise ValueError(f"has a reply to {spoken['to']}, who has not spoken yet")
                now += gap
                parent = last_by.get(spoken["to"])
                lines.append(Line(spoken["who"], spoken["text"], parent, now, is_new))
                last_by[spoken["who"]] = len(lines)
    return [line._replace(age=lines[-1].age - line.age) for line in lines]


def _small_talk(language: str, dice: random.Random) -> Iterator[str]:
    """Endless idle lines. As in a real chat, a speaker often says several in a row."""
    words = _small_talk_words()[language]
    remarks = [form.format(thing) for form, thing in product(words["remarks"], words["things"])]
    dice.shuffle(remarks)
    who = dice.choice(words["members"])
    for remark in cycle(remarks):
        if dice.random() < 0.7:
            who = dice.choice(words["members"])
        yield f"{who}: {remark}"


@cache
def _small_talk_words() -> dict[str, Any]:
    file = resources.files(__package__).joinpath("situations", "small_talk.toml")
    return tomllib.loads(file.read_text("utf-8"))
