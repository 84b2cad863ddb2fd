from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tuppence.context.times import read_duration, read_moment

NOON = datetime(2027, 1, 6, 12, tzinfo=ZoneInfo("Asia/Shanghai"))  # a Wednesday


@pytest.mark.parametrize(
    ("minutes", "forms"),
    [
        (20, "20m|20 minutes|in 20 mins|+20m|PT20M|20分钟|20分钟后|二十分鐘後|1200 seconds|２０ｍ"),
        (30, "half an hour|半小时后|半个小时|0.5h"),
        (90, "1h30m|in 1 hour and 30 minutes|PT1H30M|1小时30分钟"),
        (120, "in 2 hours|two hours|两个小时"),
        (1560, "P1DT2H|1d 2h"),
        (0, "|soon|20|-3h|P1M|1 month|1h30|1,5h|an hour and a half|一个半小时|2 hours before 6pm|in 2 days at 9"),
    ],
)
def test_a_length_of_time_is_read_whole_or_not_at_all(minutes, forms):
    assert {words: read_duration(words) / 60 for words in forms.split("|")} == dict.fromkeys(forms.split("|"), minutes)


@pytest.mark.parametrize(
    ("meant", "forms"),
    [
        ("2027-01-06 18:30", "18:30|18:30:00|6:30pm|today at 6:30 PM|１８：３０|Wed 18:30|2027-01-06T18:30"),
        ("2027-01-07 09:00", "9am|9:00|tomorrow 09:00|明天 09:00|Thursday, 9am|Thu 2027-01-07 09:00|2027-01-07 9:00"),
        ("2027-01-07 00:00", "12am|00:00"),
        ("2027-01-13 12:00", "wednesday 12pm"),
        ("2027-01-06 10:30+00:00", "2027-01-06T10:30:00Z|2027-01-06 18:30+08:00"),
    ],
)
def test_a_moment_is_local_unless_it_has_an_offset(meant, forms):
    expected = datetime.fromisoformat(meant)
    for words in forms.split("|"):
        assert read_moment(words, NOON) == expected.replace(tzinfo=expected.tzinfo or NOON.tzinfo), words


@pytest.mark.parametrize(
    "words",
    [
        *("", "soon", "20", "明天3点", "25:00", "2027-02-30 09:00", "3/4 9:00", "9am New York", "tomorrow"),
        *("9am or 5pm", "tomorrow 4:30", "in 1:30", "next Friday 09:00", "Fri 2027-01-07 09:00", "every day 08:00"),
    ],
)
def test_what_is_unclear_is_refused_and_never_guessed(words):
    with pytest.raises(ValueError):
        read_moment(words, NOON)
