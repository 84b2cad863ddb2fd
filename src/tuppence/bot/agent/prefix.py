"""Builds an epoch's fixed prefix: the system prompt and the list of tools."""

import hashlib
import math
from dataclasses import replace
from functools import cache

from cachetools import TTLCache

from tuppence.archive.conversations import FixedPrefix
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.config.files import Config
from tuppence.context import prompts
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import GRAMMAR
from tuppence.core.chat import DAY, Clock, ConversationId
from tuppence.models.types import ChatModel, ToolSpec
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats


class Prefixes:
    def __init__(
        self,
        config: Config,
        chats: Chats,
        bots: Bots,
        catalog: ToolCatalog,
        media: MediaService,
        clock: Clock,
    ) -> None:
        self._config = config
        self._chats = chats
        self._bots = bots
        self._catalog = catalog
        self._media = media
        self._plain = TTLCache[ConversationId, str](math.inf, DAY, clock)  # the refused persona
        self._fingerprint = cache(self._make_fingerprint)
        config.on_change(self._fingerprint.cache_clear)

    def build(
        self, conversation: ConversationId, model: ChatModel, index: LineIndex
    ) -> FixedPrefix:
        if self._plain.get(conversation) == self._bots.persona(conversation):
            system = self.plain_system(conversation)
        else:
            system = self._system(conversation) + self._media.sticker_catalog(conversation, index)
        tools = tuple(tool.spec for tool in self._catalog.tools(conversation.chat).values())
        if not index.stickers and not self._media.has_seen_stickers(conversation):
            tools = tuple(map(_without_sticker, tools))
        return FixedPrefix(self.fingerprint(conversation, model), system, tools)

    def plain_system(self, conversation: ConversationId) -> str:
        """The system prompt without anything that the owner or the members wrote."""
        return self._system_with(conversation, "")

    def leave_out_persona(self, conversation: ConversationId) -> None:
        """Uses the plain system prompt for a day, since the provider refuses the full one."""
        self._plain[conversation] = self._bots.persona(conversation)

    def fingerprint(self, conversation: ConversationId, model: ChatModel) -> str:
        """A hash of what the owner chose. When it changes, the epoch ends.

        What drifts by itself, such as stickers' descriptions and MCP tools, waits for a new epoch.
        """
        return self._fingerprint(conversation._replace(topic=0), model.identity)

    def _system(self, conversation: ConversationId) -> str:
        return self._system_with(conversation, self._bots.persona(conversation))

    def _system_with(self, conversation: ConversationId, persona: str) -> str:
        bot = self._bots[conversation.bot]
        handle = bot.messenger.me.username
        others = self._bots.others(conversation)
        return prompts.system(bot.settings.name, bot.settings.aliases, handle, persona, others)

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


def _without_sticker(spec: ToolSpec) -> ToolSpec:
    """Takes the `sticker` argument out of the offer. It is still accepted, in case one turns up."""
    if spec.name != "send":
        return spec
    offered = spec.parameters["properties"]
    properties = {name: schema for name, schema in offered.items() if name != "sticker"}
    return replace(spec, parameters=spec.parameters | {"properties": properties})
