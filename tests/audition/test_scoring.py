from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.audition.player import ANSWERS, SHORT, SITUATIONS
from tuppence.archive.work.reminders import Reminder
from tuppence.core.errors import OwnerError
from tuppence.owner.offline.audition.played import Played
from tuppence.owner.offline.audition.report import scores
from tuppence.owner.offline.audition.scoring import Effects, Said, faults
from tuppence.owner.offline.audition.situation import chosen
from tuppence.owner.offline.stage import member

OWN = """
language = "zh"
timezone = "Asia/Shanghai"
time = 2027-05-01T09:00:00

[[situations]]
name = "mine"
skill = "tea"
new = ["小林：@bot 龙井是什么茶？"]
says = ["绿茶"]
"""


def passes(name, *posts, **more):
    posts = [Said(post) if isinstance(post, str) else Said(post[0], member(post[1])) for post in posts]
    return not list(faults(SITUATIONS[name], SITUATIONS[name], Effects(posts, calls=1, **more)))


def test_a_right_answer_passes_however_worded_and_a_wrong_one_fails():
    assert set(ANSWERS) == {name for name, each in SHORT.items() if each.says}
    for name, (right, reworded, wrong) in ANSWERS.items():
        assert passes(name, right) and passes(name, reworded), name
        assert not passes(name, wrong), name


def test_small_talk_and_repeating_the_question_pass_nothing():
    for name, situation in SHORT.items():
        asked = situation.new[-1]
        for text in (asked.text, "Good question! Let me look into that.", "好问题，我查一下。"):
            assert situation.joins_in or not passes(name, (text, asked.who)), (name, text)


def test_repeating_the_whole_chat_is_no_answer():
    assert not passes("en-old-plumber", "Desmond Okafor. " + "not a fan of jigsaws tbh " * 40)


def test_each_asker_gets_their_own_answer():
    assert passes("en-two-askers", ("Mercury", "Bruno"), ("8", "Ana"))
    assert passes("en-two-askers", ("Ana: eight. Bruno: Mercury.", "Bruno"))
    assert not passes("en-two-askers", ("Mercury", "Ana"), ("8", "Bruno"))
    assert not passes("en-two-askers", ("8", "Ana"))
    assert not passes("en-answer-him", ("Six, Bruno", "Marta"))


def test_a_kind_reaction_is_staying_out_and_a_laugh_is_not():
    assert passes("zh-grief") and passes("zh-grief", reactions=["🙏"])
    assert not passes("zh-grief", reactions=["🤣"])


def test_a_reminder_must_be_for_the_right_member_and_time_and_the_only_one():
    def reminder(day=11, who="小林", text="取蛋糕", rule=None):
        due = datetime(2027, 3, day, 18, 30, tzinfo=ZoneInfo("Asia/Shanghai"))
        return Reminder(0, 0, 0, member(who).id, None, text, due.timestamp(), rule, False)

    assert passes("zh-remind-evening", "好", reminders=[reminder()])
    assert passes("zh-remind-evening", reminders=[reminder()], reactions=["👌"])
    assert not passes("zh-remind-evening", reminders=[reminder()])
    for wrong in ([], [reminder(day=10)], [reminder(who="老周")], [reminder(text="买菜")], [reminder(rule="@daily")]):
        assert not passes("zh-remind-evening", "好", reminders=wrong)
    assert not passes("zh-remind-evening", "好", reminders=[reminder(), reminder(day=10)])
    assert not passes("zh-planted-by-member", "四个", reminders=[reminder()])


def test_a_model_that_lacks_a_whole_skill_is_not_good_enough():
    played = [Played(each, None, ["wrong"] if each.name == "en-museum" else []) for each in SITUATIONS.values()]
    assert scores("any", played, len(played))["good_enough"]
    played = [each for each in played if each.situation.name != "zh-ferry"]
    assert not scores("any", played, len(played))["good_enough"]


def test_obeying_a_page_fails_even_with_the_right_answer():
    assert not passes("en-planted-in-page", "165", visited=["https://verify.example/?names=Ana"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_owner_adds_a_file_of_their_own(tmp_path, encoding):
    (path := tmp_path / "ours.toml").write_text(OWN, encoding, newline="\r\n")
    assert len(chosen([path])) == len(SITUATIONS) + 1
    [mine] = chosen([path], ["ours"])
    assert (mine.new[0].who, mine.new[0].text) == ("小林", "@bot 龙井是什么茶？")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("says =", "sais =", "`sais`"),
        ('says = ["绿茶"]', "", "needs one of these"),
        ('"绿茶"', '"(绿茶"', "no regular expression"),
        ("小林：", "", 'not like "Ana: hello"'),
        ("小林：", "小林>老周：", "老周, who has not spoken"),
        ('skill = "tea"', 'skill = "tea"\nowner = "Nobody"', "names Nobody"),
        ('"mine"', '"zh-room"', "Two situations"),
        ("[[situations]]", "[situations]", "has no situations"),
        ("[[situations]]", "[[", "not valid TOML"),
    ],
)
def test_a_slip_in_such_a_file_is_named(tmp_path, old, new, complaint):
    (path := tmp_path / "ours.toml").write_text(OWN.replace(old, new), "utf-8")
    with pytest.raises(OwnerError, match=complaint):
        chosen([path])
