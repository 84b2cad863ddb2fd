"""Ranked search, on made-up chats."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.archive.talk import ANA, BO, CHAT, DATE, DAY, OTHER_CHAT, message, say
from tuppence.archive.database import Database
from tuppence.archive.searching import search_index
from tuppence.archive.searching.question import read_question
from tuppence.archive.searching.recall import recall
from tuppence.archive.searching.search import Query
from tuppence.archive.talk.importing import import_messages
from tuppence.context.named_times import named_time
from tuppence.core.chat import Media, Sender
from tuppence.services.privacy import forgetting

NOW = datetime.fromtimestamp(DATE + 400 * DAY, UTC)
CY = Sender(3, "Cy")


def chat_with(db, *said, size=700):
    """These messages among small talk."""
    small_talk = (message(id, "ok then", CY) for id in range(1, size))
    import_messages(db, CHAT, CHAT, said)
    import_messages(db, CHAT, CHAT, small_talk)
    search_index.catch_up(db)


def best(db, words, limit=5, *, known=(), **filters):
    found = recall(db, Query(CHAT, words, without=frozenset(known), **filters), limit, NOW)
    return [each.id for each in found.messages]


def test_a_question_finds_the_best_match_first_and_then_the_line_that_answers_it(db):
    chat_with(
        db,
        message(100, "my bike is blue"),
        message(300, "who can repair bikes around here?"),
        message(301, "try Okafor on Mill Road", BO),
        message(500, "the boiler was repaired"),
    )
    assert best(db, "Where did people say to get a bike repaired?", 2) == [300, 301]


def test_words_in_neighbouring_lines_add_up(db):
    chat_with(
        db,
        message(100, "the hotel was awful"),
        message(300, "off to Lisbon"),
        message(302, "our hotel is the Azul"),
        message(500, "another hotel"),
    )
    assert set(best(db, "lisbon hotel", 3)) == {300, 301, 302}


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("他的顯卡是什麼型號？", "我的显卡型号是 4070"),
        ("哪家火锅好吃", "這家火鍋真好吃"),
        ("где новые книги?", "новая книга на столе"),
        ("to be", "to be or not"),
    ],
)
def test_a_question_need_not_be_spelled_as_its_answer(db, question, answer):
    chat_with(db, message(100, answer), message(300, "什么 是 的 what did she"))
    assert best(db, question, 1) == [100]


def test_a_reply_is_found_however_far_it_is_from_what_it_answers(db):
    chat_with(db, message(100, "what is the wifi password?"), message(600, "hunter2", BO, reply_to=100))
    assert best(db, "wifi password", 2) == [100, 600]


def test_a_named_speaker_or_time_wins_among_equals(db):
    spring = int(datetime(2024, 4, 9, tzinfo=UTC).timestamp())
    chat_with(db, message(100, "I like tea", BO), message(300, "I like tea", date=spring), message(500, "I like tea"))
    assert best(db, "who likes tea?", 1) == [500]
    assert best(db, "which tea does Bo like?", 1) == [100]
    assert best(db, "tea in April", 1) == [300]


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("what did Bo say about tea?", {2}),
        ("is bo li back", {2}),
        ("ask @bo_li about it", {2}),
        ("小明喜欢什么茶", {5}),
        ("陳大文的猫", {6}),
        ("the best tea shop", set()),
        ("who will come?", set()),
        ("did Ana Díaz come?", {8}),
        ("did Ana come?", {1, 8}),
    ],
)
def test_whom_a_question_names(question, named):
    db = Database(None)
    others = {4: "Tea Lover", 5: "王小明", 6: "陈大文🐱", 7: "Will", 8: "Ana Diaz"}
    for id, sender in enumerate([ANA, BO, *map(Sender, others, others.values())], 1):
        say(db, id, "hi", sender)
    assert set(read_question(db, CHAT, question, NOW).speakers) == named


def test_a_question_with_no_topic_finds_what_the_speaker_said_then(db):
    yesterday = int(NOW.timestamp()) - DAY
    chat_with(db, message(650, "old", BO), message(600, "one", BO, date=yesterday), message(601, "two", date=yesterday))
    assert best(db, "what did Bo say yesterday?", 1) == [600]


def test_a_kind_of_attachment_is_a_filter(db):
    chat_with(db, message(100, "my cat", media=Media("photo")), message(300, "my cat"), message(500, "a photo"))
    assert best(db, "cat", attachment="photo") == [100]


def test_filters_hold_although_others_lines_lend_their_words(db):
    chat_with(db, message(100, "hotpot on friday?"), message(101, "count me in", BO), message(400, "unrelated", BO))
    assert best(db, "hotpot", senders=(BO.id,)) == [101]
    assert best(db, "hotpot", since=DATE + 200) == []


def test_a_filter_is_not_crowded_out_by_better_matches_of_others(db):
    better = [message(id, "spicy sichuan hotpot tonight") for id in range(100, 6100, 100)]
    chat_with(db, message(20, "hotpot", BO), *better, size=6100)
    assert best(db, "spicy sichuan hotpot tonight", senders=(BO.id,)) == [20]


def test_neighbours_are_those_of_the_same_topic_however_far_apart_their_ids(db):
    chat_with(db, message(100, "which glue?", topic=7), message(400, "epoxy", BO, topic=7))
    assert best(db, "glue") == [100, 400]


def test_what_is_hidden_known_or_in_another_chat_is_not_found_and_lends_no_words(db):
    chat_with(db, message(100, "plum"), message(200, "plum", BO), message(300, "plum"), message(301, "x", reply_to=300))
    say(db, 400, "plum", chat=OTHER_CHAT)
    forgetting.hide_messages(db, CHAT, [100])
    forgetting.ignore_member(db, CHAT, BO.id)
    assert best(db, "plum", known={300}) == []


def test_an_edited_message_ranks_by_its_current_text_before_the_index_has_caught_up(db):
    chat_with(db, message(100, "plum"))
    say(db, 100, "pear", edited=DATE + 999)
    assert (best(db, "plum"), best(db, "pear", 1)) == ([], [100])


def test_any_text_is_a_fair_question():
    db = Database(None)
    say(db, 1, "word", Sender(1, "?!"))

    @settings(derandomize=True, max_examples=60, deadline=None)
    @given(st.text(max_size=30))
    def finds_the_word(text):
        assert best(db, f"word {text}") == [1]

    finds_the_word()
    assert best(db, "?!") == best(Database(None), "word") == []


@pytest.mark.parametrize(
    ("question", "first", "days"),
    [
        ("on 3 May, 2023", "2023-05-03", 1),
        ("on May 3rd 2023?", "2023-05-03", 1),
        ("February 2024", "2024-02-01", 29),
        ("in December", "2024-12-01", 31),
        ("since 2024-01-05", "2024-01-05", 1),
        ("in 2023", "2023-01-01", 365),
        ("yesterday", "2025-03-11", 1),
        ("last Wednesday", "2025-03-05", 1),
        ("last week", "2025-03-03", 7),
        ("three months ago", "2024-12-01", 31),
        ("去年十一月的事", "2024-11-01", 30),
        ("2023年5月3日", "2023-05-03", 1),
        ("上週五", "2025-03-07", 1),
        ("上个月", "2025-02-01", 28),
        ("两天前", "2025-03-10", 1),
        ("前天", "2025-03-10", 1),
        ("may I ask about an rtx 2080", None, 0),
        ("之前天气", None, 0),
        ("31 February", None, 0),
    ],
)
def test_the_time_that_a_question_names(question, first, days):
    zone = ZoneInfo("Asia/Shanghai")
    named = named_time(question, datetime(2025, 3, 12, 0, 30, tzinfo=zone))  # a Wednesday
    start = first and datetime.fromisoformat(first).replace(tzinfo=zone).timestamp()
    assert (named and named[1:]) == (first and (start, start + days * DAY))
