"""Builds an epoch's fixed prefix: the system prompt and the list of tools."""

import hashlib
from functools import cache

from tuppence.archive.conversations import FixedPrefix
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.config.files import Config
from tuppence.context import prompts
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import GRAMMAR
from tuppence.core.chat import ConversationId
from tuppence.models.types import ChatModel
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats


class Prefixes:
    def __init__(
        self, config: Config, chats: Chats, bots: Bots, catalog: ToolCatalog, media: MediaService
    ) -> None:
        self._config = config
        self._chats = chats
        self._bots = bots
        self._catalog = catalog
        self._media = media
        self._fingerprint = cache(self._make_fingerprint)
        config.on_change(self._fingerprint.cache_clear)

    def build(
        self, conversation: ConversationId, model: ChatModel, index: LineIndex
    ) -> FixedPrefix:
        system = self._system(conversation) + self._media.sticker_catalog(conversation, index)
        tools = tuple(tool.spec for tool in self._catalog.tools(conversation.chat).values())
        return FixedPrefix(self.fingerprint(conversation, model), system, tools)

    def fingerprint(self, conversation: ConversationId, model: ChatModel) -> str:
        """A hash of what the owner chose. When it changes, the epoch ends.

        What drifts by itself, such as stickers' descriptions and MCP tools, waits for a new epoch.
        """
        return self._fingerprint(conversation._replace(topic=0), model.identity)

    def _system(self, conversation: ConversationId) -> str:
        bot = self._bots[conversation.bot].settings
        persona = self._bots.persona(conversation)
        return prompts.system(bot.name, bot.aliases, persona, self._bots.others(conversation))

    def _make_fingerprint(self, conversation: ConversationId, model: str) -> str:
        settings = self._config.settings
        chat = self._chats[conversation.chat]
        chosen = (
            GRAMMAR,
            model,
            self._system(conversation),
            [tool.spec for tool in self._catalog.built_in(conversation.chat)],
            [(server.name, server.tools) for server in settings.mcp if "mcp" in chat.tools],
            self._bots[conversation.bot].settings.sticker_sets,
            settings.media.mode,
            chat.timezone,
        )
        return hashlib.sha256(repr(chosen).encode()).hexdigest()[:16]
