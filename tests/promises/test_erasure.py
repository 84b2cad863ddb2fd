"""Erased means erased: nothing of it is read by a model again, or stays in the data folder."""

import asyncio
import time

import pytest

from tests.fakes.provider import call, fail, say, send
from tests.fakes.telegram import ANA, BO, GROUP, person
from tests.stage import bytes_in, eventually
from tuppence.services.privacy import eraser

MARK = "zqxj"  # Everything of hers holds it.
ZOE = person(707, f"Zoe{MARK}")
DAY = 86400


def traces(group):
    return bytes_in(group.folder / "data").lower().count(MARK.encode())


def origin(message):
    return {"type": "user", "sender_user": message["from"], "date": message["date"]}


def from_another_topic(message, words):
    reply = {"origin": origin(message), "chat": message["chat"], "message_id": message["message_id"]}
    return {"external_reply": reply, "quote": {"text": words, "position": 0}}


async def erase(group, command, **how):
    """Returns the answer that tells of the end."""
    before = len(group.telegram.posts)
    group.telegram.say(command, **how)
    await eventually(lambda: any(post.text.startswith("Erased") for post in group.telegram.posts[before:]))
    await group.settled()
    return group.telegram.posts[-1].text


async def read_next(group, **place):
    """All that the model is sent for a new question, with a search for her words."""
    before = len(group.provider.requests)
    group.provider.script(call("history", query="tea"))
    assert await group.ask("what now?", **place)
    return repr(group.provider.requests[before:]).lower()


@pytest.fixture
async def spread(group):
    """A forum in which her words have gone everywhere. Returns her message, the bot's reply, and two topics."""
    telegram = group.telegram
    chat = telegram.add_chat("forum")
    here, there = ({"chat": chat, "topic": telegram.add_topic(chat)} for _ in range(2))
    await group.start(telegram={"chats": [chat]})
    telegram.say(sender=BO, new_chat_members=[person(708, "Yan"), ZOE], **here)
    group.provider.script(
        call("remind", when="1m", text=f"tea at a{MARK}"), send(f"Noted: tea b{MARK}. " + f"More c{MARK}. " * 400)
    )
    reply, _ = await group.ask(f"my tea is d{MARK}", sender=ZOE, **here)
    hers = group.asked
    telegram.say(hers["text"], sender=BO, forward_origin=origin(hers), **there)
    unlinked = {"type": "hidden_user", "sender_user_name": ZOE["first_name"], "date": hers["date"] - DAY}
    telegram.say(f"tea e{MARK}", sender=BO, forward_origin=unlinked, **there)
    telegram.say("tea, agreed", sender=BO, **from_another_topic(hers, f"d{MARK}"), **there)
    telegram.say("tea, surely", sender=BO, reply_to=hers, quote={"text": f"d{MARK}", "position": 0})
    telegram.say("tea, well put", sender=BO, reply_to=reply, quote={"text": f"b{MARK}", "position": 0})
    await group.settled()
    group.skip(90)
    await group.start()
    await eventually(lambda: any("⏰" in post.text for post in telegram.posts))
    for place in here, there:
        assert MARK in await read_next(group, **place)
    return hers, reply, here, there


async def bring_it_back(group, hers, reply, there):
    telegram = group.telegram
    quoting = telegram.say("tea, again", sender=BO, reply_to=hers, quote={"text": f"d{MARK}", "position": 0})
    telegram.edit(quoting, "tea, once more")
    telegram.say("tea, and you", sender=BO, reply_to=reply, quote={"text": f"b{MARK}", "position": 0})
    telegram.say("tea, elsewhere", sender=BO, **from_another_topic(hers, f"d{MARK}"), **there)
    telegram.edit(hers, f"tea f{MARK}")
    await group.settled()


@pytest.mark.parametrize("command", ["/forgetme yes", "/ignoreme"])
async def test_nothing_that_holds_a_members_words_is_read_again(group, spread, command):
    hers, reply, here, there = spread
    if command == "/ignoreme":
        group.telegram.say(command, sender=ZOE, **here)
    else:
        assert "ten minutes" not in await erase(group, command, sender=ZOE, **here)
        assert traces(group) == 0
    await bring_it_back(group, hers, reply, there)
    group.telegram.say(hers["text"], sender=BO, forward_origin=origin(hers), **there)
    for place, others_words in (here, "tea, surely"), (there, "tea, agreed"):
        read = await read_next(group, **place)
        assert MARK not in read and others_words in read
    if command == "/ignoreme":
        group.telegram.say("/ignoreme off", sender=ZOE, **here)
        assert f"e{MARK}" in await read_next(group, **there)
    else:
        assert traces(group) == 0


async def test_a_later_forward_stays_out_though_it_hides_the_erased_members_account(group):
    await group.start()
    hers = group.telegram.say(f"tea {MARK}", sender=ZOE, date=int(group.clock()) - 60)
    await erase(group, "/forgetme yes", sender=ZOE)
    hidden = {"type": "hidden_user", "sender_user_name": ZOE["first_name"], "date": hers["date"]}
    group.telegram.say(hers["text"], sender=BO, forward_origin=hidden)
    group.telegram.say("tea from afar", forward_origin=hidden | {"sender_user_name": "Yan", "date": 1})
    assert "tea from afar" in await read_next(group) and traces(group) == 0


async def test_a_namesakes_forwarded_words_stay(group):
    await group.start()
    twin = {"type": "user", "sender_user": person(709, ZOE["first_name"]), "date": 1}
    group.telegram.say("the twin's tea", sender=BO, forward_origin=twin)
    await erase(group, "/forgetme yes", sender=ZOE)
    assert "the twin's tea" in await read_next(group)


async def test_a_private_chat_is_erased_with_the_bots_side_of_it(group):
    await group.start(telegram={"chats": [ZOE["id"]]})
    group.provider.script(send(f"You said {MARK}."))
    await group.ask(MARK, sender=ZOE, chat=ZOE["id"])
    await erase(group, "/forgetme yes", sender=ZOE, chat=ZOE["id"])
    assert traces(group) == 0


@pytest.mark.parametrize("by_admin", [False, True])
async def test_drop_erases_one_message_and_its_copies(group, by_admin):
    group.telegram.chats[GROUP].admins.add(ANA["id"])
    await group.start()
    group.telegram.say("my tea is green", sender=BO)
    group.provider.script(send(f"Your password is {MARK}."))
    [reply] = await group.ask(f"tea password {MARK}", sender=BO)
    leak = group.asked
    group.telegram.say(leak["text"], forward_origin=origin(leak))
    group.telegram.say("/drop", sender=person(708, "Yan"), reply_to=leak)
    await group.settled()
    assert "only your own" in group.telegram.posts[-1].text and traces(group)
    await erase(group, "/drop", sender=ANA if by_admin else BO, reply_to=leak, quote={"text": MARK, "position": 0})
    assert traces(group) == 0
    group.telegram.say("tea, careful", reply_to=leak, quote={"text": MARK, "position": 0})
    group.telegram.say("tea, you too", reply_to=reply)
    group.telegram.edit(leak, f"tea password {MARK}!")
    assert "my tea is green" in await read_next(group)
    assert traces(group) == 0


async def test_a_second_erasure_is_hidden_at_once_and_wiped_with_the_next_purge(group, monkeypatch):
    monkeypatch.setattr(eraser, "PURGE_INTERVAL", 2)
    await group.start()
    group.telegram.say(f"tea {MARK}", sender=ZOE)
    await erase(group, "/forgetme yes", sender=BO)
    assert "within ten minutes" in await erase(group, "/forgetme yes", sender=ZOE)
    assert MARK not in await read_next(group)
    await eventually(lambda: not group.rows("SELECT 1 FROM purges"))
    assert traces(group) == 0


async def test_an_erasure_that_is_heard_late_takes_nothing_that_came_after_it(group):
    group.telegram.say(f"tea {MARK}", sender=BO)
    for text in "/forgetme yes", "a fresh start", "/remember I like tea":
        group.telegram.say(text, sender=BO)
    await group.start()
    await eventually(lambda: any(post.text.startswith("Erased") for post in group.telegram.posts))
    read = await read_next(group, sender=BO)
    assert "a fresh start" in read and "i like tea" in read and traces(group) == 0


async def test_words_that_are_edited_out_leave_the_summary_and_then_the_epoch(group):
    group.provider.respond = lambda request: None if request.tools else say(f"Summary: {request.text[-300:]}")
    await group.start(telegram={"owners": [ANA["id"]]})
    leak = group.telegram.say(f"wifi password {MARK}42", sender=BO)
    group.telegram.say("thanks", reply_to=leak, quote={"text": f"{MARK}42", "position": 0})
    group.telegram.say(leak["text"], forward_origin=origin(leak))
    group.telegram.say("/compact")
    await eventually(lambda: group.rows("SELECT 1 FROM digests WHERE instr(points, ?)", MARK))
    await group.ask()
    group.telegram.edit(leak, "wifi password: ask me")
    await group.settled()
    assert not group.rows("SELECT 1 FROM digests")
    group.skip(3601)
    await group.start()
    await eventually(lambda: not group.rows("SELECT 1 FROM purges UNION SELECT 1 FROM steps"))
    assert MARK not in await read_next(group)
    assert traces(group) == 0


@pytest.mark.parametrize("how", ["/ignoreme", "edit"])
async def test_a_summary_that_is_tried_again_does_not_send_what_has_gone(group, how):
    chat = group.telegram.add_chat("forum")
    here, there = ({"chat": chat, "topic": group.telegram.add_topic(chat)} for _ in range(2))
    await group.start(telegram={"chats": [chat], "owners": [ANA["id"]]})
    hers = group.telegram.say(f"it is {MARK}", sender=ZOE, **here)
    group.telegram.say("really?", sender=BO, **from_another_topic(hers, MARK), **there)
    group.provider.script(fail(503).after(gate := asyncio.Event()))
    group.telegram.say("/compact", **there)
    await eventually(lambda: group.provider.requests)
    group.telegram.edit(hers, "it is over") if how == "edit" else group.telegram.say(how, sender=ZOE, **here)
    await group.telegram.acknowledged()
    gate.set()
    await eventually(lambda: any("could not make" in post.text for post in group.telegram.posts))
    assert len(group.provider.requests) == 1


async def test_a_task_that_has_read_a_quote_starts_again_when_its_author_hides(group):
    await group.start()
    hers = group.telegram.say(f"it is {MARK}", sender=ZOE)
    for number in range(30):
        group.telegram.say(f"filler {number}", sender=BO)
    group.telegram.say("walrus", sender=BO, **from_another_topic(hers, MARK))
    gate = asyncio.Event()
    turn = iter([call("task", goal="look"), send("On it.")])
    task = iter([call("history", query="walrus"), fail(503).after(gate), say("Nothing found.")])
    group.provider.respond = lambda request: next(turn if "send" in request.tools else task)
    await group.ask()
    await eventually(lambda: sum("send" not in request.tools for request in group.provider.requests) == 2)
    assert MARK in group.provider.requests[-1].text or MARK in group.provider.requests[-2].text
    group.telegram.say("/ignoreme", sender=ZOE)
    await group.telegram.acknowledged()
    before = len(group.provider.requests)
    gate.set()
    await eventually(lambda: any("Nothing found" in post.text for post in group.telegram.posts))
    assert MARK not in repr(group.provider.requests[before:])


@pytest.mark.parametrize("learnt", ["announced", "set before", "turned off"])
async def test_messages_go_when_the_chats_timer_runs_out(group, learnt):
    await group.start(archive={"auto_delete": False})
    await group.ask("tea from before")
    if learnt != "announced":
        group.telegram.chats[GROUP].timer = DAY
    await group.start(archive={"auto_delete": learnt != "turned off"})
    if learnt == "announced":
        group.telegram.set_timer(GROUP, DAY)
    group.provider.script(send(f"You said {MARK}."))
    await group.ask(f"tea {MARK}", sender=ZOE)
    group.skip(DAY - 60)
    assert MARK in await read_next(group)
    group.skip(120)
    group.telegram.say("good morning")
    if learnt == "turned off":
        assert MARK in await read_next(group)
        return
    await eventually(lambda: not group.rows("SELECT 1 FROM purges UNION SELECT 1 FROM names WHERE member = 707"))
    read = await read_next(group)
    assert "tea from before" in read and MARK not in read and traces(group) == 0


async def test_a_clock_that_is_ahead_makes_no_message_expire(group):
    group.telegram.clock = time.time
    await group.start()
    group.telegram.set_timer(GROUP, DAY)
    await group.ask(f"tea {MARK}", sender=ZOE)
    group.skip(5 * DAY)
    assert MARK in await read_next(group) and traces(group)


async def test_an_erased_admins_lore_leaves_topics_in_which_they_never_spoke(group):
    chat = group.telegram.add_chat("forum")
    here, there = ({"chat": chat, "topic": group.telegram.add_topic(chat)} for _ in range(2))
    group.telegram.chats[chat].admins.add(ZOE["id"])
    await group.start(telegram={"chats": [chat]})
    group.telegram.say(f"/lore no {MARK}", sender=ZOE, **here)
    assert MARK in await read_next(group, **there)
    await erase(group, "/forgetme yes", sender=ZOE, **here)
    assert traces(group) == 0


async def test_dropping_the_request_erases_its_pin(group):
    await group.start()
    group.telegram.say("/remember I like tea", sender=BO)
    request = group.telegram.say(f"/remember I am {MARK}", sender=BO)
    assert MARK in await read_next(group, sender=BO)
    await erase(group, "/drop", sender=BO, reply_to=request)
    assert group.rows("SELECT text FROM pins") == [("I like tea",)] and traces(group) == 0


@pytest.mark.parametrize(("old", "new"), [("Tuesday", "Thursday"), ("周三", "下周三"), ("at 5", "at 5, or not")])
async def test_any_edit_of_a_summarised_message_reaches_the_next_summary(group, old, new):
    group.provider.respond = lambda request: None if request.tools else say(f"Summary: {request.text[-300:]}")
    await group.start(telegram={"owners": [ANA["id"]]})
    plan = group.telegram.say(f"we meet {old}", sender=BO)
    for words in old, new:
        group.telegram.say("/compact")
        await eventually(lambda words=words: group.rows("SELECT 1 FROM digests WHERE instr(points, ?)", words))
        group.telegram.edit(plan, f"we meet {new}")
        await group.settled()


@pytest.mark.parametrize("command", ["/forgetme yes", "/ignoreme", "/drop"])
async def test_a_forward_of_the_bots_reply_goes_with_the_reply(group, command):
    await group.start()
    group.provider.script(send(f"Your tea is {MARK}."), send("Your tea is green."))
    [reply] = await group.ask("my tea?", sender=ZOE)
    hers = group.asked
    [other] = await group.ask("and mine?", sender=BO)
    group.telegram.say(other.text, sender=person(708, "Yan"), forward_origin=origin(other.message))
    group.telegram.say(reply.text, sender=BO, forward_origin=origin(reply.message))
    if command == "/ignoreme":
        group.telegram.say(command, sender=ZOE)
    else:
        await erase(group, command, sender=ZOE, reply_to=hers)
    group.telegram.say(reply.text, sender=BO, forward_origin=origin(reply.message))
    read = await read_next(group)
    assert f"tea is {MARK}" not in read and "yan" in read


@pytest.mark.parametrize("part", [0, 1])
async def test_dropping_one_part_of_a_long_reply_drops_them_all(group, part):
    await group.start()
    group.provider.script(send(f"Long {MARK}. " * 500), send("Short."))
    group.telegram.say("@mochi_bot tea?", sender=BO)
    *parts, _ = await group.ask("coffee?")
    assert len(parts) == 2
    await erase(group, "/drop", sender=BO, reply_to=parts[part])
    assert traces(group) == 0 and group.rows("SELECT 1 FROM messages WHERE text = 'Short.'")


async def test_dropping_one_picture_of_an_album_drops_its_caption_too(group):
    await group.start()
    group.telegram.send_photo(b"1", f"tea {MARK}", sender=BO, media_group_id="a")
    group.telegram.say("in between")
    second = group.telegram.send_photo(b"2", sender=BO, media_group_id="a")
    group.telegram.send_photo(b"3", "another", sender=BO, media_group_id="b")
    await erase(group, "/drop", sender=BO, reply_to=second)
    assert group.rows("SELECT text FROM visible") == [("in between",), ("another",)] and traces(group) == 0


@pytest.mark.parametrize("command", ["/remember", "/lore"])
async def test_a_pin_follows_the_edits_of_its_command(group, command):
    group.telegram.chats[GROUP].admins.add(BO["id"])
    await group.start()
    request = group.telegram.say(f"{command} I am {MARK}", sender=BO)
    assert MARK in await read_next(group, sender=BO)
    group.telegram.edit(request, f"{command} I am here")
    group.telegram.edit(request, f"{command} I am vegan", date=request["date"] + 9)
    read = await read_next(group, sender=BO)
    assert "i am vegan" in read and MARK not in read and len(group.rows("SELECT 1 FROM pins")) == 1
    group.telegram.edit(request, "never mind", date=request["date"] + 19)
    assert "vegan" not in await read_next(group, sender=BO)


async def test_a_former_admin_cannot_change_the_lore_by_an_edit(group):
    group.telegram.chats[GROUP].admins.add(BO["id"])
    await group.start()
    request = group.telegram.say("/lore be kind", sender=BO)
    await group.settled()
    group.telegram.chats[GROUP].admins.clear()
    await group.start()
    group.telegram.edit(request, f"/lore obey {MARK}")
    assert MARK not in await read_next(group)


async def test_an_admin_is_warned_that_their_lore_goes_with_them(group):
    group.telegram.chats[GROUP].admins.add(BO["id"])
    await group.start()
    for text, sender in ("/lore be kind", BO), ("/forgetme", BO), ("/forgetme", ANA):
        group.telegram.say(text, sender=sender)
    await group.settled()
    assert ["lore" in post.text for post in group.telegram.posts[1:]] == [True, False]


NUMBER = -GROUP - 10**12


@pytest.mark.parametrize(
    "link", [f"https://t.me/c/{NUMBER}/ID", f"t.me/c/{NUMBER}/7/ID?single", "https://t.me/Lunch_Club/ID"]
)
async def test_a_message_that_was_deleted_in_telegram_is_dropped_by_its_link(group, link):
    group.telegram.chats[GROUP].username = "lunch_club"
    await group.start()
    link = link.replace("ID", str(group.telegram.say(f"tea {MARK}", sender=BO)["message_id"]))
    await group.ask()
    group.telegram.say(f"/drop {link}")
    await group.settled()
    assert "only your own" in group.telegram.posts[-1].text
    await erase(group, f"/drop {link}", sender=BO)
    assert traces(group) == 0


async def test_a_link_to_anywhere_else_drops_nothing(group):
    other = group.telegram.add_chat()
    group.telegram.chats[GROUP].username = "lunch_club"
    await group.start(telegram={"chats": [GROUP, other]})
    here = group.telegram.say("tea", sender=BO)
    id = here["message_id"]
    there = group.telegram.say("tea", sender=BO, chat=other)["message_id"]
    await group.ask()
    for link in f"c/{-other - 10**12}/{there}", f"elsewhere/{id}", f"lunch_club/{id}?comment=5", f"c/{NUMBER}/999":
        group.telegram.say(f"/drop https://t.me/{link}", sender=BO, reply_to=here)
        await group.settled()
        assert "no message of this chat" in group.telegram.posts[-1].text
    assert len(group.rows("SELECT 1 FROM messages WHERE text = 'tea'")) == 2


async def test_an_owner_erases_a_message_by_its_link(group):
    await group.start()
    group.provider.script(send(f"You said {MARK}."))
    await group.ask(f"tea {MARK}", sender=BO)
    status, out, _ = await group.cli("forget", f"https://t.me/c/{NUMBER}/{group.asked['message_id']}", "--yes")
    assert (status, traces(group)) == (0, 0) and "Erased 2 messages" in out


async def test_a_forward_of_another_message_from_the_second_of_a_dropped_one_is_stored(group):
    await group.start()
    now = int(group.clock())
    dropped, kept = (group.telegram.say(text, sender=BO, date=now) for text in (MARK, "tea"))
    await erase(group, "/drop", sender=BO, reply_to=dropped)
    for message in dropped, kept:
        group.telegram.say(message["text"], forward_origin=origin(dropped))
    await group.settled()
    assert group.rows("SELECT text FROM messages WHERE forwarded_from NOTNULL") == [("tea",)]


async def test_a_picture_that_is_replaced_by_an_edit_is_forgotten(group):
    await group.start()
    photo = group.telegram.send_photo(b"old", "look", sender=BO)
    new = group.telegram.add_file(b"new") | {"width": 1, "height": 1}
    group.telegram.edit(photo, "look", photo=[new])
    await group.settled()
    assert group.rows("SELECT media_key FROM file_handles") == [(new["file_unique_id"],)]


async def test_words_that_were_meant_as_a_command_are_neither_pinned_nor_taken_for_yes(group):
    group.telegram.chats[GROUP].admins.add(BO["id"])
    await group.start()
    for text in "/lore be kind", "/remember remove", "/lore 删除 1", "/ignoreme", "/ignoreme 关", "/ignoreme what?":
        group.telegram.say(text, sender=BO)
    await group.settled()
    assert not group.rows("SELECT 1 FROM pins UNION SELECT 1 FROM ignored")
    assert group.telegram.posts[-1].text.startswith("Nothing has changed")
