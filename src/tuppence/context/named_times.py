"""The time that a question names, in English or Chinese: "in May 2024", "last week", "上个月"."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from tuppence.context.time_words import MONTHS, ONES, WEEKDAYS

ENGLISH_NUMBERS = ONES[1:11]
CHINESE_NUMBERS = "一 二 三 四 五 六 七 八 九 十 十一 十二".split()  # noqa: SIM905
NUMBERS = {
    "a": 1,
    "两": 2,
    "兩": 2,
    "日": 7,  # of the week
    "天": 7,
    **{name: number for number, name in enumerate(MONTHS, 1)},
    **{name: number for number, name in enumerate(WEEKDAYS, 1)},
    **{name: number for number, name in enumerate(ENGLISH_NUMBERS, 1)},
    **{name: number for number, name in enumerate(CHINESE_NUMBERS, 1)},
}
STEPS_BACK = {
    0: ("this", "today", "今", "本", "这", "這"),
    1: ("last", "yesterday", "昨", "上", "去"),
    2: ("前", "上上"),
}
UNITS = {
    "week": ("week", "周", "週", "星期", "礼拜", "禮拜"),
    "month": ("month", "月"),
    "year": ("year", "年"),
}

_MONTH = (
    r"(?P<month>january|february|march|april|may|june|july|august|september|october|november"
    r"|december|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\b"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>20\d\d)"
_WEEK = "周|週|星期|礼拜|禮拜"
_CHINESE_NUMBER = r"\d\d?|十[一二]?|[一二两兩三四五六七八九]"
# The first that fits wins, so the more exact come first.
PATTERNS = (
    rf"\b{_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?\b",
    rf"\b{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?",
    rf"\b{_MONTH} {_DAY}(?:,? {_YEAR})?",
    rf"\b{_MONTH},? (?:of )?{_YEAR}",
    rf"\b(?:in|last|during|early|late) {_MONTH}",
    rf"(?:{_YEAR}年|(?P<back>[今去前])年)?(?P<month>{_CHINESE_NUMBER})月(?:(?P<day>\d\d?)[日号號])?",
    rf"\b(?:in|during|of) {_YEAR}\b",
    rf"{_YEAR}年",
    r"\blast (?P<weekday>mon|tues|wednes|thurs|fri|satur|sun)day\b",
    rf"(?P<back>上上|[上这這本])[个個]?(?:{_WEEK})(?P<weekday>[一二三四五六日天])",
    r"\b(?P<back>this|last) (?P<unit>week|month|year|night|morning)(?:end)?\b",
    r"\b(?P<back>today|yesterday)\b",
    rf"\b(?P<ago>\d\d?|a|{'|'.join(ENGLISH_NUMBERS)}) (?P<unit>day|week|month|year)s? ago\b",
    rf"(?P<ago>{_CHINESE_NUMBER})[个個]?(?P<unit>天|{_WEEK}|月|年)[以之]?前",
    rf"(?P<back>上上|[上这這本])[个個]?(?P<unit>{_WEEK}|月)",
    r"(?<![之以目当當])(?P<back>[今昨前去])(?P<unit>[天晚年])",
)


class NamedTime(NamedTuple):
    words: str  # as the question has them, in lower case
    since: int
    until: int  # exclusive


def named_time(question: str, now: datetime) -> NamedTime | None:
    """The time that a question names, if any. `now` is in the chat's zone.

    A date without a year is the latest that has been.
    """
    for pattern in PATTERNS:
        if found := re.search(pattern, question.lower(), re.ASCII):
            try:
                days = _days(found.groupdict(), now.date())
            except ValueError:  # There is no such day.
                continue
            since, until = (datetime.combine(day, time(), now.tzinfo).timestamp() for day in days)
            return NamedTime(found[0], int(since), int(until))
    return None


def _days(parts: dict[str, str], today: date) -> tuple[date, date]:
    """The first day, and the one after the last."""
    back = next((steps for steps, words in STEPS_BACK.items() if parts.get("back") in words), None)
    year = int(parts["year"]) if parts.get("year") else None
    if parts.get("month"):
        month = _number(parts["month"][:3])
        day = int(parts.get("day") or 1)
        if back is None:
            back = int((month, day) > (today.month, today.day))
        named = date(year or today.year - back, month, day)
        return _span("day" if parts.get("day") else "month", named, 0)
    if year:
        return _span("year", date(year, 1, 1), 0)
    if parts.get("weekday"):
        days_ago = today.isoweekday() - _number(parts["weekday"][:3])
        return _span("day", today, (days_ago % 7 or 7) if back is None else days_ago + 7 * back)
    unit = next((unit for unit, words in UNITS.items() if parts.get("unit") in words), "day")
    return _span(unit, today, _number(parts["ago"]) if back is None else back)


def _span(unit: str, day: date, back: int) -> tuple[date, date]:
    """The day, week, month or year so many before the one that holds `day`."""
    return _start(unit, day, back), _start(unit, day, back - 1)


def _start(unit: str, day: date, back: int) -> date:
    if unit == "year":
        return date(day.year - back, 1, 1)
    if unit == "month":
        year, month = divmod(day.year * 12 + day.month - 1 - back, 12)
        return date(year, month + 1, 1)
    return day - timedelta(day.weekday() + 7 * back if unit == "week" else back)


def _number(word: str) -> int:
    return NUMBERS.get(word) or int(word)
