"""Reads a future time as people and models write it, in English or Chinese.

It takes known pieces out of the words, one kind after another. If anything else is left, or the
pieces leave a doubt, it refuses: a reminder at the wrong time is worse than a question.
"""

import re
import unicodedata
from calendar import monthrange
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from tuppence.context.time_words import MONTHS, WEEKDAY, WEEKDAYS, Pieces
from tuppence.core.chat import DAY, MINUTE

FORMS = 'write it like "90m", "18:30", "tomorrow 9am", "2027-03-01 09:00" or "every day 08:00"'

LONGEST = 200  # characters
DAYS_AHEAD = {
    "大后天": 3,
    "(?:the )?day after tomorrow|后天": 2,
    "tomorrow|tmrw?|明天|明日|明(?=[早晚晨])": 1,
    "today|to(?=night)|this(?= (?:morning|afternoon|evening))|今天|今日|今(?=[早晚夜])": 0,
}
# The hour that each part of the day stands for by itself.
MIDNIGHT = 24
NIGHT = 20
SMALL_HOURS = 3
PARTS_OF_DAY = {
    "midnight|午夜|半夜": MIDNIGHT,
    "evening|night|傍晚|晚上|深夜|夜里|晚|夜": NIGHT,
    "凌晨": SMALL_HOURS,
    "afternoon|下午": 15,
    "noon|midday|中午": 12,
    "morning|上午|早上|早晨|清晨|早|晨": 9,
}
USUAL_HOUR = 9  # for a day that is named without one
CRON = re.compile(r"[\d*/,-]+ [\d*/,-]+ [\d*/,l-]+ [\w*/,-]+ [\w*/,#-]+", re.ASCII)
MONTH = rf"\b(?P<month>{'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
REPEATING = re.compile(
    r"\b(?:(?:hour|dai|week|month|year)ly"
    r"|(?:week|mon|tues|wednes|thurs|fri|satur|sun)days|weekends)\b"
)
FILLER = re.compile(
    r"\b(?:at|on|in|the|of|and|after|from now|later|this|about|o'?clock|time|sharp)\b"
    r"|[以之]?后|[的在于过整钟和,、+.。()\s]",
    re.ASCII,
)


class UnclearTime(ValueError):
    """The words name no time, or could mean two. The message says what to write."""


def read_when(words: str, now: datetime) -> datetime | str:
    """The moment that the words name, or a cron line if they name many. `now` has the zone."""
    words = " ".join(unicodedata.normalize("NFKC", words).split())
    if len(words) > LONGEST:
        raise UnclearTime(FORMS)
    words = re.sub("(?i)^cron:? ", "", words)
    if CRON.fullmatch(words.lower()):
        return words
    if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", words):
        with suppress(ValueError):
            moment = datetime.fromisoformat(re.sub(" ?(?:UTC|GMT)$", "Z", words))
            return moment.replace(tzinfo=moment.tzinfo or now.tzinfo)
    pieces = Pieces(words)
    try:
        repeats = pieces.take(r"\b(?:every|each)\b|每个?隔?") or REPEATING.search(pieces.rest)
        when = _cron_line(pieces, now) if repeats else _moment(pieces, now)
    except UnclearTime:
        raise
    except (ValueError, OverflowError):
        raise UnclearTime(f"there is no such time; {FORMS}") from None
    if FILLER.sub("", pieces.rest):
        raise UnclearTime(FORMS)
    return when


def _moment(pieces: Pieces, now: datetime) -> datetime:
    today = now.date()
    if re.search(r"\bin \d+:", pieces.rest):  # A delay, but of hours or of minutes?
        raise UnclearTime(FORMS)
    days = _days(pieces, today)
    times = _times_of_day(pieces, exact_only=True)
    if delay := pieces.take_duration():
        times = times or _times_of_day(pieces)
        if not days and not times:
            return datetime.fromtimestamp(now.timestamp() + delay, now.tzinfo)
        if days or delay % DAY:
            raise UnclearTime(FORMS)
        days = [today + timedelta(seconds=delay)]
    times = times or _times_of_day(pieces, has_day=bool(days))
    if not days and not times:
        raise UnclearTime(FORMS)
    if days and days[0] != today:
        return _combined(days[0], _likeliest(times), now)
    # Just after midnight, "tonight at 2" belongs to yesterday's night.
    near = [today - timedelta(1), today] + ([] if days else [today + timedelta(1)])
    times = times or [_since(USUAL_HOUR)]
    moments = sorted(_combined(day, at, now) for day in near for at in times)
    if len(days) > 1 and moments[-1] <= now:
        return _combined(days[1], _likeliest(times), now)
    return next((moment for moment in moments if moment > now), moments[-1])


def _combined(day: date, since_midnight: timedelta, now: datetime) -> datetime:
    return datetime.combine(day, time(), now.tzinfo) + since_midnight


def _since(hour: int, minute: int = 0, second: int = 0) -> timedelta:
    return timedelta(hours=hour, minutes=minute, seconds=second)


def _likeliest(times: list[timedelta]) -> timedelta:
    """One time of day. A bare 7 to 11 is in the morning, and a bare 1 to 6 could be either."""
    if len(times) > 1 and times[0] < _since(7):
        raise UnclearTime("say am or pm, or use the 24-hour clock")
    return times[0] if times else _since(USUAL_HOUR)


def _days(pieces: Pieces, today: date) -> list[date]:
    """The day that is named, if any. Today's weekday gives two: today, and a week on."""
    if day := _named_date(pieces, today):
        if any(weekday != day.weekday() for weekday in pieces.take_weekdays()):
            raise UnclearTime(f"{day} is a {day:%A}")
        pieces.take("周")
        return [day]
    if not (weekday := pieces.take(WEEKDAY)):
        return [today + timedelta(7)] if pieces.take("next week|下个?(?:周|星期|礼拜)") else []
    ahead = WEEKDAYS.index(weekday[1]) - today.weekday()
    if weeks := pieces.take("(下下)个?周|下个?周|next week"):
        return [today + timedelta(ahead + (14 if weeks[1] else 7))]
    is_next = pieces.take("next")
    is_this = pieces.take("this|[这本]个?")
    pieces.take("周")
    if ahead or is_next:
        return [today + timedelta(ahead % 7 or 7)]
    return [today] if is_this else [today, today + timedelta(7)]


def _named_date(pieces: Pieces, today: date) -> date | None:
    """A day that is named by anything but its weekday."""
    if found := _take_date(pieces):
        return _date(found.groupdict(), today)
    if (ahead := pieces.take_one_of(DAYS_AHEAD)) is not None:
        return today + timedelta(ahead)
    months = 1 if pieces.take("next month|下个?月") else 0
    if found := pieces.take(r"(?<![\d.])(\d+) ?(?:months?\b|个月|(years?\b|年))"):
        months += int(found[1]) * (12 if found[2] else 1)
    if found := pieces.take(r"(?:[这本]个?月)?(?<!\d)(\d\d?)号"):
        day = int(found[1])
        return _months_later(today, months or int(day < today.day)).replace(day=day)
    return _months_later(today, months) if months else None


def _take_date(pieces: Pieces) -> re.Match[str] | None:
    forms = (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)[日号t]?",
        r"(?P<month>\d\d?)月(?P<day>\d\d?)[日号]?",
        rf"(?<![:\d])(?<!at )(?P<day>\d\d?)号? (?:of )?{MONTH}(?:,? (?P<year>\d{{4}}))?",
        rf"{MONTH} (?P<day>\d\d?)(?!\d)号?(?:,? (?P<year>\d{{4}}))?",
    )
    return next(filter(None, map(pieces.take, forms)), None)


def _date(parts: dict[str, str], today: date) -> date:
    """The date with these parts. Without a year it is the next such day."""
    month = int(parts["month"]) if parts["month"].isdigit() else MONTHS.index(parts["month"]) + 1
    day = int(parts["day"])
    year = parts.get("year") or today.year + ((month, day) < (today.month, today.day))
    return date(int(year), month, day)


def _months_later(day: date, months: int) -> date:
    """The same day of that month, or its last if it is shorter."""
    years, month = divmod(day.month - 1 + months, 12)
    first = date(day.year + years, month + 1, 1)
    return first.replace(day=min(day.day, monthrange(first.year, first.month)[1]))


def _times_of_day(
    pieces: Pieces, *, exact_only: bool = False, has_day: bool = False
) -> list[timedelta]:
    """The times since midnight that are meant: two for a bare "at 3", none if no time is named.

    `exact_only` leaves a number that could be part of a delay. With `has_day`, any is an hour.
    """
    hour = r"(?<![\d.])(?P<hour>\d\d?)"
    half = r" ?(?P<half>[ap]m)\b"
    forms = [
        rf"{hour}[:.](?P<minute>\d\d){half}",
        rf"{hour}:(?P<minute>\d\d)(?::(?P<second>\d\d))?(?:{half})?",
        rf"{hour}[点时](?:(?P<minute>\d\d?)分?)?(?:{half})?",
        rf"{hour}{half}",
    ]
    if not exact_only:
        forms.append(rf"(?:\bat +){hour}(?!\d)")
        forms.append(rf"{hour}(?= *(?:o'?clock|in the|night))")
        if has_day:
            forms.append(rf"(?<![-/:]){hour}(?= *(?:$|morning|afternoon|evening))")
    found = next(filter(None, map(pieces.take, forms)), None)
    if not found and exact_only:
        return []
    usual = pieces.take_one_of(PARTS_OF_DAY)
    if usual in (MIDNIGHT, NIGHT):
        pieces.take("night|晚上?|凌晨")  # It is often said twice: "midnight tonight".
    if not found:
        return [] if usual is None else [_since(usual)]
    parts = found.groupdict()
    hours, minutes, seconds = (int(parts.get(name) or 0) for name in ("hour", "minute", "second"))
    if minutes > 59 or seconds > 59 or _since(hours, minutes) > _since(24):
        raise UnclearTime(f"there is no such time; {FORMS}")
    readings = _hours(hours, parts.get("half"), usual, found[0])
    return [_since(reading, minutes, seconds) for reading in readings]


def _hours(hour: int, half: str | None, usual: int | None, written: str) -> list[int]:
    """An hour on the 24-hour clock, given am or pm, or the usual hour of its part of the day."""
    if half and hour <= 12:
        hour = hour % 12 + (12 if half == "pm" else 0)
    is_night = usual in (MIDNIGHT, NIGHT)
    if is_night and (hour < 5 or hour == 12):  # The night goes on past midnight.
        return [hour % 12 + 24]
    if half or hour > 12 or hour == 0:
        return [hour]
    if usual is None:
        # Nobody means "3:30" for the night unless they write 03:30.
        is_24_hour = ":" in written and (written.startswith("0") or hour >= 7)
        return [hour] if is_24_hour else [hour, hour + 12]
    readings = (hour % 12, hour % 12 + 12)
    return [min(readings, key=lambda reading: abs(reading - usual))]


def _cron_line(pieces: Pieces, now: datetime) -> str:
    if every := pieces.take(r"(\d*) ?个?(?<![a-z])(?:hourly|hours?|h\b|小时)"):
        step = int(every[1] or 1)
        if not step or 24 % step:
            raise UnclearTime("hours have to divide a day evenly; else use a cron line")
        minute = 0 if pieces.take("on the hour|整点") else now.minute
        return f"{minute} {'*' if step == 1 else f'{now.hour % step}-23/{step}'} * * *"
    if re.search(r"minute|\d ?m(?:ins?)?\b|(?<![点时]\d\d)(?<![点时]\d)分", pieces.rest):
        raise UnclearTime("a reminder may repeat at most hourly")
    if re.match(r" *\d+ ?个?(?:day|week|month|year|[天周星月年])", pieces.rest):
        raise UnclearTime("it can repeat every day, week, month or year, but not every few")
    days = _days_of_the_year(pieces, now.date())
    weekdays = _repeating_weekdays(pieces, now.date())
    is_daily = pieces.take(r"daily|\bday\b|天|日")
    times = _times_of_day(pieces, has_day=bool(days or weekdays or is_daily))
    at = _likeliest(times)
    if not (times or is_daily or weekdays or days) or (days and (weekdays or at.days)):
        raise UnclearTime(FORMS)
    # Friday's midnight is on Saturday.
    names = ",".join(WEEKDAYS[(day + at.days) % 7] for day in weekdays)
    names = names.replace("mon,tue,wed,thu,fri", "mon-fri")
    hour, minute = divmod(at.seconds // MINUTE, 60)
    return f"{minute} {hour} {days or '* *'} {names or '*'}"


def _days_of_the_year(pieces: Pieces, today: date) -> str:
    """A cron line's day and month, for what repeats monthly or yearly."""
    if pieces.take("year(?:ly)?|年"):
        day = _date(found.groupdict(), today) if (found := _take_date(pieces)) else today
        return f"{day.day} {day.month}"
    if not pieces.take("month(?:ly)?|月"):
        return ""
    if pieces.take("last day|底|31[日号]"):
        return "L *"
    named = pieces.take(r"(\d\d?)[日号]")
    return f"{named[1] if named else today.day} *"


def _repeating_weekdays(pieces: Pieces, today: date) -> list[int]:
    weekdays = pieces.take_weekdays()
    if pieces.take("weekdays?|workdays?|工作日"):
        weekdays += range(5)
    if pieces.take("weekends?|周末"):
        weekdays += [5, 6]
    while pieces.take("weekly|week|周|星期"):
        weekdays = weekdays or [today.weekday()]
    return weekdays
