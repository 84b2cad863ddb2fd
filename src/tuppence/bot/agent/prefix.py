"""Builds an epoch's fixed prefix: the system prompt and the list of tools."""

from dataclasses import dataclass, replace

from tuppence.archive.work.conversations import FixedPrefix
from tuppence.bot.desk.briefing import Briefing
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.config.files import Config
from tuppence.context import prompts
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import GRAMMAR
from tuppence.context.window import Cut
from tuppence.core.chat import ConversationId
from tuppence.core.texts import short_hash
from tuppence.models.types import ChatModel, ToolSpec
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats


@dataclass(frozen=True)
class Prefixes:
    config: Config
    chats: Chats
    bots: Bots
    catalog: ToolCatalog
    media: MediaService
    briefing: Briefing

    def build(
        self,
        conversation: ConversationId,
        model: ChatModel,
        index: LineIndex,
        cut: Cut,
        documents: str,
    ) -> FixedPrefix:
        chat = conversation.chat
        system = self._system(conversation) + self.media.stickers.catalog(conversation.bot, index)
        system += documents
        tools = (
            self.catalog.built_in(chat)
            if cut.lacks_outside_tools
            else self.catalog.tools(chat).values()
        )
        specs = tuple(tool.spec for tool in tools)
        if not index.stickers and not self.media.stickers.were_used_lately(conversation):
            specs = tuple(map(_without_sticker, specs))
        return FixedPrefix(self.fingerprint(conversation, model), system, specs)

    def fingerprint(self, conversation: ConversationId, model: ChatModel) -> str:
        """A hash of what the owner chose. When it changes, the epoch ends.

        What drifts by itself, such as stickers' descriptions and MCP tools, waits for a new epoch.
        """
        settings = self.config.settings
        chat = self.chats[conversation.chat]
        chosen = (
            GRAMMAR,
            model.identity,
            self._system(conversation),
            [tool.spec for tool in self.catalog.built_in(conversation.chat)],
            [(server.name, server.tools) for server in settings.mcp if "mcp" in chat.tools],
            self.bots[conversation.bot].settings.sticker_sets,
            settings.media.mode,
            chat.timezone,
            self.briefing.version(conversation.place),
        )
        return short_hash(repr(chosen), 16)

    def _system(self, conversation: ConversationId) -> str:
        bot = self.bots[conversation.bot]
        return prompts.system(
            bot.settings.name,
            bot.settings.aliases,
            bot.messenger.me.username,
            self.bots.persona(conversation),
            self.bots.others(conversation),
        )


def _without_sticker(spec: ToolSpec) -> ToolSpec:
    """Takes the `sticker` argument out of the offer. It is still accepted, in case one turns up."""
    if spec.name != "send":
        return spec
    offered = spec.parameters["properties"]
    properties = {name: schema for name, schema in offered.items() if name != "sticker"}
    return replace(spec, parameters=spec.parameters | {"properties": properties})
