"""Reads a period of the past as members and models write it: "7d", "last Tuesday", "A..B"."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tuppence.archive.searching import search
from tuppence.archive.searching.search import END_OF_TIME
from tuppence.context.named_times import named_time
from tuppence.context.time_words import UNITS, Pieces
from tuppence.core.chat import DAY

LONGEST = 80  # characters
PAST_UNITS = {"months?|mo|月": 31 * DAY, "years?|y|年": 366 * DAY, **UNITS}
RECENT = re.compile(r"^(?:(?:in|for|over) )?(?:the )?(?:last|past|最近|过去|過去|近|这|這)? ?")
SINCE = re.compile(r"(?:since|from|从|從|自) ?(.+?)(?:以来|以來|起|开始|開始)?|(.+)(?:以来|以來)")
THROUGH = re.compile(r" ?(?:\.\.+|到|至|~) ?| (?:to|until|through|-|–) |/(?=\d{4}-)")


class Period(NamedTuple):
    since: int
    until: int = END_OF_TIME  # exclusive


def read_period(words: str, now: datetime) -> Period | None:
    """The period that the words name, or None if they name none. `now` has the chat's zone."""
    if len(words) > LONGEST:
        return None
    words = " ".join(unicodedata.normalize("NFKC", words).lower().split()).strip("\"'?!。")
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
    pieces = Pieces(words)
    weekdays = pieces.take_weekdays()
    if len(weekdays) == 1 and pieces.rest.strip() in ("", "on", "this", "周"):
        words = f"{now - timedelta((now.weekday() - weekdays[0]) % 7):%Y-%m-%d}"
    # "3月" is March, and "last week" the one before this. A bare "March" needs its "in".
    if named := named_time(f"in {words}", now):
        return Period(named.since, named.until)
    if length := _length(RECENT.sub("", words)):
        return Period(max(0, int(now.timestamp() - length)))
    return None


def _length(words: str) -> float:
    """The seconds in "3 days", "1d12h" or a bare "week", or 0."""
    pieces = Pieces(words)
    if not re.search(r"\d", pieces.rest):
        pieces.rest = f"1{pieces.rest}"
    seconds = pieces.take_duration(PAST_UNITS)
    return 0 if pieces.rest.strip() else seconds
