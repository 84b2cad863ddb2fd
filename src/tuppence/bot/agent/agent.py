"""Keeps one task for each conversation that has work. An idle conversation holds no memory."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress

from tuppence.archive import pending
from tuppence.archive.database import StorageError
from tuppence.bot.agent.conversation import Conversation, Faculties
from tuppence.bot.agent.duties import Invitation
from tuppence.bot.agent.epochs import Epochs
from tuppence.bot.agent.summariser import Summariser
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.core.chat import Clock, ConversationId
from tuppence.models.types import ModelError
from tuppence.services.deployment import Deployment

log = logging.getLogger(__name__)

UNPROMPTED_LIFETIME = 60
LONGEST_HOLD = 15
TURNS_AT_ONCE = 200


class Agent:
    def __init__(self, deployment: Deployment, catalog: ToolCatalog, senses: MediaService) -> None:
        self._deployment, self._db = deployment, deployment.db
        self.summariser = Summariser(deployment)
        self._faculties = Faculties(
            catalog, senses, Epochs(deployment, catalog, senses), self.summariser
        )
        self.awake: dict[ConversationId, Conversation] = {}
        self._slots = asyncio.Semaphore(TURNS_AT_ONCE)
        deployment.wake = self.wake

    def resume(self) -> None:
        for conversation in pending.seats(self._db):
            if conversation.bot in self._deployment.bots:
                self.wake(conversation)

    def wake(self, conversation: ConversationId) -> None:
        """The seat is claimed before anything is awaited, so two turns never run in it at once."""
        if conversation in self.awake:
            self.awake[conversation].woken.set()
        else:
            self.awake[conversation] = Conversation(self._deployment, self._faculties, conversation)
            self._deployment.background.spawn(self._serve(self.awake[conversation]))

    def invite(self, conversation: ConversationId, message: int) -> None:
        self.wake(conversation)
        self.awake[conversation].invitation = Invitation(
            message, self._deployment.clock() + UNPROMPTED_LIFETIME
        )

    def hold(self, seats: Iterable[ConversationId], seconds: float) -> None:
        """Delays their next turns, because more of the same is on its way."""
        for conversation in filter(None, map(self.awake.get, seats)):
            conversation.held_until = max(
                conversation.held_until, self._deployment.clock() + seconds
            )

    def is_busy(self, conversation: ConversationId) -> bool:
        return conversation in self.awake

    async def _serve(self, awake: Conversation) -> None:
        deployment, conversation, recovery = (
            self._deployment,
            awake.conversation,
            awake.recovery,
        )
        try:
            while awake.has_work():
                try:
                    await _await_hold(awake, deployment.clock)
                    await deployment.outbox.drain(
                        conversation
                    )  # An answer from before a restart goes first.
                    async with self._slots:
                        await awake.take_turn()
                except (ModelError, StorageError) as error:
                    log.warning("chat %s: the answer has to wait: %s", conversation.chat, error)
                    await _pause(
                        recovery.next_pause(getattr(error, "retry_after", None)), awake.woken
                    )
                except Exception:
                    log.exception("chat %s: a turn failed", conversation.chat)
                    with suppress(StorageError):
                        recovery.from_fault()
                    await _pause(recovery.next_pause(), awake.woken)
        finally:
            del self.awake[conversation]
        if (moved := deployment.served.current_id(conversation.chat)) != conversation.chat:
            self.wake(conversation._replace(chat=moved))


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
