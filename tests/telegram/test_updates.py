import pytest

from tests.fakes.telegram import ANA, BO, CY, GROUP, entity, person
from tuppence.core.chat import FileHandle, Media, Message, Place, Sender, Source
from tuppence.core.messenger import (
    Command,
    IncomingMessage,
    MembersJoined,
    Migrated,
    Poll,
    PostingRightChanged,
    Text,
    TopicNamed,
    Voted,
    is_whisper,
)

CHANNEL = {"id": -1009, "type": "channel", "title": "News", "username": "news"}


async def test_a_plain_message(telegram, hear):
    telegram.say("lunch?", sender=ANA | {"last_name": "Lee"}, date=1000)
    message = Message(GROUP, 0, 1, 1000, Sender(101, "Ana Lee", "ana"), "lunch?")
    assert await hear() == [IncomingMessage(message, "lunch?", chat_title="Lunch Club")]


async def test_mentions_are_found_after_emoji_and_in_captions(telegram, hear):
    telegram.say("😀😀 @Mochi_Bot hi")
    telegram.send_photo(b"jpeg", "😀😀 @Mochi_Bot hi")
    telegram.say("😀 Cy hi", entities=[entity("text_mention", "😀 Cy hi", "Cy", user=CY)])
    heard = await hear()
    assert [each.mentions for each in heard] == [{"mochi_bot"}, {"mochi_bot"}, {CY["id"]}]
    assert heard[1].message.text == "😀😀 @Mochi_Bot hi"


async def test_links_handles_and_code_are_not_prose(telegram, hear):
    text = "😀 see https://mochi.org, @mochi_fan, mochi() and this page, really"
    entities = [
        entity("url", text, "https://mochi.org"),
        entity("mention", text, "@mochi_fan"),
        entity("code", text, "mochi()"),
        entity("text_link", text, "this page", url="https://example.org/a"),
        entity("bold", text, "really"),
    ]
    telegram.say(text, entities=entities)
    [heard] = await hear()
    assert heard.prose.split() == ["😀", "see", ",", ",", "and", ",", "really"]
    assert heard.message.text == text.replace("page", "page (https://example.org/a)")


async def test_a_command_counts_only_at_the_start(telegram, hear):
    for text in ["/Set@Other_Bot chattiness 0.3", "/status", "try /status"]:
        telegram.say(text)
    commands = [Command("set", "other_bot", "chattiness 0.3"), Command("status", None, ""), None]
    assert [heard.command for heard in await hear()] == commands


@pytest.mark.parametrize(
    ("origin", "author"),
    [
        ({"type": "user", "sender_user": BO}, "Bo"),
        ({"type": "hidden_user", "sender_user_name": "Shy"}, "Shy"),
        ({"type": "channel", "chat": CHANNEL}, "News"),
        ({"type": "carrier_pigeon"}, "Someone"),
    ],
)
async def test_a_forward_addresses_nobody(telegram, hear, origin, author):
    telegram.say("/pause Mochi @mochi_bot", forward_origin=origin)
    [heard] = await hear()
    assert (heard.prose, heard.mentions, heard.command) == ("", set(), None)
    assert (heard.message.forwarded_from, heard.message.text) == (author, "/pause Mochi @mochi_bot")


async def test_a_reply_brings_its_parent_and_is_no_topic(telegram, hear):
    photo = telegram.send_photo(b"jpeg", "my cat")
    telegram.say("cute", reply_to=photo, quote={"text": "cat", "position": 3})
    first, reply = await hear()
    assert (reply.parent, reply.parent_handle) == (first.message, first.handle)
    assert (reply.message.reply_to, reply.message.topic, reply.message.quote) == (first.message.id, 0, "cat")


@pytest.mark.parametrize("parent", [{"message_id": 7, "date": 0}, {"message_id": 7, "date": 1, "text": 5}])
async def test_a_parent_that_cannot_be_read_does_not_cost_the_reply(telegram, hear, parent):
    telegram.say("yes", reply_to_message=parent)
    [heard] = await hear()
    assert (heard.message.reply_to, heard.parent) == (7, None)


async def test_a_reply_into_another_chat_points_at_nothing_here(telegram, hear):
    telegram.say("wow", external_reply={"origin": {"type": "channel", "chat": CHANNEL}, "message_id": 1})
    [heard] = await hear()
    assert (heard.message.reply_to, heard.message.quote) == (None, "[a message from News, elsewhere]")


async def test_the_root_of_a_topic_is_not_replied_to(telegram, bot, hear):
    forum = telegram.add_chat("forum")
    topic = telegram.add_topic(forum, sender=bot.user)
    first = telegram.say("hi", chat=forum, topic=topic)
    telegram.say("hello", reply_to=first)
    telegram.say("general", chat=forum)
    seen = [(heard.message.topic, heard.message.reply_to, bool(heard.parent)) for heard in await hear()]
    assert seen == [(topic, None, False), (topic, first["message_id"], True), (0, None, False)]


async def test_only_an_edit_is_marked_as_edited(telegram, hear):
    telegram.edit(telegram.say("noon", edit_date=4), "one", date=5)
    assert [(heard.message.text, heard.message.edited) for heard in await hear()] == [("noon", 0), ("one", 5)]


async def test_a_live_location_is_heard_once(telegram, hear):
    message = telegram.say(location={"latitude": 1.5, "longitude": 2, "live_period": 900})
    telegram.edit(message, None, location={"latitude": 1.6, "longitude": 2})
    assert [heard.message.text for heard in await hear()] == ["[location: 1.5000, 2.0000]"]


async def test_anonymous_admins_channels_and_bots_are_told_from_people(telegram, hear):
    stand_in = person(1087968824, "Group") | {"is_bot": True}
    telegram.say("a", sender=stand_in, sender_chat=telegram.chats[GROUP].info, author_signature="Chair")
    telegram.say("b", sender=stand_in, sender_chat=CHANNEL)
    telegram.say("c", sender=person(9, "Dice", "dice_bot") | {"is_bot": True})
    assert [heard.message.sender for heard in await hear()] == [
        Sender(GROUP, "Chair", None, "chat"),
        Sender(-1009, "News", "news", "chat"),
        Sender(9, "Dice", "dice_bot", "bot"),
    ]


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"poll": {"question": "Where?", "options": [{"text": "Here"}, {"text": "No"}]}}, "[poll: Where? (Here / No)]"),
        ({"checklist": {"title": "Bring", "tasks": [{"text": "tea"}]}}, "[checklist: Bring (tea)]"),
        ({"venue": {"title": "Café", "address": "1 Road"}, "location": {}}, "[place: Café, 1 Road]"),
        ({"contact": {"first_name": "Di", "phone_number": "555"}}, "[contact: Di]"),
        ({"dice": {"emoji": "🎲", "value": 4}}, "[dice 🎲: 4]"),
        ({"new_chat_members": [BO, CY], "new_chat_member": BO}, "[joined: Bo, Cy]"),
        ({"left_chat_member": BO}, "[left: Bo]"),
        ({"smell_note": {"of": "roses"}}, "[unsupported message]"),
    ],
)
async def test_other_things_are_spelled_out_and_call_nobody(telegram, hear, fields, text):
    telegram.say(**fields)
    heard = (await hear())[-1]
    assert (heard.message.text, heard.prose) == (text, "")


async def test_noise_yields_nothing(telegram, bot, hear):
    telegram.say(new_chat_title="Dinner Club")
    telegram.say(video_chat_started={})
    telegram.say("only scheduled", message_id=0)
    telegram.push(bot, telepathy={"id": 1})
    assert await hear() == []


async def test_a_rich_message_is_flattened(telegram, hear):
    mention = {"type": "mention", "text": "@Mochi_bot", "username": "Mochi_bot"}
    link = {"type": "url", "text": {"type": "bold", "text": "docs"}, "url": "https://x.org"}
    item = {
        "label": "1.",
        "blocks": [{"type": "paragraph", "text": {"type": "text_mention", "text": "Cy", "user": CY}}],
    }
    blocks = [
        {"type": "heading", "text": "😀 Plan"},
        {"type": "paragraph", "text": [mention, " read ", link]},
        {"type": "list", "items": [item]},
        {"type": "table", "cells": [[{"text": "a"}, {"text": "b"}], [{"text": "c"}, {"text": "d"}]]},
        {"type": "pre", "text": "mochi()"},
        {"type": "photo", "photo": [], "caption": {"text": "cat"}},
        {"type": "hologram", "blocks": [{"type": "paragraph", "text": "new"}]},
    ]
    telegram.say(rich_message={"blocks": blocks})
    [heard] = await hear()
    lines = [
        "😀 Plan",
        "@Mochi_bot read docs (https://x.org)",
        "1. Cy",
        "a | b",
        "c | d",
        "mochi()",
        "[photo] cat",
        "new",
    ]
    assert heard.message.text.splitlines() == lines
    assert heard.mentions == {"mochi_bot", CY["id"]}
    assert "mochi" not in heard.prose.lower() and "Plan" in heard.prose


async def test_lone_surrogates_are_replaced_everywhere(telegram, hear):
    telegram.send_document(b"x", "a\ud83d.txt", "hi \udc00", sender=person(5, "Di\ud83d"))
    [heard] = await hear()
    strings = [heard.message.media.label, heard.message.text, heard.prose, heard.message.sender.name]
    assert strings == ["a\ufffd.txt", "hi \ufffd", "hi \ufffd", "Di\ufffd"]


async def test_a_photo_is_taken_at_a_size_that_suits_a_model(telegram, client, hear):
    sizes = [telegram.add_file(b"%d" % side) | {"width": side, "height": side // 2} for side in (90, 800, 1280, 2560)]
    telegram.say(photo=sizes, media_group_id="77")
    [heard] = await hear()
    assert await client.download(heard.handle.file_id) == b"1280"
    assert (heard.message.text, heard.message.album) == ("", "77")


async def test_media_come_with_their_kind_and_thumbnail(telegram, bot, hear):
    sticker = telegram.send_sticker(b"tgs", "😺", format="tgs", thumbnail=b"still")["sticker"]
    telegram.send_video(b"gif", kind="animation")
    telegram.send_video(b"note", kind="video_note")
    telegram.send_voice(b"ogg", seconds=7)
    telegram.say(audio=telegram.add_file(b"mp3") | {"performer": "Band", "title": "Song"})
    heard = await hear()
    media = [each.message.media for each in heard]
    assert [each.kind for each in media] == ["sticker", "gif", "video_note", "voice", "audio"]
    assert media[0] == Media("sticker", sticker["file_unique_id"], "😺", "application/x-tgsticker", 3)
    assert heard[0].handle == FileHandle(*(f"{bot.id}-{file['file_id']}" for file in (sticker, sticker["thumbnail"])))
    assert (media[3].seconds, media[4].label) == (7, "Band – Song")


async def test_either_notice_of_a_migration_is_enough(telegram, hear):
    old = telegram.add_chat("basic")
    new = telegram.migrate(old)
    assert await hear() == [Migrated(old, new)] * 2


async def test_changes_of_standing_say_who_added_the_bot(telegram, bot, hear):
    for change in (telegram.mute, telegram.admit, telegram.kick):
        change(bot)
    telegram.admit(bot, by=BO)
    changes = [(False, None), (True, None), (False, None), (True, BO["id"])]
    assert await hear() == [PostingRightChanged(GROUP, *change, "Lunch Club") for change in changes]


async def test_nobody_adds_the_bot_to_a_private_chat(telegram, bot, hear):
    telegram.say("hi", chat=ANA["id"])
    telegram.kick(bot, ANA["id"])
    telegram.admit(bot, ANA["id"])
    assert (await hear())[-1].added_by is None


async def test_joining_is_an_event_and_a_line(telegram, hear):
    notice = telegram.join(BO, CY, by=ANA)
    joined, line = await hear()
    assert joined == MembersJoined(GROUP, notice["message_id"], notice["date"], (BO["id"], CY["id"]))
    assert line.message.text == "[joined: Bo, Cy]"


async def test_a_pin_brings_the_message(telegram, client, hear):
    telegram.pin(telegram.say("No spam", sender=BO))
    rules, pin = await hear()
    assert pin.pinned == rules == (await client.facts(GROUP)).pinned


async def test_a_topics_name_comes_with_its_making_its_renaming_and_its_root(telegram, hear):
    forum = telegram.add_chat("forum")
    topic = telegram.add_topic(forum, "Plans")
    telegram.rename_topic(forum, topic, "Trips")
    telegram.say(chat=forum, topic=topic, forum_topic_edited={"icon_custom_emoji_id": "1"})
    telegram.say("hi", chat=forum, topic=topic)
    *named, said = await hear()
    assert named == [TopicNamed(Place(forum, topic), name) for name in ("Plans", "Trips")]
    assert said.topic_name == "Plans"


async def test_only_a_poll_with_names_tells_who_voted(telegram, client, hear):
    for shows_names in (False, True):
        posted = await client.post(Place(GROUP), Poll("Coming?", ("Yes", "No"), shows_names=shows_names), None)
        telegram.answer_poll(telegram.posts[-1], 1, sender=CY)
    assert [each for each in await hear() if isinstance(each, Voted)] == [Voted(posted.poll, Sender(103, "Cy"), (1,))]


async def test_a_reply_to_a_post_for_one_is_a_whisper(telegram, bot, client, hear):
    telegram.chats[GROUP].admins.add(bot.id)
    assert not (await client.post(Place(GROUP), Text("Sure?", only_for=ANA["id"]), None)).messages
    for _ in range(2):
        telegram.say("/forgetme yes", reply_to=telegram.posts[0])
    one, other = await hear()
    assert is_whisper(one.message.id) and one.message.id != other.message.id
    assert (one.command.argument, one.message.reply_to, one.parent) == ("yes", None, None)


async def test_spoilers_and_strikes_are_kept_as_marks(telegram, hear):
    text = "/remember 😀 Friday Saturday: the butler\n\ndid it, see here"
    entities = [
        entity("bot_command", text, "/remember"),
        entity("strikethrough", text, "Friday "),
        entity("spoiler", text, " the butler\n\ndid it, see here"),
        entity("strikethrough", text, "the"),
        entity("text_link", text, "here", url="https://x.org"),
    ]
    said = telegram.say(text, entities=entities)
    telegram.say("oh", reply_to=said, quote={"text": "butler", "entities": [entity("spoiler", "butler", "butler")]})
    telegram.say("oh", reply_to=said, quote={"rich_texts": [{"type": "spoiler", "text": "butler"}]})
    heard, *replies = await hear()
    marked = "😀 ~~Friday~~ Saturday: ||~~the~~ butler||\n\n||did it, see here (https://x.org)||"
    assert (heard.message.text, heard.command.argument) == (f"/remember {marked}", marked)
    assert [reply.message.quote for reply in replies] == ["||butler||"] * 2


async def test_a_block_quote_is_kept_as_marked_lines(telegram, hear):
    text = "She wrote:\nno sesame\nno nuts\nOK?"
    telegram.say(text, entities=[entity("blockquote", text, "no sesame\nno nuts")])
    [heard] = await hear()
    assert heard.message.text == "She wrote:\n> no sesame\n> no nuts\nOK?"


async def test_a_reply_to_a_photo_elsewhere_carries_it_as_its_authors(telegram, client, hear):
    photo = [telegram.add_file(b"jpeg") | {"width": 9, "height": 9}]
    elsewhere = {"origin": {"type": "user", "sender_user": BO, "date": 5}, "photo": photo}
    telegram.say("real?", external_reply=elsewhere, quote={"text": "a yeti"})
    [heard] = await hear()
    assert (heard.message.media.kind, heard.message.quote) == ("photo", "[this file from Bo, elsewhere] a yeti")
    assert await client.download(heard.handle.file_id) == b"jpeg" and Source(BO["id"], 5) in heard.sources


async def test_a_link_that_is_only_a_preview_or_a_button_is_spelled_out(telegram, hear):
    buttons = {"inline_keyboard": [[{"text": "Tickets", "url": "https://b.org"}, {"text": "👍", "callback_data": "1"}]]}
    telegram.say("News", link_preview_options={"url": "https://a.org/1"}, reply_markup=buttons)
    telegram.say("see a.org", link_preview_options={"url": "http://a.org/"})
    texts = ["News\nlink (https://a.org/1)\nTickets (https://b.org)", "see a.org"]
    assert [heard.message.text for heard in await hear()] == texts
