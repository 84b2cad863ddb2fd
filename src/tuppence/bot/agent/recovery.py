"""The ways out of a failed turn. Each changes something, gives up what is owed, or raises for the caller to wait."""

import logging
from collections import Counter
from collections.abc import Sequence

from tuppence.archive import conversations, hiding, pending
from tuppence.archive.conversations import Epoch
from tuppence.archive.pending import PendingReply
from tuppence.archive.verdicts import AttentionReason
from tuppence.bot.agent import filter_search
from tuppence.bot.agent.duties import announce, write_off
from tuppence.core.chat import HOUR, ConversationId
from tuppence.models.types import ChatModel, Failure, ModelError
from tuppence.services.caps import CapReached
from tuppence.services.deployment import Deployment

log = logging.getLogger(__name__)

MOST_STRIKES = 4  # of one kind, before what is owed is given up
FIRST_PAUSE, LONGEST_PAUSE = 2.0, 300.0
LEAST_CEILING = 2048
OUTAGES = (Failure.TRANSIENT, Failure.NO_MONEY, Failure.BAD_KEY)
OUR_FAULT = "a turn failed"


class Recovery:
    def __init__(self, deployment: Deployment, conversation: ConversationId) -> None:
        self._deployment, self._db, self._seat = deployment, deployment.db, conversation
        self._searched_at = 0  # the conversation's cursor at the last search that found something
        self.start_over()

    def start_over(self) -> None:
        """After a turn that came to its end, or was given up."""
        self._strikes, self._pause = Counter[str](), FIRST_PAUSE

    @property
    def was_refused(self) -> bool:
        return bool(self._strikes)

    def next_pause(self, at_least: float | None = None) -> float:
        pause = min(max(self._pause, at_least or 0), LONGEST_PAUSE)
        self._pause = 2 * pause
        return pause

    def from_cap(self, cap: CapReached, model: ChatModel, taken: Sequence[PendingReply]) -> None:
        caps = self._deployment.caps
        tomorrow = caps.midnight(
            caps.midnight(self._deployment.clock()) + 26 * HOUR
        )  # A day may have 25 hours.
        if cap.kind == "calls" and self._deployment.fall_back_from(model, until=tomorrow):
            return
        if cap.kind == "member":  # The others who asked get a turn of their own.
            taken = [debt for debt in taken if debt.member == taken[-1].member]
        announce(self._deployment, self._seat, taken, cap)

    async def from_error(
        self, error: ModelError, epoch: Epoch, model: ChatModel, taken: Sequence[PendingReply]
    ) -> None:
        """Raises `ModelError` for an outage, to be waited out."""
        try:
            if error.kind in OUTAGES:
                raise error
            await self._from_refusal(error.kind, epoch, model, taken)
        except CapReached as cap:
            self.from_cap(cap, model, taken)
        except ModelError:
            if not self._deployment.fall_back_from(model):
                raise

    def from_fault(self) -> None:
        """A fault of ours must not silence the chat: first try again, then drop the epoch, then what is owed."""
        self._strikes[OUR_FAULT] += 1
        if self._strikes[OUR_FAULT] > 1:
            conversations.end_epoch(self._db, self._seat, OUR_FAULT)
        if self._strikes[OUR_FAULT] >= MOST_STRIKES:
            self._give_up(pending.owed(self._db, self._seat))

    async def _from_refusal(
        self, kind: Failure, epoch: Epoch, model: ChatModel, taken: Sequence[PendingReply]
    ) -> None:
        """A new epoch sheds pages, pictures and private text. What it would keep has to be searched."""
        db, conversation, again = self._db, self._seat, self._strikes[kind] > 0
        is_searched = kind is Failure.FILTER or (
            kind is Failure.REJECTED and again
        )  # Not every filter says it is one.
        if (
            is_searched
            and await filter_search.Search(self._deployment, epoch, model, kind).remove_culprits()
        ):
            conversations.end_epoch(db, conversation, filter_search.REASON)
            # New bad messages must not cost others their answer, nor a fickle filter get the whole archive hidden.
            self._strikes[filter_search.REASON] += epoch.cursor == self._searched_at
            self._searched_at = epoch.cursor
            if self._strikes[filter_search.REASON] >= MOST_STRIKES:
                self._give_up(taken)
            return
        if kind is Failure.OVERFLOW:
            epoch.meter.ceiling = max(
                LEAST_CEILING, min(epoch.meter.size(epoch.steps), model.window) * 3 // 4
            )
            conversations.append(db, epoch, None, [])
        conversations.end_epoch(db, conversation, f"the provider refused the last request ({kind})")
        self._strikes[kind] += 1
        if kind is Failure.FILTER and again:
            # It is what they ask for, or the answer to it. Left in view, it would be taken up again.
            hiding.hide(
                db,
                conversation.chat,
                [debt.message for debt in taken if debt.message is not None],
                filter_search.REASON,
            )
            self._give_up(taken)
        elif kind is Failure.REJECTED and again and self._deployment.fall_back_from(model):
            self._strikes.clear()
        elif self._strikes[kind] >= MOST_STRIKES:
            self._give_up(taken)

    def _give_up(self, owed: Sequence[PendingReply]) -> None:
        log.warning("chat %s: gave up answering %s messages", self._seat.chat, len(owed))
        write_off(self._deployment, self._seat, owed, AttentionReason.FAILED)
        self.start_over()
