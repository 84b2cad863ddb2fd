"""How long each feature takes through the interface that users call, in a real process, on small and large inputs.

Times run from a member's message to the bot's last post, with a provider and a Telegram that answer at once. Stalls are
the longest that the event loop was late for a heartbeat. Memory is the bot's own afterwards, then that of its helper
processes. The large inputs are near the stated limits. A row that did not do its job ends the run.
"""

import asyncio
import io
import json
import mimetypes
import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil
from PIL import Image

from benchmarks.live import live, megabytes, stalls
from benchmarks.traces import load
from tests.fakes.telegram import ANA, person
from tests.fakes.web import PUBLIC, FakeSite, article, pdf
from tests.media.samples import movie, ogg, picture, webp
from tests.stage import eventually
from tuppence.archive.searching import side_file
from tuppence.bot.media.stickers import CATALOG_SIZE
from tuppence.config.settings import WorkspaceSettings
from tuppence.core.errors import OwnerError
from tuppence.workspace import Workspaces

PARAGRAPH = "The ferry leaves the north pier at a quarter past nine, weather permitting, and takes two hours. " * 4
MCP_SERVER = [sys.executable, str(Path(__file__).parents[1] / "tests/fakes/mcp_server.py")]
ASK = "@mochi_bot please"
FORTNIGHTLY = "RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=FR;BYHOUR=9;BYMINUTE=0"
THE_LINE = object()  # As an argument: the number of the line that asks.


class Row(NamedTuple):
    say: Callable[[], object]  # what a member does
    errands: Sequence[tuple] = ()  # the calls that the model makes before it answers
    posts: int = 1
    sign: str = ""  # a pattern that what the model read last, or else the last post, must hold
    until: Callable[[], bool] = lambda: True  # for work that goes on after the last post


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


def noise(side, format="PNG"):
    """A picture that does not compress: as a PNG, three bytes a pixel."""
    file = io.BytesIO()
    Image.frombytes("RGB", (side, side), random.randbytes(3 * side * side)).save(file, format, compress_level=0)
    return file.getvalue()


class Rows:
    """Each group of features, by name. They are generators, so that one large input exists at a time."""

    def __init__(self, stage, site):
        self.stage, self.telegram, self.site = stage, stage.telegram, site

    def tool(self, name, sign="", *, say=None, posts=1, **arguments):
        def filled(request):
            lines = json.loads(request)["messages"][-1]["content"]
            line = int(re.findall(r"^(\d+)\D.*@you please", lines, re.MULTILINE)[-1])
            return json.loads(json.dumps(arguments, default=lambda _: line))

        needs_line = any(value in (THE_LINE, [THE_LINE]) for value in arguments.values())
        return Row(say or partial(self.telegram.say, ASK), [(name, filled if needs_line else arguments)], posts, sign)

    def file(self, content, name):
        return partial(self.telegram.send_document, content, name, ASK, mime=mimetypes.guess_type(name)[0])

    def album(self, *photos):
        def say():
            for number, photo in enumerate(photos):
                self.telegram.send_photo(photo, None if number else ASK, media_group_id=str(hash(photos)))

        return say

    def talk(self, regular, deepest):
        tool, in_thread = self.tool, partial(self.telegram.say, ASK, reply_to=deepest)
        yield "first reply, over 8,000 unread", Row(partial(self.telegram.say, ASK))
        yield "send, 16,000 characters", tool("send", "bold", text="Some **bold** words and `code`.\n" * 500, posts=4)
        yield "send, a reaction", tool("send", "👍", react="👍")
        yield "history, a rare word", tool("history", "thunderbird", query="thunderbird")
        yield "history, a common word", tool("history", "ubuntu", query="ubuntu")
        yield "history, a question", tool("history", "wireless", query="who could not get their wireless card to work?")
        yield "history, a sender", tool("history", "left out", sender=regular["first_name"])
        yield "history, around", tool("history", "please", around=THE_LINE)
        yield "history, a long thread", tool("history", "left out", thread=THE_LINE, say=in_thread)
        yield "code, a sum (first)", tool("code", "^4$", script="print(2 + 2)")
        yield "code, 1 MB printed", tool("code", "line 99", script="for n in range(90_000): print('line', n)")
        script = "found = await asyncio.gather(*[history('the') for _ in range({})])\nlen(found[-1]['messages'])"
        yield "code, 500 messages", tool("code", "^500$", script=script.format(1))
        yield "code, 30 searches at once", tool("code", "^500$", script=script.format(30))
        yield "code, a 20 MB error", tool("code", "ValueError", script="raise ValueError('a ' * 10**7)")
        yield "task", tool("task", "started", goal="think", posts=2)
        yield "poll", tool("poll", question="Lunch?", options=["yes", "no"])
        yield "remind, a delay", tool("remind", "reminder 1", text="tea", when="90m")
        yield "remind, each 29 February", tool("remind", "reminder 2", text="tea", when="0 9 29 2 *")
        yield "remind, every other Friday", tool("remind", "reminder 3", text="tea", when=FORTNIGHTLY)
        yield "remember", tool("remember", "kept", words="please", posts=2)
        yield "send, keeping quiet", tool("send", "Hush", text="Hush", quiet="3h")
        yield "send, a reply by words", tool("send", "noon", text="At noon", reply_to="thunderbird")
        yield "MCP, a small result", tool("shop_stock", "kite", item="kite")
        yield "MCP, 550 kB", tool("shop_leaflet", "Buy kites")

    def web(self):
        def page(path, content, mime):
            url = self.site.put(path, content, mime)
            return self.tool("web", "north pier", say=partial(self.telegram.say, f"{ASK} {url}"), url=url)

        self.site.results = [("Ferry", f"https://example.org/{n}", PARAGRAPH) for n in range(30)]
        yield "web, a search (first)", self.tool("web", "north pier", query="ferry")
        yield "web, a small page (first)", page("/s", article("Ferry", [PARAGRAPH] * 3), "text/html")
        yield "web, a 1 MB page", page("/m", article("F", [f"{n} {PARAGRAPH}" for n in range(2500)]), "text/html")
        yield "web, a 10 MB page", page("/l", article("F", [f"{n} {PARAGRAPH}" for n in range(25_000)]), "text/html")
        yield "web, a 100-page PDF", page("/p", pdf(*[PARAGRAPH] * 100), "application/pdf")

    def media(self):
        telegram, look = self.telegram, partial(self.tool, "look", line=THE_LINE)
        for name, say in {
            "a small photo (first)": partial(telegram.send_photo, picture(), ASK),
            "a 48-megapixel photo": partial(telegram.send_photo, picture("blue", (8000, 6000)), ASK),
            "a 20 MB picture": self.file(noise(2600), "noise.png"),
            "an album of ten": self.album(*(noise(1280, "JPEG") for _ in range(10))),
            "a video": partial(telegram.send_video, movie("red", "green", "blue"), ASK),
        }.items():
            yield name, Row(say, sign="routers")
        yield "look, a small photo", look("routers", say=partial(telegram.send_photo, picture(), ASK))
        yield "look, a 20 MB picture", look("routers", say=self.file(noise(2600), "noise.png"))
        yield "look, 2 s of voice", look("noon", say=partial(telegram.send_voice, ogg(), ASK))
        yield "look, 15 min of voice", look("noon", say=partial(telegram.send_voice, ogg(899, vbr="off"), ASK))
        yield "look, a small text", look("north pier", say=self.file(PARAGRAPH.encode(), "a.txt"))
        yield "look, a 20 MB text", look("north pier", say=self.file(PARAGRAPH.encode() * 53_000, "a.txt"))
        yield "look, a 20 MB PDF", look("north pier", say=self.file(pdf(*[PARAGRAPH] * 100, "x" * 20_000_000), "a.pdf"))
        for name, drawing in (("draw, a small picture", picture(format="PNG")), ("draw, 10 MB", noise(1800))):
            self.stage.provider.drawing = drawing
            yield name, self.tool("draw", "picture.png", prompt="a ferry")

    def workspace(self):
        tool, text = self.tool, "yes The ferry leaves at nine. | head -c"
        yield "bash, echo", tool("bash", "^ahoy$", command="echo ahoy")
        yield "bash, 16 MB printed", tool("bash", "left out", command=f"{text} 16000000")
        attached = self.file(random.randbytes(20 << 20), "a.bin")
        yield (
            "bash, a 20 MB attachment",
            tool("bash", "^20971520$", say=attached, command='wc -c < "$1"', attach=[THE_LINE]),
        )
        making = f"({text} 2000000; echo End) > large; {text} 50M > huge; mkdir many; cd many; seq 20000 | xargs touch"
        yield "write", tool("write", "^ok$", path="small", text=f"{PARAGRAPH}End")
        yield "read, a small file", tool("read", "ferry", path="small")
        yield "edit, a small file", tool("edit", "^ok$", path="small", old="End", new="Fin")
        yield "send, a small file", tool("send", "small", files=["small"])
        yield "bash, making 20,000 files", tool("bash", "^ok$", command=making)
        yield "bash, echo beside those", tool("bash", "^ahoy$", command="echo ahoy")
        yield "read, 2 MB", tool("read", "ferry", path="large")
        yield "edit, 2 MB", tool("edit", "^ok$", path="large", old="End", new="Fin")
        yield "send, a 50 MB file", tool("send", "huge", files=["huge"])
        attached = self.file(noise(1300), "a.png")
        yield "bash, a 5 MB attachment", tool("bash", "saved", say=attached, command='mv "$1" a.png', attach=[THE_LINE])
        yield "send, an album of ten of it", tool("send", "a.png", files=["a.png"] * 10, posts=10)

    def commands(self, remark):
        """`remark` is by the member who wrote the most."""
        on_remark, as_author = {"reply_to": remark}, {"sender": remark["from"]}
        for text, sign, how, posts in (
            ("/help", "/forgetme", {}, 1),
            ("/status", "Spent here", {}, 1),
            ("/why", r"\$", {"reply_to": self.telegram.posts[0]}, 1),
            ("/remember tea", "word for word", {}, 1),
            ("/lore Be kind", "word for word", {}, 1),
            ("/reminders", "tea", {}, 1),
            ("/stop", "no task", {}, 1),
            ("/report", "Talked most", {}, 1),
            ("/catchup 1d", "messages", {}, 1),
            ("/unanswered", "Nobody answered", {}, 1),
            ("/mode mentions", "is mentions", {}, 1),
            ("/pause", "paused", {}, 1),
            ("/resume", "back", {}, 1),
            ("/set chattiness 0", "now 0", {}, 1),
            ("/compact", "new summary", {}, 2),
            ("/ignore", "that member's", on_remark, 1),
            ("/ignore off", "no longer", on_remark, 1),
            ("/drop", "Erased", on_remark, 2),
            ("/reset", "is gone", {}, 1),
            ("/ignoreme", "No model will see", as_author, 1),
            ("/ignoreme off", "again", as_author, 1),
            ("/forgetme yes", "[Ee]rased", as_author, 2),
        ):
            yield text, Row(partial(self.telegram.say, text, **how), (), posts, sign)

    def documents(self):
        for name, entries in (("/lore, a small FAQ", 20), ("/lore, 5 MB", 13_000)):
            faq = "".join(f"# Ferry {number}\n{PARAGRAPH}\n" for number in range(entries)).encode()
            yield name, Row(partial(self.telegram.send_document, faq, "faq.md", "/lore"), (), 2, "I now answer")
        yield "a reply beside those", Row(partial(self.telegram.say, f"{ASK} ferry 77"))

    def inline(self):
        def described():
            return len(self.stage.rows("SELECT 1 FROM descriptions")) == CATALOG_SIZE

        telegram = self.telegram
        yield "send, a sticker of 48 (first)", self.tool("send", "😂", sticker="s7")._replace(until=described)
        yield "inline, a small photo", Row(partial(telegram.send_photo, picture(), ASK), sign="image_url")
        yield (
            "inline, a sticker",
            Row(partial(telegram.send_sticker, webp("blue"), reply_to=telegram.posts[0]), sign="image_url"),
        )
        for name in ("inline, an album of ten", "inline, a second album"):
            yield name, Row(self.album(*(noise(1280, "JPEG") for _ in range(10))), sign="image_url")
        yield "inline, a reply after those", Row(partial(telegram.say, ASK))


async def time_rows(stage, rows):
    for name, row in rows:
        await asyncio.sleep(0.15)
        before = len(stalls(stage))
        stage.provider.errands += row.errands
        wait = await answer_time(stage, row.say, row.posts)
        await asyncio.sleep(0.1)
        await eventually(row.until)
        read = str(json.loads(stage.provider.last_turn)["messages"][-1]["content"])
        assert re.search(row.sign, f"{read}\n{stage.telegram.posts[-1].text}", re.MULTILINE), (name, read[-500:])
        own, stall = (
            psutil.Process(stage.process.pid).memory_info().rss >> 20,
            max(stalls(stage)[before:], default="<10"),
        )
        print(f"{name:34}{wait:7.0f} ms, stall {stall:>4} ms, {own} + {megabytes(stage) - own:3.0f} MB", flush=True)


async def has_sandbox():
    with tempfile.TemporaryDirectory() as folder:
        try:
            return bool(await Workspaces.open(WorkspaceSettings(), Path(folder)))
        except OwnerError as error:
            print(f"bash, read, write, edit and sending files: skipped. {error}")
            return False


async def each_feature(talk):
    async with live(watched=True) as stage, FakeSite() as site:
        rows, sandboxed = Rows(stage, site), await has_sandbox()
        ears, brush = stage.model("ears", price={"minute": 0.006}), stage.model("brush", price={"request": 0.04})
        await stage.spawn(
            telegram={"owners": [ANA["id"]]},
            models={"main": {"sees": True}, "transcription": ears, "image": brush},
            web={"allow_networks": [PUBLIC], "engine": "searxng", "url": site.url},
            workspace={"enabled": sandboxed},
            mcp=[{"name": "shop", "command": MCP_SERVER, "tools": ["stock", "leaflet"]}],
        )
        said, depths = {}, Counter()
        for message in talk:
            sender = person(message.sender.id + 1000, message.sender.name)
            said[message.id] = stage.telegram.say(message.text, sender=sender, reply_to=said.get(message.reply_to))
            depths[message.id] = depths[message.reply_to] + 1
        [(regular, _)] = Counter(message.sender for message in talk).most_common(1)
        remark = said[next(message.id for message in talk if message.sender == regular)]
        await stage.telegram.acknowledged(timeout=120)
        await eventually(lambda: "shop is up" in stage.log)
        await asyncio.sleep(side_file.PAUSE)  # for the search index to take in that flood
        for group in (
            rows.talk(remark["from"], said[max(depths, key=depths.get)]),
            rows.web(),
            rows.media(),
            rows.workspace() if sandboxed else (),
            rows.commands(remark),
            rows.documents(),
        ):
            await time_rows(stage, group)


async def inline_features():
    async with live(watched=True) as stage:
        stage.telegram.add_sticker_set("own", [("😂", webp((n, 0, 0))) for n in range(CATALOG_SIZE)])
        bots = [{"name": "Mochi", "chattiness": 0, "sticker_sets": ["own"]}]
        await stage.spawn(models={"main": {"sees": True}}, media={"mode": "inline"}, bots=bots)
        await time_rows(stage, Rows(stage, None).inline())


def main(traces: Path) -> None:
    talk = load(traces / "threads.jsonl")
    asyncio.run(replies(talk))
    asyncio.run(each_feature(talk))
    asyncio.run(inline_features())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
