"""Decides when an epoch ends, and what the next one starts with."""

import asyncio
import logging
from dataclasses import dataclass, field
from itertools import pairwise

from cachetools import LRUCache

from tuppence.archive import conversations, ledger, messages, summaries
from tuppence.archive.chats import state
from tuppence.archive.conversations import Ending, Epoch
from tuppence.archive.database import Database
from tuppence.bot.agent.prefix import Prefixes
from tuppence.bot.agent.summariser import Summariser
from tuppence.bot.agent.transcript import tokens_of
from tuppence.config.files import Config
from tuppence.context import prompts
from tuppence.context.caching import cost_of_lifetime
from tuppence.context.tokens import estimate
from tuppence.context.window import LEAST_SAVING, TokenLimits, cheapest_span, is_due
from tuppence.core.chat import Clock, ConversationId, Message, Place, is_private
from tuppence.models.types import ChatModel, Prompt
from tuppence.services.bots import Bots
from tuppence.services.inbox import Inbox
from tuppence.services.models import Models
from tuppence.services.privacy import forgetting

log = logging.getLogger(__name__)

KEPT_IN_MEMORY = 8  # epochs
ANSWERS_FIRST = 5  # seconds that a summary waits for a pause in the answers
SUMMARY_PATIENCE = 8  # seconds that an answer waits for a summary
MOST_GAPS = 40  # between calls, from which a cache's lifetime is chosen
FEWEST_GAPS = 8
DOUBT = 1.1  # The next gaps will differ, so a shorter lifetime must be clearly cheaper.


@dataclass(frozen=True)
class Epochs:
    config: Config
    db: Database
    bots: Bots
    inbox: Inbox
    models: Models
    prefixes: Prefixes
    summariser: Summariser
    clock: Clock
    _in_memory: LRUCache[ConversationId, Epoch] = field(
        default_factory=lambda: LRUCache(KEPT_IN_MEMORY)
    )

    def load(self, conversation: ConversationId) -> Epoch:
        epoch = self._in_memory.pop(conversation, None)
        if epoch and conversations.is_current(self.db, epoch):
            return epoch
        return conversations.load(self.db, conversation)

    def put_back(self, epoch: Epoch, model: ChatModel, *, may_summarise: bool) -> None:
        """Keeps an epoch in memory after a whole turn, and starts a summary if it needs one."""
        self._in_memory[epoch.conversation] = epoch
        is_owed = epoch.line_index.summary_owed_through is not None
        is_new = epoch.reason is Ending.QUIET and epoch.meter.turns == 1
        if not may_summarise or not (is_owed or is_new or self._is_due(epoch, model)):
            return
        if self._newest_uncovered(epoch.conversation.place, self._kept(epoch, model)):
            self.summariser.start(epoch.conversation, ANSWERS_FIRST)

    def limits(self, epoch: Epoch, model: ChatModel) -> TokenLimits:
        settings = self.config.settings
        return TokenLimits.within(
            model.window,
            epoch.meter.ceiling,
            settings.context.keep_tokens,
            settings.turn.output_tokens,
        )

    async def summarise_what_leaves(self, epoch: Epoch) -> bool:
        """If an epoch was cut short, summarises what the next will lack. True if it waited."""
        conversation = epoch.conversation
        model = self.models.talker(conversation.chat, conversation.bot)
        if not epoch.cursor or self._fits(epoch, model):  # Nothing was shown yet, or it goes on.
            return False
        if not self._newest_uncovered(conversation.place, self._kept(epoch, model)):
            return False
        if work := self.summariser.start(conversation):
            await asyncio.wait([work], timeout=SUMMARY_PATIENCE)
        return work is not None

    def ready(self, epoch: Epoch, model: ChatModel) -> Epoch:
        """The epoch for the next turn: this one, or a new one.

        Whenever the cache has to be written anew, its lifetime is chosen anew.
        """
        epoch = self._same_or_next(epoch, self.with_its_lifetime(epoch, model))
        if not epoch.meter.steps or self._has_expired(epoch, self.with_its_lifetime(epoch, model)):
            epoch.meter.lifetime = self._cheapest_lifetime(epoch.conversation, model)
        return epoch

    def with_its_lifetime(self, epoch: Epoch, model: ChatModel) -> ChatModel:
        """The model, set to the cache lifetime that was chosen for the epoch."""
        others = () if epoch.meter.lifetime is None else model.with_shorter_lifetimes()
        return next((one for one in others if one.cache_ttl == epoch.meter.lifetime), model)

    def goes_on(self, epoch: Epoch, model: ChatModel) -> bool:
        """Whether a turn at this moment would use the epoch as it is."""
        return self._fits(epoch, model) and not self._is_due(epoch, model)

    def _cheapest_lifetime(self, conversation: ConversationId, model: ChatModel) -> float | None:
        """The lifetime that would have cost least lately, or None for the model's own."""
        if not (shorter := model.with_shorter_lifetimes()):
            return None
        times = ledger.times_of_turn_calls(self.db, conversation, MOST_GAPS)
        now = self.clock()
        gaps = [later - earlier for earlier, later in pairwise([*times, now])]
        if len(gaps) < FEWEST_GAPS:
            return None
        costs = {
            one.cache_ttl: cost_of_lifetime(gaps, one.cache_ttl, one.price(now))
            for one in (model, *shorter)
        }
        cheapest = min(costs, key=costs.__getitem__)
        return cheapest if DOUBT * costs[cheapest] < costs[model.cache_ttl] else None

    def _same_or_next(self, epoch: Epoch, model: ChatModel) -> Epoch:
        fits = self._fits(epoch, model)
        if fits and not self._is_due(epoch, model):
            return epoch
        kept = self._kept(epoch, model)
        if fits and self._has_expired(epoch, model):
            kept = self._kept_until_summarised(epoch, model, kept)
        if epoch.head:
            changed = Ending.SETTINGS
            if not (reason := self._reason_to_end(epoch, model, kept) if fits else changed):
                return epoch
            forgetting.end_epoch(self.db, epoch.conversation, reason)
            epoch = conversations.load(self.db, epoch.conversation)
        self._open(epoch, model, kept)
        return epoch

    def _fits(self, epoch: Epoch, model: ChatModel) -> bool:
        """Whether the epoch is open, and was opened with today's model, persona and tools."""
        fingerprint = self.prefixes.fingerprint(epoch.conversation, model)
        return epoch.head is not None and epoch.head.fingerprint == fingerprint

    def _is_due(self, epoch: Epoch, model: ChatModel) -> bool:
        """Whether the epoch has grown so long that a new one would be cheaper, or is needed."""
        size = epoch.meter.size(epoch.steps)
        now = self.clock()
        summary_price = self.models.summariser(epoch.conversation.chat).price(now)
        span = self.config.settings.context.span
        if not span and self._has_expired(epoch, model):  # A new one costs nothing extra.
            span = LEAST_SAVING
        span_tokens = span or cheapest_span(epoch.meter, size, model.price(now), summary_price)
        return is_due(epoch.meter, size, span_tokens, self.limits(epoch, model))

    def _has_expired(self, epoch: Epoch, model: ChatModel) -> bool:
        """Whether all of the epoch would be paid for again. A free model loses nothing by that."""
        now = self.clock()
        return model.price(now).input > 0 and epoch.meter.has_expired(now, model.cache_ttl)

    def _reason_to_end(self, epoch: Epoch, model: ChatModel, kept: list[Message]) -> Ending | None:
        """Why an epoch that is due should end now, or None while it must wait for its summary."""
        if not self._newest_uncovered(epoch.conversation.place, kept):
            has_expired = self._has_expired(epoch, model)
            return Ending.QUIET if has_expired else Ending.CHEAPER
        is_full = epoch.meter.size(epoch.steps) >= self.limits(epoch, model).soft
        return Ending.FULL if is_full else None

    def _newest_uncovered(self, place: Place, kept: list[Message]) -> Message | None:
        """The newest message that would be neither kept in a new epoch nor in the summary."""
        if not kept:
            return None
        through = summaries.get(self.db, place).through
        uncovered = messages.newest(self.db, place, 1, after=through, before=kept[0].id)
        return uncovered[0] if uncovered else None

    def _kept(self, epoch: Epoch, model: ChatModel) -> list[Message]:
        """The messages that a new epoch would start with, word for word."""
        keep = self.config.settings.context.keep_messages
        place = epoch.conversation.place
        recent = messages.recent(self.db, place, epoch.cursor, keep, self.bots.ids())
        return prompts.fit(recent, self.limits(epoch, model).keep)

    def _kept_until_summarised(
        self, epoch: Epoch, model: ChatModel, kept: list[Message]
    ) -> list[Message]:
        """`kept`, and before it what the summary lacks, if that is not too much.

        An expiry cannot be foreseen, so there may be no summary ready for it. One follows the turn.
        """
        place = epoch.conversation.place
        if not self._newest_uncovered(place, kept):
            return kept
        through = summaries.get(self.db, place).through
        most = 2 * self.config.settings.context.keep_messages
        recent = messages.recent(self.db, place, epoch.cursor, most, self.bots.ids())
        lacking = [message for message in recent if message.id > through]
        longer = prompts.fit(lacking, self.limits(epoch, model).keep)
        return kept if self._newest_uncovered(place, longer) else longer

    def _open(self, epoch: Epoch, model: ChatModel, kept: list[Message]) -> None:
        conversation = epoch.conversation
        index = epoch.line_index
        if epoch.cursor and (uncovered := self._newest_uncovered(conversation.place, kept)):
            index.summary_owed_through = uncovered.id
        # A question is shown in the batch of the turn that answers it.
        waiting = self.inbox.questions_among(conversation, [message.id for message in kept])
        kept = [message for message in kept if message.id not in waiting]
        chat = conversation.chat
        start = prompts.Opening(
            title=None if is_private(chat) else state(self.db, chat).title,
            summary=summaries.get(self.db, conversation.place).text,
            messages=kept,
            parents=messages.parents(self.db, kept, index),
        )
        head = self.prefixes.build(conversation, model, index)
        reader = self.bots.reader(conversation)
        opening = prompts.opening(index, reader, start, self.limits(epoch, model).keep)
        epoch.meter = epoch.meter.restarted(tokens_of(head), estimate(opening))
        conversations.begin(self.db, epoch, head, Prompt(opening))
        log.info(
            "chat %s: epoch %s begins (%s) with %s messages",
            chat,
            epoch.number,
            epoch.reason,
            len(kept),
        )
