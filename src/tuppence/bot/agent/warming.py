"""Keeps a short-lived cache warm while members talk.

Reading a cached context costs about a tenth of writing it again, and renews its lifetime. So just
before it would expire, the last request is repeated, if a turn is likely to follow. The model's
few words are thrown away: nothing is run, posted or stored.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from tuppence.archive import conversations, messages
from tuppence.archive.conversations import Epoch, EpochEnded
from tuppence.archive.database import Database
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.bot.agent.epochs import Epochs
from tuppence.config.files import Config
from tuppence.context.caching import is_worth_renewing
from tuppence.core.background import Background
from tuppence.core.chat import HOUR, MINUTE, Clock, ConversationId, Message
from tuppence.models.catalog import Facts
from tuppence.models.types import ChatModel, Failure, ModelError, Request, Usage
from tuppence.services.caps import CapReached
from tuppence.services.inbox import Inbox
from tuppence.services.models import Models

SHORTEST_LIFETIME = 4 * MINUTE
LONGEST_LIFETIME = HOUR  # The last hours' talk says too little about the hours to come.
MARGIN = 30  # seconds before the cache expires
OUTPUT = 16  # tokens
RECENT_MESSAGES = 200  # which tell how often the bot speaks
FADING = 0.7  # Talk tends to die down: the next lifetime brings about this share of the last's.


def can_be_warmed(model: ChatModel | Facts) -> bool:
    return model.renews_cache and SHORTEST_LIFETIME <= model.cache_ttl <= LONGEST_LIFETIME


@dataclass(frozen=True)
class CacheWarmer:
    config: Config
    db: Database
    inbox: Inbox
    models: Models
    epochs: Epochs
    background: Background
    clock: Clock
    _due: dict[ConversationId, float] = field(default_factory=dict)

    def after_use(self, epoch: Epoch, model: ChatModel) -> None:
        """Sets the time at which the epoch's cache may need renewing."""
        conversation = epoch.conversation
        if not self._can_renew(model):
            return
        if conversation not in self._due:
            self.background.spawn(self._keep_warm(conversation))
        self._due[conversation] = epoch.meter.at + model.cache_ttl - MARGIN

    def _can_renew(self, model: ChatModel) -> bool:
        is_wanted = self.config.settings.context.keep_warm and model.calls_per_day is None
        return is_wanted and can_be_warmed(model)

    async def _keep_warm(self, conversation: ConversationId) -> None:
        try:
            while (wait := self._due[conversation] - self.clock()) > 0:
                await asyncio.sleep(wait)
                if self._due[conversation] < self.clock() + 1:  # Else a turn has come since.
                    self._due[conversation] = 0
                    with suppress(CapReached, EpochEnded, ModelError):
                        await self._renew(conversation)
        finally:
            del self._due[conversation]

    async def _renew(self, conversation: ConversationId) -> None:
        talk = messages.newest(self.db, conversation.place, RECENT_MESSAGES)
        if not talk or talk[-1].sender.id == conversation.bot:  # The bot has had the last word.
            return
        if conversation in self.inbox.awake or self.inbox.blocked_reason(conversation):
            return
        epoch = conversations.load(self.db, conversation)
        talker = self.models.talker(conversation.chat, conversation.bot)
        model = self.epochs.with_its_lifetime(epoch, talker)
        if not self._pays(epoch, model, talk):
            return
        began = self.clock()
        usage = await self._repeat_last_request(epoch, model)
        if usage is None or conversation in self.inbox.awake:  # A turn owns the epoch now.
            return
        conversations.check_current(self.db, epoch)
        epoch = self.epochs.load(conversation)
        epoch.meter.record_renewal(usage, began)
        conversations.append(self.db, epoch, None, [])
        self.after_use(epoch, model)

    def _pays(self, epoch: Epoch, model: ChatModel, talk: Sequence[Message]) -> bool:
        meter = epoch.meter
        is_cached = meter.steps > 0 and not meter.is_late(self.clock(), model.cache_ttl)
        if not is_cached or meter.outlasts or not self._can_renew(model):
            return False
        if not self.epochs.goes_on(epoch, model):
            return False
        turns = self._expected_turns(talk, epoch.conversation.bot, model.cache_ttl)
        price = model.price(self.clock(), meter.prompt)
        return is_worth_renewing(meter, price, turns, model.output_limit(OUTPUT))

    def _expected_turns(self, talk: Sequence[Message], bot: int, lifetime: float) -> float:
        """How many turns the next lifetime should bring, going by the talk of the last one."""
        share = sum(message.sender.id == bot for message in talk) / len(talk)
        since = self.clock() - lifetime
        return FADING * share * sum(message.date > since for message in talk)

    async def _repeat_last_request(self, epoch: Epoch, model: ChatModel) -> Usage | None:
        assert epoch.head
        request = Request(
            system=epoch.head.system,
            steps=tuple(epoch.steps[: epoch.meter.steps]),
            max_output=OUTPUT,
            tools=epoch.head.tools,
            cache_key=epoch.cache_key,
        )
        charge = Charge(CallPurpose.WARMING, epoch.conversation)
        check = partial(conversations.check_current, self.db, epoch)
        try:
            paid = await self.models.ask(
                model, request, charge, meter=epoch.meter, epoch=epoch.number, check=check
            )
        except ModelError as error:
            if error.kind is not Failure.EMPTY:  # So little output may well hold nothing whole.
                raise
            return error.bill.usage
        return paid.usage
