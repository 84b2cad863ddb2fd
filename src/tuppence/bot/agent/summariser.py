"""Brings a place's summary up to date, in the background: it has stretches read, and merges."""

import asyncio
from dataclasses import dataclass, field
from itertools import islice

from tuppence.archive.database import Database
from tuppence.archive.erasing.redos import Redo
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.memory import digests, periods, summaries
from tuppence.archive.memory.digests import Digest
from tuppence.archive.memory.periods import Stretch
from tuppence.archive.memory.summaries import Summary
from tuppence.archive.talk import messages
from tuppence.bot.catchup.digester import Digester, Job, is_refusal
from tuppence.context import digest
from tuppence.core.background import Background
from tuppence.core.chat import HOUR, Clock, ConversationId, IdRange, Place
from tuppence.core.log import log
from tuppence.models.types import ModelError, Usage
from tuppence.services.caps import CapReached, Caps
from tuppence.services.chats import Chats
from tuppence.services.privacy.forgetting import SourcesChanged

MOST_STRETCHES = 3  # of new talk at a time. The rest of a longer backlog is never summarised.
MOST_REPAIRS = 20  # more stretches, where digests were discarded
LEAST_STRETCH = 1_500  # tokens
MERGED_ABOVE = 1_200  # tokens of loose points
FIRST_PAUSE = 60
LONGEST_PAUSE = 6 * HOUR


@dataclass(frozen=True)
class Summariser:
    db: Database
    chats: Chats
    caps: Caps
    digester: Digester
    background: Background
    clock: Clock
    at_work: dict[Place, asyncio.Task[bool]] = field(default_factory=dict)
    # After a failure: how long the last pause was, and when it ends.
    _pauses: dict[Place, tuple[float, float]] = field(default_factory=dict)

    def lacking(self, place: Place, before: int) -> list[IdRange]:
        """The newest stretches before a message that the summary is still to read."""
        # At a help desk, strangers' old questions are not worth remembering.
        count = 0 if self.chats.is_desk(place) else MOST_STRETCHES
        return [one.ids for one in self._unread(place, before - 1, digest.READ_TOKENS, count)]

    def is_due_for_a_merge(self, place: Place) -> bool:
        return digest.size(summaries.get(self.db, place).loose_points) > MERGED_ABOVE

    def start(self, conversation: ConversationId) -> None:
        """Starts a summary that nobody waits for, unless the last one failed not long ago."""
        _, paused_until = self._pauses.get(conversation.place, (0, 0))
        if not self.chats.is_desk(conversation.place) and self.clock() >= paused_until:
            self.summarise(conversation, can_wait=True)

    def summarise(self, conversation: ConversationId, can_wait: bool = False) -> asyncio.Task[bool]:
        """Starts a summary, or joins the one under way. Its result tells whether it worked."""
        place = conversation.place
        if place not in self.at_work:
            job = Job(conversation, Charge(CallPurpose.SUMMARY, conversation), can_wait)
            self.at_work[place] = self.background.spawn(self._summarise(job, place))
            self.at_work[place].add_done_callback(lambda _: self.at_work.pop(place))
        return self.at_work[place]

    async def _summarise(self, job: Job, place: Place) -> bool:
        try:
            async with self.digester.lock(place.chat):
                await self._bring_up_to_date(job, place)
        except SourcesChanged:
            return False
        except (ModelError, CapReached) as error:
            log.warning("chat %s: no summary for now: %s", place.chat, error)
            last_pause, _ = self._pauses.get(place, (FIRST_PAUSE / 2, 0))
            pause = min(2 * last_pause, LONGEST_PAUSE)
            self._pauses[place] = pause, self.clock() + pause
            return False
        self._pauses.pop(place, None)
        return True

    async def _bring_up_to_date(self, job: Job, place: Place) -> None:
        begun = summaries.progress(self.db, place)
        summaries.set_progress(self.db, place, begun)  # so that a loss meanwhile is noted
        last = max([begun.through, *(one.id for one in messages.newest(self.db, place, 1))])
        count = MOST_STRETCHES + min(begun.lost, self._affordable_repairs(place.chat))
        await self._read(job, place, last, self.digester.stretch_tokens(place.chat), count)
        try:
            if self.is_due_for_a_merge(place):
                await self._merge(job, place, summaries.get(self.db, place))
        finally:  # An epoch that waits for the summary takes it now, merged if that could be.
            if summaries.progress(self.db, place) == begun:
                summaries.set_progress(self.db, place, summaries.Progress(begun.since, last))

    async def _read(self, job: Job, place: Place, last: int, tokens: int, count: int) -> None:
        try:
            await self.digester.read(job, self._unread(place, last, tokens, count))
        except ModelError as error:
            if not is_refusal(error):  # A filter would refuse those lines for ever.
                raise
        except CapReached as cap:  # A backlog may never fit under a small cap.
            if not cap.has_room or tokens // 2 < LEAST_STRETCH:
                raise
            await self._read(job, place, last, tokens // 2, 1)

    async def _merge(self, job: Job, place: Place, old: Summary) -> None:
        def is_current() -> bool:
            return summaries.get(self.db, place) == old

        makes = Redo.of(*place, "summaries", Summary([], old.loose).covers)
        job = job._replace(charge=job.charge._replace(makes=makes))
        points = old.merged_points + old.loose_points
        points = await self.digester.merge(job, digest.REMEMBERING, points, is_current)
        with self.db.transaction():
            if not is_current():
                raise SourcesChanged
            summaries.add_merge(self.db, place, Digest(old.loose[-1].id, old.covers, points))

    def _unread(self, place: Place, last: int, tokens: int, count: int) -> list[Stretch]:
        since, through, _ = summaries.progress(self.db, place)
        read = [one.covers for one in digests.after(self.db, place, since, message=through)]
        stretches = periods.unread(self.db, place, IdRange(through + 1, last), tokens, read)
        return list(islice(stretches, count))

    def _affordable_repairs(self, chat: int) -> int:
        """Erasing a regular discards nearly all digests. That may cost one member's share."""
        price = self.digester.models.summariser(chat).price(self.clock())
        each = price.of(Usage(fresh=self.digester.stretch_tokens(chat)))
        return int(min(MOST_REPAIRS, self.caps.per_member / each)) if each else MOST_REPAIRS
