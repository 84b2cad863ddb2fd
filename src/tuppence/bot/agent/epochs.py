"""Decides when an epoch ends, and what the next one starts with."""

from dataclasses import dataclass, field
from itertools import pairwise

from cachetools import LRUCache

from tuppence.archive import ledger
from tuppence.archive.database import Database
from tuppence.archive.memory import summaries
from tuppence.archive.talk import chats, messages
from tuppence.archive.work import conversations, endings
from tuppence.archive.work.conversations import Ending, Epoch
from tuppence.bot.agent.prefix import Prefixes
from tuppence.bot.agent.summariser import Summariser
from tuppence.bot.agent.transcript import tokens_of
from tuppence.config.files import Config
from tuppence.context import prompts
from tuppence.context.caching import cost_of_lifetime, most_worth_holding
from tuppence.context.lines import LineWriter
from tuppence.context.tokens import estimate
from tuppence.context.window import LEAST_SAVING, Cut, TokenLimits, cheapest_span, has_outgrown
from tuppence.core.chat import HOUR, Clock, ConversationId, IdRange, Message, is_private
from tuppence.core.log import log
from tuppence.models.types import ChatModel, Prompt
from tuppence.services.bots import Bots
from tuppence.services.inbox import Inbox
from tuppence.services.models import Models

KEPT_IN_MEMORY = 8  # epochs
CUT_LIFETIME = HOUR
MOST_GAPS = 40  # between calls, from which a cache's lifetime is chosen
FEWEST_GAPS = 8
USUAL_GAP = HOUR  # is taken to be among them, since a new conversation has none
KEPT_AT_A_DESK = 250  # tokens, and no summary: its askers are strangers to each other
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

    def ready(self, epoch: Epoch, cut: Cut) -> tuple[Epoch, ChatModel]:
        """The epoch for the next turn, which is this one or a new one, and its model."""
        conversation = epoch.conversation
        model = self.model_of(epoch)
        ending = self.due_ending(epoch, model)
        # To save a little, it is not worth starting before the summary is ready.
        if ending and not (ending is Ending.CHEAPER and self._lacking(epoch, model)):
            endings.end_epoch(self.db, conversation, ending)
            epoch = conversations.load(self.db, conversation)
        if not epoch.head:
            self._open(epoch, model, cut)
        if not epoch.meter.steps or self._has_expired(epoch, model):  # The cache is written anew.
            epoch.meter.lifetime = self._cheapest_lifetime(conversation)
        return epoch, self.model_of(epoch)

    def put_back(self, epoch: Epoch, model: ChatModel, *, may_summarise: bool) -> None:
        """Keeps an epoch in memory after a whole turn, and starts a summary if it needs one.

        Most endings cannot be foreseen, so the summary may have to follow them.
        """
        conversation = epoch.conversation
        self._in_memory[conversation] = epoch
        is_owed = epoch.line_index.summary_owed_through is not None
        is_new = epoch.meter.turns == 1 and epoch.reason is not Ending.FIRST
        is_needed = (is_new or self.due_ending(epoch, model)) and (
            self._lacking(epoch, model) or self.summariser.is_due_for_a_merge(conversation.place)
        )
        if may_summarise and (is_owed or is_needed):
            self.summariser.start(conversation)

    def model_of(self, epoch: Epoch) -> ChatModel:
        """The model that talks there now, set to the cache lifetime that was chosen."""
        model = self.models.talker(epoch.conversation.chat, epoch.conversation.bot)
        others = () if epoch.meter.lifetime is None else model.with_shorter_lifetimes()
        return next((one for one in others if one.cache_ttl == epoch.meter.lifetime), model)

    def limits(self, epoch: Epoch, model: ChatModel) -> TokenLimits:
        settings = self.config.settings
        is_desk = self.inbox.chats.is_desk(epoch.conversation.place)
        keep = KEPT_AT_A_DESK if is_desk else settings.context.keep_tokens
        return TokenLimits.within(
            model.window, epoch.meter.ceiling, keep, settings.turn.output_tokens
        )

    def due_ending(self, epoch: Epoch, model: ChatModel) -> Ending | None:
        """Why a new epoch would be needed now, or cheaper."""
        meter = epoch.meter
        now = self.clock()
        if not epoch.head:
            return None
        if epoch.head.fingerprint != self.prefixes.fingerprint(epoch.conversation, model):
            return Ending.SETTINGS
        if 0 < meter.cut_until < now:
            return Ending.REFUSED
        size = meter.size(epoch.steps)
        if meter.turns and size >= self.limits(epoch, model).soft:
            return Ending.FULL
        span: float | None = self.config.settings.context.span
        if self._has_expired(epoch, model):  # A new one costs nothing extra.
            return Ending.QUIET if has_outgrown(meter, size, span or LEAST_SAVING) else None
        summary_price = self.models.summariser(epoch.conversation.chat).price(now)
        span = span or cheapest_span(meter, size, model.price(now), summary_price)
        return Ending.CHEAPER if has_outgrown(meter, size, span) else None

    def _has_expired(self, epoch: Epoch, model: ChatModel) -> bool:
        """Whether all of the epoch would be paid for again. A free model loses nothing by that."""
        now = self.clock()
        return model.price(now).input > 0 and epoch.meter.has_expired(now, model.cache_ttl)

    def _cheapest_lifetime(self, conversation: ConversationId) -> float | None:
        """The lifetime that would have cost least lately, or None for the model's own."""
        model = self.models.talker(conversation.chat, conversation.bot)
        if not (shorter := model.with_shorter_lifetimes()):
            return None
        now = self.clock()
        gaps = self._gaps(conversation)
        costs = {
            one.cache_ttl: cost_of_lifetime(gaps, one.cache_ttl, one.price(now))
            for one in (model, *shorter)
        }
        cheapest = min(costs, key=costs.__getitem__)
        is_clear = len(gaps) >= FEWEST_GAPS and DOUBT * costs[cheapest] < costs[model.cache_ttl]
        return cheapest if is_clear else None

    def _gaps(self, conversation: ConversationId) -> list[float]:
        """The seconds between its latest calls."""
        times = ledger.times_of_turn_calls(self.db, conversation, MOST_GAPS)
        return [later - earlier for earlier, later in pairwise([*times, self.clock()])]

    def _documents(self, epoch: Epoch, model: ChatModel) -> str:
        """What the prefix holds of the chat's documents: all, where that is the cheaper way."""
        conversation, index = epoch.conversation, epoch.line_index
        briefing = self.prefixes.briefing
        limits = self.limits(epoch, model)
        room = min(briefing.room(conversation.place), limits.batch)
        gaps = [*self._gaps(conversation), USUAL_GAP]
        most = most_worth_holding(
            epoch.meter, gaps, model.cache_ttl, model.price(self.clock()), room
        )
        writer = LineWriter(index, self.bots.reader(conversation, model))
        return briefing.prefix(conversation.place, writer, index, min(most, limits.soft / 3), room)

    def _kept(self, epoch: Epoch, model: ChatModel, windows: int = 1) -> list[Message]:
        """The messages that a new epoch would start with, word for word."""
        keep = windows * self.config.settings.context.keep_messages
        place = epoch.conversation.place
        recent = messages.recent(self.db, place, epoch.cursor, keep, self.bots.ids())
        return prompts.fit(recent, self.limits(epoch, model).keep)

    def _lacking(self, epoch: Epoch, model: ChatModel) -> list[IdRange]:
        """The newest stretches that neither a new epoch nor the summary would hold."""
        kept = self._kept(epoch, model)
        return self.summariser.lacking(epoch.conversation.place, kept[0].id) if kept else []

    def _open(self, epoch: Epoch, model: ChatModel, cut: Cut) -> None:
        conversation = epoch.conversation
        chat = conversation.chat
        index = epoch.line_index
        epoch.meter.ceiling = cut.ceiling
        head = self.prefixes.build(conversation, model, index, cut, self._documents(epoch, model))
        epoch.meter = epoch.meter.restarted(tokens_of(head), 0)
        epoch.meter.ceiling = cut.ceiling
        if cut.ceiling or len(head.tools) < len(self.prefixes.catalog.tools(chat)):
            epoch.meter.cut_until = self.clock() + CUT_LIFETIME

        kept = self._kept(epoch, model)
        if epoch.cursor and (lacking := self._lacking(epoch, model)):
            longer = self._kept(epoch, model, windows=2)
            if longer[0].id <= lacking[-1].first:  # A longer start closes the gap.
                kept = [one for one in longer if one.id >= lacking[-1].first]
            else:
                index.summary_owed_through = lacking[0].last
        first = kept[0].id if kept else None
        summary = (
            []
            if self.inbox.chats.is_desk(conversation.place)
            else summaries.show(self.db, conversation.place, index, first)
        )
        # A question is shown in the batch of the turn that answers it.
        waiting = self.inbox.questions_among(conversation, [message.id for message in kept])
        kept = [message for message in kept if message.id not in waiting]
        title = None if is_private(chat) else chats.state(self.db, chat).title
        start = prompts.Opening(title, summary, kept, messages.parents(self.db, kept, index))
        reader = self.bots.reader(conversation, model)
        opening = prompts.opening(index, reader, start, self.limits(epoch, model).keep)
        epoch.meter.start += estimate(opening)
        conversations.begin(self.db, epoch, head, Prompt(opening))
        log.info(
            "chat %s: epoch %s begins (%s) with %s messages",
            chat,
            epoch.number,
            epoch.reason,
            len(kept),
        )
