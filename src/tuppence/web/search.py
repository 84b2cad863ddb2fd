"""The search engines, each giving a few short results."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import httpx2
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from tuppence.core.isolated import Unreadable, run_isolated
from tuppence.core.proxies import proxy_for
from tuppence.web.download import SECONDS, body_of, explained, new_client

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


class _Result(BaseModel):
    """One result, under the field names of ddgs, SearXNG or Brave."""

    title: str | None = None
    url: str | None = Field(None, validation_alias=AliasChoices("url", "href"))
    snippet: str | None = Field(
        None, validation_alias=AliasChoices("body", "content", "description")
    )


class _Reply(BaseModel):
    results: list[_Result] = Field(
        [], validation_alias=AliasChoices("results", AliasPath("web", "results"))
    )


class Region(NamedTuple):
    """Where to search, as each engine spells it."""

    ddgs: dict[str, str]
    searxng: dict[str, str]
    brave: dict[str, str]


USUAL_REGION = Region({}, {}, {})
CHINA = Region(
    {"region": "cn-zh"}, {"language": "zh-CN"}, {"country": "CN", "search_lang": "zh-hans"}
)
TAIWAN = Region(
    {"region": "tw-tzh"}, {"language": "zh-TW"}, {"country": "TW", "search_lang": "zh-hant"}
)


def _region(query: str) -> Region:
    """Picks the region by the query's script. Any but Chinese is left to the engine."""
    chinese = "".join(HAN.findall(query))
    if not chinese or KANA_OR_HANGUL.search(query):
        return USUAL_REGION
    # Each of these old character sets holds only one way of writing.
    simplified = len(chinese.encode("gb2312", "ignore"))
    traditional = len(chinese.encode("big5", "ignore"))
    return TAIWAN if traditional > simplified else CHINA


async def keyless(query: str, proxy: str | None) -> list[Hit]:
    route = proxy_for("https://duckduckgo.com", proxy)
    return await run_isolated(_scrape, query, route, seconds=SECONDS)


async def searxng(query: str, url: str, proxy: str | None) -> list[Hit]:
    parameters = {"q": query, "format": "json", **_region(query).searxng}
    return await _ask(httpx2.URL(f"{url}/search", params=parameters), {}, proxy)


async def brave(query: str, url: str, key: str, proxy: str | None) -> list[Hit]:
    parameters = {"q": query, "count": str(MAX_HITS), **_region(query).brave}
    address = httpx2.URL(f"{url}/res/v1/web/search", params=parameters)
    return await _ask(address, {"x-subscription-token": key, "accept": "application/json"}, proxy)


def _scrape(query: str, proxy: str | None) -> list[Hit]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        results = DDGS(proxy=proxy).text(query, max_results=MAX_HITS, **_region(query).ddgs)
    except DDGSException:
        raise Unreadable("nothing was found, or the search engines refused") from None
    return _hits(map(_Result.model_validate, results))


async def _ask(url: httpx2.URL, headers: dict[str, str], proxy: str | None) -> list[Hit]:
    """Queries an engine's API. The owner chose it, so it may be private. It may not redirect."""
    async with (
        explained(),
        await new_client(proxy_for(url, proxy)) as client,
        client.stream("GET", url, headers=headers) as response,
    ):
        body = await body_of(response)
    try:
        return _hits(_Reply.model_validate_json(body).results)
    except ValidationError:
        raise Unreadable("the search engine did not answer with results") from None


def _hits(results: Iterable[_Result]) -> list[Hit]:
    return [
        Hit(_plain(result.title, MAX_TITLE), result.url, _plain(result.snippet, MAX_SNIPPET))
        for result in results
        if result.url and len(result.url) <= MAX_URL
    ][:MAX_HITS]


def _plain(markup: str | None, limit: int) -> str:
    return " ".join(html.unescape(re.sub("</?strong>", "", markup or "")).split())[:limit]
