import asyncio
import os
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest

from tests.fakes.server import failing_proxy
from tuppence.core.errors import OwnerError
from tuppence.core.http import proxy_for
from tuppence.models.types import FREE, Failure, ModelError, Prompt, Request

WIRES = ["openai-chat:local", "anthropic:claude-haiku-5-5", "google:gemini-3.5-flash-lite"]
HELLO = Request("", (Prompt("hi"),), 100)


@pytest.fixture(autouse=True)
def no_proxy_of_the_developers(monkeypatch):
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)


async def pipe(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
    writer.close()


@asynccontextmanager
async def proxy_to(provider, scheme):
    """Relays to the fake provider, whatever it is asked for. Yields its address and a list of its connections."""
    connections = []

    async def relay(reader, writer):
        connections.append(asyncio.current_task())
        if scheme != "http":
            for granted in (b"\x05\x00", b"\x05\x00\x00\x01" + bytes(6)):
                await reader.read(256)
                writer.write(granted)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", urlsplit(provider.url).port)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    yield f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}", connections
    server.close()


@pytest.mark.parametrize("name", WIRES)
@pytest.mark.parametrize(("scheme", "from_environment"), [("http", False), ("socks5", False), ("socks", True)])
async def test_a_model_is_reached_through_its_proxy(provider, connect, monkeypatch, name, scheme, from_environment):
    async with proxy_to(provider, scheme) as (address, connections):
        if from_environment:
            monkeypatch.setenv("all_proxy", f"{address}/")
            monkeypatch.setenv("no_proxy", "")
        model = connect(name, base_url="http://models.test/v1") if from_environment else connect(name, proxy=address)
        await model.complete(HELLO)
        await model.http.aclose()
        await asyncio.gather(*connections)
    assert len(connections) == len(provider.requests) == 1


@pytest.mark.parametrize("name", WIRES)
async def test_a_model_on_this_machine_is_reached_past_the_desktops_proxy(provider, connect, monkeypatch, name):
    async with proxy_to(provider, "socks") as (address, connections):
        monkeypatch.setenv("all_proxy", f"{address}/")
        monkeypatch.setenv("no_proxy", "10.0.0.0/8,fd00::/8,[::1]")
        await connect(name).complete(HELLO)
    assert (len(connections), len(provider.requests)) == (0, 1)


@pytest.mark.parametrize("name", WIRES)
async def test_a_models_own_proxy_replaces_an_unusable_one(provider, connect, monkeypatch, name):
    async with proxy_to(provider, "http") as (address, connections):
        monkeypatch.setenv("all_proxy", address.replace("http", "socks4"))
        monkeypatch.setenv("no_proxy", "")
        model = connect(name, proxy=address)
        await model.complete(HELLO)
        await model.http.aclose()
        await asyncio.gather(*connections)
    assert len(connections) == 1


@pytest.mark.parametrize("name", WIRES)
@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize(("stalls", "deadline"), [(False, "2m"), (True, "0.1s")])
async def test_a_proxy_that_opens_no_tunnel_costs_nothing(provider, connect, name, scheme, stalls, deadline):
    async with failing_proxy(scheme, stalls=stalls) as proxy:
        model = connect(name, base_url=provider.url.replace("http", "https"), proxy=proxy, deadline=deadline)
        with pytest.raises(ModelError) as raised:
            await model.complete(HELLO)
    assert (raised.value.kind, raised.value.bill) == (Failure.TRANSIENT, FREE)


async def test_an_unusable_proxy_in_the_environment_is_named(connect, monkeypatch):
    monkeypatch.setenv("all_proxy", "socks4://proxy.test:1080")
    with pytest.raises(OwnerError, match="The proxy for"):
        connect(base_url="http://models.test/v1")


@pytest.mark.parametrize(
    ("exceptions", "direct", "proxied"),
    [
        ("", ["localhost:11434", "127.0.0.2", "[::1]:8080", "0.0.0.0", "app.localhost"], ["localhost.test"]),
        ("localhost,127.0.0.0/8,::1", ["[::1]"], ["models.test"]),
        ("192.0.2.0/24, 2001:db8::/32", ["192.0.2.7:8080", "[2001:db8::7]"], ["198.51.100.7", "models.test"]),
        ("192.0.2.*,*.Home.test,<local>", ["192.0.2.7", "nas.home.test"], ["198.51.100.7", "myhome.test"]),
        ("a.test,.b.test,c.test:81", ["a.test", "x.a.test:81", "x.b.test", "c.test:81"], ["aa.test", "c.test:82"]),
        ("*", ["models.test"], []),
    ],
)
def test_which_addresses_go_past_the_environments_proxy(monkeypatch, exceptions, direct, proxied):
    monkeypatch.setenv("http_proxy", "proxy.test:7890")
    monkeypatch.setenv("no_proxy", exceptions)
    chosen = {host: proxy_for(f"http://{host}/v1", None) for host in direct + proxied}
    assert chosen == dict.fromkeys(direct) | dict.fromkeys(proxied, "http://proxy.test:7890")
