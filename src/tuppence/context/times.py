"""Reads a length of time or a coming moment, in the few plain forms that a model is told to write.

Anything else is refused, and the model writes it again: that is better than a wrong time.
"""

import re
import unicodedata
from datetime import date, datetime, time, timedelta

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
MOMENT = re.compile(
    rf"(?:(?P<day>{'|'.join(DAYS_AHEAD)})|{WEEKDAY})?,? ?"
    r"(?P<date>\d{4}-\d\d-\d\d)?(?: ?at |[ t])?"
    r"(?:(?P<hour>1[0-2]|0?[1-9])(?::(?P<minute>[0-5]\d))? ?(?P<half>[ap])m"
    r"|(?P<time>(?:\d\d|[7-9]):[\d:.]+(?:z|[+-][\d:]+)?))"
)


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

    `now` is the local time, without a zone. So is the result, unless the words give an offset.
    """
    if not (found := MOMENT.fullmatch(plain(words))):
        raise UnclearTime("that is no date with a time of day")
    if found["half"]:
        hour = int(found["hour"]) % 12 + (12 if found["half"] == "p" else 0)
        at = time(hour, int(found["minute"] or 0))
    else:
        at = time.fromisoformat(found["time"].upper().zfill(5))
    if found["date"]:
        day = date.fromisoformat(found["date"])
        if found["weekday"] not in (None, WEEKDAYS[day.weekday()]):
            raise UnclearTime(f"{day} is a {day:%A}")
    elif found["day"]:
        day = now.date() + timedelta(DAYS_AHEAD[found["day"]])
    else:
        day = now.date() + timedelta(at.replace(tzinfo=None) <= now.time())
        while found["weekday"] not in (None, WEEKDAYS[day.weekday()]):
            day += timedelta(1)
    return datetime.combine(day, at)
