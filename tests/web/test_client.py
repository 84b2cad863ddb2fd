import pytest

from tests.fakes.web import BRAVE_KEY, PUBLIC
from tuppence.config.secrets import Secrets
from tuppence.config.settings import WebSettings
from tuppence.core.errors import OwnerError
from tuppence.core.isolated import Unreadable
from tuppence.web.client import KEPT_PAGES, Web
from tuppence.web.documents import Document
from tuppence.web.search import Hit

FAKE_DDGS = """
from ddgs.exceptions import DDGSException

class DDGS:
    def __init__(self, proxy):
        self.proxy = proxy

    def text(self, query, max_results, region="us-en"):
        if query == "nothing":
            raise DDGSException("No results found.")
        return [{"title": query, "href": f"https://a.test/{region}", "body": self.proxy}] * max_results
"""


def web(key=BRAVE_KEY, **settings):
    return Web(WebSettings(**settings), Secrets({"BRAVE_API_KEY": key}))


@pytest.mark.parametrize("engine", ["searxng", "brave"])
async def test_a_search_gives_five_short_plain_results(engine, site):
    searcher = web(engine=engine, url=site.url, price=0.0)
    assert await searcher.search("nothing yet") == []
    site.results = [("Fish &amp; chips", f"https://a.test/{n}", "<strong>Cod</strong>\nis " * 99) for n in range(9)]
    hits = await searcher.search("鱼 & chips?format=x")
    assert hits == [Hit("Fish & chips", f"https://a.test/{n}", ("Cod is " * 99)[:300]) for n in range(5)]
    assert site.requests[-1].query["q"] == "鱼 & chips?format=x"


@pytest.mark.parametrize(
    ("query", "searxng", "brave"),
    [
        ("iPhone 18 价格", "zh-CN", ("CN", "zh-hans")),
        ("台北 天氣預報", "zh-TW", ("TW", "zh-hant")),
        ("東京の天気", None, (None, None)),
        ("tides", None, (None, None)),
    ],
)
async def test_a_chinese_search_asks_for_its_region(site, query, searxng, brave):
    for engine in ("searxng", "brave"):
        await web(engine=engine, url=site.url, price=0.0).search(query)
    first, second = (request.query for request in site.requests)
    assert (first.get("language"), (second.get("country"), second.get("search_lang"))) == (searxng, brave)


async def test_an_engine_that_fails_gives_a_reason(site):
    with pytest.raises(Unreadable, match="HTTP 422"):
        await web("wrong-key-0123", engine="brave", url=site.url, price=0.0).search("tides")
    site.put("/search", "<html>Sign in</html>")
    with pytest.raises(Unreadable, match="did not answer with results"):
        await web(engine="searxng", url=site.url).search("tides")


async def test_keyless_search_hands_the_query_and_the_proxy_to_ddgs(tmp_path, monkeypatch, site):
    (tmp_path / "ddgs").mkdir()
    (tmp_path / "ddgs/__init__.py").write_text(FAKE_DDGS)
    (tmp_path / "ddgs/exceptions.py").write_text("class DDGSException(Exception): pass")
    monkeypatch.syspath_prepend(tmp_path)
    assert await web(proxy=site.url).search("tides") == [Hit("tides", "https://a.test/us-en", site.url)] * 5
    assert (await web(proxy=site.url).search("潮汐表"))[0].url.endswith("cn-zh")
    with pytest.raises(Unreadable, match="nothing was found"):
        await web(proxy=site.url).search("nothing")


async def test_recent_pages_are_kept_for_their_reader_alone(site):
    client, url = web(allow_networks=[PUBLIC]), site.put("/", "first")
    assert await client.page(url, "ana") == Document("first")
    site.put("/", "second")
    assert await client.page(url, "ana") == Document("first")
    assert await client.page(url, "ben") == Document("second")
    for number in range(KEPT_PAGES):
        await client.page(f"{url}?{number}", "ana")
    assert await client.page(url, "ana") == Document("second")


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"engine": "searxng"}, "web.url"),
        ({"engine": "brave"}, "web.price"),
        ({"engine": "brave", "price": 0.005, "key": ""}, "BRAVE_API_KEY"),
        ({"allow_networks": ["the office"]}, "web.allow_networks"),
    ],
)
def test_incomplete_settings_name_their_fix(settings, fix):
    with pytest.raises(OwnerError, match=fix):
        web(**settings)
