"""Reads a length of time or a coming moment, in the few plain forms that a model is told to write.

Anything else is refused, and the model writes it again: that is better than a wrong time.
"""

import re
import unicodedata
from datetime import datetime, time, timedelta

from dateutil.parser import parse

from tuppence.core.chat import DAY, HOUR, MINUTE

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
WEEKDAY = rf"(?P<weekday>{'|'.join(WEEKDAYS)})(?:s|nes|rs?|ur)?(?:day)?\b"
ENGLISH = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
CHINESE = [
    tens + ones for tens in ("", "十", "二十", "三十") for ones in ("", *"一二三四五六七八九")
]
COUNTS = {
    name: number for names in (ENGLISH, CHINESE[1:]) for number, name in enumerate(names, 1)
} | {"a": 1, "an": 1, "两": 2, "兩": 2}
AMOUNTS = COUNTS | {"half an": 0.5, "半": 0.5}
AMOUNT = rf"\d+(?:\.\d+)?|{'|'.join(AMOUNTS)}"
UNITS = {
    "s|secs?|seconds?|秒": 1,
    "m|mins?|minutes?|分[钟鐘]?": MINUTE,
    "h|hrs?|hours?|小[时時]": HOUR,
    "d|days?|天": DAY,
    "w|weeks?|[周週]|星期": 7 * DAY,
}
# "In" or "later", and the letters of ISO 8601's PT20M and P1DT2H. Its P1M, a month, stays unread.
AROUND_A_DELAY = re.compile(r"^(?:in |\+|pt|p(?=\d+[dw]))|(?<=\dd)t| and\b|[以之]?[后後]$")
DAYS_AHEAD = {"today": 0, "今天": 0, "tomorrow": 1, "明天": 1, "后天": 2}
# A bare 4:30 could be morning or afternoon, so an early hour needs its zero.
CLOCK = r"\d\d?(?::\d\d)? ?[ap]m|(?:\d\d|[7-9]):[\d:.]+(?:z|[+-][\d:]+)?"
MOMENT = re.compile(rf"(?:{WEEKDAY},? )?(?:\d{{4}}-\d\d-\d\d[, t]+)?(?:at )?(?:{CLOCK})")


class UnclearTime(ValueError):
    """The words name no time that can be kept. The message says why."""


def plain(words: str) -> str:
    """In lower case, with single spaces and no full-width signs."""
    return " ".join(unicodedata.normalize("NFKC", words).lower().split())


def read_duration(words: str, units: dict[str, int] = UNITS) -> float:
    """The seconds in "1h30m", "in 2 hours", "30分钟" or "PT20M". 0 if it is no length of time."""
    rest = AROUND_A_DELAY.sub("", plain(words[:100]))
    seconds = 0.0
    for unit, length in reversed(units.items()):
        if found := re.match(rf" ?({AMOUNT}) ?[个個]?(?:{unit})(?![a-z])", rest):
            seconds += (AMOUNTS.get(found[1]) or float(found[1])) * length
            rest = rest[found.end() :]
    return 0 if rest else seconds


def read_moment(words: str, now: datetime) -> datetime:
    """Reads "2027-03-01 09:00", "tomorrow 9am", "Fri 18:30" or "18:30". Raises `ValueError`.

    `now` has the chat's zone. So has the result, unless the words give an offset.
    """
    words = plain(words)
    for name, days in DAYS_AHEAD.items():
        words = words.replace(name, f"{now.date() + timedelta(days)} ")
    if not (found := MOMENT.fullmatch(words)):
        raise UnclearTime("that is no date with a time of day")
    midnight = datetime.combine(now, time(), now.tzinfo)
    at = parse(words, default=midnight)
    if at <= now:
        at = parse(words, default=midnight + timedelta(1))
    if found["weekday"] not in (None, WEEKDAYS[at.weekday()]):
        raise UnclearTime(f"{at:%F is a %A}")
    return at
