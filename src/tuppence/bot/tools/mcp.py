"""Offers the tools of the owner's MCP servers.

A server's tools are remembered while it is down, so that the cached prompt stays as it was.
"""

import asyncio
import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from tuppence.bot.tools.context import Output, Tool, ToolContext
from tuppence.config.secrets import Secrets
from tuppence.config.settings import McpSettings
from tuppence.core import extras, imports
from tuppence.core.background import Background, wait_for_event
from tuppence.core.errors import OwnerError, ToolFailure
from tuppence.core.http import client_for
from tuppence.core.log import log
from tuppence.models.types import ToolSpec

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import ContentBlock


INSTALLERS_FOLDERS = ("UV_CACHE_DIR", "UV_TOOL_DIR", "npm_config_cache")
CONNECT_SECONDS = 45
CALL_SECONDS = 60
RETRY_SECONDS = 300
FIRST_LIST_SECONDS = 10
LONGEST_NAME = 64  # of a tool, at every provider


class McpServers:
    """All the servers that the configuration lists."""

    def __init__(self, settings: Sequence[McpSettings], secrets: Secrets) -> None:
        if not extras.is_installed("mcp"):
            command = extras.command_to_add("mcp")
            raise OwnerError(f"[[mcp]] needs the `mcp` extra; run `{command}`.")
        self._servers = [
            _Server(each, _environment(each, secrets), secrets.expand(each.headers))
            for each in settings
        ]
        self._background = Background()
        self._first_lists = []
        for server in self._servers:
            self._background.spawn(server.stay_connected())
            first_list = wait_for_event(server.tried, FIRST_LIST_SECONDS)
            self._first_lists.append(self._background.spawn(first_list))

    async def ready(self) -> None:
        """Waits for the servers' lists of tools, but only in the first seconds after start-up."""
        await asyncio.wait(self._first_lists)

    def tools(self) -> list[Tool]:
        return [tool for server in self._servers for tool in server.tools]

    async def problems(self) -> list[str]:
        """Waits until each server has been tried, and says what the bot has to do without."""
        for server in self._servers:
            await server.tried.wait()
        return [problem for server in self._servers for problem in server.problems]

    async def close(self) -> None:
        await self._background.close()


@dataclass
class _Server:
    settings: McpSettings
    environment: dict[str, str]
    headers: dict[str, str]
    _client: "Client | None" = None

    def __post_init__(self) -> None:
        self.tools: list[Tool] = []
        self.problems: list[str] = []  # with the latest connection
        self.tried = asyncio.Event()  # It is clear while a connection is being made.
        self._try_again = asyncio.Event()

    async def stay_connected(self) -> None:
        """The SDK wants the task that opens a connection to close it too."""
        while True:
            self.problems = []
            try:
                async with AsyncExitStack() as stack:
                    async with asyncio.timeout(CONNECT_SECONDS):
                        client = await self._connect(stack)
                        await self._list(client)
                    log.info("MCP server %s is up", self.settings.name)
                    await self._offer(client, None)
            except Exception as error:  # The SDK's task groups pass on anything at all.
                if (task := asyncio.current_task()) and task.cancelling():
                    return  # They put their own error in place of a cancellation.
                self._note(f"is down: {error!r}")
                await self._offer(None, RETRY_SECONDS)

    async def _offer(self, client: "Client | None", seconds: float | None) -> None:
        """Lets calls use the outcome of a try, until the next try is due or asked for."""
        self._client = client
        self.tried.set()
        self._try_again.clear()
        await wait_for_event(self._try_again, seconds)

    def _reconnect(self) -> None:
        self._client = None
        self.tried.clear()
        self._try_again.set()

    def _note(self, problem: str) -> None:
        self.problems.append(f"{self.settings.name} {problem}")
        log.warning("MCP server %s", self.problems[-1])

    async def _connect(self, stack: AsyncExitStack) -> "Client":
        # They take a second to load. The SDK would load the latter in the first call.
        await asyncio.to_thread(imports.load, "mcp", "jsonschema")
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        if url := self.settings.url:
            http = await asyncio.to_thread(
                client_for, url, None, headers=self.headers, timeout=None
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(url, http_client=http)
        else:
            program, *arguments = self.settings.command
            process = StdioServerParameters(command=program, args=arguments, env=self.environment)
            # Its own log would bypass ours, and may hold the keys that it was given.
            transport = stdio_client(process, errlog=subprocess.DEVNULL)  # type: ignore[arg-type]
        return await stack.enter_async_context(Client(transport))

    async def _list(self, client: "Client") -> None:
        pages = [await client.list_tools()]
        while cursor := pages[-1].next_cursor:
            pages.append(await client.list_tools(cursor=cursor))
        offered = {tool.name: tool for page in pages for tool in page.tools}
        self.tools = []
        for name in self.settings.tools:
            if found := offered.get(name):
                ours = re.sub(r"\W", "_", f"{self.settings.name}_{name}", flags=re.ASCII)
                spec = ToolSpec(ours[:LONGEST_NAME], found.description or name, found.input_schema)
                self.tools.append(Tool(spec, partial(self._call, name), returns_outside_text=True))
            else:
                self._note(f"has no tool {name}; it has {', '.join(offered)}")

    async def _call(self, name: str, context: ToolContext, arguments: Mapping[str, Any]) -> Output:
        from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

        if not self._client:
            self._reconnect()
            await self.tried.wait()
        if not (client := self._client):
            raise ToolFailure(f"the {self.settings.name} server is down")
        try:
            async with asyncio.timeout(CALL_SECONDS):
                result = await client.call_tool(name, dict(arguments))
        except (TimeoutError, ConnectionClosedError, SessionNotFoundError):
            if self._client is client:
                self._reconnect()
            raise ToolFailure(
                f"the {self.settings.name} server did not answer, though it may have acted"
            ) from None
        except MCPError as error:
            raise ToolFailure(error) from None
        # The server holds keys, and a script could pass them on in pieces.
        text = context.redact("\n".join(map(_text_of, result.content)))
        if result.is_error:
            raise ToolFailure(text)
        data = json.loads(context.redact(json.dumps(result.structured_content, ensure_ascii=False)))
        return Output(text or str(data or ""), data)


def _environment(server: McpSettings, secrets: Secrets) -> dict[str, str]:
    variables = {
        name: secrets.require(name, f"for MCP server {server.name}") for name in server.env
    }
    # Under systemd the home is read-only, and uvx and npx need somewhere to install.
    if cache := os.environ.get("CACHE_DIRECTORY"):
        variables |= {name: f"{cache}/{name.lower()}" for name in INSTALLERS_FOLDERS}
    return variables


def _text_of(part: "ContentBlock") -> str:
    """One part of a result, as text. Pictures and other bytes are left out."""
    if part.type == "text":
        return part.text
    return part.model_dump_json(
        include={"type": True, "name": True, "uri": True, "resource": {"text"}}
    )
