"""Which tools each chat has, and the context in which they run."""

from collections.abc import Mapping
from dataclasses import dataclass

from tuppence.archive.chat_archive import ChatArchive
from tuppence.archive.database import Database
from tuppence.archive.ledger import Charge
from tuppence.archive.talk import joins
from tuppence.bot.agent.speaker import Speaker, audience
from tuppence.bot.tools.built_in import BuiltInTools
from tuppence.bot.tools.context import Tool, ToolContext
from tuppence.bot.tools.group_history import group_history_tool
from tuppence.bot.tools.mcp import McpServers
from tuppence.config.secrets import Secrets
from tuppence.config.settings import ToolName
from tuppence.context.line_index import LineIndex
from tuppence.core.chat import Clock
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats


@dataclass
class ToolCatalog:
    db: Database
    chats: Chats
    bots: Bots
    built_ins: BuiltInTools
    servers: McpServers | None
    secrets: Secrets
    clock: Clock

    def __post_init__(self) -> None:
        self._group_history = group_history_tool(self.db, self.chats)

    async def ready(self) -> None:
        """Waits for the MCP servers' lists. An epoch opened sooner would lack them all its life."""
        if self.servers:
            await self.servers.ready()

    def built_in(self, chat: int) -> list[Tool]:
        tools = self.built_ins.named(tuple(self.chats[chat].tools))
        return [*tools, self._group_history] if self.chats.searched_from(chat) else tools

    def is_set_up(self, name: ToolName) -> bool:
        """Whether a chat that turns this on gets a tool for it."""
        if name == "mcp":
            return self.servers is not None
        return len(self.built_ins.named((name,))) > len(self.built_ins.named(()))

    def tools(self, chat: int) -> dict[str, Tool]:
        """The chat's tools by name, always in the same order."""
        tools = self.built_in(chat)
        if self.servers and "mcp" in self.chats[chat].tools:
            tools = [*tools, *map(self.built_ins.outside.watched, self.servers.tools())]
        return {tool.spec.name: tool for tool in tools}

    def context(
        self,
        charge: Charge,
        line_index: LineIndex,
        tools: Mapping[str, Tool],
        speaker: Speaker | None = None,
    ) -> ToolContext:
        """A context that is bound to the conversation which `charge` names."""
        conversation = charge.conversation
        assert conversation
        members = audience(self.db, conversation.chat, speaker.work) if speaker else charge.payers
        earliest = joins.first_readable(self.db, conversation.chat, members)
        return ToolContext(
            conversation=conversation,
            archive=ChatArchive(self.db, conversation.chat, earliest),
            reader=self.bots.reader(conversation),
            line_index=line_index,
            tools=tools,
            charge=charge,
            clock=self.clock,
            redact=self.secrets.redact,
            turn_speaker=speaker,
        )
