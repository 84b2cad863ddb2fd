"""Reads a future time as people and models write it, in English or Chinese.

It takes known pieces out of the words, one kind after another. If anything else is left, or the
pieces leave a doubt, it refuses: a reminder at the wrong time is worse than a question.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from tuppence.core.chat import DAY, HOUR, MINUTE

FORMS = 'write it like "90m", "18:30", "tomorrow 9am", "2027-03-01 09:00" or "every day 08:00"'

ONES = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
TENS = {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
CHINESE_DIGITS = str.maketrans("〇零一二两三四五六七八九", "001223456789")
SIMPLIFIED = str.maketrans("兩點後週號個時鐘禮這間", "两点后周号个时钟礼这间")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
UNITS = {
    "s|secs?|seconds?|秒钟?": 1,
    "m|mins?|minutes?|分钟?": MINUTE,
    "h|hrs?|hours?|小时|钟头": HOUR,
    "d|days?|天": DAY,
    "w|weeks?|周|星期|礼拜": 7 * DAY,
}
DAYS_AHEAD = {
    "大后天": 3,
    "(?:the )?day after tomorrow|后天": 2,
    "tomorrow|tmrw?|明天|明日|明(?=[早晚])": 1,
    "today|to(?=night)|this(?= (?:morning|afternoon|evening))|今天|今日|今(?=[早晚夜])": 0,
}
# The hour that each part of the day stands for by itself.
PARTS_OF_DAY = {
    "midnight|午夜|半夜|凌晨": 0,
    "afternoon|下午": 15,
    "noon|midday|中午": 12,
    "morning|上午|早上|早晨|早": 9,
    "evening|night|傍晚|晚上|夜里|晚|夜": 20,
}
USUAL_HOUR = 9  # for a day that is named without one
# What is said in several ways is first brought to one.
REWORDINGS = {
    r"\b([ap])\.m\.?": r"\1m",
    r"\b(?:an?|1) (hour|day|minute) and a half": r"1.5 \1",
    r"(\d+) and a half": r"\1.5",
    r"\bhalf (?:an? )?(?=hour|day|minute)": "0.5 ",
    r"\b(?:a )?quarter of an hour|(?<![点\d])1刻钟": "15m",
    r"\ban? (?=second|minute|hour|day|week)": "1 ",
    r"\bhalf past (\d+)": r"\1:30",
    r"\b(?:a )?quarter past (\d+)": r"\1:15",
    r"(\d+)个?半个?(?=小时|钟头)": r"\1.5",
    r"(?<!点)半个?(?=小时|钟头|天|分)": "0.5",
    r"(\dh)(\d\d)$": r"\1 \2m",
    r"点半": "点30",
    r"点1刻": "点15",
    r"点3刻": "点45",
    r"^pt?(?=\d)|(?<=\dd)t(?=\d)": "",  # ISO 8601: PT20M
    r"(\d)(?:st|nd|rd|th)\b": r"\1号",
}
CRON = re.compile(r"[\d*/,-]+ [\d*/,-]+ [\d*/,l-]+ [\w*/,-]+ [\w*/,#-]+", re.ASCII)
WEEKDAY = rf"\b({'|'.join(WEEKDAYS)})(?:s|nes|rs?|ur)?(?:days?)?\b"
MONTH = rf"\b(?P<month>{'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
REPEATING = re.compile(r"\b(?:hourly|daily|weekdays|weekly|monthly)\b")
FILLER = re.compile(
    r"\b(?:at|on|in|the|of|and|after|from now|later|this|about|o'?clock|time|sharp)\b"
    r"|[以之]?后|[的在于过整钟和,、+.。\s]",
    re.ASCII,
)


class UnclearTime(ValueError):
    """The words name no time, or could mean two. The message says what to write."""


def read_when(words: str, now: datetime) -> datetime | str:
    """The moment that the words name, or a cron line if they name many. `now` has the zone."""
    words = " ".join(unicodedata.normalize("NFKC", words).split())
    if CRON.fullmatch(words.lower()):
        return words
    if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", words):
        with suppress(ValueError):
            moment = datetime.fromisoformat(words)
            return moment.replace(tzinfo=moment.tzinfo or now.tzinfo)
    pieces = _Pieces(words)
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


class _Pieces:
    """The words that are not understood yet."""

    def __init__(self, words: str) -> None:
        text = words.lower().translate(SIMPLIFIED)
        text = re.sub(r"(?:周|星期|礼拜)([一二三四五六日天])", _weekday_in_english, text)
        text = re.sub("[〇零一二两三四五六七八九十]+", _chinese_number, text)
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

    def take_weekdays(self) -> list[int]:
        """Their numbers, from 0 for Monday."""
        return [WEEKDAYS.index(day[1]) for day in iter(lambda: self.take(WEEKDAY), None)]


def _weekday_in_english(found: re.Match[str]) -> str:
    return f"周 {WEEKDAYS[min('一二三四五六日天'.index(found[1]), 6)]} "


def _chinese_number(found: re.Match[str]) -> str:
    tens, ten, ones = found[0].translate(CHINESE_DIGITS).partition("十")
    return f"{tens or 1}{ones or 0}" if ten else tens


def _tens(found: re.Match[str]) -> str:
    return str(TENS[found[1]] + ONES.index(found[2] or "zero"))


def _moment(pieces: _Pieces, now: datetime) -> datetime:
    day = _day(pieces, now.date())
    times = _times_of_day(pieces, exact_only=True)
    if delay := _duration(pieces):
        times = times or _times_of_day(pieces)
        if not day and not times:
            return datetime.fromtimestamp(now.timestamp() + delay, now.tzinfo)
        if day or delay % DAY:
            raise UnclearTime(FORMS)
        day = now.date() + timedelta(seconds=delay)
    times = times or _times_of_day(pieces)
    if not day and not times:
        raise UnclearTime(FORMS)
    if day and day != now.date():
        return _combined(day, _likeliest(times), now)
    days = [day] if day else [now.date(), now.date() + timedelta(1)]
    moments = sorted(_combined(each, at, now) for each in days for at in times)
    moments = moments or [_combined(days[0], _since(USUAL_HOUR), now)]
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


def _duration(pieces: _Pieces) -> float:
    seconds = 0.0
    for unit, length in UNITS.items():
        if found := pieces.take(rf"(\d+(?:\.\d+)?) ?个?(?:{unit})(?![a-z])"):
            seconds += float(found[1]) * length
    return seconds


def _day(pieces: _Pieces, today: date) -> date | None:
    for pattern in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)[日号t]?",
        r"(?P<month>\d\d?)月(?P<day>\d\d?)[日号]?",
        rf"(?<![:\d])(?P<day>\d\d?)号? (?:of )?{MONTH}(?:,? (?P<year>\d{{4}}))?",
        rf"{MONTH} (?P<day>\d\d?)号?(?:,? (?P<year>\d{{4}}))?",
    ):
        if found := pieces.take(pattern):
            pieces.take_weekdays()
            return _date(found.groupdict(), today)
    if (ahead := pieces.take_one_of(DAYS_AHEAD)) is not None:
        return today + timedelta(ahead)
    if not (weekday := pieces.take(WEEKDAY)):
        return today + timedelta(7) if pieces.take("next week|下个?(?:周|星期|礼拜)") else None
    ahead = WEEKDAYS.index(weekday[1]) - today.weekday()
    if weeks := pieces.take("(下下)个?周|下个?周|next week"):
        return today + timedelta(ahead + (14 if weeks[1] else 7))
    is_next = pieces.take("next")
    is_this = pieces.take("this|[这本]个?")
    pieces.take("周")
    return today + timedelta(ahead % 7 or (0 if is_this and not is_next else 7))


def _date(parts: dict[str, str], today: date) -> date:
    """A date without a year is the next such day."""
    month = int(parts["month"]) if parts["month"].isdigit() else MONTHS.index(parts["month"]) + 1
    day = int(parts["day"])
    year = parts.get("year") or today.year + ((month, day) < (today.month, today.day))
    return date(int(year), month, day)


def _times_of_day(pieces: _Pieces, *, exact_only: bool = False) -> list[timedelta]:
    """The times since midnight that are meant: two for a bare "at 3", none if no time is named."""
    hour = r"(?<![\d.])(?P<hour>\d\d?)"
    half = r" ?(?P<half>[ap]m)\b"
    forms = [
        rf"{hour}[:.](?P<minute>\d\d){half}",
        rf"{hour}:(?P<minute>\d\d)(?::(?P<second>\d\d))?(?:{half})?",
        rf"{hour}{half}",
        rf"{hour}[点时](?:(?P<minute>\d\d?)分?)?",
    ]
    if not exact_only:
        forms.append(rf"(?:\bat +){hour}(?!\d)")
        forms.append(rf"{hour}(?= *(?:o'?clock|in the|night))")
    found = next(filter(None, map(pieces.take, forms)), None)
    if not found and exact_only:
        return []
    usual = pieces.take_one_of(PARTS_OF_DAY)
    if not found:
        return [] if usual is None else [_since(usual or 24)]
    parts = found.groupdict()
    hours, minutes, seconds = (int(parts.get(name) or 0) for name in ("hour", "minute", "second"))
    if minutes > 59 or seconds > 59 or _since(hours, minutes) > _since(24):
        raise UnclearTime(f"there is no such time; {FORMS}")
    readings = _hours(hours, parts.get("half"), usual, found[0])
    return [_since(reading, minutes, seconds) for reading in readings]


def _hours(hour: int, half: str | None, usual: int | None, written: str) -> list[int]:
    """An hour on the 24-hour clock, given am or pm, or the usual hour of its part of the day."""
    if hour > 12 or hour == 0:
        return [hour]
    if half:
        return [hour % 12 + (12 if half == "pm" else 0)]
    if usual is None:
        return [hour] if ":" in written or hour == 12 else [hour, hour + 12]
    if usual >= 20 and (hour == 12 or hour < 5):  # The night goes on past midnight.
        return [hour % 12 + 24]
    readings = (hour % 12, hour % 12 + 12)
    return [min(readings, key=lambda reading: abs(reading - usual))]


def _cron_line(pieces: _Pieces, now: datetime) -> str:
    if every := pieces.take(r"(\d*) ?个?(?<![a-z])(?:hourly|hours?|h\b|小时)"):
        step = int(every[1] or 1)
        if step and 24 % step == 0:
            return f"{now.minute} {'*' if step == 1 else f'{now.hour % step}-23/{step}'} * * *"
        raise UnclearTime("hours have to divide a day evenly; else use a cron line")
    if re.search(r"minute|\d ?m(?:ins?)?\b|(?<!点\d\d)(?<!点\d)分", pieces.rest):
        raise UnclearTime("a reminder may repeat at most hourly")
    days = "*"
    weekdays = ",".join(WEEKDAYS[day] for day in pieces.take_weekdays())
    if pieces.take("weekdays?|workdays?|工作日"):
        weekdays = "mon-fri"
    elif pieces.take("weekends?|周末"):
        weekdays = "sat,sun"
    elif pieces.take("month(?:ly)?|月"):
        days = day[1] if (day := pieces.take(r"(\d\d?)[日号]")) else str(now.day)
    while pieces.take("weekly|week|周|星期"):
        weekdays = weekdays or WEEKDAYS[now.weekday()]
    is_daily = pieces.take(r"daily|\bday\b|天|日")
    times = _times_of_day(pieces)
    if not (times or is_daily or weekdays or days != "*"):
        raise UnclearTime(FORMS)
    hour, minute = divmod(_likeliest(times).seconds // MINUTE, 60)
    return f"{minute} {hour} {days} * {weekdays or '*'}"
