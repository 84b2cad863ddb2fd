import asyncio
import gzip
import ssl
import tracemalloc
from ipaddress import ip_network
from subprocess import run

import pytest
from aiohttp import web

from tests.fakes.web import PUBLIC, FakeProxy, FakeSite
from tuppence.core import http
from tuppence.core.isolated import Unreadable
from tuppence.web import download as module
from tuppence.web.addresses import AddressRules
from tuppence.web.download import MAX_BYTES, download

RULES = AddressRules(allowed=(ip_network(PUBLIC),))


async def fetch(url, proxy=None, rules=RULES):
    return (await download(url, rules, proxy))[0]


@pytest.fixture
async def canary():
    async with FakeSite("127.0.0.1") as canary:
        canary.put("/", "private")
        yield canary
        assert not canary.requests


@pytest.fixture
async def secure(tmp_path, monkeypatch, names):
    """A site whose certificate names news.test alone."""
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=news.test -addext subjectAltName=DNS:news.test"
    run([*command.split(), "-keyout", "key", "-out", "cert"], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setattr(http, "_certificates", lambda: ssl.create_default_context(cafile=tmp_path / "cert"))
    names["news.test"] = names["other.test"] = [PUBLIC]
    async with FakeSite(tls=tls) as site:
        site.put("/", "news")
        yield site


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "localhost", "127.1", "0x7f000001", "2130706433", "[::ffff:127.0.0.1]", f"{PUBLIC}@127.0.0.1"]
)
async def test_loopback_is_refused_in_every_spelling_and_after_a_redirect(host, site, canary):
    private = f"http://{host}:{canary.port}/"
    for url in (private, site.redirect("/away", private)):
        with pytest.raises(Unreadable, match="not public"):
            await fetch(url)


async def test_one_private_answer_refuses_the_name(names, canary):
    names["mixed.test"] = [f"{PUBLIC} 127.0.0.1"]
    with pytest.raises(Unreadable, match="not public"):
        await fetch(f"http://mixed.test:{canary.port}/")


async def test_the_connection_goes_to_the_address_that_was_checked(names, site):
    names["fickle.test"] = [PUBLIC, "127.0.0.1"]
    site.put("/", "public")
    assert await fetch(f"http://fickle.test:{site.port}/") == b"public"
    assert site.requests[0].host == f"fickle.test:{site.port}"


async def test_the_next_address_is_tried_when_one_is_down(names, site):
    names["two.test"] = [f"127.0.0.3 {PUBLIC}"]
    site.put("/", "up")
    assert await fetch(f"http://two.test:{site.port}/", rules=AddressRules((ip_network("127.0.0.2/31"),))) == b"up"


async def test_the_certificate_must_match_the_name(secure):
    assert await fetch(f"news.test:{secure.port}") == b"news"
    with pytest.raises(Unreadable, match="connection failed"):
        await fetch(f"https://other.test:{secure.port}/")


async def test_redirects_are_followed_but_not_for_ever(site):
    site.put("/b/end", "arrived")
    assert await fetch(site.redirect("/b/start", "end")) == b"arrived"
    with pytest.raises(Unreadable, match="redirects too often"):
        await fetch(site.redirect("/loop", "/loop"))


async def test_a_cookie_goes_back_to_its_own_site_for_one_download(site, names):
    names["news.test"] = names["other.test"] = [PUBLIC]

    async def wall(request):
        if request.cookies.get("seen"):
            return web.Response(text="the page")
        return web.Response(status=302, headers={"location": "/wall", "set-cookie": "seen=1; Path=/; HttpOnly"})

    site.handlers["/wall"] = wall
    site.put("/leave", status=302, headers={"location": f"http://other.test:{site.port}/end", "set-cookie": "id=7"})
    site.put("/end", "arrived")
    assert await fetch(f"http://news.test:{site.port}/wall") == b"the page"
    assert await fetch(f"http://news.test:{site.port}/leave") == b"arrived"
    assert [request.headers.get("cookie") for request in site.requests] == [None, "seen=1", None, None]


async def test_bad_links_get_a_reason(site):
    for url, reason in [
        (f"ftp://{PUBLIC}:{site.port}/", "not an http"),
        (site.redirect("/file", "file:///canary"), "not an http"),
        (f"http://{PUBLIC}:99999/", "URL"),
        ("http://[oops/", "URL|no such host"),
        ("http://a..test/", "URL|no such host"),
        ("", "not an http"),
        ("http://nowhere.test/", "no such host"),
        (f"{site.url}/missing", "HTTP 404"),
        (site.put("/torn", "not gzip", headers={"content-encoding": "gzip"}), "DecodingError"),
    ]:
        with pytest.raises(Unreadable, match=reason):
            await fetch(url)


async def test_a_huge_body_is_refused_even_when_it_arrives_small(site):
    bomb = gzip.compress(gzip.compress(bytes(MAX_BYTES), 1) * 20)
    url = site.put("/bomb", bomb, headers={"content-encoding": "gzip, gzip"})
    tracemalloc.start()
    with pytest.raises(Unreadable, match="over 10 MB"):
        await fetch(url)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3 * MAX_BYTES


async def test_a_trickle_meets_the_deadline(site, monkeypatch):
    async def trickle(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b".")
            await asyncio.sleep(0.02)

    site.handlers["/"] = trickle
    monkeypatch.setattr(module, "SECONDS", 0.2)
    with pytest.raises(Unreadable, match="too long"):
        await fetch(site.url)


@pytest.mark.parametrize("scheme", ["http", "socks5", "socks5h"])
async def test_a_proxy_is_given_the_checked_address_or_a_name_that_tls_will_verify(scheme, site, secure, canary):
    site.put("/", "plain")
    async with FakeProxy(site) as plain, FakeProxy(secure) as tunnel:
        assert await fetch(f"http://news.test:{site.port}/", f"{scheme}://{plain.address}") == b"plain"
        assert await fetch(f"https://news.test:{secure.port}/", f"{scheme}://{tunnel.address}") == b"news"
        with pytest.raises(Unreadable, match="not public"):
            await fetch(canary.url, f"{scheme}://{plain.address}")
    assert (plain.asked, tunnel.asked) == ([PUBLIC], ["news.test"])


async def test_the_environments_proxy_is_used_but_for_its_exceptions(site, names, monkeypatch):
    names["near.test"] = names["far.test"] = [PUBLIC]
    async with FakeProxy(site) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.address)
        monkeypatch.setenv("NO_PROXY", "near.test")
        site.put("/")
        await fetch(f"http://far.test:{site.port}/")
        await fetch(f"http://near.test:{site.port}/")
    assert (len(site.requests), len(proxy.asked)) == (2, 1)


async def test_a_proxy_with_fake_addresses_works_once_it_is_declared(site, names):
    names["news.test"] = ["198.18.0.7"]
    site.put("/", "news")
    async with FakeProxy(site) as proxy:
        with pytest.raises(Unreadable, match="not public"):
            await fetch("http://news.test/", f"http://{proxy.address}")
        assert await fetch("http://news.test/", f"http://{proxy.address}", AddressRules(fake_ip=True)) == b"news"
    assert proxy.asked == ["news.test"]


async def test_a_proxy_that_speaks_another_protocol_is_a_failed_connection(site):
    with pytest.raises(Unreadable, match="connection failed"):
        await fetch(site.url, f"socks5://{PUBLIC}:{site.port}")


async def test_a_link_with_no_scheme_is_taken_for_https_whatever_its_query_holds(secure):
    assert await fetch(f"news.test:{secure.port}/?from=http://other.test") == b"news"
