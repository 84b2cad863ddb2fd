import json
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest

from tests.exports.samples import CHAT, DATE, account, chat, entry, write
from tuppence.core.chat import Media, Message, Sender
from tuppence.core.errors import OwnerError
from tuppence.telegram.exports.reader import read_export


def read(path, zone=UTC):
    return [message for exported in read_export(path) for message in exported.messages(zone)]


@pytest.fixture
def messages(tmp_path):
    return lambda *entries, zone=UTC: read(write(tmp_path, chat(*entries)), zone)


def test_a_message_is_read_whole(messages):
    fields = {"reply_to_message_id": 3, "forwarded_from": "News", "edited": "2024-01-01T00:00:00"}
    assert messages(entry(7, "hi", edited_unixtime="1704067200", **fields)) == [
        Message(CHAT, 0, 7, DATE + 7, Sender(1, "Ana"), "hi", 3, forwarded_from="News", edited=1704067200)
    ]


def test_an_account_yields_its_chats_with_the_bot_apis_ids(tmp_path):
    export = account(
        chat(entry(1), type="private_group", id=5, name=None),
        chat(entry(1), type="personal_chat", id=6),
        {"type": "saved_messages", "messages": []},
        left=[chat(entry(1), type="public_channel", id=7)],
    )
    found = [(c.id, c.name, c.alone) for c in read_export(write(tmp_path, export))]
    assert [id for id, _, _ in found] == [-5, 6, None, -1000000000007]
    assert found[0] == (-5, "(no name)", False)


def test_a_chat_that_is_not_asked_for_is_not_interpreted(tmp_path):
    export = account(chat({"id": "nonsense", "text": [[{}]]}, id=1), chat(entry(1, "wanted")))
    chats = read_export(write(tmp_path, export))
    assert [m.text for c in chats if c.id == CHAT for m in c.messages(UTC)] == ["wanted"]


def test_each_chat_gets_its_own_messages_however_few_of_the_others_were_read(tmp_path):
    talk = [chat(*(entry(n, f"{id}.{n}") for n in (1, 2)), id=id) for id in (1, 2, 3, 4, 5)]
    first, _, third, _, fifth = read_export(write(tmp_path, account(*talk[:3], left=talk[3:])))
    assert next(first.messages(UTC)).text == "1.1"
    assert [m.text for each in (third, fifth) for m in each.messages(UTC)] == ["3.1", "3.2", "5.1", "5.2"]


def test_topics_are_found_by_following_replies(messages):
    found = messages(
        entry(2, "", type="service", action="topic_created"),
        entry(3, reply_to_message_id=2),
        entry(4, "/status", reply_to_message_id=3),
        entry(5000, reply_to_message_id=4),
        entry(5001),
        entry(5002, reply_to_message_id=3, reply_to_peer_id="channel42"),
    )
    assert [(m.id, m.topic, m.reply_to) for m in found] == [
        (3, 2, None),
        (5000, 2, 4),
        (5001, 0, None),
        (5002, 0, None),
    ]


def test_only_talk_is_read(messages):
    found = messages(
        {"id": 1, "type": "unsupported"},
        {"id": 2, "type": "service", "action": "invite_members", "members": [None]},
        entry(3, [{"type": "bot_command", "text": "/remember@mochi_bot"}, " I am vegetarian"]),
        entry(4, ""),
        entry(5, "/etc/fstab is broken"),
    )
    assert [m.id for m in found] == [5]


def plain(text):
    return {"type": "plain", "text": text}


RICH = [
    {"type": "heading", "level": 1, "text": plain("Plan")},
    {"type": "divider"},
    {"type": "paragraph", "text": {"type": "concat", "text": [plain("be "), {"type": "bold", "text": plain("early")}]}},
    {"type": "list", "items": [{"text": plain("tent")}, {"blocks": [{"type": "code", "text": plain("rope")}]}]},
    {"type": "table", "title": {"type": "empty"}, "rows": [{"cells": [{"text": plain("a")}, {"text": plain("b")}]}]},
    {"type": "photo", "caption": {"text": plain("the hill"), "credit": {"type": "empty"}}},
]


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"text": ["a ", {"type": "bold", "text": "b"}, ""]}, "a b"),
        ({"text": [{"type": "text_link", "text": "map", "href": "https://e.org"}]}, "map (https://e.org)"),
        (
            {"text": [{"type": "strikethrough", "text": "Friday "}, "😀 ", {"type": "spoiler", "text": "he\ndies"}]},
            "~~Friday~~ 😀 ||he||\n||dies||",
        ),
        ({"text": None, "rich_message": {"blocks": RICH}}, "Plan\nbe early\ntent\nrope\na | b\n[photo] the hill"),
        ({"poll": {"question": "When?", "answers": [{"text": "Mon"}, {"text": "Tue"}]}}, "[poll: When? (Mon / Tue)]"),
        ({"todo_list": {"title": "Pack", "answers": [{"text": "tent"}]}}, "[checklist: Pack (tent)]"),
        ({"contact_information": {"first_name": "Bo", "last_name": "", "phone_number": "+1"}}, "[contact: Bo]"),
        (
            {"location_information": {"latitude": 1.5, "longitude": 2.5}, "place_name": "Inn", "address": "1 Road"},
            "[place: Inn, 1 Road]",
        ),
    ],
)
def test_every_kind_of_content_becomes_text(messages, fields, text):
    assert messages(entry(1, **fields))[0].text == text


@pytest.mark.parametrize(
    ("fields", "media"),
    [
        ({"photo": "(File not included.)"}, Media("photo")),
        ({"file": "s.webm", "media_type": "sticker", "sticker_emoji": "😱"}, Media("sticker", label="😱")),
        ({"file": "v.ogg", "media_type": "voice_message", "duration_seconds": 4}, Media("voice", seconds=4)),
        ({"file": "a", "media_type": "audio_file", "performer": "X", "title": "Y"}, Media("audio", label="X – Y")),
        ({"file": "(File not included.)", "file_name": "a.pdf", "file_size": 9}, Media("file", label="a.pdf", size=9)),
    ],
)
def test_media_is_kept_without_its_file(messages, fields, media):
    assert messages(entry(1, "", **fields))[0].media == media


@pytest.mark.parametrize(
    ("peer", "id", "kind"),
    [
        ("user5000000000", 5_000_000_000, "person"),
        ("channel123", -1000000000123, "chat"),
        (123, 123, "person"),
        (2**32 + 123, 123, "person"),
        (2**33 + 123, -1000000000123, "chat"),
    ],
)
def test_senders_get_the_bot_apis_ids(messages, peer, id, kind):
    assert messages(entry(1, from_id=peer, **{"from": None}))[0].sender == Sender(id, "Deleted Account", kind=kind)


def test_old_dates_are_read_in_the_given_zone(messages):
    old = entry(-999_999_990, date_unixtime=None, date="2020-01-01T08:00:00", edited="1970-01-01T03:00:00")
    [message] = messages(old, zone=ZoneInfo("Asia/Shanghai"))
    assert (message.id, message.date, message.edited) == (-999_999_990, 1577836800, 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_an_export_reads_the_same_however_an_editor_saved_it(tmp_path, encoding):
    text = "é你好🙂" * 20_000  # Some character is split between two reads.
    write(tmp_path, chat(entry(1, text)), encoding)
    assert [m.text for m in read(tmp_path)] == [text]


@pytest.mark.parametrize("export", [chat(entry(1)), account(chat(id=1), chat(entry(1)))])
def test_an_export_reads_the_same_with_its_keys_sorted(tmp_path, export):
    (tmp_path / "result.json").write_text(json.dumps(export, sort_keys=True))
    assert [(m.chat, m.text) for m in read(tmp_path)] == [(CHAT, "hello")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<!DOCTYPE html><html>", "HTML export"),
        (b"", "cut off"),
        (b"[1, 2]", "no Telegram chats"),
        (b'{"name": "x"}', "no Telegram chats"),
        (b'{"messages": [,]}', "not valid JSON"),
        ('{"text": "你好你好你好你好你好你好"} {}'.encode(), r"\(parse error: trailing garbage\);"),
        (b'{"messages": []} {"messages": []}', "not valid JSON"),
        ('{"name": "é", "messages": []}'.encode("cp1252"), "not Unicode"),
        (b'{"messages": [{"id": 1, "type": "message", "text": "undated"}]}', "Message number 1"),
        (json.dumps(chat(entry(1), entry(2**31))).encode(), "Message number 2"),
        (json.dumps(chat(entry(1, type="Message"))).encode(), "Message number 1"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "result.json").write_bytes(content)
    with pytest.raises(OwnerError, match=cause):
        read(tmp_path / "result.json")


def test_a_file_cut_anywhere_is_called_cut_off(tmp_path):
    whole = write(tmp_path, chat(entry(1, "你好\n", forwarded_from=None))).read_bytes()
    for length in range(len(whole)):
        (tmp_path / "result.json").write_bytes(whole[:length])
        with pytest.raises(OwnerError, match="cut off"):
            read(tmp_path)


@pytest.mark.parametrize("shift", range(12))
def test_desktops_own_escapes_are_read_wherever_the_file_is_cut_into_pieces(tmp_path, shift):
    path = write(tmp_path, chat(entry(1, "HERE")))
    head, _, tail = path.read_text().partition("HERE")
    padding = "." * (2**16 - len(head) - shift)
    path.write_text(head + padding + r"\x01\\x02\\\x1B\x00 C:\\xampp" + tail)
    [message] = read_export(path)[0].messages(UTC)
    assert message.text == padding + "\x01\\x02\\\x1b\0 C:\\xampp"


def test_a_folder_without_json_is_explained(tmp_path):
    with pytest.raises(OwnerError, match=r"result\.json cannot be read"):
        read(tmp_path)
    (tmp_path / "messages.html").touch()
    with pytest.raises(OwnerError, match="HTML export"):
        read(tmp_path)


@pytest.mark.parametrize("id", ["5", '"5"', "5.0"])
def test_a_chat_keeps_its_id_however_a_tool_respelled_it(tmp_path, id):
    (tmp_path / "result.json").write_text(f'{{"type": "private_group", "id": {id}, "messages": []}}')
    assert [chat.id for chat in read_export(tmp_path)] == [-5]
