"""How long each feature takes through the interface that users call, in a real process, on small and large inputs.

Times run from a member's message to the bot's post, with a provider and a Telegram that answer at once. Stalls are
the longest that the event loop was late for a heartbeat.
"""

import asyncio
import random
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks.live import live, megabytes, stalls
from benchmarks.traces import load
from tests.fakes.telegram import ANA, person
from tests.fakes.web import PUBLIC, FakeSite, article, pdf
from tests.media.samples import movie, picture

PARAGRAPH = "The ferry leaves the north pier at a quarter past nine, weather permitting, and takes two hours. " * 4


async def answer_time(stage, say, posts=1):
    expected, began = len(stage.telegram.posts) + posts, time.monotonic()
    say()
    return 1000 * ((await stage.telegram.wait_for_posts(expected, 120))[-1].at - began)


async def replies(talk):
    async with live() as stage:
        await stage.spawn()
        dice, waits = random.Random(7), []
        for message in talk[:4000]:
            sender = person(message.sender.id, message.sender.name)
            if dice.random() >= 0.387:
                stage.telegram.say(message.text, sender=sender)
                continue
            ask = partial(stage.telegram.say, f"@mochi_bot {message.text}", sender=sender)
            waits.append(await answer_time(stage, ask))
            await asyncio.sleep(0.02)
        cuts = statistics.quantiles(waits, n=100)
        print(
            f"A reply: p50 {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms, {megabytes(stage):.0f} MB ({len(waits)} replies)"
        )


def features(stage, site):
    """Each with what a member does, the tool calls that the model makes, and the posts to wait for."""
    telegram = stage.telegram
    photo, poster, video = picture(), picture("blue", (4000, 3000)), movie("red", "green", "blue")

    def ask():
        telegram.say("@mochi_bot please")

    def tool(name, **arguments):
        return ask, [(name, arguments)], 1

    def command(text):
        return lambda: telegram.say(text, reply_to=telegram.posts[0]), [], 1

    return {
        "first reply, over 8,000 unread": (ask, [], 1),
        "a 16,000-character answer": (ask, [("send", {"text": "Some **bold** words and `code`.\n" * 500})], 4),
        "history, a rare word": tool("history", query="thunderbird"),
        "history, a common word": tool("history", query="the"),
        "web, a small page (first)": tool(
            "web", url=site.put("/small", article("Ferry", [PARAGRAPH] * 3), "text/html")
        ),
        "web, a 1 MB page": tool(
            "web", url=site.put("/large", article("Ferries", [f"{n} {PARAGRAPH}" for n in range(2500)]), "text/html")
        ),
        "web, a 100-page PDF": tool("web", url=site.put("/a.pdf", pdf(*[PARAGRAPH] * 100), "application/pdf")),
        "code, a sum (first)": tool("code", script="print(2 + 2)"),
        "code, 500 messages": tool("code", script="print(len((await history(query='the'))['messages']))"),
        "task over 5,000 messages": (ask, [("task", {"goal": "catch up", "since": "1d"})], 2),
        "remind": tool("remind", text="tea", when="0 9 * * *"),
        "a small photo (first)": (lambda: telegram.send_photo(photo, "@mochi_bot look"), [], 1),
        "a 12-megapixel photo": (lambda: telegram.send_photo(poster, "@mochi_bot look"), [], 1),
        "a video": (lambda: telegram.send_video(video, "@mochi_bot look"), [], 1),
        **{text: command(text) for text in ("/status", "/why", "/remember tea", "/compact", "/ignoreme", "/reset")},
    }


async def each_feature(talk):
    async with live(watched=True) as stage, FakeSite() as site:
        settings = {"web": {"allow_networks": [PUBLIC]}, "telegram": {"owners": [ANA["id"]]}}
        await stage.spawn(models={"main": {"sees": True}}, **settings)
        for message in talk:
            stage.telegram.say(message.text, sender=person(message.sender.id + 1000, message.sender.name))
        await stage.telegram.acknowledged(timeout=120)
        for name, (say, errands, posts) in features(stage, site).items():
            await asyncio.sleep(0.3)
            before = len(stalls(stage))
            stage.provider.errands += errands
            wait = await answer_time(stage, say, posts)
            await asyncio.sleep(0.1)
            print(f"{name:34}{wait:7.0f} ms, longest stall {max(stalls(stage)[before:], default='under 10')} ms")
        for words in ("--help", "status", "why", "search the", "backup", "service"):
            began = time.perf_counter()
            status, _, errors = await stage.cli(*words.split())
            assert not status, errors
            print(f"tuppence {words:25}{1000 * (time.perf_counter() - began):7.0f} ms")


def main(traces: Path) -> None:
    talk = load(traces / "threads.jsonl")
    asyncio.run(replies(talk))
    asyncio.run(each_feature(talk))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
