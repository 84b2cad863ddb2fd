"""Runs one asyncio task for each conversation that is awake. An idle one holds no memory."""

import asyncio
import logging
from contextlib import suppress

from tuppence.archive.database import StorageError
from tuppence.bot.agent.recovery import Recovery
from tuppence.bot.agent.strikes import Strikes
from tuppence.bot.agent.turn_taker import TurnTaker
from tuppence.core.background import Background, wait_for_event
from tuppence.core.chat import Clock, ConversationId
from tuppence.models.types import ModelError
from tuppence.services.inbox import Inbox, Wakefulness
from tuppence.services.outbox import Outbox

log = logging.getLogger(__name__)

LONGEST_HOLD = 15  # seconds
TURNS_AT_ONCE = 200


class Agent:
    def __init__(
        self,
        inbox: Inbox,
        outbox: Outbox,
        turn_taker: TurnTaker,
        recovery: Recovery,
        background: Background,
        clock: Clock,
    ) -> None:
        self._inbox = inbox
        self._outbox = outbox
        self._turn_taker = turn_taker
        self._recovery = recovery
        self._background = background
        self._clock = clock
        self._slots = asyncio.Semaphore(TURNS_AT_ONCE)

    async def run(self) -> None:
        while True:
            self._background.spawn(self._serve(await self._inbox.next_awake()))

    async def _serve(self, conversation: ConversationId) -> None:
        """Takes turns until nothing is owed."""
        state = self._inbox.awake[conversation]
        strikes = Strikes()
        try:
            while self._inbox.has_work(conversation):
                try:
                    await self._take_turn(conversation, state, strikes)
                except (ModelError, StorageError) as error:
                    log.warning("chat %s: the answer has to wait: %s", conversation.chat, error)
                    asked_to_wait = error.retry_after if isinstance(error, ModelError) else None
                    await _pause(strikes.next_pause(asked_to_wait), state.woken)
                except Exception as fault:
                    log.exception("chat %s: a turn failed", conversation.chat)
                    with suppress(StorageError):
                        self._recovery.from_fault(conversation, fault, strikes)
                    await _pause(strikes.next_pause(), state.woken)
        finally:
            self._inbox.rest(conversation)

    async def _take_turn(
        self, conversation: ConversationId, state: Wakefulness, strikes: Strikes
    ) -> None:
        latest = self._clock() + LONGEST_HOLD
        while (wait := min(state.held_until, latest) - self._clock()) > 0.001:
            await asyncio.sleep(wait)
        await self._outbox.drain(conversation)  # An answer from before a restart goes first.
        async with self._slots:
            invitation = state.invitation
            state.invitation = None
            await self._turn_taker.take_turn(conversation, invitation, strikes)


async def _pause(seconds: float, woken: asyncio.Event) -> None:
    """Waits. A new question cuts the wait short, so that the end of an outage shows at once."""
    woken.clear()
    await asyncio.sleep(1)
    await wait_for_event(woken, seconds - 1)
