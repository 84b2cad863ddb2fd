"""Reads a period of the past as members and models write it: "7d", "last Tuesday", "A..B"."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tuppence.archive.keys import END_OF_TIME
from tuppence.archive.searching import search
from tuppence.context.named_times import WEEK, named_time
from tuppence.context.times import UNITS, WEEKDAY, plain, read_duration
from tuppence.core.chat import DAY

LONGEST = 80  # characters
PAST_UNITS = UNITS | {"months?|mo|月": 31 * DAY, "years?|y|年": 366 * DAY}
RECENT = re.compile(r"^(?:(?:in|for|over) )?(?:the )?(?:last|past|最近|过去|過去|近|这|這)? ?")
SINCE = re.compile(r"(?:since|from|从|從|自) ?(.+?)(?:以来|以來|起|开始|開始)?|(.+)(?:以来|以來)")
THROUGH = re.compile(r" ?(?:\.\.+|到|至|~) ?| (?:to|until|through|-|–) |/(?=\d{4}-)")
BARE_WEEKDAY = re.compile(rf"(?:on |this )?({WEEKDAY})|(?:{WEEK}).")


class Period(NamedTuple):
    since: int
    until: int = END_OF_TIME  # exclusive


def read_period(words: str, now: datetime) -> Period | None:
    """The period that the words name, or None if they name none. `now` has the chat's zone."""
    if len(words) > LONGEST:
        return None
    words = plain(words).strip("\"'?!。")
    since = SINCE.fullmatch(words)
    start, *ends = THROUGH.split(since[1] or since[2] if since else words, maxsplit=1)
    if not (first := _one_period(start, now)):
        return None
    if not ends:
        return Period(first.since) if since or ":" in start else first
    last = Period(0) if ends[0] in ("", "now", "现在", "今") else _one_period(ends[0], now)
    return Period(first.since, last.until) if last and first.since < last.until else None


def _one_period(words: str, now: datetime) -> Period | None:
    if re.fullmatch(r"\d?\d:\d\d", words):
        day = now - timedelta(days=words.zfill(5) > f"{now:%H:%M}")
        words = f"{day:%Y-%m-%d} {words:0>5}"
    if re.match(r"\d{4}-\d\d-", words):
        try:
            return Period(*search.period(words.upper(), words.upper(), now.tzinfo or UTC))
        except search.BadQuery:
            return None
    if BARE_WEEKDAY.fullmatch(words):  # Seen from tomorrow, the last Thursday may be today.
        words, now = f"last {words.split()[-1]}", now + timedelta(1)
    # "3月" is March, and "last week" the one before this. A bare "March" needs its "in".
    if named := named_time(f"in {words}", now):
        return Period(named.since, named.until)
    words = RECENT.sub("", words)
    length = read_duration(words, PAST_UNITS) or read_duration(f"a {words}", PAST_UNITS)
    return Period(max(0, int(now.timestamp() - length))) if length else None
