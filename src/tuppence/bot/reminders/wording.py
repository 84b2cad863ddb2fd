"""Says a reminder in words."""

import re
from datetime import UTC, datetime
from functools import partial
from zoneinfo import ZoneInfo

from tuppence.archive.reminders import Reminder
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
    places = dict(zip(PLACES, names(language, "often-places"), strict=True))
    weekdays = dict(zip(DAYS, names(language, "weekdays"), strict=True))

    def day(number: int) -> str:
        if number < 0:
            return say("often-last day" if number == -1 else "often-day from end", day=-number)
        return say("often-day or last" if number == late_day(rule) else "often-day", day=number)

    every = names(language, "often-every" if rule["INTERVAL"] == "1" else "often-every few")
    named = re.findall(r"(-?\d)?([A-Z]+)", rule.get("BYDAY", ""))
    [minute] = numbers(rule, "BYMINUTE")
    hours = numbers(rule, "BYHOUR")
    is_all_day = len(hours) in (0, 24)
    pieces = [
        (
            "often-months",
            [names(language, "months")[each - 1] for each in numbers(rule, "BYMONTH")],
        ),
        ("often-days", [day(each) for each in numbers(rule, "BYMONTHDAY")]),
        (
            "often-days",
            [
                say("often-nth", nth=places[nth], weekday=weekdays[name]) if nth else weekdays[name]
                for nth, name in sorted(named, key=lambda each: DAYS.index(each[1]))
            ],
        ),
        ("often-minute", [str(minute)])
        if is_all_day and rule["FREQ"] == "HOURLY"
        else ("often-times", [f"{hour:02}:{minute:02}" for hour in hours]),
        ("often-only", [places[str(each)] for each in numbers(rule, "BYSETPOS")]),
        ("often-count", rule.get("COUNT", "").split()),
    ]
    said = [every[FREQUENCIES.index(rule["FREQ"])].format(count=rule["INTERVAL"])]
    said += [say(key, these=say("often-and").join(these)) for key, these in pieces if these]
    if "UNTIL" in rule:
        said.append(say("often-until", day=datetime.fromisoformat(rule["UNTIL"])))
    return say("often-comma").join(said)
