"""The search engines, each giving a few short results."""

import html
import json
import re
from dataclasses import dataclass

import httpx2

from tuppence.core.isolated import Unreadable, run_isolated
from tuppence.core.proxies import proxy_for
from tuppence.web.download import body_of, explained, new_client

BRAVE_URL = "https://api.search.brave.com"
MAX_HITS = 5
MAX_TITLE = 100
MAX_SNIPPET = 300
MAX_URL = 500
HAN = re.compile("[\u4e00-\u9fff]")
KANA_OR_HANGUL = re.compile("[\u3041-\u30fa\uac00-\ud7af]")


@dataclass(frozen=True, slots=True)
class Hit:
    title: str
    url: str
    snippet: str


def _region(query: str) -> str:
    """A Chinese query's region, by its script. Any other is left to the engine."""
    chinese = "" if KANA_OR_HANGUL.search(query) else "".join(HAN.findall(query))
    # Each of these old character sets holds only one way of writing.
    simplified = len(chinese.encode("gb2312", "ignore"))
    traditional = len(chinese.encode("big5", "ignore"))
    return chinese and ("TW" if traditional > simplified else "CN")


async def keyless(query: str, proxy: str | None) -> list[Hit]:
    return await run_isolated(_scrape, query, proxy_for("https://duckduckgo.com", proxy))


async def searxng(query: str, url: str, proxy: str | None) -> list[Hit]:
    parameters = {"q": query, "format": "json"}
    if region := _region(query):
        parameters["language"] = f"zh-{region}"
    return await _ask(httpx2.URL(f"{url}/search", params=parameters), {}, proxy, "content")


async def brave(query: str, url: str, key: str, proxy: str | None) -> list[Hit]:
    parameters = {"q": query, "count": str(MAX_HITS)}
    if region := _region(query):
        parameters |= {"country": region, "search_lang": "zh-hant" if region == "TW" else "zh-hans"}
    address = httpx2.URL(f"{url}/res/v1/web/search", params=parameters)
    return await _ask(
        address, {"x-subscription-token": key, "accept": "application/json"}, proxy, "description"
    )


def _scrape(query: str, proxy: str | None) -> list[Hit]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    region = {"CN": "cn-zh", "TW": "tw-tzh"}.get(_region(query), "us-en")
    try:
        results = DDGS(proxy=proxy).text(query, max_results=MAX_HITS, region=region)
    except DDGSException:
        raise Unreadable("nothing was found, or the search engines refused") from None
    return _hits(results, "href", "body")


async def _ask(
    url: httpx2.URL, headers: dict[str, str], proxy: str | None, snippet: str
) -> list[Hit]:
    """Queries an engine's API. The owner chose it, so it may be private. It may not redirect."""
    async with (
        explained(),
        new_client(url, proxy) as client,
        client.stream("GET", url, headers=headers) as response,
    ):
        body = await body_of(response)
    try:
        reply = json.loads(body)
        return _hits(reply.get("web", reply).get("results", []), "url", snippet)
    except (ValueError, AttributeError, TypeError):
        raise Unreadable("the search engine did not answer with results") from None


def _hits(results: list[dict[str, str]], url: str, snippet: str) -> list[Hit]:
    """`url` and `snippet` are the engine's names for those fields."""
    return [
        Hit(_plain(each.get("title"), MAX_TITLE), each[url], _plain(each.get(snippet), MAX_SNIPPET))
        for each in results
        if 0 < len(each.get(url) or "") <= MAX_URL
    ][:MAX_HITS]


def _plain(markup: str | None, limit: int) -> str:
    return " ".join(html.unescape(re.sub("</?strong>", "", markup or "")).split())[:limit]
