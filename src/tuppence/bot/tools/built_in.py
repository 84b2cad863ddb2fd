"""The list of built-in tools. A tool that is off for a chat sends not a byte."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from tuppence.bot.attention.hushing import Hushing
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.code import Scripts
from tuppence.bot.tools.context import Tool
from tuppence.bot.tools.draw import draw_tool
from tuppence.bot.tools.look import look_tool
from tuppence.bot.tools.outside import OutsideText
from tuppence.bot.tools.poll import poll
from tuppence.bot.tools.send import send_tool
from tuppence.bot.tools.web import web_tool
from tuppence.bot.tools.workspace import workspace_tools
from tuppence.config.files import Config
from tuppence.config.settings import ToolName
from tuppence.services.models import Models
from tuppence.web.client import Web, WebAccess
from tuppence.workspace import Workspaces

ORDER = ("history", "web", "task", "remind", "remember", "poll", "look", "draw")


@dataclass
class BuiltInTools:
    config: Config
    models: Models
    media: MediaService
    workspaces: Workspaces | None
    hushing: Hushing
    outside: OutsideText
    web: WebAccess | None  # in place of the real one
    fixed: Mapping[str, list[Tool]]  # those that no setting changes

    def __post_init__(self) -> None:
        self._scripts = Scripts()
        self.named = cache(self._make)
        self.config.on_change(self.named.cache_clear)
        self.named(())  # Tools that cannot work stop the start.

    def _make(self, wanted: tuple[ToolName, ...]) -> list[Tool]:
        """`send`, and the tools that these names turn on, always in the same order."""
        settings, roster = self.config.settings, self.models.roster
        web = self.web or Web(settings.web, self.config.secrets)
        media = self.media if settings.media.mode != "off" else None
        workspaces = self.workspaces if "workspace" in wanted else None
        groups: dict[str, list[Tool]] = {
            **self.fixed,
            "web": [web_tool(settings.web, web, self.models, self.outside, media)],
            "poll": [poll],
        }
        if media:
            groups["look"] = [look_tool(media, self.outside, roster)]
        if roster.painter:
            groups["draw"] = [draw_tool(self.models, roster.painter)]
        tools = [send_tool(media, workspaces, self.hushing)]
        tools += [tool for name in ORDER if name in wanted for tool in groups.get(name, ())]
        if workspaces:
            tools += workspace_tools(workspaces, self.media, has_history="history" in wanted)
        return [*tools, self._scripts.tool(settings.code, tools)] if "code" in wanted else tools
