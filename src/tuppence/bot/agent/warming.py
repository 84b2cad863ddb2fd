"""Keeps a cache warm while members talk.

Reading a cached context costs a tenth or less of writing it again, and renews its lifetime. So just
before it would expire, the last request is repeated, if a turn is likely to follow.
The model writes nothing then.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from tuppence.archive.database import Database
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.talk import messages
from tuppence.archive.work import conversations
from tuppence.archive.work.conversations import Epoch, EpochEnded
from tuppence.bot.agent.epochs import Epochs
from tuppence.config.files import Config
from tuppence.context.caching import is_worth_renewing
from tuppence.core.background import Background
from tuppence.core.chat import MINUTE, Clock, ConversationId
from tuppence.models.catalog import Facts
from tuppence.models.types import ChatModel, ModelError, Request
from tuppence.services.caps import CapReached
from tuppence.services.inbox import Inbox
from tuppence.services.models import Models

SHORTEST_LIFETIME = 4 * MINUTE
MARGIN = 30  # seconds before the cache expires
OUTPUT = 0  # tokens, or the fewest that the provider takes
RECENT_MESSAGES = 200  # which tell how often the bot speaks
FADING = 0.7  # Talk tends to die down: the next lifetime brings about this share of the last's.


def can_be_warmed(model: ChatModel | Facts) -> bool:
    return model.renews_cache and model.cache_ttl >= SHORTEST_LIFETIME


@dataclass(frozen=True)
class CacheWarmer:
    config: Config
    db: Database
    inbox: Inbox
    models: Models
    epochs: Epochs
    background: Background
    clock: Clock
    _timers: dict[ConversationId, asyncio.Task[None]] = field(default_factory=dict)

    def after_turn(self, epoch: Epoch, model: ChatModel) -> None:
        if timer := self._timers.pop(epoch.conversation, None):
            timer.cancel()
        if self._may_warm(model):
            waiting = self._keep_warm(epoch.conversation, epoch.meter.at, model.cache_ttl)
            self._timers[epoch.conversation] = self.background.spawn(waiting)

    def _may_warm(self, model: ChatModel) -> bool:
        is_wanted = self.config.settings.context.keep_warm and model.calls_per_day is None
        return is_wanted and can_be_warmed(model)

    async def _keep_warm(self, conversation: ConversationId, used: float, lifetime: float) -> None:
        renewals = 0
        is_warm = True
        while is_warm:
            await asyncio.sleep(used + lifetime - MARGIN - self.clock())
            used = self.clock()
            renewals += 1
            # A turn cancels the timer, but never a call that is being paid for.
            is_warm = await asyncio.shield(
                self.background.spawn(self._renew(conversation, renewals))
            )

    async def _renew(self, conversation: ConversationId, renewals: int) -> bool:
        if conversation in self.inbox.awake or self.inbox.chats.blocked_reason(conversation):
            return False
        epoch = conversations.load(self.db, conversation)
        model = self.epochs.model_of(epoch)
        if not self._pays(epoch, model, renewals):
            return False
        began = self.clock()
        steps = tuple(epoch.steps[: epoch.meter.steps])
        request = Request(epoch.prefix.system, steps, OUTPUT, epoch.prefix.tools, epoch.cache_key)
        charge = Charge(CallPurpose.WARMING, conversation)
        check = partial(conversations.check_current, self.db, epoch)
        with suppress(CapReached, EpochEnded, ModelError):
            paid = await self.models.ask(
                model, request, charge, meter=epoch.meter, epoch=epoch.number, check=check
            )
            usage = paid.usage
            if usage and conversation not in self.inbox.awake:  # Else a turn owns the epoch now.
                check()
                epoch = self.epochs.load(conversation)
                epoch.meter.record_renewal(usage, began)
                conversations.append(self.db, epoch, None, [])
                return True
        return False

    def _pays(self, epoch: Epoch, model: ChatModel, renewals: int) -> bool:
        meter = epoch.meter
        now = self.clock()
        bot = epoch.conversation.bot
        talk = messages.newest(self.db, epoch.conversation.place, RECENT_MESSAGES)
        is_cached = epoch.head and meter.steps and not meter.is_late(now, model.cache_ttl)
        has_had_the_last_word = not talk or talk[-1].sender.id == bot
        if has_had_the_last_word or not is_cached or meter.outlasts or not self._may_warm(model):
            return False
        share = sum(message.sender.id == bot for message in talk) / len(talk)
        turns = FADING * share * sum(message.date > now - model.cache_ttl for message in talk)
        price = model.price(now, meter.prompt)
        is_worth_it = is_worth_renewing(meter, price, turns, model.output_limit(OUTPUT), renewals)
        return is_worth_it and not self.epochs.due_ending(epoch, model)
