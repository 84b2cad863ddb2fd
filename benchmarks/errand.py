"""What one errand costs with and without code mode: a search, three pages and a look at the chat's history.

The real `tuppence run` serves a warm chat of 300 messages against fakes. The model is scripted: it makes no mistake,
needs no reasoning tokens, and its script works first time. So this prices each way of working, and says nothing of
how often a real model picks it. The provider counts four bytes as a token and caches every prefix. The pages are
made up: filler from the trace, with the two paragraphs that matter early enough for plain `web` never to read on.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

from benchmarks.traces import load
from tests.fakes.provider import FakeProvider, call, send
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import PUBLIC, FakeSite, article
from tests.stage import PRICE, Stage

WARM_MESSAGES = 300
PARAGRAPHS, LINES_EACH = 30, 8  # about 12,000 characters of main text a page
FACTS = ("departs at 09:40", "departs at 11:15", "departs at 16:05")
REMARK = "last year the ferry was full by nine"
QUERY = "island ferry timetable saturday"
ANSWER = "The ferry leaves at 09:40, 11:15 and 16:05 on Saturday. It was full by nine last year, so book ahead."
LOOK_UPS = f"""\
hits, past = await asyncio.gather(web({QUERY!r}), history("ferry"))
pages = await asyncio.gather(*[web(url=hit["url"]) for hit in hits[:3]], return_exceptions=True)
print([(m["sender"], m["text"]) for m in past["messages"][-5:]])
for page in pages:
    if not isinstance(page, Exception):
"""
SELECTIVE = LOOK_UPS + '        print(page["url"], [p for p in page["text"].splitlines() if "ferry" in p.lower()])'
BLUNT = LOOK_UPS + '        print(page["url"], page["text"][:2000])'


def ways(urls):
    search, history, pages = (
        call("web", query=QUERY),
        call("history", query="ferry"),
        [call("web", url=u) for u in urls],
    )
    return {
        "no code, one call at a time": [search, *pages, history],
        "no code, calls side by side": [search + history, pages[0] + pages[1] + pages[2]],
        "code, prints what matches": [call("code", script=SELECTIVE)],
        "code, prints each page's top": [call("code", script=BLUNT)],
    }


def publish(site, filler):
    lines = iter(filler)
    for number, fact in enumerate(FACTS):
        paragraphs = [". ".join(next(lines) for _ in range(LINES_EACH)) for _ in range(PARAGRAPHS)]
        paragraphs[1] += f". On Saturdays the ferry {fact}."
        paragraphs[9] += ". Ferry tickets are sold on the quay."
        url = site.put(f"/{number}", article(f"Timetable {number}", paragraphs), "text/html")
        site.results.append((f"Island crossings, timetable {number}", url, paragraphs[0]))
    site.results += [(f"Days out {n}", f"{site.url}/more/{n}", ". ".join(filler[-6:])) for n in range(2)]
    return [url for _, url, _ in site.results[:3]]


async def bills(site, chat, steps, tools):
    """The provider's bill for each call of the errand."""
    with tempfile.TemporaryDirectory() as folder:
        async with FakeTelegram() as telegram, FakeProvider() as provider:
            group = Stage(Path(folder), telegram, provider)
            try:
                web = {"engine": "searxng", "url": site.url, "allow_networks": [PUBLIC]}
                await group.spawn(web=web, defaults={"tools": tools})
                telegram.say(REMARK)
                for message in chat:
                    telegram.say(message.text, sender={"id": message.sender.id, "first_name": message.sender.name})
                await group.ask("good morning")
                warm = len(group.turns)
                provider.script(*steps, send(ANSWER))
                [post] = await group.ask("when does the ferry go on Saturday, and what did we say about it before?")
            finally:
                await group.stop()
    seen = "\n".join([group.turns[-1].text, *group.turns[-1].results])  # `history` skips what is in the window.
    assert post.text == ANSWER
    assert all(fact in seen for fact in (*FACTS, REMARK)), seen
    return [request.bill for request in group.turns[warm:]]


async def measure(traces):
    messages, costs = load(traces / "en.jsonl"), {}
    print(f"{'':30}{'calls':>6}{'fresh':>8}{'cached':>8}{'output':>8}{'dollars':>11}")
    async with FakeSite() as site:
        urls = publish(site, [message.text for message in messages[WARM_MESSAGES:]])
        for name, steps in ways(urls).items():
            tools = ["history", "web", "task", "remind", *(["code"] if name.startswith("code") else [])]
            calls = await bills(site, messages[:WARM_MESSAGES], steps, tools)
            cached, output = sum(bill.cached for bill in calls), sum(bill.output for bill in calls)
            fresh = sum(bill.prompt for bill in calls) - cached
            costs[name] = (fresh * PRICE["input"] + cached * PRICE["cache_read"] + output * PRICE["output"]) / 1e6
            print(f"{name:30}{len(calls):6}{fresh:8}{cached:8}{output:8}{costs[name]:11.6f}")
    plain = min(cost for name, cost in costs.items() if not name.startswith("code"))
    for name, cost in costs.items():
        if name.startswith("code"):
            print(f"{name}: {plain / cost:.1f}× cheaper than the best way without code")


def main(traces: Path) -> None:
    asyncio.run(measure(traces))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
