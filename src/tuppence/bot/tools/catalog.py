"""Every tool, declared once and in a fixed order. One that is off for a chat sends not a byte."""

from contextlib import AsyncExitStack

from tuppence.bot.jobs.reminders import ReminderScheduler
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.code import code_tool
from tuppence.bot.tools.context import Tool
from tuppence.bot.tools.draw import draw
from tuppence.bot.tools.history import history
from tuppence.bot.tools.look import look_tool
from tuppence.bot.tools.mcp import McpServers
from tuppence.bot.tools.remind import remind_tool
from tuppence.bot.tools.send import send_tool
from tuppence.bot.tools.task import Tasks
from tuppence.bot.tools.web import web_tool
from tuppence.bot.tools.workspace import workspace_tools
from tuppence.config.settings import ToolName
from tuppence.services.deployment import Deployment
from tuppence.workspace import Workspaces


class ToolCatalog:
    @classmethod
    async def open(
        cls, deployment: Deployment, senses: MediaService, stack: AsyncExitStack
    ) -> "ToolCatalog":
        """What it starts is stopped with the stack."""
        settings, workspaces, servers = deployment.settings, None, None
        if settings.workspace.enabled:
            workspaces = await Workspaces.open(
                settings.workspace, deployment.config.data / "workspaces"
            )
            stack.push_async_callback(workspaces.close)
        if settings.mcp:
            servers = McpServers(settings.mcp, deployment.secrets)
            stack.push_async_callback(servers.close)
        return cls(deployment, senses, workspaces, servers)

    def __init__(
        self,
        deployment: Deployment,
        senses: MediaService,
        workspaces: Workspaces | None,
        servers: McpServers | None,
    ) -> None:
        self._deployment, self._servers = deployment, servers
        self.tasks, self._timekeeper = Tasks(deployment, self.tools), ReminderScheduler(deployment)
        settings, has_media = deployment.settings, deployment.settings.media.mode != "off"
        self._send = send_tool(stickers=has_media, workspaces=None)
        self._send_with_files = send_tool(stickers=has_media, workspaces=workspaces)
        self._groups: dict[ToolName, list[Tool]] = {
            "history": [history],
            "web": [web_tool(settings.web, deployment.secrets)],
            "code": [code_tool(settings.code)],
            "task": [self.tasks.tool],
            "remind": [remind_tool(self._timekeeper)],
            "look": [look_tool(senses)] if has_media else [],
            "draw": [draw] if deployment.roster.painter else [],
            "workspace": workspace_tools(workspaces) if workspaces else [],
        }

    def resume(self) -> None:
        self.tasks.resume()
        self._timekeeper.resume()

    async def ready(self) -> None:
        """An epoch that opened before the MCP servers had listed their tools would lack them all its life."""
        if self._servers:
            await self._servers.ready()

    def built_in(self, chat: int) -> list[Tool]:
        wanted = self._deployment.served[chat].tools
        send = self._send_with_files if "workspace" in wanted else self._send
        return [
            send,
            *(tool for name, group in self._groups.items() if name in wanted for tool in group),
        ]

    def tools(self, chat: int) -> dict[str, Tool]:
        remote = (
            self._servers.tools()
            if self._servers and "mcp" in self._deployment.served[chat].tools
            else []
        )
        return {tool.spec.name: tool for tool in (*self.built_in(chat), *remote)}
