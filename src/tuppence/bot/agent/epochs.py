"""When an epoch ends, and what the next one starts with."""

import hashlib
import logging
from functools import cache

from cachetools import LRUCache

from tuppence.archive import chats, conversations, messages, summaries
from tuppence.archive.conversations import Epoch, FixedPrefix
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.context import prompts
from tuppence.context.lines import GRAMMAR
from tuppence.context.tokens import estimate
from tuppence.context.window import TokenLimits, cheapest_span, is_due
from tuppence.core.chat import ConversationId, Message, Place, is_private
from tuppence.models.types import ChatModel, Prompt
from tuppence.services.deployment import Deployment

log = logging.getLogger(__name__)

KEPT_AT_HAND = 8  # conversations


class Epochs:
    def __init__(self, deployment: Deployment, catalog: ToolCatalog, senses: MediaService) -> None:
        self._deployment, self._db, self._catalog, self._senses = (
            deployment,
            deployment.db,
            catalog,
            senses,
        )
        self._at_hand = LRUCache[ConversationId, Epoch](KEPT_AT_HAND)
        self._fingerprint = cache(self._make_fingerprint)

    def load(self, conversation: ConversationId) -> Epoch:
        epoch = self._at_hand.pop(conversation, None)
        if epoch and conversations.is_current(self._db, conversation, epoch.number):
            return epoch
        return conversations.load(self._db, conversation)

    def keep_at_hand(self, epoch: Epoch) -> None:
        """Spares the next turn reading it back. Only after a turn that came to its end is all of it stored."""
        self._at_hand[epoch.conversation] = epoch

    def room(self, epoch: Epoch, model: ChatModel) -> TokenLimits:
        settings = self._deployment.settings
        return TokenLimits.within(
            model.window,
            epoch.meter.ceiling,
            settings.context.keep_tokens,
            settings.turn.output_tokens,
        )

    def ready(self, epoch: Epoch, model: ChatModel, owed: set[int]) -> Epoch:
        """The epoch for the next turn: this one, or a new one. Owed messages are left to its first batch."""
        fingerprint = self._fingerprint(epoch.conversation._replace(topic=0), model.identity)
        is_same = epoch.head is not None and epoch.head.fingerprint == fingerprint
        if is_same and not self._is_due(epoch, model):
            return epoch
        kept = self._kept(epoch, model)
        if epoch.head:
            reason = (
                self._reason_to_end(epoch, model, kept)
                if is_same
                else "the model, persona or tools changed"
            )
            if not reason:
                return epoch
            conversations.end_epoch(self._db, epoch.conversation, reason)
            epoch = conversations.load(self._db, epoch.conversation)
        self._open(
            epoch, model, fingerprint, [message for message in kept if message.id not in owed]
        )
        return epoch

    def awaits_summary(self, epoch: Epoch, model: ChatModel) -> bool:
        return self._is_due(epoch, model) and not self._is_covered(
            epoch.conversation.place, self._kept(epoch, model)
        )

    def _reason_to_end(self, epoch: Epoch, model: ChatModel, kept: list[Message]) -> str | None:
        """For one that is due."""
        if self._is_covered(epoch.conversation.place, kept):
            return "starting afresh was cheaper"
        return (
            "the window was full"
            if epoch.meter.size(epoch.steps) >= self.room(epoch, model).soft
            else None
        )

    def _is_due(self, epoch: Epoch, model: ChatModel) -> bool:
        deployment, size, now = (
            self._deployment,
            epoch.meter.size(epoch.steps),
            self._deployment.clock(),
        )
        summary_price = (deployment.roster.summary or model).price(now)
        span = deployment.settings.context.span or cheapest_span(
            epoch.meter, size, model.price(now), summary_price
        )
        return is_due(epoch.meter, size, span, self.room(epoch, model))

    def _is_covered(self, place: Place, kept: list[Message]) -> bool:
        """Whether the summary covers every message that a new epoch would leave out."""
        through = summaries.get(self._db, place).through
        return not kept or not messages.newest(self._db, place, 1, after=through, before=kept[0].id)

    def _kept(self, epoch: Epoch, model: ChatModel) -> list[Message]:
        keep = self._deployment.settings.context.keep_messages
        recent = messages.recent(
            self._db, epoch.conversation.place, epoch.cursor, keep, self._deployment.bots
        )
        return prompts.fit(recent, self.room(epoch, model).keep)

    def _open(self, epoch: Epoch, model: ChatModel, fingerprint: str, kept: list[Message]) -> None:
        conversation, db = epoch.conversation, self._db
        start = prompts.Opening(
            title=None
            if is_private(conversation.chat)
            else chats.state(db, conversation.chat).title,
            summary=summaries.get(db, conversation.place).text,
            messages=kept,
            parents=messages.parents(db, kept, epoch.line_index),
        )
        system = self._system(conversation) + self._senses.sticker_catalog(
            conversation, epoch.line_index
        )
        head = FixedPrefix(
            fingerprint,
            system,
            tuple(tool.spec for tool in self._catalog.tools(conversation.chat).values()),
        )
        opening = prompts.opening(
            epoch.line_index,
            self._deployment.reader(conversation),
            start,
            self.room(epoch, model).keep,
        )
        epoch.meter = epoch.meter.restarted(estimate(system + repr(head.tools)), estimate(opening))
        conversations.begin(db, epoch, head, Prompt(opening))
        log.info(
            "chat %s: epoch %s begins (%s) with %s messages",
            conversation.chat,
            epoch.number,
            epoch.reason,
            len(kept),
        )

    def _system(self, conversation: ConversationId) -> str:
        deployment, bot = self._deployment, self._deployment.bots[conversation.bot].settings
        persona = deployment.personas[deployment.served[conversation.chat].persona or bot.persona]
        return prompts.system(bot.name, bot.aliases, persona)

    def _make_fingerprint(self, conversation: ConversationId, model: str) -> str:
        """Of what the owner chose. What drifts by itself (stickers' descriptions, MCP tools) waits for a new epoch."""
        settings, chat = self._deployment.settings, self._deployment.served[conversation.chat]
        chosen = (
            GRAMMAR,
            model,
            self._system(conversation),
            [tool.spec for tool in self._catalog.built_in(conversation.chat)],
            [(server.name, server.tools) for server in settings.mcp if "mcp" in chat.tools],
            self._deployment.bots[conversation.bot].settings.sticker_sets,
            settings.media.mode,
            chat.timezone,
        )
        return hashlib.sha256(repr(chosen).encode()).hexdigest()[:16]
