"""Brings a place's summary up to date, in the background."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from tuppence.archive import messages, summaries
from tuppence.archive.database import Database
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.redos import Redo
from tuppence.archive.summaries import Summary
from tuppence.config.secrets import Secrets
from tuppence.context import summary
from tuppence.context.tokens import clip
from tuppence.core.background import Background
from tuppence.core.chat import HOUR, Clock, ConversationId, IdRange, Message, Place
from tuppence.models.types import ChatModel, Failure, ModelError, Request
from tuppence.services.bots import Bots
from tuppence.services.caps import CapReached
from tuppence.services.inbox import Inbox
from tuppence.services.models import Models
from tuppence.services.privacy import forgetting

log = logging.getLogger(__name__)

MOST_MESSAGES = 3000  # more than a request's tokens can hold
LEAST_WINDOW = 3000  # tokens
FIRST_PAUSE = 60
LONGEST_PAUSE = 6 * HOUR


class SourcesChanged(Exception):
    """Something that the summary was to cover has been hidden or erased meanwhile."""


class Summariser:
    def __init__(
        self,
        db: Database,
        bots: Bots,
        inbox: Inbox,
        models: Models,
        secrets: Secrets,
        background: Background,
        clock: Clock,
    ) -> None:
        self._db = db
        self._bots = bots
        self._inbox = inbox
        self._models = models
        self._secrets = secrets
        self._background = background
        self._clock = clock
        self.at_work: dict[Place, asyncio.Task[bool]] = {}

    def start(self, conversation: ConversationId, patience: float = 0) -> asyncio.Task[bool] | None:
        """Starts a summary, unless the last one failed not long ago.

        For `patience` seconds it lets answers go first. A local server takes one request at a
        time, and a long one can use up a provider's tokens for the minute.
        """
        if self._clock() < summaries.get(self._db, conversation.place).retry_at:
            return None
        return self.summarise(conversation, patience)

    def summarise(self, conversation: ConversationId, patience: float = 0) -> asyncio.Task[bool]:
        """Starts a summary, or joins the one under way. Its result tells whether it worked."""
        place = conversation.place
        if place not in self.at_work:
            self.at_work[place] = self._background.spawn(self._summarise(conversation, patience))
            self.at_work[place].add_done_callback(lambda _: self.at_work.pop(place))
        return self.at_work[place]

    async def _summarise(self, conversation: ConversationId, patience: float) -> bool:
        place = conversation.place
        old = summaries.get(self._db, place)
        said = messages.newest(self._db, place, MOST_MESSAGES, after=old.through)
        if not said:
            return True
        model = self._models.summariser(place.chat)
        request = partial(summary.request, old.text, said, self._bots.reader(conversation))
        check = partial(self._check_sources, place, old, said)
        makes = Redo.of(*place, "summaries", IdRange(said[0].id, said[-1].id))
        try:
            text = await self._write(model, request, conversation, makes, check, patience)
            since = old.since if old.text else said[0].id
            new = Summary(text, said[-1].id, since=since)
        except SourcesChanged:
            return False
        except (ModelError, CapReached) as error:
            log.warning("chat %s: no summary for now: %s", place.chat, error)
            text = ""
            new = self._after_failure(old, said[-1].id, error)
        with suppress(SourcesChanged), self._db.transaction():
            check()
            summaries.put(self._db, place, new)
            return bool(text)
        return False

    async def _write(
        self,
        model: ChatModel,
        request_within: Callable[[int], Request],
        conversation: ConversationId,
        makes: Redo,
        check: Callable[[], None],
        patience: float,
    ) -> str:
        charge = Charge(CallPurpose.SUMMARY, conversation, makes=makes)
        window = min(model.window, 2 * summary.READ_TOKENS)
        while True:
            request = await asyncio.to_thread(request_within, window)
            await self._inbox.until_at_rest(conversation, patience)
            try:
                paid = await self._models.ask(model, request, charge, check=check)
                break
            except CapReached as cap:  # A backlog may never fit under a small cap.
                window //= 2
                if not cap.has_room or window < LEAST_WINDOW:
                    raise
        if not (text := self._secrets.redact(paid.value.text).strip()):
            raise ModelError(Failure.EMPTY, "the summary holds no text")
        return clip(text, request.max_output)

    def _after_failure(self, old: Summary, newest: int, error: Exception) -> Summary:
        """The old summary, with the time of the next try."""
        is_refused = isinstance(error, ModelError) and error.kind is Failure.FILTER
        if is_refused and old.failures:  # A filter would refuse that stretch for ever: skip it.
            return Summary(old.text, newest, since=old.since)
        pause = min(FIRST_PAUSE * 2**old.failures, LONGEST_PAUSE)
        return old._replace(failures=old.failures + 1, retry_at=self._clock() + pause)

    def _check_sources(self, place: Place, old: Summary, read: list[Message]) -> None:
        is_same = summaries.get(self._db, place) == old
        if not is_same or not forgetting.still_stand(self._db, read):
            raise SourcesChanged
