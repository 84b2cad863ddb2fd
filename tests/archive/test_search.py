from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.archive.talk import ANA, BO, CHAT, DATE, DAY, OTHER_CHAT, find, ids, message, say
from tuppence.archive.database import Database
from tuppence.archive.searching import search
from tuppence.archive.talk import chats, files, messages, renumbering
from tuppence.archive.talk.importing import import_messages
from tuppence.core.chat import EARLIER_ERA, Media, Place, Sender
from tuppence.services.privacy import forgetting


@pytest.mark.parametrize(
    ("words", "hit", "miss"),
    [
        ("猫", "我家的猫很胖", "我家的狗很胖"),
        ("火锅", "今晚吃火锅吗", "锅里着火了"),
        ("显卡", "這張顯卡很貴", "卡显示"),
        ("頭髮", "头发太长", "发头像"),
        ("новая книга", "новые книги", "новая крыша"),
        ('"green tea"', "some green teas", "tea is green"),
        ("linux", "我用Linux系统", "我用Windows"),
        ("ラーメン", "ﾗｰﾒﾝが好き", "メンバー"),
        ("がっこう", "がっこうへ行く", "かっこう"),
        ("서울", "서울에서 만나요", "울산에서"),
        ("ข้าว", "กินข้าวยัง", "ขาว"),
        ("किताब", "यह किताब है", "कातिब"),
        ("کیک 450", "كيك ۴۵۰", "کیک ۴۵۱"),
        ("علي ٢٠", "علی 20", "عالی 20"),
        ("احمد مدرسه", "أَحْمَـــد مدرسة", "محمد مدرسة"),
        ("2024", "साल २०२४", "साल २०२५"),
        ("CAFE", "le cafe\u0301 du coin", "cafeteria"),
        ("Łódź", "going to lodz", "lodge"),
        ("strasse", "Die Straße", "Die Gasse"),
        ("ЁЛКА", "наша елка", "белка"),
        ("bike", "two bikes", "two hikes"),
        ("noon lunch", "lunch at noon", "lunch at one"),
        ("👍", "nice👍🏽", "nice"),
        ("❤️", "I ❤ it", "I 💔 it"),
        ("c++", "I like C++.", "I like C and C#"),
        ("don't", "I don’t", "don is not t"),
        ("example.org/a", "see https://example.org/a?b", "a org example"),
        ('"tea" OR (coffee*', "tea or coffee", "tea"),
        ("sender:id1 -x", "sender id1 x", "x"),
    ],
)
def test_words_are_found_in_any_script_and_punctuation_is_text(words, hit, miss):
    db = Database(None)
    say(db, 1, hit)
    say(db, 2, miss)
    assert find(db, words) == [1]


def test_any_text_finds_itself_if_it_has_words():
    db = Database(None)

    @settings(derandomize=True, max_examples=60, deadline=None)
    @given(st.text(max_size=30))
    def finds_itself(text):
        db.run("DELETE FROM messages")
        say(db, 1, f"word {text}")
        assert find(db, f"word {text}") == [1]

    finds_itself()


def test_punctuation_alone_finds_nothing_and_a_huge_query_is_refused(db):
    say(db, 1, "what?!")
    assert find(db, "?!") == []
    with pytest.raises(search.BadQuery, match="at most 500"):
        find(db, "a " * 300)


def test_an_edited_message_is_found_by_its_current_text_only(db):
    say(db, 1, "lunch at noon")
    say(db, 1, "lunch at one", edited=DATE + 9)
    assert (find(db, "noon"), find(db, "one"), find(db, "lunch")) == ([], [1], [1])


def test_descriptions_and_file_names_are_found(db):
    say(db, 1, "", media=Media("photo", "k"))
    files.describe(db, "k", "a heron")
    say(db, 2, "again", media=Media("photo", "k"))
    say(db, 3, "", media=Media("file", "f", "Budget_2024.xlsx"))
    assert (find(db, "heron"), find(db, "budget")) == ([1, 2], [3])


def test_other_chats_hidden_messages_and_ignored_members_are_not_found(db):
    say(db, 1, "plum")
    say(db, 2, "plum", reply_to=1)
    say(db, 3, "plum", BO, reply_to=2)
    say(db, 4, "plum", reply_to=3)
    say(db, 5, "plum", chat=OTHER_CHAT, reply_to=4)
    forgetting.hide_messages(db, CHAT, [2])
    forgetting.ignore_member(db, CHAT, BO.id)
    assert find(db, "plum") == find(db) == [1, 4]
    assert (
        ids(search.around(db, search.Query(CHAT), 1, 9)) == ids(search.thread(db, search.Query(CHAT), 1, 9)) == [1, 4]
    )
    assert (
        find(db, senders=(BO.id,)) == ids(search.around(db, search.Query(CHAT), 2, 9)) == find(db, "plum", chat=7) == []
    )


def test_a_sender_is_known_by_id_username_and_every_name(db):
    say(db, 1, "tea", BO)
    say(db, 2, "tea", Sender(BO.id, "Émile", "emile"))
    say(db, 3, "tea", Sender(-1000000000009, "Li"))
    say(db, 4, "tea", Sender(4, "王小明"))
    for who in ("2", "@BO_LI", "bo_li", "bo li", "Bo", "emile"):
        assert search.members(db, CHAT, who) == (BO.id,)
    assert search.members(db, CHAT, "小明") == (4,)
    assert find(db, "tea", senders=search.members(db, CHAT, "Bo")) == [1, 2]
    assert find(db, senders=search.members(db, CHAT, "li")) == [3]
    assert search.members(db, CHAT, "Bo", partly=False) == search.members(db, OTHER_CHAT, "Bo") == ()
    assert find(db, "tea", senders=search.members(db, CHAT, "%")) == []


def test_a_time_range_holds_even_when_dates_are_out_of_order(db):
    for id, day in enumerate([0, 5, 1, 2, 5, 9], 1):
        say(db, id, "tea", date=DATE + day * DAY)
    assert find(db, since=DATE + 5 * DAY, until=DATE + 9 * DAY) == [2, 5]
    assert find(db, "tea", until=DATE + DAY + 1) == [1, 3]


def test_a_period_includes_its_last_day_in_the_given_zone():
    zone = ZoneInfo("Asia/Shanghai")
    assert search.period("2020-01-01 08:00", "2020-01-01", zone) == (1577836800, 1577836800 + 16 * 3600)
    with pytest.raises(search.BadQuery, match="2025-12-31"):
        search.period("01/02/2024", None, zone)


def test_the_newest_matches_come_with_a_capped_count_of_the_rest(db):
    import_messages(db, CHAT, CHAT, (message(id, "tea" if id <= 30 else "milk") for id in range(1, 400)))
    few, many = (search.search(db, search.Query(CHAT, words), 3) for words in ("tea", "milk"))
    assert (ids(few), few.left_out, many.left_out) == ([28, 29, 30], 27, search.COUNTED)


def test_around_stays_in_the_topic(db):
    for id in range(1, 20):
        say(db, id, topic=id % 2)
    assert ids(search.around(db, search.Query(CHAT), 9, 5)) == [5, 7, 9, 11, 13]


def test_a_thread_has_every_branch_and_keeps_the_nearest_when_cut(db):
    for id, parent in {2: 1, 3: 2, 4: None, 5: 1, 6: 3, 7: 5, 8: 4}.items():
        say(db, id, reply_to=parent)
    assert ids(search.thread(db, search.Query(CHAT), 6, 20)) == [2, 3, 5, 6, 7]
    nearest = search.thread(db, search.Query(CHAT), 6, 2)
    assert (ids(nearest), nearest.left_out) == ([3, 6], 3)


@pytest.mark.parametrize("supergroup_seen_first", [False, True])
def test_search_follows_a_group_into_its_supergroup(db, supergroup_seen_first):
    say(db, 1, "old tea", BO, chat=-5)
    if supergroup_seen_first:
        chats.state(db, CHAT)
    renumbering.migrate(db, -5, CHAT)
    say(db, 1, "new tea")
    assert find(db, "tea") == [1 - EARLIER_ERA, 1]
    assert find(db, senders=search.members(db, CHAT, "Bo"), since=DATE) == [1 - EARLIER_ERA]
    assert find(db, "tea", chat=-5) == []


PLACE = Place(CHAT)
BY_KEY = "INTEGER PRIMARY KEY (rowid>? AND rowid<?)"
BY_WORD = "INTEGER PRIMARY KEY (rowid=?)"


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (lambda db: find(db, "tea"), BY_WORD),
        (lambda db: find(db, "tea", senders=(1, 2), since=DATE), BY_WORD),
        (lambda db: find(db, since=DATE), BY_KEY),
        (lambda db: search.around(db, search.Query(CHAT), 1, 9), "messages_by_place (chat=? AND topic=? AND rowid>?)"),
        (lambda db: search.thread(db, search.Query(CHAT), 1, 9), "messages_by_parent (chat=? AND reply_to=?)"),
        (lambda db: messages.get(db, CHAT, [1, 2]), "INTEGER PRIMARY KEY (rowid=?)"),
        (lambda db: messages.newest(db, PLACE, 9), "messages_by_place (chat=? AND topic=? AND rowid>? AND rowid<?)"),
        (lambda db: messages.recent(db, PLACE, 9, 9, []), "messages_by_place (chat=? AND topic=? AND rowid>?)"),
        (lambda db: messages.arrived(db, PLACE, 0, 1), "messages_by_arrival (chat=? AND topic=? AND arrival>?)"),
        (lambda db: messages.last_arrival(db, PLACE), "messages_by_arrival"),
        (lambda db: messages.store(db, replace(message(1), edited=DATE)), "INTEGER PRIMARY KEY (rowid=?)"),
        (lambda db: files.describe(db, "k", "a heron"), "messages_by_media (media_key=?)"),
    ],
)
def test_no_query_scans_or_sorts_the_archive(action, expected):
    db, statements = Database(None), []
    say(db, 1, "tea", ANA)
    db.connection.exec_trace = lambda cursor, *_: not statements.append(cursor.expanded_sql)
    action(db)
    db.connection.exec_trace = None
    ours = [sql for sql in statements if sql.split()[0] in ("SELECT", "WITH", "UPDATE") and "'main'" not in sql]
    plan = [row[-1] for sql in ours for row in db.rows(f"EXPLAIN QUERY PLAN {sql}")]
    assert any(expected in step for step in plan), plan
    harmless = ("SCAN json_each", "SCAN linked", "SCAN CONSTANT", "SCAN searched")  # A view shows its own steps too.
    assert [step for step in plan if step.startswith("SCAN") and not step.startswith(harmless)] == []
    assert [step for step in plan if "TEMP B-TREE" in step] == []


@pytest.mark.parametrize(("unread", "kept"), [(0, [6, 7, 8, 9, 10]), (2, [8, 9, 10]), (4, [10]), (50, [10])])
def test_an_opening_ends_where_the_unread_begin_however_many_they_are(db, unread, kept):
    for id in range(1, 11 + unread):
        say(db, id)
    assert [each.id for each in messages.recent(db, PLACE, 10, 5, [])] == kept


def test_unread_edits_of_older_messages_take_no_room_in_an_opening(db):
    for id in range(1, 11):
        say(db, id)
    for id in (1, 2):
        say(db, id, "changed", edited=DATE + 99)
    assert [each.id for each in messages.recent(db, PLACE, 10, 3, [])] == [8, 9, 10]
