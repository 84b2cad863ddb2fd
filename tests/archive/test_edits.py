import pytest

from tests.archive.talk import message
from tuppence.archive.erasing.edits import takes_words_back


@pytest.mark.parametrize(
    ("old", "new", "is_taken_back"),
    [
        ("the code is 4711", "the code is 4712", True),
        ("password: swordfish", "password: ask me", True),
        ("I am pregnant!", ".", True),
        ("密码是芝麻开门", "密码问我", True),
        ("see you tomorow", "see you tomorrow", False),
        ("teh end", "The end, at last", False),
        ("明天在见", "明天再见", False),
        ("lunch", "lunch at 12", False),
    ],
)
def test_only_an_edit_that_takes_words_back_costs_a_summary(old, new, is_taken_back):
    assert takes_words_back(message(1, old), message(1, new)) is is_taken_back
