from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from hypothesis import given, settings
from hypothesis import strategies as st

from tuppence.bot.reminders.wording import how_often
from tuppence.context.recurrence import PARTS, checked_rule, coming_times

LONDON = ZoneInfo("Europe/London")
NOW = datetime(2027, 1, 9, 12, 20, 7, tzinfo=LONDON)  # a Saturday


def times(stored, count=3, now=NOW):
    found = islice(coming_times(stored, now.timestamp(), LONDON), count)
    return [datetime.fromtimestamp(at, LONDON) for at in found]


@pytest.mark.parametrize(
    ("forms", "first_times", "words"),
    [
        (
            "RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=FR;BYHOUR=09|freq=weekly;interval=2;byday=fr;"
            "|DTSTART:20270115T090000\nRRULE:FREQ=WEEKLY;INTERVAL=2"
            "|DTSTART;TZID=Europe/London:20270101T090000 RRULE:FREQ=WEEKLY;INTERVAL=2;WKST=SU",
            "01-15 09:00, 01-29 09:00, 02-12 09:00",
            "every 2 weeks, on Friday, at 09:00",
        ),
        (
            "0 9 * * 1#1|RRULE:FREQ=MONTHLY;BYDAY=+1MO;BYHOUR=9;BYMINUTE=0;BYSECOND=0",
            "02-01 09:00, 03-01 09:00, 04-05 09:00",
            "every month, on the first Monday, at 09:00",
        ),
        (
            "0 9 30 * *|RRULE:FREQ=MONTHLY;BYMONTHDAY=30|RRULE:FREQ=MONTHLY;DTSTART=2027-01-30",
            "01-30 09:00, 02-28 09:00, 03-30 09:00",
            "every month, on day 30 (or the last day of a shorter month), at 09:00",
        ),
        (
            "RRULE:FREQ=MONTHLY;BYMONTHDAY=28,29,30;BYSETPOS=-1",
            "01-30 09:00, 02-28 09:00, 03-30 09:00",
            "every month, on day 28, day 29, day 30, at 09:00, only the last of those",
        ),
        (
            "0 9 5,31 * *",
            "01-31 09:00, 02-05 09:00, 02-28 09:00",
            "every month, on day 5, day 31 (or the last day of a shorter month), at 09:00",
        ),
        ("0 9 L * *", "01-31 09:00, 02-28 09:00, 03-31 09:00", "every month, on the last day, at 09:00"),
        ("30 17 * * 5L", "01-29 17:30, 02-26 17:30, 03-26 17:30", "every month, on the last Friday, at 17:30"),
        ("0 8 * * 0,mon", "01-10 08:00, 01-11 08:00, 01-17 08:00", "every week, on Monday, Sunday, at 08:00"),
        ("0 8,20 * * *", "01-09 20:00, 01-10 08:00, 01-10 20:00", "every day, at 08:00, 20:00"),
        ("0 9 29 2 *", "02-29 09:00, 02-29 09:00, 02-29 09:00", "every year, in February, on day 29, at 09:00"),
        ("5 * * * *", "01-09 13:05, 01-09 14:05, 01-09 15:05", "every hour, at minute 5"),
        ("RRULE:FREQ=HOURLY;INTERVAL=5", "01-09 17:20, 01-09 22:20, 01-10 03:20", "every 5 hours, at minute 20"),
        ("RRULE:FREQ=DAILY;COUNT=2;BYHOUR=7", "01-10 07:00, 01-11 07:00", "every day, at 07:00, 2 times in all"),
        (
            "RRULE:FREQ=DAILY;UNTIL=20270111|RRULE:FREQ=DAILY;UNTIL=20270111T090000Z",
            "01-10 09:00, 01-11 09:00",
            "every day, at 09:00, until 11 Jan 2027",
        ),
    ],
)
def test_a_rule_gives_its_times_and_is_said_in_words(forms, first_times, words):
    for written in forms.split("|"):
        stored = checked_rule(written, NOW)
        assert ", ".join(f"{at:%m-%d %H:%M}" for at in times(stored)) == first_times, written
        assert how_often(stored, "en") == words


def test_a_rule_is_said_in_chinese():
    assert how_often(checked_rule("FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,FR", NOW), "zh") == "每2周 周一、周五 09:00"


def test_a_rule_keeps_its_beat_its_count_and_its_hour_when_the_clocks_change():
    fortnightly = checked_rule("RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=FR;COUNT=7", NOW)
    assert [f"{at:%m-%d %H:%M%z}" for at in times(fortnightly, now=NOW.replace(month=3, day=14))] == [
        "03-26 09:00+0000",
        "04-09 09:00+0100",
    ]
    skipped = times(checked_rule("30 1 * * *", NOW), 2, datetime(2027, 3, 28, 2, 10, tzinfo=LONDON))
    assert [f"{at:%d %H:%M}" for at in skipped] == ["28 02:30", "29 01:30"]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("0 9 1-7 * 1", "1#1"),
        ("* * * * *", "at most hourly"),
        ("0,5 9 * * *", "at most hourly"),
        ("0 0 31 2 *", "day-of-month"),
        ("RRULE:FREQ=MINUTELY;INTERVAL=5", "FREQ=MINUTELY"),
        ("RRULE:FREQ=DAILY;INTERVAL=0", "INTERVAL=0"),
        ("RRULE:FREQ=DAILY at 18:00", "AT="),
        ("DTSTART;TZID=Asia/Tokyo:20270201T090000 RRULE:FREQ=DAILY", "TZID"),
        ("RRULE:FREQ=WEEKLY;BYDAY=1MO", "FREQ=MONTHLY"),
        ("RRULE:FREQ=HOURLY;BYMONTH=2;BYMONTHDAY=30", "never"),
        ("RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "never"),
        ("RRULE:FREQ=DAILY;INTERVAL=7;BYDAY=MO;DTSTART=20270112", "never"),
        ("RRULE:FREQ=HOURLY;INTERVAL=2;DTSTART=00010101", "too far"),
    ],
)
def test_a_rule_that_cannot_be_kept_is_refused_with_the_reason(words, reason):
    with pytest.raises(ValueError, match=reason):
        checked_rule(words, NOW)


@pytest.mark.parametrize(
    "line",
    ["0 9 * * mon-fri", "0 0-23/6 * * *", "0 9 */2 * *", "0 9 */2 * 1", "0 * 3 3 *", "0 9 1-7 * 1", "0 9 * * 1,5#2"],
)
def test_a_stored_cron_line_keeps_its_times(line):
    assert times(line, 40) == list(islice(CronSim(line, NOW), 40))
    assert how_often(line, "en")


def test_a_counted_rule_that_is_set_on_the_minute_loses_none_of_its_times():
    now = NOW.replace(second=0)
    assert [at.hour for at in times(checked_rule("FREQ=HOURLY;INTERVAL=8;COUNT=3", now), 9, now)] == [20, 4, 12]


@given(st.fixed_dictionaries({}, optional={name: st.sampled_from([*values][:40]) for name, values in PARTS.items()}))
@settings(derandomize=True, max_examples=100, deadline=None)
def test_any_rule_is_refused_or_can_be_followed_and_said(parts):
    try:
        stored = checked_rule(";".join(f"{name}={value}" for name, value in ({"FREQ": "YEARLY"} | parts).items()), NOW)
    except ValueError:
        return
    assert times(stored) and how_often(stored, "en").startswith("every")
