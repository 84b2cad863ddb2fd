from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tuppence.context.times import UnclearTime, read_when

NOON = datetime(2027, 1, 6, 12, tzinfo=ZoneInfo("Asia/Shanghai"))  # a Wednesday

MOMENTS = {
    "01-06 16:45": "4:45|at 4:45|today 4:45|四点三刻",
    "01-06 14:00": "一百二十分钟后|Wed 14:00|周三下午两点",
    "01-06 23:00": "半夜11点|深夜11点",
    "01-07 01:00": "tonight at 1am|今晚凌晨1点|今晚1点",
    "01-07 08:00": "tomorrow 8|8 tomorrow morning|明儿早上8点|tomorrow (Thursday) 8am|2027-01-07 00:00 UTC",
    "01-15 15:00": "15号下午3点|on the 15th at 3pm",
    "02-06 09:00": "in a month|一个月后|P1M|下个月6号",
    "01-06 12:20": "20m|20 minutes|in 20 mins|+20m|PT20M|twenty minutes from now|20分钟后|二十分鐘後|1200 seconds",
    "01-06 12:30": "half an hour|in half an hour|半小时后|半个小时|0.5h",
    "01-06 12:15": "a quarter of an hour|一刻钟后",
    "01-06 13:00": "in an hour|1 hour|一小时后|1pm|中午1点|13:00",
    "01-06 13:30": "1h30m|1h30|1 hour and 30 minutes|an hour and a half|一个半小时后|90 min|1小时30分钟",
    "01-06 15:00": "3pm|3 p.m.|at 3|3点|下午三点|今天下午3点|this afternoon|3 o'clock|today at 3",
    "01-06 18:30": "18:30|18:30:00|6:30pm|6.30 PM|晚上六点半|１８：３０|2027-01-06T10:30:00Z|half past 6 pm",
    "01-06 21:00": "tonight at 9|今晚9点|9 pm today|at 9",
    "01-07 00:00": "midnight|midnight tonight|今晚0点|tonight at 12am|今晚12点|12am|24:00",
    "01-07 09:00": "9am|09:00|9:00|tomorrow 09:00|tomorrow|明早九点|明天上午9点整|tomorrow morning|Thursday 9am",
    "01-07 12:00": "tomorrow at noon|this time tomorrow|明天这个时候|明天中午|1d|in a day|tomorrow 12pm",
    "01-07 18:00": "tomorrow at 18:00|6pm tomorrow|明天18点|明晚六点|Tomorrow, 6 PM",
    "01-07 02:00": "凌晨两点|2am",
    "01-08 10:15": "the day after tomorrow at 10:15|后天上午十点一刻|周五10:15|next Friday 10:15|in 2 days at 10:15",
    "01-13 09:00": "wednesday|下周三|下星期三早上9点|next week",
    "01-15 20:00": "下周五晚上8点|Friday next week 8pm",
    "01-20 12:00": "2 weeks|两周后|14天后",
    "03-01 09:00": "2027-03-01 09:00|2027/3/1 9:00|March 1st at 9am|1 Mar 2027|3月1日上午9点|三月一号",
}
REPEATS = {
    "0 8 * * *": "0 8 * * *|every day at 8am|daily 08:00|每天早上八点|every day 08:00",
    "0 9 * * mon": "every Mon 9am|mondays at 9am|每周一上午9点|every monday|weekly on Monday at 9:00",
    "30 17 * * mon,fri": "every Monday and Friday at 5:30pm|每周一和周五下午5点30分",
    "0 9 * * mon-fri": "every weekday at 9:00|每个工作日9点|每周一到周五9点|every mon-fri 9am",
    "0 20 1 * *": "每月1号晚上8点|every month on the 1st at 8pm",
    "0 7 * * mon,wed,fri": "每周一三五7点|每周一、三、五早上七点",
    "0 0 * * sat": "every Friday at midnight|每周五晚上12点",
    "0 9 3 3 *": "every year on March 3|每年3月3日",
    "0 9 L * *": "每月最后一天|every month on the 31st",
    "0 * * * *": "hourly|every hour|每小时",
    "0 0-23/6 * * *": "every 6 hours",
}


def cases(table):
    return [(words, meant) for meant, ways in table.items() for words in ways.split("|")]


def test_times_are_read_as_people_write_them():
    read = {words: f"{read_when(words, NOON).astimezone(NOON.tzinfo):%m-%d %H:%M}" for words, _ in cases(MOMENTS)}
    assert read == dict(cases(MOMENTS))


def test_repeats_become_cron_lines():
    assert {words: read_when(words, NOON) for words, _ in cases(REPEATS)} == dict(cases(REPEATS))


@pytest.mark.parametrize(
    "words",
    [
        *("", "soon", "20", "明天3点", "25:00", "Feb 30", "3/4 9:00", "9am New York", "yesterday 9am"),
        *("every 10 minutes", "every 2 days", "every other monday", "2 hours before 6pm", "9am or 5pm"),
        *("tomorrow 4:30", "in 1:30", "Fri 2027-01-07 09:00", "明天周五9点", "每7天", "每10天8点", "Jan 2020"),
        *("every month on monday", "每月1号晚上12点", "9" * 300),
    ],
)
def test_what_is_unclear_is_refused_and_never_guessed(words):
    with pytest.raises(UnclearTime):
        read_when(words, NOON)


def test_late_at_night_the_nearest_hour_is_meant():
    assert f"{read_when('12点半', NOON.replace(hour=23)):%d %H:%M}" == "07 00:30"
    assert f"{read_when('tonight at 2', NOON.replace(hour=0, minute=40)):%d %H:%M}" == "06 02:00"


def test_a_delay_is_real_time_and_an_hour_of_the_day_is_the_clocks():
    before_the_change = datetime(2027, 3, 27, 12, tzinfo=ZoneInfo("Europe/London"))
    assert f"{read_when('24h', before_the_change):%H:%M}" == "13:00"
    assert f"{read_when('tomorrow at noon', before_the_change):%H:%M}" == "12:00"


@given(st.lists(st.sampled_from(" ".join([*MOMENTS.values(), *REPEATS.values(), "9" * 30]).split()), max_size=4))
@settings(derandomize=True, max_examples=200, deadline=None)
def test_any_words_give_a_time_or_a_clear_refusal(words):
    try:
        assert isinstance(read_when(" ".join(words), NOON), datetime | str)
    except UnclearTime as error:
        assert str(error)
