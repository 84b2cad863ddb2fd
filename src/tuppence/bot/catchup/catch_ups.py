"""Does the work of a task that catches a member up: survey, read, merge and report."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from tuppence.archive import digests, messages, periods
from tuppence.archive.database import Database
from tuppence.archive.digests import Digest
from tuppence.archive.keys import HIGHEST_ID
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.periods import Counts, Entry
from tuppence.archive.tasks import Task
from tuppence.archive.threads import SEARCHES, in_thread
from tuppence.bot.catchup.plan import Plan, plan, span
from tuppence.bot.catchup.reading import Gap, GapCause, Reading
from tuppence.bot.catchup.report import MOST_CALLS, Findings, Report
from tuppence.bot.catchup.writer import DigestWriter, SourcesChanged, in_order
from tuppence.config.files import Config
from tuppence.context.digest import Point, read_tokens
from tuppence.core.chat import IdRange, Place
from tuppence.models.types import ModelError
from tuppence.services.bots import Bots
from tuppence.services.caps import CapReached, Caps
from tuppence.services.chats import Chats
from tuppence.services.models import Models

MOST_MESSAGES = 200_000
PASSES = 2  # What is hidden or edited meanwhile is read again once, since the asker pays for it.
# The shares of a task's time after which it tells what it has.
READING_ENDS = 0.7
MERGING_ENDS = 0.9


class Survey(NamedTuple):
    """What the archive knows of a period without a model."""

    entries: list[Entry]
    counts: Counts
    calls: list[int]  # the ids of the messages that call the asker
    plan: Plan


@dataclass(frozen=True)
class CatchUps:
    config: Config
    db: Database
    chats: Chats
    bots: Bots
    caps: Caps
    models: Models
    # Whoever waits here then finds the digests that the one before them paid for.
    _readers: WeakValueDictionary[Place, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    async def report(self, task: Task, check_wanted: Callable[[], None]) -> tuple[str, IdRange]:
        """The post, which names whatever it had to leave out, and the messages that it is about."""
        ids = await self._period(task)
        writer = self._writer(task, check_wanted)
        began = asyncio.get_running_loop().time()
        allowed = self.config.settings.task.deadline
        for passes_left in reversed(range(PASSES)):
            async with self._readers.setdefault(writer.place, asyncio.Lock()):
                survey = await self._survey(task, ids, writer)
                reading = Reading(writer, survey.plan)
                await reading.run(began + allowed * READING_ENDS)
            if passes_left and any(gap.cause == "changed" for gap in reading.gaps):
                continue
            merged = None
            with suppress(SourcesChanged, CapReached, ModelError, TimeoutError):
                async with asyncio.timeout_at(began + allowed * MERGING_ENDS):
                    merged = await writer.merge(_points(reading.digests, ids), reading.digests)
            intact = digests.still_stored(self.db, reading.digests)
            if intact == reading.digests:
                break
            merged = None
        check_wanted()
        points = _points(intact, ids) if merged is None else merged
        gaps = [*reading.gaps, *_flawed(reading.digests, intact, survey.entries)]
        calls = list(messages.get(self.db, task.chat, survey.calls[-MOST_CALLS:]).values())
        earlier_calls = len(survey.calls[:-MOST_CALLS])
        found = Findings(survey.entries, survey.counts, points, gaps, calls, earlier_calls)
        words = partial(self.chats.phrase, task.chat)
        return Report(task.chat, self.chats.zone(task.chat), words).text(found), ids

    async def _period(self, task: Task) -> IdRange:
        if task.catch_up and task.catch_up.ids:
            return task.catch_up.ids
        asked = task.conversation.place, task.member, task.message or HIGHEST_ID
        return await in_thread(SEARCHES, self.db, lambda db: periods.since_they_spoke(db, *asked))

    def _writer(self, task: Task, check_wanted: Callable[[], None]) -> DigestWriter:
        conversation = task.conversation
        payers = {task.member: 1.0}
        return DigestWriter(
            db=self.db,
            models=self.models,
            place=conversation.place,
            reader=self.bots.reader(conversation),
            charge=Charge(CallPurpose.TASK, conversation, payers, task.turn, self.caps.per_task),
            redact=self.config.secrets.redact,
            check_wanted=check_wanted,
        )

    async def _survey(self, task: Task, ids: IdRange, writer: DigestWriter) -> Survey:
        place = writer.place
        tokens = read_tokens(writer.model.window)

        def look(db: Database) -> Survey:
            with db.snapshot():
                entries = periods.outline(db, place, ids, MOST_MESSAGES)
                return Survey(
                    entries=entries,
                    counts=periods.counts(db, place, ids),
                    calls=periods.calling(db, place, ids, task.member) if task.is_personal else [],
                    plan=plan(entries, digests.overlapping(db, place, ids), tokens),
                )

        return await in_thread(SEARCHES, self.db, look)


def _points(found: Sequence[Digest], ids: IdRange) -> list[Point]:
    """The points about these messages, in order. A digest may reach beyond them."""
    points = dict.fromkeys(point for digest in found for point in in_order(digest.points))
    return [point for point in points if not point.source or ids.holds(point.source.id)]


def _flawed(used: Sequence[Digest], intact: Sequence[Digest], entries: list[Entry]) -> list[Gap]:
    """The gaps that are left by digests which were cut off, or have been discarded."""
    gaps = []
    for digest in used:
        cause: GapCause = "cut off" if digest in intact else "changed"
        if digest.is_cut_off or cause == "changed":
            gaps.append(Gap(cause, entries[span(entries, digest.covers)]))
    return gaps
