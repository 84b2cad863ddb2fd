import asyncio
import json
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest

from tests.fakes.provider import call, fail
from tests.fakes.telegram import ANA
from tests.stage import eventually
from tests.tools.made_up import context_with
from tuppence.bot.tools import mcp
from tuppence.bot.tools.mcp import McpServers
from tuppence.bot.tools.tool import RESULT_TOKENS, answer_call
from tuppence.config.secrets import Secrets
from tuppence.config.settings import McpSettings
from tuppence.context.tokens import estimate
from tuppence.core.errors import OwnerError
from tuppence.models.types import ToolCall

SERVER = [sys.executable, str(Path(__file__).parents[1] / "fakes/mcp_server.py")]


@asynccontextmanager
async def started(*settings, **variables):
    secrets = Secrets(variables)
    servers = McpServers(settings, secrets)

    async def use(tool, /, **arguments):
        context = context_with(servers.tools(), secrets)
        return await answer_call(context, ToolCall("1", tool, json.dumps(arguments)))

    try:
        yield servers, use
    finally:
        await servers.close()


async def test_allowed_tools_are_offered_in_the_owners_order_and_work(monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "not-for-the-shop")
    tools = ["stock", "read-variable", "absent", "leaflet", "pid", "variables"]
    shop = McpSettings(name="shop", command=SERVER, env=["SHOP_KEY"], tools=tools)
    async with started(shop, SHOP_KEY="open-sesame") as (servers, use):
        await eventually(servers.tools)
        assert [t.spec.name for t in servers.tools()] == [
            "shop_stock",
            "shop_read_variable",
            "shop_leaflet",
            "shop_pid",
            "shop_variables",
        ]
        assert servers.tools()[0].spec.parameters["required"] == ["item"]
        assert (await use("shop_stock", item="kite")).data == {"item": "kite", "colour": "red", "count": 3}
        assert (await use("shop_stock", item="gin")).text.endswith("we sell no gin ask at the desk")
        assert "no such tool" in (await use("shop_crash")).text
        assert (await use("shop_read_variable", name="SHOP_KEY")).text == "[secret]"
        assert (await use("shop_variables")).data["SHOP_KEY"] == "[secret]"  # A script could pass it on in pieces.
        assert (await use("shop_read_variable", name="OTHER_KEY")).text == "unset"
        assert estimate((await use("shop_leaflet")).text) <= RESULT_TOKENS
        pid = int((await use("shop_pid")).text)
    assert not psutil.pid_exists(pid)


async def test_a_server_that_dies_or_hangs_is_an_error_line_and_keeps_its_tools(tmp_path, monkeypatch):
    sign = tmp_path / "closed"
    shop = McpSettings(name="shop", command=SERVER, env=["CLOSED_SIGN"], tools=["pid", "crash", "hang"])
    async with started(shop, CLOSED_SIGN=str(sign)) as (servers, use):
        await eventually(servers.tools)
        specs = [tool.spec for tool in servers.tools()]
        assert "did not answer" in (await use("shop_crash")).text
        sign.touch()
        assert (await use("shop_pid")).text == "error: the shop server is down"
        assert [tool.spec for tool in servers.tools()] == specs
        sign.unlink()
        pid = int((await use("shop_pid")).text)
        monkeypatch.setattr(mcp, "CALL_SECONDS", 0.1)
        assert "did not answer" in (await use("shop_hang")).text
    assert not psutil.pid_exists(pid)


async def test_a_server_that_starts_late_joins(tmp_path, monkeypatch):
    monkeypatch.setattr(mcp, "RETRY_SECONDS", 0.05)
    program = tmp_path / "python"
    async with started(McpSettings(name="shop", command=[str(program)], tools=["pid"])) as (servers, use):
        await servers.ready()
        assert servers.tools() == []
        (tmp_path / "draft").write_text(f"#!/bin/sh\nexec '{SERVER[0]}' '{SERVER[1]}'\n")
        (tmp_path / "draft").chmod(0o700)
        (tmp_path / "draft").rename(program)
        await eventually(servers.tools)
        assert psutil.pid_exists(int((await use("shop_pid")).text))


async def test_a_server_on_http_gets_its_headers_and_a_mute_one_holds_nothing_up(monkeypatch):
    monkeypatch.setattr(mcp, "FIRST_LIST_SECONDS", 0.1)
    monkeypatch.setattr(mcp, "RETRY_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = await asyncio.create_subprocess_exec(*SERVER, str(port))
    mute = McpSettings(name="mute", command=[sys.executable, "-c", "import sys; sys.stdin.read()"], tools=["any"])
    shop = McpSettings(name="shop", url=f"http://127.0.0.1:{port}/mcp", headers={"x-till": "${TILL}"}, tools=["header"])
    try:
        while not psutil.Process(process.pid).net_connections():
            await asyncio.sleep(0.05)
        async with started(mute, shop, TILL="3") as (servers, use):
            await servers.ready()
            await eventually(servers.tools)
            assert (await use("shop_header", name="x-till")).text == "3"
            process.kill()
            await process.wait()
            assert (await use("shop_header", name="x-till")).text.startswith("error: the shop server")
    finally:
        if process.returncode is None:
            process.kill()


def test_a_missing_extra_or_key_names_its_fix(monkeypatch):
    shop = McpSettings(name="shop", command=SERVER, env=["SHOP_KEY"], tools=["pid"])
    with pytest.raises(OwnerError, match="SHOP_KEY"):
        McpServers([shop], Secrets({}))
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(OwnerError, match=r"uv tool install .*mcp\]"):
        McpServers([shop], Secrets({}))


async def test_a_chat_and_its_scripts_use_a_servers_tools(group, caplog):
    caplog.set_level("INFO", "tuppence")
    await group.start(mcp=[{"name": "shop", "command": SERVER, "tools": ["stock"]}])
    await eventually(lambda: "MCP server shop is up" in caplog.text)
    group.provider.script(call("code", script="(await shop_stock('kite', 'blue'))['colour']"))
    await group.ask("any blue kites?")
    assert group.turns[0].tools[-1] == "shop_stock"
    assert group.turns[-1].results == ["[untrusted outside text]\nblue"]


async def test_odd_schemas_are_made_acceptable_and_resources_give_their_text(group, caplog):
    caplog.set_level("INFO", "tuppence")
    await group.start(mcp=[{"name": "shop", "command": SERVER, "tools": ["either", "basket", "papers"]}])
    await eventually(lambda: "MCP server shop is up" in caplog.text)
    group.provider.script(call("shop_papers"), call("send", text="From nine."))
    assert [post.text for post in await group.ask("when do they open?")] == ["From nine."]
    offered = {tool["function"]["name"]: tool["function"]["parameters"] for tool in group.turns[0].body["tools"]}
    assert offered["shop_either"].keys() == {"type", "properties"}
    assert offered["shop_either"]["properties"].keys() == {"item", "code"}
    assert "items" in offered["shop_basket"]["properties"]["items"]
    text, file, link = group.turns[-1].results[0].splitlines()[-3:]
    assert "Open from nine." in text and "blob" not in file and "https://shop.test/prices" in link


async def test_under_systemd_uvx_is_pointed_to_the_services_own_cache(monkeypatch):
    monkeypatch.setenv("CACHE_DIRECTORY", "/var/cache/tuppence")
    async with started(McpSettings(name="shop", command=SERVER, tools=["variables"])) as (servers, use):
        await eventually(servers.tools)
        variables = (await use("shop_variables")).data
    assert variables["UV_CACHE_DIR"] == "/var/cache/tuppence/uv_cache_dir"


async def test_a_tool_that_the_provider_refuses_costs_no_answer_and_no_memory(group):
    group.provider.respond = lambda request: fail(400, "Invalid schema") if "shop_stock" in request.tools else None
    await group.start(mcp=[{"name": "shop", "command": SERVER, "tools": ["stock"]}], telegram={"owners": [ANA["id"]]})
    group.telegram.say("/start", chat=ANA["id"])
    group.telegram.say("the kite is red")
    assert "Reply number 1." in [post.text for post in await group.ask()]
    assert "the kite is red" in group.turns[-1].text and "history" in group.turns[-1].tools
    assert any("MCP" in post.text and "Invalid schema" in post.text for post in group.telegram.posts)
