import asyncio
import logging
import socket
import traceback
from io import BytesIO

import pytest
from PIL import Image

from tests.fakes.telegram import ANA, BO, GROUP, MB, REACTIONS, FakeTelegram, Rejection, bad_request, too_many_requests
from tuppence.core.chat import EARLIER_ERA, Place, Sender
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import (
    ChatFacts,
    Deletion,
    Delivered,
    Edit,
    File,
    Migrated,
    Poll,
    Refused,
    Sticker,
    Text,
    TextFile,
    TryLater,
    Unavailable,
    Unknown,
)
from tuppence.telegram import api
from tuppence.telegram.client import Telegram

HERE = Place(GROUP)
HELLO = Text("hello")


def picture(name, size=(40, 30)):
    content = BytesIO()
    Image.new("L", size).save(content, name.rpartition(".")[2])
    return File(name, content.getvalue())


async def test_connecting_learns_who_the_bot_is(telegram, bot, client):
    assert client.me == Sender(bot.id, "Mochi", "mochi_bot", "bot")
    assert client.reads_all_messages
    assert await client.webhook() == ""
    bot.webhook = "https://example.org/hook"
    assert await client.webhook() == bot.webhook


async def test_privacy_mode_is_noticed(telegram):
    client = await Telegram.connect(telegram.add_bot(privacy=True).token, api_url=telegram.url + "/")
    assert not client.reads_all_messages
    await client.close()


@pytest.mark.parametrize("token", ["123:not-the-right-one", "not-the-right-one", "1:not-the-right-one\n"])
async def test_a_bad_token_is_explained_without_being_shown(telegram, token):
    with pytest.raises(OwnerError, match="BotFather") as raised:
        await Telegram.connect(token, api_url=telegram.url)
    assert "not-the-right-one" not in "".join(traceback.format_exception(raised.value))


async def test_an_outage_at_start_up_is_worth_another_try(telegram, bot):
    telegram.down = True
    with pytest.raises(Unavailable, match="502"):
        await Telegram.connect(bot.token, api_url=telegram.url)


async def test_a_404_from_something_else_is_not_blamed_on_the_token(telegram, bot):
    with pytest.raises(Unavailable, match="404"):
        await Telegram.connect(bot.token, api_url=telegram.url + "/wrong")


async def test_a_post_comes_back_as_a_message(telegram, client):
    forum = telegram.add_chat("forum")
    topic = telegram.add_topic(forum)
    question = telegram.say("lunch?", chat=forum, topic=topic)["message_id"]
    [message] = (await client.post(Place(forum, topic), Text("yes \ud83d"), question)).messages
    assert (message.place, message.reply_to, message.sender) == ((forum, topic), question, client.me)
    assert message.text == telegram.posts[0].text == "yes \ufffd"
    assert telegram.called("sendMessage")[0]["link_preview_options"] == {"is_disabled": True}


@pytest.mark.parametrize("gone", [999, 5 - EARLIER_ERA])
async def test_an_answer_outlives_its_question(telegram, client, gone):
    assert isinstance(await client.post(HERE, HELLO, gone), Delivered)
    assert telegram.posts[0].reply_to is None


@pytest.mark.parametrize(
    ("fault", "outcome", "posts"),
    [
        ("429", TryLater, 0),
        (Rejection(401, "Unauthorized"), TryLater, 0),
        (bad_request("message is too long"), Refused, 0),
        (Rejection(429, "Too Many Requests"), Unknown, 0),
        (Rejection(500, "Internal Server Error"), Unknown, 0),
        ("502_before", Unknown, 0),
        ("drop_before", Unknown, 0),
        ("502_after", Unknown, 1),
        ("drop_after", Unknown, 1),
        ("junk", Unknown, 1),
        ("odd", Delivered, 1),
    ],
)
async def test_only_what_certainly_did_not_arrive_may_be_retried(telegram, client, fault, outcome, posts):
    telegram.faults.append(fault)
    assert isinstance(await client.post(HERE, HELLO, None), outcome)
    assert (len(telegram.posts), len(telegram.called("sendMessage"))) == (posts, 1)


async def test_a_send_that_hangs_ends_as_unknown(telegram, client, monkeypatch):
    monkeypatch.setattr(api, "DEADLINE", 0.5)
    telegram.faults.append("hang_after")
    assert isinstance(await client.post(HERE, HELLO, None), Unknown)


async def test_a_refused_connection_may_be_retried():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        connection = api.Api("1:abcdefgh", f"http://127.0.0.1:{deaf.getsockname()[1]}", None)
        client = Telegram(connection, Sender(1, "Mochi"))
        assert isinstance(await client.post(HERE, HELLO, None), TryLater)
        await client.close()


async def test_the_wait_that_telegram_asks_for_is_passed_on(telegram, client):
    telegram.faults.append(too_many_requests(137))
    assert (await client.post(HERE, HELLO, None)).seconds == 137


async def test_the_twenty_first_post_in_a_minute_must_wait(telegram, client):
    telegram.flood_limits = True
    outcomes = [await client.post(HERE, HELLO, None) for _ in range(21)]
    assert [type(outcome) for outcome in outcomes] == [Delivered] * 20 + [TryLater]


@pytest.mark.parametrize("silence", [FakeTelegram.mute, FakeTelegram.kick])
async def test_a_muted_or_removed_bot_knows_it(telegram, bot, client, silence):
    silence(telegram, bot)
    assert (await client.post(HERE, HELLO, None)).muted
    assert await client.can_post(GROUP) is False
    telegram.admit(bot)
    assert await client.can_post(GROUP) is True
    telegram.down = True
    assert await client.can_post(GROUP) is None


async def test_a_closed_topic_or_a_ban_on_stickers_is_no_mute(telegram, client):
    forum = telegram.add_chat("forum")
    closed = telegram.add_topic(forum)
    telegram.chats[forum].closed_topics.add(closed)
    telegram.faults.append(bad_request("not enough rights to send stickers to the chat"))
    for place, part in [(HERE, Sticker("any")), (Place(forum, closed), HELLO), (Place(forum, 999), HELLO)]:
        outcome = await client.post(place, part, None)
        assert isinstance(outcome, Refused) and not outcome.muted


async def test_a_user_must_write_first(telegram, client):
    assert isinstance(await client.post(Place(ANA["id"]), HELLO, None), Refused)
    telegram.say("/start", chat=ANA["id"])
    assert isinstance(await client.post(Place(ANA["id"]), HELLO, None), Delivered)


async def test_a_send_to_a_migrated_group_names_the_new_one(telegram, client):
    old = telegram.add_chat("basic")
    new = telegram.migrate(old)
    assert await client.post(Place(old), HELLO, None) == Migrated(old, new)


async def test_rejected_entities_are_resent_plain_with_their_links(telegram, client):
    [part] = client.compose("😀 **see** [this](http://nowhere) now", markdown=True)
    assert isinstance(await client.post(HERE, part, None), Delivered)
    assert [(post.text, post.entities) for post in telegram.posts] == [("😀 see this (http://nowhere) now", [])]


async def test_the_plain_resend_happens_once(telegram, client):
    telegram.faults.extend([bad_request("ENTITIES_TOO_LONG")] * 3)
    assert isinstance(await client.post(HERE, *client.compose("**hi**", markdown=True), None), Refused)
    assert len(telegram.called("sendMessage")) == 2


async def test_reactions_are_checked_against_the_chat(telegram, client):
    message = telegram.say("good news")["message_id"]
    telegram.chats[GROUP].reactions = ["❤", "🔥"]
    with pytest.raises(Unavailable, match="❤ 🔥"):
        await client.reaction(GROUP, "👍", message)
    assert await client.post(HERE, await client.reaction(GROUP, "❤\ufe0f", message), None) == Delivered()
    assert [(post.kind, post.text, post.reply_to) for post in telegram.posts] == [("reaction", "❤", message)]


async def test_the_standard_reactions_hold_when_the_chat_cannot_be_asked(telegram, client):
    telegram.down = True
    assert (await client.reaction(GROUP, "🤣", 1)).emoji == "🤣"
    with pytest.raises(Unavailable, match="👍"):
        await client.reaction(GROUP, "🥑", 1)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("❤\ufe0f\u200d🔥", "❤\u200d🔥"),
        ("🤷🏽\u200d♀\ufe0f", "🤷\u200d♀"),
        ("🤦\u200d♂\ufe0f", "🙈"),
        ("😂", "🤣"),
        ("👍🏿", "👍"),
        ("👍 great", "👍"),
        ("太好了🥑🎊🎊", "🎉"),
        ("💙", "❤"),
    ],
)
async def test_a_near_miss_becomes_a_reaction_in_the_bot_apis_spelling(telegram, client, written, shown):
    message = telegram.say("news")["message_id"]
    assert await client.post(HERE, await client.reaction(GROUP, written, message), None) == Delivered()
    assert telegram.posts[0].text == shown


async def test_every_listed_reaction_is_sent_as_itself(client):
    assert {emoji: (await client.reaction(GROUP, emoji, 1)).emoji for emoji in REACTIONS} == {e: e for e in REACTIONS}


async def test_a_near_miss_keeps_its_meaning_within_what_the_chat_takes(telegram, client):
    telegram.chats[GROUP].reactions = ["👍", "😁"]
    assert (await client.reaction(GROUP, "🤣", 1)).emoji == "😁"
    for written in ("not good", "😢", ""):
        with pytest.raises(Unavailable):
            await client.reaction(GROUP, written, 1)


async def test_files_go_out_as_the_fewest_posts_of_the_right_kinds(telegram, client):
    photos = [picture(f"{number}.png") for number in range(11)]
    others = [picture("a.gif"), picture("strip.png", (900, 10)), File("fake.png", b"no"), File("笔记.txt", b"hi")]
    uploads = client.pack([*others, *photos])
    outcomes = [await client.post(HERE, upload, None) for upload in uploads]
    assert [len(outcome.messages) for outcome in outcomes] == [10, 1, 1, 1, 1, 1]
    assert [post.kind for post in telegram.posts] == ["photo"] * 11 + ["animation"] + ["document"] * 3
    assert [File(post.text, post.content) for post in telegram.posts] == photos + others


@pytest.mark.parametrize(("size", "complaint"), [(0, "empty"), (50 * MB + 1, "50 MB")])
async def test_a_file_that_telegram_would_refuse_is_refused_first(client, size, complaint):
    with pytest.raises(Unavailable, match=complaint):
        client.pack([File("a.bin", bytes(size))])


async def test_a_sticker_from_a_set_can_be_fetched_and_sent_by_this_bot_only(telegram, client):
    telegram.add_sticker_set("cats", [("😺", b"purr")])
    [(media, handle)] = await client.sticker_set("cats")
    assert await client.download(handle.file_id) == b"purr"
    assert (await client.post(HERE, Sticker(handle.file_id), None)).messages[0].media == media
    other = await Telegram.connect(telegram.add_bot("Pip").token, api_url=telegram.url)
    assert isinstance(await other.post(HERE, Sticker(handle.file_id), None), Refused)
    await other.close()
    with pytest.raises(Unavailable):
        await client.sticker_set("dogs")


async def test_a_download_has_a_size_limit_and_a_deadline(telegram, client, hear, monkeypatch):
    telegram.send_document(bytes(20 * MB + 1), "big.bin")
    telegram.send_document(b"small", "small.bin")
    big, small = await hear()
    with pytest.raises(Unavailable, match="too big"):
        await client.download(big.handle.file_id)
    monkeypatch.setattr(api, "TRANSFER_DEADLINE", 0.05)
    telegram.download_faults.append("hang_before")
    with pytest.raises(Unavailable, match="no answer"):
        await client.download(small.handle.file_id)


async def test_a_server_in_local_mode_hands_files_over_on_disk(telegram, client, hear, tmp_path):
    telegram.self_hosted = True
    telegram.local_folder = tmp_path
    telegram.send_document(b"small", "small.bin")
    telegram.send_document(bytes(20 * MB + 1), "big.bin")
    small, big = await hear()
    assert await client.download(small.handle.file_id) == b"small"
    with pytest.raises(Unavailable, match="20 MB"):
        await client.download(big.handle.file_id)


async def test_a_self_hosted_servers_trouble_is_not_blamed_on_the_token(telegram, bot, client, hear, tmp_path):
    telegram.self_hosted = True
    telegram.send_document(b"small", "small.bin")
    [message] = await hear()
    with pytest.raises(Unavailable, match="needs --local") as not_served:
        await client.download(message.handle.file_id)
    with pytest.raises(Unavailable, match=r"No such file.*same path") as not_shared:
        await client.api.fetch(f"{tmp_path}/{bot.token}/photos/file_0.jpg")
    shown = "".join(traceback.format_exception(not_shared.value))
    assert bot.token not in shown and "token" not in f"{not_served.value} {not_shared.value}"


async def test_a_server_elsewhere_can_name_only_files_in_the_bots_folder(tmp_path):
    token = "1:abcdefgh"
    (tmp_path / token).mkdir()
    (tmp_path / token / "photo").write_bytes(b"photo")
    (tmp_path / "private").write_bytes(b"private")
    connection = api.Api(token, "http://bot-api.invalid", None)  # It is never connected to.
    assert await connection.fetch(f"{tmp_path}/{token}/photo") == b"photo"
    for path in ("private", f"{token}/../private"):
        with pytest.raises(Unavailable, match="outside its folder"):
            await connection.fetch(f"{tmp_path}/{path}")
    await connection.close()


async def test_menus_are_set_for_all_chats_or_for_one(bot, client):
    await client.set_commands([("status", "The bill")], None, "everyone")
    await client.set_commands([("status", "账单")], GROUP, "everyone")
    assert bot.commands == {None: [("status", "The bill")], GROUP: [("status", "账单")]}
    with pytest.raises(Unavailable):
        await client.set_commands([("Not a name", "")], None, "everyone")


async def test_typing_is_shown_and_never_fails(telegram, client):
    await client.show_typing(HERE)
    await client.show_typing(Place(-5))
    assert telegram.called("sendChatAction")[0] == {"chat_id": GROUP, "action": "typing"}


async def test_many_chats_can_be_posted_to_at_once(telegram, client):
    chats = [telegram.add_chat() for _ in range(3 * api.AT_ONCE)]
    await asyncio.gather(*(client.post(Place(chat), HELLO, None) for chat in chats))
    assert sorted(post.chat for post in telegram.posts) == sorted(chats)


async def test_neither_token_nor_text_reaches_a_log_or_a_reason(telegram, bot, caplog):
    caplog.set_level(logging.DEBUG)
    client = await Telegram.connect(bot.token, api_url=telegram.url)
    telegram.faults.extend(["junk", Rejection(500, f"cannot POST /bot{bot.token}/sendMessage")])
    outcomes = [await client.post(HERE, Text("private words"), None) for _ in range(3)]
    await client.close()
    assert bot.token.partition(":")[2] not in caplog.text + repr(outcomes)
    assert "private words" not in caplog.text


async def test_an_edit_changes_a_post_and_makes_no_new_one(telegram, client):
    [posted] = (await client.post(HERE, HELLO, None)).messages
    assert await client.post(HERE, Edit(posted.id, Text("goodbye")), None) == Delivered()
    assert [post.message["text"] for post in telegram.posts] == ["goodbye"]
    assert isinstance(await client.post(HERE, Edit(posted.id + 1, HELLO), None), Refused)


async def test_a_poll_and_a_text_file_are_posted(telegram, client):
    [poll] = (await client.post(HERE, Poll("Lunch?", ("Ramen", "饺子")), None)).messages
    assert poll.text == "[poll: Lunch? (Ramen / 饺子)]"
    await client.post(HERE, TextFile("notes.txt", "GIF89a 饺子"), None)
    file = telegram.posts[-1]
    assert (file.kind, file.content.decode("utf-8-sig")) == ("document", "GIF89a 饺子")


async def test_a_post_can_be_silent_and_can_be_deleted(telegram, client):
    [posted] = (await client.post(HERE, Text("psst", is_silent=True), None)).messages
    await client.post(HERE, HELLO, None)
    assert await client.post(HERE, Deletion(posted.id), None) == Delivered()
    assert [(post.is_silent, post.is_deleted) for post in telegram.posts] == [(True, True), (False, False)]
    assert not (await client.post(HERE, Deletion(posted.id), None)).muted


async def test_a_chats_past_counts_as_open_only_where_telegram_says_so(telegram, bot, client):
    chat = telegram.chats[GROUP]
    chat.shows_history = True
    assert await client.facts(GROUP) == ChatFacts(newcomers_see_history=False)
    chat.admins.add(bot.id)
    assert await client.facts(GROUP) == ChatFacts(newcomers_see_history=True)
    chat.shows_history, chat.username, chat.timer = False, "lunch", 60
    assert await client.facts(GROUP) == ChatFacts(True, "lunch", timer=60)
    telegram.down = True
    assert await client.facts(GROUP) is None


async def test_each_role_and_language_can_have_its_own_menu(telegram, bot, client):
    other = telegram.add_chat()
    for chat in (GROUP, other):
        telegram.chats[chat].admins.add(ANA["id"])
    await client.set_commands([("all", "-")], None, "everyone")
    await client.set_commands([("admins", "-")], None, whose="admins")
    await client.set_commands([("admins_here", "-")], GROUP, whose="admins")
    await client.set_commands([("bo", "-")], GROUP, whose=BO["id"])
    viewers = [(BO, other), (ANA, other), (ANA, GROUP), (BO, GROUP)]
    menus = [telegram.menu(bot, *viewer) for viewer in viewers]
    assert menus == [["all"], ["admins"], ["admins_here"], ["bo"]]


async def test_a_folded_answer_is_stored_as_its_bare_words(client):
    [part] = client.compose("Yes.\n<details>why ||not||</details>", markdown=True)
    [posted] = (await client.post(HERE, part, None)).messages
    assert posted.text.split() == ["Yes.", "why", "||not||"]
