"""Offers the tools of the owner's MCP servers.

A server's tools are remembered while it is down, so that the cached prompt stays as it was.
"""

import asyncio
import json
import logging
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from tuppence.bot.tools.context import Output, Tool, ToolContext, ToolError
from tuppence.config.secrets import Secrets
from tuppence.config.settings import McpSettings
from tuppence.core import extras, imports
from tuppence.core.errors import OwnerError
from tuppence.core.proxies import client_for
from tuppence.models.types import ToolSpec

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import ContentBlock

log = logging.getLogger(__name__)

INSTALLERS_FOLDERS = ("UV_CACHE_DIR", "UV_TOOL_DIR", "npm_config_cache")
CONNECT_SECONDS = 45
CALL_SECONDS = 60
IDLE_SECONDS = 600
RETRY_SECONDS = 300
FIRST_LIST_SECONDS = 10
LONGEST_NAME = 64  # of a tool, at every provider

Connection = asyncio.Future["Client | None"]  # None: the server is down


class McpServers:
    """All the servers that the configuration lists."""

    def __init__(self, settings: Sequence[McpSettings], secrets: Secrets) -> None:
        if not extras.is_installed("mcp"):
            command = extras.command_to_add("mcp")
            raise OwnerError(f"[[mcp]] needs the `mcp` extra; run `{command}`.")
        self._servers = [_Server(server, secrets) for server in settings]
        self._first_tries = [server.connection() for server in self._servers]
        self._patience = asyncio.get_running_loop().time() + FIRST_LIST_SECONDS
        self._retries = asyncio.create_task(self._retry())

    async def ready(self) -> None:
        """Waits for the servers' lists of tools, but only in the first seconds after start-up."""
        left = self._patience - asyncio.get_running_loop().time()
        await asyncio.wait(self._first_tries, timeout=left)

    def tools(self) -> list[Tool]:
        return [tool for server in self._servers for tool in server.tools or ()]

    async def problems(self) -> list[str]:
        """Waits until each server has been tried, and says what the bot has to do without."""
        await asyncio.wait(self._first_tries)
        return [problem for server in self._servers for problem in server.problems]

    async def close(self) -> None:
        tasks = [self._retries, *(task for server in self._servers for task in server.holders)]
        for task in tasks:
            if not task.cancelling():  # A second cancellation would cut its clean-up short.
                task.cancel()
        await asyncio.wait(tasks)

    async def _retry(self) -> None:
        """Keeps trying the servers whose tools are unknown, since no call would reconnect them."""
        while unlisted := [server for server in self._servers if server.tools is None]:
            for server in unlisted:
                server.connection()
            await asyncio.sleep(RETRY_SECONDS)


class _Server:
    """One server, which is connected while it is in use."""

    def __init__(self, settings: McpSettings, secrets: Secrets) -> None:
        self._settings = settings
        self._used = False
        self._environment = {
            name: secrets.require(name, f"for MCP server {settings.name}") for name in settings.env
        }
        # Under systemd the home is read-only, and uvx and npx need somewhere to install.
        if cache := os.environ.get("CACHE_DIRECTORY"):
            self._environment |= {name: f"{cache}/{name.lower()}" for name in INSTALLERS_FOLDERS}
        self._headers = secrets.expand(settings.headers)
        self._connection: Connection | None = None
        # The last holds the connection; any others are closing.
        self.holders: list[asyncio.Task[None]] = []
        self.tools: list[Tool] | None = None
        self.problems: list[str] = []  # with the latest connection

    def connection(self) -> Connection:
        """The connection to the server, which is opened if there is none."""
        self._used = True
        if self._connection is None:
            self._connection = asyncio.get_running_loop().create_future()
            self.holders.append(asyncio.create_task(self._hold(self._connection)))
            self.holders[-1].add_done_callback(self.holders.remove)
        return self._connection

    def _note(self, problem: str) -> None:
        self.problems.append(f"{self._settings.name} {problem}")
        log.warning("MCP server %s", self.problems[-1])

    def _forget(self, connection: Connection) -> None:
        if self._connection is connection:
            self._connection = None

    async def _hold(self, connection: Connection) -> None:
        """Opens a connection, and closes it when idle. The SDK wants one task to do both."""
        self.problems = []
        try:
            async with AsyncExitStack() as stack:
                async with asyncio.timeout(CONNECT_SECONDS):
                    client = await self._connect(stack)
                    await self._list(client)
                connection.set_result(client)
                log.info("MCP server %s is up", self._settings.name)
                while self._used:
                    self._used = False
                    await asyncio.sleep(IDLE_SECONDS)
                self._forget(connection)
        except Exception as error:  # The SDK's task groups pass on anything at all.
            self._note(f"is down: {error!r}")
        finally:
            self._forget(connection)
            if not connection.done():
                connection.set_result(None)

    async def _connect(self, stack: AsyncExitStack) -> "Client":
        # They take a second to load. The SDK would load the latter in the first call.
        await asyncio.to_thread(imports.load, "mcp", "jsonschema")
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        if url := self._settings.url:
            http = await asyncio.to_thread(
                client_for, url, None, headers=self._headers, timeout=None
            )
            transport = streamable_http_client(
                url, http_client=await stack.enter_async_context(http)
            )
        else:
            program, *arguments = self._settings.command
            process = StdioServerParameters(command=program, args=arguments, env=self._environment)
            # Its own log would bypass ours, and may hold the keys that it was given.
            transport = stdio_client(process, errlog=subprocess.DEVNULL)  # type: ignore[arg-type]
        return await stack.enter_async_context(Client(transport))

    async def _list(self, client: "Client") -> None:
        pages = [await client.list_tools()]
        while cursor := pages[-1].next_cursor:
            pages.append(await client.list_tools(cursor=cursor))
        offered = {tool.name: tool for page in pages for tool in page.tools}
        server = self._settings.name
        self.tools = []
        for name in self._settings.tools:
            if not (found := offered.get(name)):
                self._note(f"has no tool {name}; it has {', '.join(offered)}")
            else:
                identifier = re.sub(r"\W", "_", f"{server}_{name}", flags=re.ASCII)
                spec = ToolSpec(
                    identifier[:LONGEST_NAME], found.description or name, found.input_schema
                )
                self.tools.append(Tool(spec, partial(self._call, name), returns_outside_text=True))

    async def _call(self, name: str, context: ToolContext, arguments: Mapping[str, Any]) -> Output:
        if (client := await asyncio.shield(connection := self.connection())) is None:
            raise ToolError(f"the {self._settings.name} server is down")
        from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

        try:
            async with asyncio.timeout(CALL_SECONDS):
                result = await client.call_tool(name, dict(arguments))
        except (TimeoutError, ConnectionClosedError, SessionNotFoundError):
            if self._connection is connection:
                self._connection = None
                self.holders[-1].cancel()
            raise ToolError(
                f"the {self._settings.name} server did not answer, though it may have acted"
            ) from None
        except MCPError as error:
            raise ToolError(str(error)) from None
        text = "\n".join(map(_text_of, result.content))
        if result.is_error:
            raise ToolError(text)
        # The server holds keys, and a script could pass them on in pieces.
        redact = context.redact
        data = json.loads(redact(json.dumps(result.structured_content, ensure_ascii=False)))
        return Output(redact(text) or str(data or ""), data)


def _text_of(part: "ContentBlock") -> str:
    """One part of a result, as text. What has none is named by its kind."""
    if part.type == "text":
        return part.text
    if part.type == "resource_link":
        return f"{part.name} {part.uri}"
    if part.type == "resource":
        return getattr(part.resource, "text", "[a file that is not text]")
    return f"[{part.type}]"
