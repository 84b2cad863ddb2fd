"""Wrote each deployment_VERSION.tar.gz: a made-up group, served by the real commands of that version.

Run it in that version's checkout, with its fakes: `PYTHONPATH=. uv run python THIS_FILE OUT.tar.gz`.
0.1.0 is commit 1692e60, with format 3. 0.1.1 is 8bcfe11, with format 4.
"""

import asyncio
import os
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.fakes.provider import FakeProvider, call, say, send
from tests.fakes.telegram import ANA, GROUP, FakeTelegram, person, too_many_requests
from tests.media.samples import picture
from tests.stage import Stage, eventually

FORUM, PAUSED = -1002000000001, -1002000000002
BEN, CY = person(502, "Ben"), person(503, "Cy")
OWNERS_EDITS = """
[context]
keep_messages = 10

[models.vision]
model = "openai-chat:eyes"
base_url = "{url}"
api_key_env = "OPENAI_API_KEY"
price = {{ input = 0.1, output = 0.4 }}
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
    with (group.folder / "persona.md").open("a") as file:
        file.write("You are fond of otters.\n")
    group.configure = lambda: None


async def talk(group):
    telegram, provider = group.telegram, group.provider
    never, task_may_end = asyncio.Event(), asyncio.Event()

    async def respond(request):
        if request.model == "eyes":
            return say("A red kite over a beach.")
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
    for topic, goal in ((ferries, "compare the ferries"), (tides, "read the tide tables")):
        provider.script(call("task", goal=goal), send("On it."))
        await group.ask(f"please {goal}", chat=FORUM, topic=topic)
    task_may_end.set()
    await eventually(lambda: any("Your task has ended" in request.text for request in provider.requests))
    telegram.say("@mochi_bot which boots?", chat=FORUM, topic=boots, sender=BEN)
    await eventually(lambda: any("which boots" in request.text for request in provider.requests))
    telegram.faults.append(too_many_requests(600))
    provider.script(send("The map is in the shed."))
    telegram.say("@mochi_bot where is the map?", chat=FORUM, topic=maps)
    await eventually(lambda: not telegram.faults and group.rows("SELECT 1 FROM outbox WHERE state = 'queued'"))
    group.process.terminate()
    await group.process.wait()
    never.set()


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
