"""Keeps one task for each conversation that has work. An idle conversation holds no memory."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress

from tuppence.archive import debts
from tuppence.archive.database import StorageError
from tuppence.bot.agent.conversation import Conversation, Faculties
from tuppence.bot.agent.duties import Invitation
from tuppence.bot.agent.epochs import Epochs
from tuppence.bot.agent.summariser import Summariser
from tuppence.bot.media.service import Senses
from tuppence.bot.tools.catalog import Catalog
from tuppence.core.chat import Clock, Seat
from tuppence.models.types import ModelError
from tuppence.services.deployment import Deployment

log = logging.getLogger(__name__)

UNPROMPTED_LIFETIME = 60
LONGEST_HOLD = 15
TURNS_AT_ONCE = 200


class Agent:
    def __init__(self, deployment: Deployment, catalog: Catalog, senses: Senses) -> None:
        self._deployment, self._db = deployment, deployment.db
        self.summariser = Summariser(deployment)
        self._faculties = Faculties(catalog, senses, Epochs(deployment, catalog, senses), self.summariser)
        self.awake: dict[Seat, Conversation] = {}
        self._slots = asyncio.Semaphore(TURNS_AT_ONCE)
        deployment.wake = self.wake

    def resume(self) -> None:
        for seat in debts.seats(self._db):
            if seat.bot in self._deployment.bots:
                self.wake(seat)

    def wake(self, seat: Seat) -> None:
        """The seat is claimed before anything is awaited, so two turns never run in it at once."""
        if seat in self.awake:
            self.awake[seat].woken.set()
        else:
            self.awake[seat] = Conversation(self._deployment, self._faculties, seat)
            self._deployment.background.spawn(self._serve(self.awake[seat]))

    def invite(self, seat: Seat, message: int) -> None:
        self.wake(seat)
        self.awake[seat].invitation = Invitation(message, self._deployment.clock() + UNPROMPTED_LIFETIME)

    def hold(self, seats: Iterable[Seat], seconds: float) -> None:
        """Delays their next turns, because more of the same is on its way."""
        for conversation in filter(None, map(self.awake.get, seats)):
            conversation.held_until = max(conversation.held_until, self._deployment.clock() + seconds)

    def is_busy(self, seat: Seat) -> bool:
        return seat in self.awake

    async def _serve(self, conversation: Conversation) -> None:
        deployment, seat, recovery = self._deployment, conversation.seat, conversation.recovery
        try:
            while conversation.has_work():
                try:
                    await _await_hold(conversation, deployment.clock)
                    await deployment.outbox.drain(seat)  # An answer from before a restart goes first.
                    async with self._slots:
                        await conversation.take_turn()
                except (ModelError, StorageError) as error:
                    log.warning("chat %s: the answer has to wait: %s", seat.chat, error)
                    await _pause(recovery.next_pause(getattr(error, "retry_after", None)), conversation.woken)
                except Exception:
                    log.exception("chat %s: a turn failed", seat.chat)
                    with suppress(StorageError):
                        recovery.from_fault()
                    await _pause(recovery.next_pause(), conversation.woken)
        finally:
            del self.awake[seat]
        if (moved := deployment.served.current_id(seat.chat)) != seat.chat:
            self.wake(seat._replace(chat=moved))


async def _await_hold(conversation: Conversation, clock: Clock) -> None:
    latest = clock() + LONGEST_HOLD
    while (wait := min(conversation.held_until, latest) - clock()) > 0.001:
        await asyncio.sleep(wait)


async def _pause(seconds: float, woken: asyncio.Event) -> None:
    """A new question cuts a long wait short, so that the end of an outage shows at once."""
    woken.clear()
    await asyncio.sleep(1)
    with suppress(TimeoutError):
        await asyncio.wait_for(woken.wait(), seconds - 1)
