from datetime import UTC, datetime

import pytest

from tuppence.config.phrases import LANGUAGES, names, phrase, phrases, written_date

AT = datetime(2027, 1, 5, 9, tzinfo=UTC)


def test_a_date_in_a_phrase_is_written_in_its_language():
    assert phrase("en", "reminder-late", bell="", text="", due=AT).endswith("due Tue 2027-01-05 09:00.)")
    assert phrase("zh", "reminder-late", bell="", text="", due=AT).endswith("2027年1月5日 周二 09:00。）")
    assert written_date("en", AT, "%A %-d %B") == "Tuesday 5 January"
    assert written_date("zh", AT.replace(month=12), "%b %A") == "12月 周日"


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_list_is_as_long_as_the_english_one(language):
    lists = [key for key in phrases("en") if key.startswith(("weekdays", "months", "often"))]
    assert [len(names(language, key)) for key in lists] == [len(names("en", key)) for key in lists]
