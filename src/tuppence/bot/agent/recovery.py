"""The ways out of a failed turn. Each changes something, gives up, or has the caller wait."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tuppence.archive import conversations
from tuppence.archive.conversations import Epoch
from tuppence.archive.database import Database
from tuppence.archive.ledger import OUTAGES
from tuppence.archive.verdicts import AttentionReason
from tuppence.bot.agent import filter_search
from tuppence.bot.agent.filter_search import FilterSearch
from tuppence.core.chat import ConversationId
from tuppence.models.types import ChatModel, Failure, ModelError
from tuppence.services import forgetting
from tuppence.services.alerts import Alerts
from tuppence.services.caps import CapReached
from tuppence.services.inbox import Inbox, PendingReply
from tuppence.services.models import Models

log = logging.getLogger(__name__)

MOST_STRIKES = 4  # of one kind, before what is owed is given up
FIRST_PAUSE = 2.0
LONGEST_PAUSE = 300.0
LEAST_CEILING = 2048
OUR_FAULT = "a turn failed"


class Strikes:
    """What has gone wrong in a conversation since its last whole turn."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.searched_at = 0  # the conversation's cursor at the last search that found something
        self._pause = FIRST_PAUSE

    @property
    def any(self) -> bool:
        return bool(self.counts)

    def clear(self) -> None:
        self.counts.clear()
        self._pause = FIRST_PAUSE

    def next_pause(self, at_least: float | None = None) -> float:
        pause = min(max(self._pause, at_least or 0), LONGEST_PAUSE)
        self._pause = 2 * pause
        return pause


class FailedTurn(NamedTuple):
    epoch: Epoch
    model: ChatModel
    unanswered: Sequence[PendingReply]
    strikes: Strikes


class Recovery:
    def __init__(self, db: Database, inbox: Inbox, models: Models, alerts: Alerts) -> None:
        self._db = db
        self._inbox = inbox
        self._models = models
        self._alerts = alerts

    def from_cap(self, cap: CapReached, turn: FailedTurn) -> None:
        if self._models.fall_back(turn.model, cap):
            return
        if cap.is_shared and turn.unanswered:
            self._alerts.tell(f"{cap.setting} {cap.period}", "alert-cap", cap=cap.setting)
        self._inbox.give_up_for_cap(turn.epoch.conversation, turn.unanswered, cap)

    async def from_error(self, error: ModelError, turn: FailedTurn) -> None:
        """Raises `ModelError` for an outage, to be waited out."""
        try:
            if error.kind in OUTAGES:
                raise error
            await self._from_refusal(error, turn)
        except CapReached as cap:
            self.from_cap(cap, turn)
        except ModelError as outage:
            if not self._models.fall_back(turn.model, outage):
                raise

    def from_no_answer(
        self, conversation: ConversationId, model: ChatModel, replies: Sequence[PendingReply]
    ) -> None:
        """The model was asked again, and still sent nothing."""
        if replies:
            self._inbox.give_up(conversation, replies, AttentionReason.FAILED)

    def from_fault(self, conversation: ConversationId, fault: Exception, strikes: Strikes) -> None:
        """Gets past a bug of ours: it tries again, then drops the epoch, then what is owed."""
        strikes.counts[OUR_FAULT] += 1
        if strikes.counts[OUR_FAULT] > 1:
            forgetting.end_epoch(self._db, conversation, OUR_FAULT)
        if strikes.counts[OUR_FAULT] >= MOST_STRIKES:
            self._inbox.give_up_all(conversation, AttentionReason.FAILED)
            strikes.clear()

    async def _from_refusal(self, error: ModelError, turn: FailedTurn) -> None:
        """A new epoch sheds pages, pictures and private text. What it would keep is searched."""
        epoch, model, _, strikes = turn
        conversation = epoch.conversation
        kind = error.kind
        again = strikes.counts[kind] > 0
        # Not every filter says that it is one.
        is_searched = kind is Failure.FILTER or (kind is Failure.REJECTED and again)
        if is_searched and await FilterSearch(self._db, self._models, epoch, model, kind).run():
            forgetting.end_epoch(self._db, conversation, filter_search.REASON)
            # New bad messages must not cost others their answer. Nor may a fickle filter get the
            # whole archive hidden.
            strikes.counts[filter_search.REASON] += epoch.cursor == strikes.searched_at
            strikes.searched_at = epoch.cursor
            if strikes.counts[filter_search.REASON] >= MOST_STRIKES:
                self._give_up(turn)
            return
        if kind is Failure.OVERFLOW:
            size = min(epoch.meter.size(epoch.steps), model.window)
            epoch.meter.ceiling = max(LEAST_CEILING, size * 3 // 4)
            conversations.append(self._db, epoch, None, [])
        reason = f"the provider refused the last request ({kind})"
        forgetting.end_epoch(self._db, conversation, reason)
        strikes.counts[kind] += 1
        if kind is Failure.FILTER and again:
            # It is what they ask for, or the answer to it. Left in view, it would come up again.
            asked = [reply.question for reply in turn.unanswered if reply.question is not None]
            forgetting.hide_messages(self._db, conversation.chat, asked, filter_search.REASON)
            self._give_up(turn)
        elif kind is Failure.REJECTED and again and self._models.fall_back(model, error):
            strikes.counts.clear()
        elif strikes.counts[kind] >= MOST_STRIKES:
            self._give_up(turn)

    def _give_up(self, turn: FailedTurn) -> None:
        conversation = turn.epoch.conversation
        log.warning("chat %s: gave up %s answers", conversation.chat, len(turn.unanswered))
        self._inbox.give_up(conversation, turn.unanswered, AttentionReason.FAILED)
        turn.strikes.clear()
