from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tuppence.archive.keys import END_OF_TIME
from tuppence.bot.catchup.period import read_period

NOW = datetime(2027, 1, 14, 15, 0, tzinfo=ZoneInfo("Asia/Shanghai"))  # a Thursday


def at(day):
    return END_OF_TIME if day is None else datetime.fromisoformat(day).replace(tzinfo=NOW.tzinfo).timestamp()


@pytest.mark.parametrize(
    ("forms", "since", "until"),
    [
        ("7d|7D|７ｄ|1w|a week|week|7 days|the last 7 days|past week|7天|最近一周|168h", "2027-01-07 15:00", None),
        ("1d12h|36 hours|1.5d", "2027-01-13 03:00", None),
        ("yesterday|昨天|2027-01-13|Jan 13|1月13日", "2027-01-13", "2027-01-14"),
        ("last Tuesday|Tuesday|on tue|周二", "2027-01-12", "2027-01-13"),
        ("last week|上周", "2027-01-04", "2027-01-11"),
        ("December|last month|2026-12|12月", "2026-12-01", "2027-01-01"),
        ("since Monday|Monday to now|2027-01-11..|从周一开始", "2027-01-11", None),
        ("2027-01-11..2027-01-12|from Monday to Tuesday|周一到周二|2027-01-11/2027-01-12", "2027-01-11", "2027-01-13"),
        ("2027-01-14 09:30|since 2027-01-14T09:30|since 09:30|9:30", "2027-01-14 09:30", None),
    ],
)
def test_a_period_is_read_as_people_write_it(forms, since, until):
    for words in forms.split("|"):
        assert read_period(words, NOW) == (at(since), at(until)), words


@pytest.mark.parametrize(
    "words", ["lately", "7", "0d", "-3d", "7d please", "2027-02-30", "Tuesday to Monday", "d" * 99]
)
def test_other_words_are_no_period(words):
    assert read_period(words, NOW) is None
