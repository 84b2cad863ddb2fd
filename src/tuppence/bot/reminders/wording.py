"""Says a reminder in words."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from zoneinfo import ZoneInfo

from tuppence.archive.work.reminders import Reminder
from tuppence.config.phrases import names, phrase
from tuppence.config.settings import Language
from tuppence.context.lines import moment
from tuppence.context.recurrence import DAYS, FREQUENCIES, PLACES, late_day, numbers, read_rule
from tuppence.context.times import UnclearTime

MENTION = re.compile(r"\[([^][\n]+)\]\(tg://user\?id=\d+\)")


def without_mentions(text: str) -> str:
    """A reminder's text for a list, with names in place of the links to members."""
    return MENTION.sub(r"\1", text)


def schedule(reminder: Reminder, zone: ZoneInfo) -> str:
    """When a reminder comes, for the model and the shell."""
    repeats = f", then {how_often(reminder.rule, 'en')}" if reminder.rule else ""
    return moment(reminder.due, zone) + repeats


def how_often(stored: str, language: Language) -> str:
    """A rule as in "every 2 weeks, on Friday, at 09:00"."""
    try:
        rule = read_rule(stored, datetime.now(UTC))
    except UnclearTime:  # A cron line from 0.2.0 that no RRULE can say.
        return stored
    say = partial(phrase, language)
    every = names(language, "often-every" if rule["INTERVAL"] == "1" else "often-every few")
    said = [every[FREQUENCIES.index(rule["FREQ"])].format(count=rule["INTERVAL"])]

    def add(key: str, these: Iterable[object]) -> None:
        if listed := say("often-and").join(map(str, these)):
            said.append(say(key, these=listed))

    def day(number: int) -> str:
        if number < 0:
            return say("often-last day" if number == -1 else "often-day from end", day=-number)
        return say("often-day or last" if number == late_day(rule) else "often-day", day=number)

    def weekday(code: str) -> str:
        nth, name = code[:-2], names(language, "weekdays")[DAYS.index(code[-2:])]
        return say("often-nth", nth=place(nth), weekday=name) if nth else name

    def place(number: object) -> str:
        return names(language, "often-places")[PLACES.index(str(number))]

    codes = [code for each in DAYS for code in rule.get("BYDAY", "").split(",") if each in code]
    hours, minutes = numbers(rule, "BYHOUR"), numbers(rule, "BYMINUTE")
    add("often-months", [names(language, "months")[each - 1] for each in numbers(rule, "BYMONTH")])
    add("often-days", map(day, numbers(rule, "BYMONTHDAY")))
    add("often-days", map(weekday, codes))
    if rule["FREQ"] == "HOURLY" and len(hours) in (0, 24):
        add("often-minute", minutes)
    else:
        add("often-times", [f"{hour:02}:{minute:02}" for hour in hours for minute in minutes])
    add("often-only", map(place, numbers(rule, "BYSETPOS")))
    add("often-count", numbers(rule, "COUNT"))
    if "UNTIL" in rule:
        said.append(say("often-until", day=datetime.fromisoformat(rule["UNTIL"])))
    return say("often-comma").join(said)
