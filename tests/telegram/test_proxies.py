import asyncio
from contextlib import suppress

import pytest

from tests.fakes.server import failing_proxy
from tests.fakes.telegram import GROUP
from tuppence.core.chat import Place
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Text, TryLater
from tuppence.telegram import api
from tuppence.telegram.client import Telegram


async def copy(reader, writer):
    with suppress(ConnectionError):
        while chunk := await reader.read(65536):
            writer.write(chunk)
    writer.close()


@pytest.fixture
async def proxy(telegram):
    """Speaks HTTP and SOCKS5, and leads only to the fake. Gives its address, and the protocols that it was asked in."""
    asked = []

    async def relay(reader, writer):
        first = await reader.read(65536)
        upstream_reader, upstream = await asyncio.open_connection("127.0.0.1", telegram.url.rpartition(":")[2])
        asked.append("socks5" if first[0] == 5 else "http")
        if first[0] == 5:
            writer.write(b"\5\0")
            await reader.read(512)
            writer.write(b"\5\0\0\1" + bytes(6))
        else:
            upstream.write(first)
        await asyncio.gather(copy(reader, upstream), copy(upstream_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", asked


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("from_environment", [False, True])
async def test_requests_go_through_the_proxy(telegram, bot, proxy, monkeypatch, scheme, from_environment):
    address, asked = proxy
    url = f"{scheme}://{address}"
    if from_environment:
        monkeypatch.setenv("http_proxy", url)
        monkeypatch.setenv("no_proxy", "")
    client = await Telegram.connect(bot.token, api_url="http://bots.test", proxy=None if from_environment else url)
    await client.post(Place(GROUP), Text("hello"), None)
    await client.close()
    assert set(asked) == {scheme} and len(telegram.posts) == 1


async def test_a_server_on_this_machine_is_reached_past_the_desktops_proxy(telegram, bot, proxy, monkeypatch):
    address, asked = proxy
    monkeypatch.setenv("all_proxy", f"socks://{address}/")
    monkeypatch.setenv("no_proxy", "10.0.0.0/8,fd00::/8,[::1]")
    client = await Telegram.connect(bot.token, api_url=telegram.url)
    await client.close()
    assert client.me.id == bot.id and not asked


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("stalls", [False, True])
async def test_a_post_is_kept_while_the_proxy_opens_no_tunnel(telegram, bot, monkeypatch, scheme, stalls):
    monkeypatch.setattr(api, "DEADLINE", 0.1)
    async with failing_proxy(scheme, stalls=stalls) as proxy:
        connection = api.Api(bot.token, telegram.url.replace("http", "https"), proxy)
        client = Telegram(connection, {"id": bot.id, "first_name": "Mochi"})
        assert isinstance(await client.post(Place(GROUP), Text("hello"), None), TryLater)
        await client.close()


async def test_an_unusable_proxy_is_explained(telegram, bot):
    with pytest.raises(OwnerError, match="proxy"):
        await Telegram.connect(bot.token, api_url=telegram.url, proxy=telegram.url.replace("http", "ftp"))
