"""Brings the many ways of writing a time to a few, and lets a reader take them piece by piece."""

import re

from tuppence.core.chat import DAY, HOUR, MINUTE

ONES = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
TENS = {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
CHINESE_DIGITS = str.maketrans("〇零一二两三四五六七八九", "001223456789")
SIMPLIFIED = str.maketrans("兩點後週號個時鐘禮這間", "两点后周号个时钟礼这间")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
UNITS = {
    "s|secs?|seconds?|秒钟?": 1,
    "m|mins?|minutes?|分钟?": MINUTE,
    "h|hrs?|hours?|小时|钟头": HOUR,
    "d|days?|天": DAY,
    "w|weeks?|周|星期|礼拜": 7 * DAY,
}
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
WEEKDAY = rf"\b({'|'.join(WEEKDAYS)})(?:s|nes|rs?|ur)?(?:days?)?\b"
# 周一, or 周一三五. In 周一三点 the 三 is an hour.
CHINESE_WEEKDAYS = re.compile(
    r"(?:周|星期|礼拜)([一二三四五六日天](?:[、,和到至]?[一二三四五六日](?![点时十:]))*)"
)
SAYINGS = {  # They hold a character that would be taken for a number.
    "一早": "早",
    "最后一天": "last day",
    "零点": "0点",
}
REWORDINGS = {
    r"\b([ap])\.m\.?": r"\1m",
    r"\ban? (?=second|minute|hour|day|week|month|year)": "1 ",
    r"(\d+) (hour|day|minute)s? and a half": r"\1.5 \2",
    r"(\d+) and a half": r"\1.5",
    r"\bhalf (?:1 )?(?=hour|day|minute)": "0.5 ",
    r"\b(?:a )?quarter of 1 hour|(?<![点\d])1刻钟": "15m",
    r"\bhalf past (\d+)": r"\1点30",
    r"\b(?:a )?quarter past (\d+)": r"\1点15",
    r"\b(\d\d?) past (\d+)": r"\2点\1",
    r"(\d+)个?半个?(?=小时|钟头)": r"\1.5",
    r"(\d+)个?(小时|钟头|分)半": r"\1.5\2",
    r"(?<!点)半个?(?=小时|钟头|天|分)": "0.5",
    r"(\dh)(\d\d)$": r"\1 \2m",
    r"点半": "点30",
    r"点1刻": "点15",
    r"点3刻": "点45",
    r"^p(\d+)m$": r"\1 months",  # ISO 8601: P1M and PT20M
    r"^pt?(?=\d)|(?<=\dd)t(?=\d)": "",
    r"(\d)(?:st|nd|rd|th)\b": r"\1号",
    r"\b12(?::00)? (noon|midnight)": r"\1",
    r"\b(?:this|(?:the )?same) time tomorrow|tomorrow (?:at )?(?:this|(?:the )?same) time": "1d",
    r"明天的?(?:这个?时[候间]|此时)": "1d",
    r"\bevery ?day|@daily|天天": "every day",
    r"(?<=[今明])儿": "天",
}


class Pieces:
    """The words that are not understood yet."""

    def __init__(self, words: str) -> None:
        text = words.lower().translate(SIMPLIFIED)
        for saying, plain in SAYINGS.items():
            text = re.sub(f"(?<![周期拜]){saying}", plain, text)
        text = CHINESE_WEEKDAYS.sub(_weekdays_in_english, text)
        text = re.sub("[〇零一二两三四五六七八九十百]+", _chinese_number, text)
        text = re.sub(rf"\b({'|'.join(TENS)})(?:[ -]({'|'.join(ONES[1:10])}))?\b", _tens, text)
        text = re.sub(rf"\b({'|'.join(ONES)})\b", lambda word: str(ONES.index(word[0])), text)
        for pattern, plain in REWORDINGS.items():
            text = re.sub(pattern, plain, text)
        self.rest = text

    def take(self, pattern: str) -> re.Match[str] | None:
        if found := re.search(pattern, self.rest, re.ASCII):
            self.rest = f"{self.rest[: found.start()]} {self.rest[found.end() :]}"
        return found

    def take_one_of(self, meanings: dict[str, int]) -> int | None:
        return next((meaning for words, meaning in meanings.items() if self.take(words)), None)

    def take_duration(self, units: dict[str, int] = UNITS) -> float:
        """The seconds in words such as "1 hour and 30 minutes", or 0."""
        seconds = 0.0
        for unit, length in units.items():
            if found := self.take(rf"(\d+(?:\.\d+)?) ?个?(?:{unit})(?![a-z])"):
                seconds += float(found[1]) * length
        return seconds

    def take_weekdays(self) -> list[int]:
        """The numbers of the named weekdays, from 0 for Monday. "Mon to Fri" gives five."""
        days: list[int] = []
        if span := self.take(rf"(?:from )?{WEEKDAY} *(?:[-–~到至]|to|through)[ 周]*{WEEKDAY}"):
            first, last = map(WEEKDAYS.index, span.groups())
            days = [(first + step) % 7 for step in range((last - first) % 7 + 1)]
        return days + [WEEKDAYS.index(day[1]) for day in iter(lambda: self.take(WEEKDAY), None)]


def _weekdays_in_english(found: re.Match[str]) -> str:
    names = dict(zip("一二三四五六日天", (*WEEKDAYS, "sun"), strict=True))
    return f"周 {' '.join(names.get(sign, sign) for sign in found[1])} "


def _chinese_number(found: re.Match[str]) -> str:
    hundreds, hundred, rest = found[0].translate(CHINESE_DIGITS).rpartition("百")
    tens, ten, ones = rest.partition("十")
    rest = f"{tens or 1}{ones or 0}" if ten else tens
    return f"{hundreds or 1}{rest:0<2}" if hundred else rest


def _tens(found: re.Match[str]) -> str:
    return str(TENS[found[1]] + ONES.index(found[2] or "zero"))
