"""Features that are used against each other. The chats are made up."""

import asyncio
import re
import time

import pytest

from tests.catchup.readers import Club
from tests.console.conftest import Phone
from tests.fakes.provider import call, say, send
from tests.fakes.telegram import ANA, BO, GROUP, person
from tests.promises import world as made_up
from tests.promises.test_erasure import MARK, ZOE, erase, origin, read_next, traces
from tests.promises.world import CHAT, DAY, HOUR, OWNER, calling, in_virtual_time
from tests.stage import eventually
from tests.tools.test_task import in_task
from tuppence.archive.searching import side_file, vectors
from tuppence.bot.health.clock import CheckedClock
from tuppence.core.chat import Sender
from tuppence.core.messenger import TimeStamp
from tuppence.models.types import Answer
from tuppence.services.privacy import forgetting


async def all_done(group):
    await group.settled()
    await eventually(lambda: not group.rows("SELECT 1 FROM tasks"))
    await group.settled()


@pytest.mark.parametrize("how", ["/forgetme yes", "/drop", "forget --chat"])
async def test_erasure_reaches_every_feature_also_after_a_migration(group, monkeypatch, how):
    monkeypatch.setattr(side_file, "PAUSE", 1000)  # One round, or its requests would take scripted replies.
    telegram, club, phone = group.telegram, Club(group), Phone(group)
    chat = telegram.add_chat("basic")
    telegram.chats[chat].admins |= {ZOE["id"], group.bot.id}
    zoe = ZOE if how != "/drop" else person(ZOE["id"], "Zoe")
    await phone.start(telegram={"chats": [chat], "owners": [ANA["id"]]})
    telegram.say("hello", chat=chat)
    await phone.send("/settings")
    await phone.tap("Group to search", "Lunch Club")
    if how != "/drop":
        telegram.say(f"/lore no a{MARK}", sender=zoe, chat=chat)
        telegram.vote(telegram.send_poll(f"b{MARK}?", ["yes", "no"], sender=zoe, chat=chat), 1, 0, close=True)
        await group.settled()
        group.provider.script(call("poll", question=f"c{MARK}?", options=["yes", "no"]))
        [poll] = [post for post in await group.ask("a poll", sender=zoe, chat=chat) if "poll" in post.message]
        telegram.vote(poll.message, 1, 0)
        telegram.react((await group.ask(sender=BO, chat=chat))[0].message, "👍", sender=zoe)
        await club.ask(sender=zoe, chat=chat)
    chat = telegram.migrate(chat)
    hers = telegram.say(f"agreed: tea f{MARK} at https://d{MARK}.example/menu", sender=zoe, chat=chat)
    assert MARK in (await club.ask(chat=chat)).text
    assert MARK in (await club.ask("@mochi_bot what did I miss?", chat=chat)).text
    usual, steps = group.provider.respond, iter([call("history", query="tea"), say(f"It is e{MARK}.")])
    group.provider.respond = lambda request: next(steps) if in_task(request) else usual(request)
    group.provider.script(call("task", goal="find the place") + send("On it"))
    await group.ask("find it", sender=BO, chat=chat)
    await all_done(group)
    # As if her link had been read: the made-up host does not exist.
    group.app.db.run("INSERT INTO visits SELECT max(id), ? FROM turns", (f"d{MARK}.example",))
    if how != "/drop":
        group.app.db.run("INSERT INTO visits SELECT id, ? FROM turns WHERE member = 707", (f"g{MARK}.example",))
        assert len(group.rows("SELECT DISTINCT host FROM visits")) == 2
    group.provider.script(call("group_history", query="tea"))
    await phone.send("where is it?")
    assert MARK in group.turns[-1].text
    await phone.send("/set persona")
    await phone.tap("Type it…")
    await phone.send("A pirate.")
    await phone.tap("Try it first")
    group.settings = phone.written
    await group.start(models={"embedding": group.model("embed", price={"input": 0.02})})
    await eventually(lambda: not vectors.unfinished(group.app.db, "openai-chat:embed", [chat]))

    if how == "forget --chat":
        forgetting.forget_chat(group.app.db, chat, time.time())
        await forgetting.finish_erasures(group.app.db)
        group.skip(2)
    else:
        await erase(group, how, sender=zoe, chat=chat, reply_to=hers if how == "/drop" else None)
    assert traces(group) == 0
    before = len(group.provider.requests)
    await read_next(group, chat=chat)
    await club.ask(chat=chat)
    await phone.send("and now?")
    assert MARK not in repr(group.provider.requests[before:]).lower()


@pytest.mark.parametrize("is_linked", [True, False])
async def test_a_later_forward_of_a_dropped_message_stays_out_and_its_neighbours_does_not(group, is_linked):
    await group.start()
    now = int(time.time())
    leak, harmless = (group.telegram.say(text, sender=BO, date=now) for text in (f"tea {MARK}", "tea is green"))
    await erase(group, "/drop", sender=BO, reply_to=leak)
    source = origin(leak) if is_linked else {"type": "hidden_user", "sender_user_name": "Bo", "date": now}
    for message in leak, harmless:
        group.telegram.say(message["text"], forward_origin=source)
    await group.settled()
    assert group.rows("SELECT text FROM messages WHERE forwarded_from NOTNULL") == [("tea is green",)]
    assert traces(group) == 0


async def test_dropping_the_request_erases_its_lore(group):
    group.telegram.chats[GROUP].admins.add(ANA["id"])
    await group.start()
    group.telegram.say("/lore Fridays")
    request = group.telegram.say(f"/lore wifi: {MARK}")
    assert MARK in await read_next(group)
    await erase(group, "/drop", reply_to=request)
    assert group.rows("SELECT text FROM pins") == [("Fridays",)] and traces(group) == 0


async def test_a_task_of_an_owner_cannot_search_their_group(group):
    phone = Phone(group)
    await phone.start()
    group.telegram.say("hello")
    await phone.send("/settings")
    await phone.tap("Group to search", "Lunch Club")
    group.provider.script(call("task", goal="find the door code") + send("On it"), say("No idea."))
    await phone.send("find it")
    await all_done(group)
    turn, task = group.provider.requests
    assert "group_history" in turn.tools and "group_history" not in task.tools


@in_virtual_time
async def test_the_end_of_an_erasure_is_told_once_after_a_crash(world, monkeypatch):
    await world.start()
    await world.ask()
    with monkeypatch.context() as patch:
        patch.setattr(forgetting, "delete_erased_rows", lambda db: asyncio.Event().wait())
        world.say("/forgetme yes")
        await world.settled()
        await world.crash()
    for _ in range(2):
        await world.start()
        await asyncio.sleep(10)
    assert [post.split()[0] for post in world.posts()[1:]] == ["Erasing", "Erased."]


async def test_ending_a_pause_from_the_phone_releases_what_waited(group):
    phone = Phone(group)
    await phone.start()
    gate = asyncio.Event()
    group.provider.script(
        call("remind", when="1m", text="Tea") + call("task", goal="find a ferry") + send("Will do"),
        say("At noon.").after(gate),
    )
    await group.ask()
    await phone.send("/set Lunch Club pause on")
    gate.set()
    await all_done(group)
    group.skip(90)
    await phone.send("/set Lunch Club pause off")
    await eventually(lambda: {"At noon.", "⏰ Tea"} <= {post.text for post in group.telegram.posts}, 5)


async def test_lore_polls_a_top_up_and_undo_follow_a_group_that_becomes_a_supergroup(group):
    telegram, phone = group.telegram, Phone(group)
    chat = telegram.add_chat("basic")
    await phone.start(telegram={"chats": [chat], "owners": [ANA["id"]]}, budget={"daily": 0.00001, "monthly": 10})
    telegram.say("/lore Fridays", chat=chat)
    await group.ask(chat=chat)
    await phone.tap("Add $1 for today")
    group.provider.script(call("poll", question="Where?", options=["here", "there"]))
    [poll] = await group.ask(chat=chat)
    card = await phone.send("/set Lunch Club pause on")
    chat = telegram.migrate(chat)
    telegram.vote(poll.message, 3, 1)
    await phone.press("Undo", card)
    [answer] = await group.ask(chat=chat)
    assert "Reply number" in answer.text
    assert "Fridays" in group.turns[-1].text and "here: 3" in group.turns[-1].text


@pytest.mark.parametrize("error", [2 * HOUR, -2 * HOUR])
@in_virtual_time
async def test_a_reminder_keeps_to_telegrams_time(world, error):
    world.clock_error = error
    await world.start(defaults={"tools": ["remind"]})
    world.model.faults.append(calling("remind", when="06:30", text="Tea"))
    await world.ask()
    await asyncio.sleep(9 * HOUR)
    [fired] = [attempt for attempt in world.messenger.attempts if "Tea" in attempt.text]
    assert fired.at == pytest.approx(made_up.MIDNIGHT + 6.5 * HOUR, abs=5)


@in_virtual_time
async def test_a_server_that_shares_the_fast_clock_confirms_no_deletion(world):
    def machine():
        return world.clock() + 2 * HOUR

    clock = CheckedClock(machine, lambda: TimeStamp(machine(), time.monotonic()))
    for _ in range(3):
        clock.stamped([world.say("just now")], 1)
    assert clock.confirmed() == pytest.approx(world.clock(), abs=2)


@in_virtual_time
async def test_a_daily_digest_goes_on_through_a_pause_and_a_cap(world):
    def respond(request):
        if "who missed it" in request.system:
            found = re.findall(r"^\D*(\d+).*?(agreed.*)", request.steps[-1].text, re.MULTILINE)
            return Answer("\n".join(f"decided [{line}] {words}" for line, words in found) or "none")
        return calling("catchup", period="1d") if "Act on this reminder" in request.steps[-1].text else None

    owner = Sender(OWNER, "Olga")
    world.model.respond = respond
    await world.start(defaults={"tools": ["remind", "task"]})
    world.model.faults.append(calling("remind", when="0 9 * * *", text="post the digest", think=True))
    await world.ask()
    days = []
    for day, trouble in enumerate(["", "", "pause", "", "cap", ""]):
        world.say(f"agreed: matter {day}", made_up.BO)
        world.say("/pause" if trouble == "pause" else "/resume", owner)
        await world.settled()
        await world.start(budget={"daily": 0.0001 if trouble == "cap" else 1000})
        before = len(world.posts(CHAT))
        await asyncio.sleep(DAY)
        days.append(world.posts(CHAT)[before:])
    told = [[re.findall(r"matter (\d)", post) for post in posts] for posts in days]
    assert told == [[["0"]], [["1"]], [], [["3"]], [[]], [["5"]]], days
