"""Every tool, declared once and in a fixed order. One that is off for a chat sends not a byte."""

import importlib
from contextlib import AsyncExitStack
from typing import Any

from tuppence.config.settings import ToolName
from tuppence.deployment import Deployment
from tuppence.media.senses import Senses
from tuppence.tools.scene import Scene, Tool
from tuppence.tools.send import send_tool

LARGEST_UPLOAD = 50 * 2**20


def _landed(module: str, name: str) -> Any:
    """Scaffolding, until each of these modules exists."""
    try:
        return getattr(importlib.import_module(f"tuppence.{module}"), name)
    except (ImportError, AttributeError):
        return None


class Catalog:
    def __init__(self, deployment: Deployment, senses: Senses) -> None:
        self._deployment, self._senses = deployment, senses
        self.tasks: Any = None
        self.reminders: Any = None
        self._groups: dict[ToolName, list[Tool]] = {}
        self._mcp: Any = None
        self._workspaces: Any = None

    async def open(self, stack: AsyncExitStack) -> None:
        settings, secrets = self._deployment.settings, self._deployment.secrets
        if history := _landed("tools.history", "history"):
            self._groups["history"] = [history]
        if web_tool := _landed("tools.web", "web_tool"):  # web_tool(settings.web, secrets) -> Tool
            self._groups["web"] = [web_tool(settings.web, secrets)]
        if scripts_class := _landed("tools.code", "Scripts"):  # Scripts(settings.code): .tool, async .close()
            scripts = scripts_class(settings.code)
            stack.push_async_callback(scripts.close)
            self._groups["code"] = [scripts.tool]
        if tasks_class := _landed(
            "tools.task", "Tasks"
        ):  # Tasks(deployment, tools_of_chat): .tool, .resume(), .stop(chat)
            self.tasks = tasks_class(self._deployment, self.tools)
            self._groups["task"] = [self.tasks.tool]
        if reminders_class := _landed("tools.remind", "Reminders"):  # Reminders(deployment): .tool, .resume()
            self.reminders = reminders_class(self._deployment)
            self._groups["remind"] = [self.reminders.tool]
        if look_tool := _landed("tools.look", "look_tool"):  # look_tool(senses) -> Tool
            self._groups["look"] = [look_tool(self._senses)] if settings.media.mode != "off" else []
        if draw := _landed("tools.draw", "draw"):
            self._groups["draw"] = [draw] if self._deployment.roster.painter else []
        if settings.workspace.enabled:
            from tuppence.tools.workspace import workspace_tools

            workspaces_class = _landed("workspace", "Workspaces") or _landed("workspace.workspaces", "Workspaces")
            root = self._deployment.config.data / "workspaces"
            self._workspaces = await workspaces_class.open(settings.workspace, root)
            stack.push_async_callback(self._workspaces.close)
            self._groups["workspace"] = workspace_tools(self._workspaces)
        if settings.mcp:
            # McpServers(settings.mcp, secrets): .start() returns at once; .tools() lists what is known now and is
            # read when an epoch starts; async .close(). A tool in a stored epoch that .tools() lacks is an error line.
            self._mcp = _landed("tools.mcp", "McpServers")(settings.mcp, secrets)
            self._mcp.start()
            stack.push_async_callback(self._mcp.close)
        stickers = settings.media.mode != "off"
        self._send = send_tool(stickers=stickers, read_file=None)
        self._send_with_files = send_tool(stickers=stickers, read_file=self._read_file)

    def resume(self) -> None:
        for errands in (self.tasks, self.reminders):
            if errands:
                errands.resume()

    def built_in(self, chat: int) -> list[Tool]:
        wanted = self._deployment.served[chat].tools
        send = self._send_with_files if "workspace" in wanted and "workspace" in self._groups else self._send
        return [send, *(tool for name, group in self._groups.items() if name in wanted for tool in group)]

    def tools(self, chat: int) -> dict[str, Tool]:
        remote = self._mcp.tools() if self._mcp and "mcp" in self._deployment.served[chat].tools else []
        return {tool.spec.name: tool for tool in (*self.built_in(chat), *remote)}

    async def _read_file(self, scene: Scene, path: str) -> bytes:
        content: bytes = await self._workspaces.read(scene.slot, path, LARGEST_UPLOAD)
        return content
