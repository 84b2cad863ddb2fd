"""Wrote each deployment_VERSION.tar.gz: a made-up group, served by the real commands of that version.

Run it in that version's checkout, with its fakes: `PYTHONPATH=. uv run python THIS_FILE OUT.tar.gz`.
0.1.0 is commit 1692e60, with format 3. 0.1.1 is 8bcfe11, with format 4. 0.2.0 is be504db, with format 13.
"""

import asyncio
import os
import re
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.fakes.provider import FakeProvider, call, fail, say, send
from tests.fakes.telegram import ANA, GROUP, FakeTelegram, person, too_many_requests
from tests.media.samples import picture
from tests.stage import Stage, eventually

FORUM, PAUSED = -1002000000001, -1002000000002
BEN, CY = person(502, "Ben"), person(503, "Cy")
IS_0_1 = version("tuppence").startswith("0.1.")
OWNERS_EDITS = """
[context]
keep_messages = 10

[models.vision]
model = "openai-chat:eyes"
base_url = "{url}"
api_key_env = "OPENAI_API_KEY"
price = {{ input = 0.1, output = 0.4 }}
"""
EMBEDDING_MODEL = """
[models.embedding]
model = "openai-chat:embed"
base_url = "{url}"
api_key_env = "OPENAI_API_KEY"
price = {{ input = 0.02 }}
"""


async def set_up(group):
    group.telegram.add_chat("forum", "Hikers", id=FORUM)
    group.telegram.add_chat(title="Quiet", id=PAUSED)
    os.environ.update(group.env)
    status, out, errors = await group.cli(
        *("init", "--chat", GROUP, "--chat", FORUM, "--chat", PAUSED, "--owner", ANA["id"], "--name", "Mochi"),
        *("--model", "openai-chat:main", "--base-url", group.provider.url, "--context-window", 131072),
        *("--price", "input=0.14,cache_read=0.0028,output=0.28", "--api-url", group.telegram.url),
    )
    assert status == 0, out + errors
    with (group.folder / "tuppence.toml").open("a") as file:
        file.write(OWNERS_EDITS.format(url=group.provider.url))
        file.write("" if IS_0_1 else EMBEDDING_MODEL.format(url=group.provider.url))
    with (group.folder / "persona.md").open("a") as file:
        file.write("You are fond of otters.\n")
    group.configure = lambda: None


async def talk(group):
    telegram, provider = group.telegram, group.provider
    never, task_may_end = asyncio.Event(), asyncio.Event()

    async def respond(request):
        if request.model == "eyes":
            return say("A red kite over a beach.")
        if "forbidden turnip" in request.text and request.model == "main":
            return fail(400, "Content Exists Risk")
        if "who missed it" in request.system:
            [line] = re.findall(r"^\D*(\d+).*Agreed", request.last, re.MULTILINE) or [None]
            return say(f"decided [{line}] The ferry leaves at dawn." if line else "none")
        if "background task" in request.system[:80]:
            await (task_may_end if "tide tables" in request.text else never).wait()
            return say("High tide is at 14:05.")
        if "send" not in request.tools and "summar" in request.text.lower():
            return say("They chose the lighthouse for the picnic.")
        if "send" in request.tools and ("Your task has ended" in request.text or "which boots" in request.text):
            await never.wait()
        return None

    async def command(text, **how):
        posts = len(telegram.posts)
        telegram.say(text, **how)
        await telegram.wait_for_posts(posts + 1)

    provider.respond = respond
    telegram.say("Picnic at the lighthouse?")
    telegram.say("周六去野餐吧", sender=BEN)
    telegram.say("my secret plan", sender=CY)
    await command("/ignoreme", sender=CY)
    await command("/remember I am vegetarian", sender=BEN)
    await command("/set chattiness 0.3")
    await command("/pause", chat=PAUSED)
    for number in range(30):
        telegram.say(f"Packing list, item {number}: " + "bread, cheese and a flask of tea. " * 5)
    await group.ask("hello")
    await command("/compact")
    await eventually(lambda: group.rows("SELECT 1 FROM summaries WHERE text != ''"))
    telegram.edit(telegram.say("We meet at nine"), "We meet at ten")
    telegram.send_photo(picture(), "@mochi_bot look", sender=BEN)
    await group.settled()
    provider.script(call("history", query="lighthouse"), send("At the lighthouse."))
    await group.ask("where was it?")
    provider.script(call("remind", text="pack the basket", when="2h"), send("I will."))
    await group.ask("remind me to pack")
    provider.script(call("remind", text="water the ferns", when="0 9 * * *"), send("Every day."))
    await group.ask("remind me daily", sender=BEN)
    ferries, tides, boots, maps = (telegram.add_topic(FORUM, name) for name in ("Ferries", "Tides", "Boots", "Maps"))
    if not IS_0_1:
        await use_what_came_with_0_2(group, command)

    for topic, goal in ((ferries, "compare the ferries"), (tides, "read the tide tables")):
        provider.script(call("task", goal=goal) + send("On it."))
        await group.ask(f"please {goal}", chat=FORUM, topic=topic)
    if IS_0_1:  # There a task's result waits for a turn. Later it waits in the outbox.
        task_may_end.set()
        await eventually(lambda: any("Your task has ended" in request.text for request in provider.requests))
    telegram.say("@mochi_bot which boots?", chat=FORUM, topic=boots, sender=BEN)
    await eventually(lambda: any("which boots" in request.text for request in provider.requests))
    telegram.faults.append(too_many_requests(600))
    provider.script(send("The map is in the shed."))
    telegram.say("@mochi_bot where is the map?", chat=FORUM, topic=maps)
    await eventually(lambda: not telegram.faults and group.rows("SELECT 1 FROM outbox WHERE state = 'queued'"))
    if not IS_0_1:
        task_may_end.set()
        await eventually(lambda: group.rows("SELECT 1 FROM outbox WHERE state = 'queued' AND part LIKE '%14:05%'"))
    group.process.terminate()
    await group.process.wait()
    never.set()


async def use_what_came_with_0_2(group, command):
    telegram, provider = group.telegram, group.provider
    dee, eve = person(504, "Dee"), person(505, "Eve")
    telegram.say("Morning, hikers", chat=FORUM)
    await command("/start", chat=ANA["id"])
    for setting in ("daily 2.5", "Hikers chattiness 0.1", "timezone Europe/London"):
        await command(f"/set {setting}", chat=ANA["id"])
        await eventually(lambda: not group.rows("SELECT 1 FROM changes WHERE is_busy"))
    await command("/lore We hike on Sundays")
    telegram.say("Agreed: the ferry leaves at dawn", sender=dee)
    telegram.say("doctor Okafor is coming too", sender=dee)
    telegram.say("كيك ۴۵۰", sender=person(506, "علي"))
    await command("/drop", sender=dee, reply_to=telegram.say("my dropped remark", sender=dee))
    await command("/ignore", reply_to=telegram.say("buy my spam", sender=eve))
    telegram.chats[GROUP].last_id = 300  # Only messages before the newest 256 ids are indexed.
    telegram.say("the forbidden turnip", sender=dee)
    await group.ask("anything new?")
    assert group.rows("SELECT 1 FROM messages WHERE text = 'the forbidden turnip' AND hidden")
    provider.script(call("poll", question="Soup or pie?", options=["Soup", "Pie"]))
    [poll] = await group.ask("start a poll")
    telegram.vote(poll.message, 1, 3)
    provider.script(call("remind", text="take out the bins", when="0 18 * * 5"), send("Each Friday."))
    await group.ask("remind us weekly")
    for number in range(60):
        telegram.say(f"Route note {number}: " + "past the stile and along the cliff. " * 5, sender=dee)
    telegram.say("/catchup 7d", sender=BEN)
    await eventually(lambda: group.rows("SELECT 1 FROM digests") and not group.rows("SELECT 1 FROM tasks"))
    await group.settled()
    await group.spawn()  # A start embeds and indexes at once.
    await eventually(lambda: any("Route note 59" in each.text for each in provider.requests if each.model == "embed"))
    await asyncio.sleep(6)


async def main(target):
    with tempfile.TemporaryDirectory() as folder:
        async with FakeTelegram() as telegram, FakeProvider() as provider:
            group = Stage(Path(folder), telegram, provider)
            try:
                await set_up(group)
                await group.spawn()
                await talk(group)
            finally:
                await group.stop()
        with tarfile.open(target, "w:gz") as tar:
            for name in ("tuppence.toml", ".env", "persona.md", "data"):
                tar.add(Path(folder, name), name)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
