"""Rules that repeat, written as a cron line or an RRULE. dateutil works out their times.

A rule's times are local and have no zone, so it follows whichever zone its chat has.
"""

import re
from calendar import monthrange
from collections.abc import Iterable, Iterator
from datetime import MAXYEAR, UTC, datetime, time, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from dateutil.rrule import rrulestr

from tuppence.context.times import UnclearTime

Rule = dict[str, str]
"""The parts of an RRULE, and its DTSTART, by their names."""

LONG = ("MONTHLY", "YEARLY")
FREQUENCIES = ("HOURLY", "DAILY", "WEEKLY", *LONG)
DAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
PLACES = ("1", "2", "3", "4", "5", "-2", "-1")  # of a day in its month; -1 is the last
# The parts that members can be told in words, with the values that each may have.
PARTS: dict[str, Iterable[object]] = {
    "FREQ": FREQUENCIES,
    "INTERVAL": range(1, 1000),
    "COUNT": range(1, 1000),
    "WKST": DAYS,
    "BYMONTH": range(1, 13),
    "BYMONTHDAY": [*range(-31, 0), *range(1, 32)],
    "BYDAY": [place + day for place in ("", *PLACES) for day in DAYS],
    "BYSETPOS": PLACES,
    "BYHOUR": range(24),
    "BYMINUTE": range(60),
    "BYSECOND": [0],
}
LOOKS_LIKE_A_RULE = re.compile(r"(?i)FREQ=|^[\d*/,-]+ [\d*/,-]+( \S+){3}$")
STAMP = "%Y%m%dT%H%M%S"
USUAL_TIME = time(9)  # for a rule that names none
FURTHEST = timedelta(10 * 365)


def checked_rule(words: str, now: datetime) -> str:
    """A new rule as it is to be stored. Raises `ValueError`. `now` has the chat's zone."""
    rule = read_rule(words, now)
    start = datetime.fromisoformat(rule["DTSTART"])
    if "," in rule["BYMINUTE"]:
        raise UnclearTime("a reminder may repeat at most hourly")
    has_place = "BYSETPOS" in rule or re.search(r"\d", rule.get("BYDAY", ""))
    if has_place and rule["FREQ"] not in LONG:
        raise UnclearTime("BYSETPOS and a numbered BYDAY need FREQ=MONTHLY")
    if abs(start - now.replace(tzinfo=None)) > FURTHEST or not _ever_falls_due(rule, start):
        raise UnclearTime("that rule never falls due, or starts too far from now")
    if re.search("(?i)BYDAY|BYMONTH", words) and "DTSTART" not in words.upper():
        # "Every other Friday" begins on the coming Friday, also if that lies in next week.
        rule["DTSTART"] = f"{next(_times(rule | {'INTERVAL': '1'}, start), start):{STAMP}}"
    return _written(rule)


def coming_times(stored: str, now: float, zone: ZoneInfo) -> Iterator[float]:
    """The times after `now` that a stored rule names."""
    # From a day before: a time that the clocks skip falls due after they have moved.
    since = datetime.fromtimestamp(now, zone) - timedelta(1)
    times: Iterator[datetime]
    try:
        rule = read_rule(stored, since)
        start = datetime.fromisoformat(rule["DTSTART"])
        if rule["INTERVAL"] == "1" and "COUNT" not in rule:  # Then the past need not be counted.
            start = max(start, since.replace(tzinfo=None))
        times = _times(rule, start)
    except UnclearTime:  # A cron line from 0.2.0 that no RRULE can say.
        times = CronSim(stored, since)
    return (due for at in times if (due := at.replace(tzinfo=zone).timestamp()) > now)


def read_rule(words: str, now: datetime) -> Rule:
    """A rule with nothing left to be taken from its start. Raises `ValueError`."""
    rule = _from_rrule(words, now) if "=" in words else _from_cron(words)
    frequency = rule["FREQ"]
    has_time = "T" in rule.get("DTSTART", "") or (frequency == "HOURLY" and "BYHOUR" not in rule)
    # At the minute's end, or a time that has just gone would use up one of a COUNT.
    start = datetime.fromisoformat(rule.setdefault("DTSTART", f"{now:%Y%m%dT%H%M59}"))
    at = start if has_time else USUAL_TIME
    usual: dict[str, object] = {"INTERVAL": 1, "BYMINUTE": at.minute, "BYSECOND": 0}
    if frequency != "HOURLY":
        usual["BYHOUR"] = at.hour
    if frequency == "WEEKLY":
        usual["BYDAY"] = DAYS[start.weekday()]
    if frequency in LONG and "BYDAY" not in rule:
        usual["BYMONTHDAY"] = start.day
    if frequency == "YEARLY":
        usual["BYMONTH"] = start.month
    return {name: str(value) for name, value in usual.items()} | rule


def numbers(rule: Rule, name: str) -> list[int]:
    return sorted(int(each) for each in rule.get(name, "").split(",") if each)


def late_day(rule: Rule) -> int | None:
    """The rule's day that some of its months lack. In those it falls on the last day."""
    days = numbers(rule, "BYMONTHDAY")
    # A longer list is a step such as "*/2", which means no day in particular.
    is_plain = 0 < len(days) <= 3 and not rule.keys() & {"BYDAY", "BYSETPOS"}
    has_months = len(numbers(rule, "BYMONTH")) != 1
    return days[-1] if is_plain and has_months and days[0] > 0 and days[-1] > 28 else None


def _times(rule: Rule, start: datetime) -> Iterator[datetime]:
    parts = {name: rule[name] for name in rule.keys() - {"DTSTART", "COUNT"}}
    if latest := late_day(rule):
        parts["BYMONTHDAY"] += ",-1"
    times = (at for at in rrulestr(_written(parts), dtstart=start) if at.day <= (latest or 31))
    return islice(times, int(rule.get("COUNT", 0)) or None)


def _ever_falls_due(rule: Rule, start: datetime) -> bool:
    """Tries a rule in a year with the same calendar, shortly before the year 9999.

    dateutil gives up only there, which for a 30 February would take seconds from our time.
    """
    years = range(MAXYEAR - 10, 0, -1)
    twin = next(year for year in years if monthrange(year, 2) == monthrange(start.year, 2))
    return any(_times(rule | {"UNTIL": f"{MAXYEAR}1231"}, start.replace(year=twin)))


def _written(rule: Rule) -> str:
    return ";".join(map("=".join, rule.items()))


def _from_rrule(words: str, now: datetime) -> Rule:
    text = words.replace(f";TZID={now.tzinfo}", "").upper().replace("RRULE:", "")
    rule = {"FREQ": ""} | dict(re.findall(r"(\w+)[:=]?([^;\s]*)", text))
    if "T" not in rule.get("UNTIL", "T"):
        rule["UNTIL"] += "T2359"
    for name, value in rule.items():
        if name not in ("DTSTART", "UNTIL"):
            rule[name] = re.sub(r"\+|\b0(?=\d)", "", value)
            if not set(rule[name].split(",")) <= set(map(str, PARTS.get(name, ()))):
                raise UnclearTime(f"a reminder cannot have {name}={value}")
        elif "T" in value:
            at = datetime.fromisoformat(value)
            rule[name] = f"{at.astimezone(now.tzinfo) if at.tzinfo else at:{STAMP}}"
    return rule


def _from_cron(line: str) -> Rule:
    try:
        cron = CronSim(line, datetime.now(UTC))
    except CronSimError as error:
        raise UnclearTime(f"cron: {error}") from None
    # CronSim has Sunday as 0 or 7, "1#2" as a pair, and "L" as a large negative number.
    pairs = [each if isinstance(each, tuple) else (each, 0) for each in cron.weekdays]
    has_place = {place != 0 for _, place in pairs}
    if not cron.day_and or len(has_place) > 1 or "W" in cron.parts[3]:
        raise UnclearTime("cron would take both kinds of day; for the first Monday write 1#1")
    fields: dict[str, Iterable[object]] = {
        "BYMINUTE": cron.minutes,
        "BYHOUR": cron.hours,
        "BYMONTHDAY": {max(day, -1) for day in cron.days},
        "BYMONTH": cron.months,
        "BYDAY": {f"{max(place, -1) or ''}{DAYS[day - 1]}" for day, place in pairs},
    }
    rule = {
        name: ",".join(map(str, values))
        for (name, values), field in zip(fields.items(), line.split(), strict=True)
        if field != "*" or name in ("BYMINUTE", "BYHOUR")
    }
    if "BYMONTHDAY" in rule or any(has_place):
        frequency = "YEARLY" if "BYMONTH" in rule else "MONTHLY"
    else:
        frequency = "HOURLY" if len(cron.hours) == 24 else "WEEKLY" if "BYDAY" in rule else "DAILY"
    return rule | {"FREQ": frequency}
