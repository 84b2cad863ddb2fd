"""The time that a question names, in English or Chinese: "in May 2024", "last week", "上个月"."""

import re
from datetime import date, datetime, time
from typing import NamedTuple

from dateutil.relativedelta import MO, relativedelta

from tuppence.context.times import COUNTS, WEEKDAY, WEEKDAYS

MONTHS = (  # noqa: SIM905
    "january february march april may june july august september october november december"
).split()
NUMBERS = COUNTS | {"日": 7, "天": 7}  # The last two are Sunday.
NUMBERS |= {
    name[:3]: number for names in (MONTHS, WEEKDAYS) for number, name in enumerate(names, 1)
}
STEPS_BACK = ("this|today|今|本|这|這", "last|yesterday|昨|上|去", "前|上上")
WEEK = "周|週|星期|礼拜|禮拜"
# By its names: how to reach the first day of such a span, and its length.
UNITS = {
    f"week|{WEEK}": (relativedelta(weekday=MO(-1)), relativedelta(weeks=1)),
    "month|月": (relativedelta(day=1), relativedelta(months=1)),
    "year|年": (relativedelta(yearday=1), relativedelta(years=1)),
    ".*": (relativedelta(), relativedelta(days=1)),
}

MONTH = rf"(?P<month>{'|'.join(f'{name}|{name[:3]}' for name in MONTHS)}|sept)\b"
DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
COUNT = rf"\d\d?|{'|'.join(COUNTS)}"
YEAR = r"(?P<year>20\d\d)"
# The first that fits wins, so the more exact come first.
PATTERNS = (
    rf"\b{YEAR}-(?P<month>\d\d)(?:-{DAY}|\b)",
    rf"\b{DAY} (?:of )?{MONTH}(?:,? {YEAR})?",
    rf"\b{MONTH} {DAY}(?:,? {YEAR})?",
    rf"\b{MONTH},? (?:of )?{YEAR}",
    rf"\b(?:in|last|during|early|late) {MONTH}",
    rf"(?:{YEAR}年|(?P<back>[今去前])年)?(?P<month>{COUNT})月(?:(?P<day>\d\d?)[日号號])?",
    rf"(?:\b(?:in|during|of) |(?=\d+年)){YEAR}(?:年|\b)",
    rf"\blast {WEEKDAY}",
    rf"(?:last |(?P<back>上上|[上这這本])[个個]?)(?:{WEEK})(?P<weekday>[一二三四五六日天])",
    r"\b(?P<back>this|last) (?P<unit>week|month|year|night|morning)(?:end)?\b",
    r"\b(?P<back>today|yesterday)\b",
    rf"\b(?P<ago>{COUNT}) (?P<unit>day|week|month|year)s? ago\b",
    rf"(?P<ago>{COUNT})[个個]?(?P<unit>天|{WEEK}|月|年)[以之]?前",
    rf"(?P<back>上上|[上这這本])[个個]?(?P<unit>{WEEK}|月)",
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
                days = _days(
                    {name: part for name, part in found.groupdict().items() if part}, now.date()
                )
            except ValueError:  # There is no such day.
                continue
            since, until = (
                int(datetime.combine(day, time(), now.tzinfo).timestamp()) for day in days
            )
            return NamedTime(found[0], since, until)
    return None


def _days(parts: dict[str, str], today: date) -> list[date]:
    """The first day, and the one after the last."""
    back = next(
        (steps for steps, words in enumerate(STEPS_BACK) if parts.get("back") in words.split("|")),
        None,
    )
    if "month" in parts:
        month, day = _number(parts["month"][:3]), int(parts.get("day", 1))
        if back is None:
            back = (month, day) > (today.month, today.day)
        named = date(int(parts.get("year", today.year - back)), month, day)
        return _span("day" if "day" in parts else "month", named, 0)
    if "year" in parts:
        return _span("year", date(int(parts["year"]), 1, 1), 0)
    if "weekday" in parts:
        days_ago = today.isoweekday() - _number(parts["weekday"])
        return _span("day", today, (days_ago % 7 or 7) if back is None else days_ago + 7 * back)
    return _span(parts.get("unit", "day"), today, _number(parts["ago"]) if back is None else back)


def _span(unit: str, day: date, back: int) -> list[date]:
    """The day, week, month or year so many before the one that holds `day`."""
    start, length = next(UNITS[names] for names in UNITS if re.fullmatch(names, unit))
    return [day + start - length * steps for steps in (back, back - 1)]


def _number(word: str) -> int:
    return int(NUMBERS.get(word, word))
