"""The list of built-in tools. A tool that is off for a chat sends not a byte."""

from collections.abc import Sequence
from functools import cache

from tuppence.bot.attention.hushing import Hushing
from tuppence.bot.desk.briefing import Briefing
from tuppence.bot.jobs.embeddings import Embeddings
from tuppence.bot.media.service import MediaService
from tuppence.bot.reminders.scheduler import ReminderScheduler
from tuppence.bot.reminders.tool import remind_tool
from tuppence.bot.tasks.queue import Tasks
from tuppence.bot.tasks.tool import task_tool
from tuppence.bot.tools.catalog import ToolMaker
from tuppence.bot.tools.code import Scripts
from tuppence.bot.tools.context import Tool
from tuppence.bot.tools.draw import draw_tool
from tuppence.bot.tools.history import history_tool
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


def built_in_tools(
    config: Config,
    models: Models,
    media: MediaService,
    tasks: Tasks,
    catch_up: Tool,
    remember: Tool,
    hushing: Hushing,
    reminders: ReminderScheduler,
    workspaces: Workspaces | None,
    embeddings: Embeddings | None,
    briefing: Briefing,
    outside: OutsideText,
    web: WebAccess | None = None,
) -> ToolMaker:
    settings = config.settings
    web = web or Web(settings.web, config.secrets)
    has_media = settings.media.mode != "off"
    perception = media.perception if has_media else None
    roster = models.roster
    talkers = (roster.main, *roster.by_chat.values())
    sees = roster.vision is not None or any(model.sees for model in talkers)
    look = look_tool(media, outside, sees=sees, hears=roster.transcriber is not None)
    scripts = Scripts(settings.code)
    # By the name that turns them on in `tools`. The rest depend on which are on.
    groups: dict[ToolName, list[Tool]] = {
        "history": [history_tool(embeddings, briefing)],
        "web": [web_tool(settings.web, web, models, outside, perception)],
        "task": [task_tool(tasks), catch_up],
        "remind": [remind_tool(reminders)],
        "remember": [remember],
        "poll": [poll],
        "look": [look] if has_media else [],
        "draw": [draw_tool(models, roster.painter)] if roster.painter else [],
    }

    @cache
    def tools_for(wanted: Sequence[ToolName]) -> list[Tool]:
        send = send_tool(
            media if has_media else None, workspaces if "workspace" in wanted else None, hushing
        )
        tools = [send, *(tool for name in groups if name in wanted for tool in groups[name])]
        if workspaces and "workspace" in wanted:
            tools += workspace_tools(workspaces, media, has_history="history" in wanted)
        return [*tools, scripts.tool(tools)] if "code" in wanted else tools

    return tools_for
