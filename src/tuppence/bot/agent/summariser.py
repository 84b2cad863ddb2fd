"""Brings a place's summary up to date, beside the conversation and after its reply."""

import asyncio
import logging
from functools import partial

from tuppence.archive import messages, summaries
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.summaries import Summary
from tuppence.context import summary
from tuppence.context.tokens import clip
from tuppence.core.chat import ConversationId, Place
from tuppence.models.types import Failure, ModelError
from tuppence.services.caps import CapReached
from tuppence.services.deployment import Deployment

log = logging.getLogger(__name__)

MOST_MESSAGES = 3000  # more than a request's tokens can hold
FIRST_PAUSE, LONGEST_PAUSE = 60, 6 * 3600


class Summariser:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._db = deployment, deployment.db
        self.at_work: dict[Place, asyncio.Task[bool]] = {}

    def start(self, conversation: ConversationId) -> None:
        if self._deployment.clock() >= summaries.get(self._db, conversation.place).retry_at:
            self.summarise(conversation)

    def summarise(self, conversation: ConversationId) -> asyncio.Task[bool]:
        """One at a time for a place. Its result is False, with the old summary kept, if it fails."""
        if conversation.place not in self.at_work:
            self.at_work[conversation.place] = self._deployment.background.spawn(
                self._summarise(conversation)
            )
            self.at_work[conversation.place].add_done_callback(
                lambda _: self.at_work.pop(conversation.place)
            )
        return self.at_work[conversation.place]

    async def _summarise(self, conversation: ConversationId) -> bool:
        deployment, db, place = self._deployment, self._db, conversation.place
        old = summaries.get(db, place)
        if not (said := messages.newest(db, place, MOST_MESSAGES, after=old.through)):
            return True
        model = deployment.roster.summary or deployment.model_for(conversation.chat)
        request = await asyncio.to_thread(
            summary.request, old.text, said, deployment.reader(conversation), model.window
        )
        is_unchanged = partial(self._is_unchanged, place, old, [message.id for message in said])
        if not is_unchanged():
            return False
        is_refused = False
        try:
            paid = await deployment.door.ask(
                model, request, Charge(CallPurpose.SUMMARY, conversation)
            )
            text = clip(deployment.secrets.redact(paid.value.text).strip(), request.max_output)
        except (ModelError, CapReached) as error:
            log.warning("chat %s: no summary for now: %s", conversation.chat, error)
            text, is_refused = "", isinstance(error, ModelError) and error.kind is Failure.FILTER
        with db.transaction():
            if not is_unchanged():
                return False
            retry_at = deployment.clock() + min(FIRST_PAUSE * 2**old.failures, LONGEST_PAUSE)
            failed = old._replace(failures=old.failures + 1, retry_at=retry_at)
            if (
                is_refused and old.failures
            ):  # A filter would refuse that stretch for ever, and the epoch grow on.
                failed = Summary(old.text, said[-1].id)
            summaries.put(db, place, Summary(text, said[-1].id) if text else failed)
        return bool(text)

    def _is_unchanged(self, place: Place, old: Summary, read: list[int]) -> bool:
        """False if something that it read has been hidden or erased meanwhile."""
        return summaries.get(self._db, place) == old and messages.all_visible(
            self._db, place.chat, read
        )
