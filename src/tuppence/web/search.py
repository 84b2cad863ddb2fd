"""The search engines, each giving a few short results."""

import html
import json
import re
from dataclasses import dataclass

from tuppence.config.settings import WebSettings
from tuppence.core.http import proxy_for
from tuppence.core.isolated import Unreadable, run_isolated
from tuppence.web.download import body_of, explained, new_client

BRAVE_URL = "https://api.search.brave.com"
MAX_HITS = 5
MAX_TITLE = 100
MAX_SNIPPET = 300
MAX_URL = 500
HAN = re.compile("[\u4e00-\u9fff]")
KANA_OR_HANGUL = re.compile("[\u3041-\u30fa\uac00-\ud7af]")


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    snippet: str


async def search(query: str, settings: WebSettings, brave_key: str) -> list[Hit]:
    """Asks the owner's engine, which may be private. It may not redirect."""
    region = _region(query)
    if settings.engine == "keyless":
        proxy = proxy_for("https://duckduckgo.com", settings.proxy)
        return await run_isolated(_scrape, query, region, proxy)
    headers = {"accept": "application/json"}
    if settings.engine == "brave":
        address = f"{settings.url or BRAVE_URL}/res/v1/web/search"
        headers["x-subscription-token"] = brave_key
        script = "zh-hant" if region == "TW" else "zh-hans"
        options = {"country": region, "search_lang": script} if region else {}
    else:
        address = f"{settings.url}/search"
        options = {"format": "json", "language": f"zh-{region}"} if region else {"format": "json"}
    async with (
        explained(),
        new_client(address, settings.proxy) as client,
        client.stream("GET", address, params={"q": query, **options}, headers=headers) as response,
    ):
        body = await body_of(response)
    try:
        reply = json.loads(body)
        return _hits(reply.get("web", reply).get("results", []))
    except (ValueError, AttributeError, TypeError):
        raise Unreadable("the search engine did not answer with results") from None


def _region(query: str) -> str:
    """A Chinese query's region, by its script. Any other is left to the engine."""
    chinese = "" if KANA_OR_HANGUL.search(query) else "".join(HAN.findall(query))
    # Each of these old character sets holds only one way of writing.
    simplified, traditional = (len(chinese.encode(each, "ignore")) for each in ("gb2312", "big5"))
    return chinese and ("TW" if traditional > simplified else "CN")


def _scrape(query: str, region: str, proxy: str | None) -> list[Hit]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    region = {"CN": "cn-zh", "TW": "tw-tzh"}.get(region, "us-en")
    try:
        return _hits(DDGS(proxy=proxy).text(query, max_results=MAX_HITS, region=region))
    except DDGSException:
        raise Unreadable("nothing was found, or the search engines refused") from None


def _hits(results: list[dict[str, str]]) -> list[Hit]:
    """Each engine has its own names for the address and the snippet."""
    hits = []
    for each in results:
        snippet = each.get("content") or each.get("description") or each.get("body")
        if (url := each.get("url") or each.get("href")) and len(url) <= MAX_URL:
            hits.append(
                Hit(_plain(each.get("title"))[:MAX_TITLE], url, _plain(snippet)[:MAX_SNIPPET])
            )
    return hits[:MAX_HITS]


def _plain(markup: str | None) -> str:
    return " ".join(html.unescape(re.sub("</?strong>", "", markup or "")).split())
