"""Does the work of a task that tells of a period: a member's catch-up, or a group's report."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tuppence.archive.database import SEARCHES, Database, in_thread
from tuppence.archive.keys import HIGHEST_ID
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.memory import digests, periods
from tuppence.archive.memory.digests import Digest
from tuppence.archive.talk import joins, messages, places
from tuppence.archive.work.tasks import CatchUpCause, Task
from tuppence.bot.catchup.digester import PROBLEMS, Digester, Job, is_refusal
from tuppence.bot.catchup.wording import MOST_CALLS, TOLD_KINDS, Survey, Wording
from tuppence.config.files import Config
from tuppence.context.digest import TELLING, Point
from tuppence.core.chat import IdRange, Place
from tuppence.services.caps import CapReached, Caps
from tuppence.services.chats import Chats
from tuppence.services.privacy.forgetting import SourcesChanged

PASSES = 2  # What is hidden or edited meanwhile is read again once, since the asker pays for it.
# The shares of a task's time after which it tells what it has.
READING_ENDS = 0.7
MERGING_ENDS = 0.9
FEWEST_MESSAGES = 20  # by members, or no report comes by itself


@dataclass(frozen=True)
class CatchUps:
    config: Config
    db: Database
    chats: Chats
    caps: Caps
    digester: Digester

    async def tell(self, task: Task, check_wanted: Callable[[], None]) -> tuple[str, IdRange]:
        """The post, which names whatever it had to leave out, and the messages that it is about."""
        since = joins.first_readable(self.db, task.chat, [task.member])
        ids = await self._period(task, since)

        async def survey() -> Survey:
            return await in_thread(SEARCHES, self.db, lambda db: self._survey(db, task, ids, since))

        is_scheduled = task.cause is CatchUpCause.SCHEDULE
        if is_scheduled and sum(n for _, n in (await survey()).talk.speakers) < FEWEST_MESSAGES:
            return "", ids
        payers = {task.member: 1.0}
        charge = Charge(CallPurpose.TASK, task.conversation, payers, task.turn, self.caps.per_task)
        job = Job(task.conversation, charge, is_scheduled, check_wanted)
        began = asyncio.get_running_loop().time()
        allowed = self.config.settings.task.deadline
        for _ in range(PASSES):
            obstacle = "changed"
            try:
                async with (
                    asyncio.timeout_at(began + allowed * READING_ENDS),
                    self.digester.lock(task.chat),
                ):
                    await self.digester.read(job, (await survey()).unread)
            except (*PROBLEMS, TimeoutError) as problem:
                obstacle = _obstacle(problem)
            found = await survey()
            points = _points(found.digests, ids)
            with suppress(*PROBLEMS, TimeoutError):
                async with asyncio.timeout_at(began + allowed * MERGING_ENDS):
                    points = await self._merged(job, found.digests, ids)
            if not digests.all_stored(self.db, found.digests):
                obstacle = "changed"
                found = self._survey(self.db, task, ids, since)  # At once, or more might change.
                points = _points(found.digests, ids)
            if not (found.unread and obstacle == "changed"):
                break
        check_wanted()
        if is_scheduled and not (points or found.unread):
            return "", ids
        if task.is_personal and not (found.unread and obstacle != "refused"):
            periods.note_caught_up(self.db, task.chat, task.member, ids.last, task.turn)
        return self._worded(task, found, points, obstacle), ids

    async def _period(self, task: Task, since: int) -> IdRange:
        asked = task.chat, task.member, task.message or HIGHEST_ID, task.turn
        ids = task.catch_up and task.catch_up.ids
        ids = ids or await in_thread(SEARCHES, self.db, lambda db: periods.missed_by(db, *asked))
        return IdRange(max(ids.first, since), ids.last)

    def _survey(self, db: Database, task: Task, ids: IdRange, since: int) -> Survey:
        tokens = self.digester.stretch_tokens(task.chat)
        with db.snapshot():
            calls = periods.calling(db, task.chat, ids, task.member) if task.is_personal else []
            found = Survey(periods.talk(db, task.chat, ids), calls, [], [])
            for topic in found.talk.topics:
                place = Place(task.chat, topic)
                stored = digests.overlapping(db, place, ids, since)
                found.digests.extend(stored)
                read = [digest.covers for digest in stored]
                found.unread.extend(periods.unread(db, place, ids, tokens, read))
        found.unread.sort(key=lambda stretch: -stretch.ids.last)  # Money or time may run out.
        return found

    async def _merged(self, job: Job, found: Sequence[Digest], ids: IdRange) -> list[Point]:
        """The points of a period. Those of several digests may tell one matter twice."""
        points = _points(found, ids)
        if sum(bool(_points([digest], ids)) for digest in found) < 2:
            return points
        merged = await self.digester.merge(
            job, TELLING, points, partial(digests.all_stored, self.db, found)
        )
        return merged if any(point.source for point in merged) else points

    def _worded(self, task: Task, found: Survey, points: Sequence[Point], obstacle: str) -> str:
        cited = [point.source.id for point in points if point.source]
        wording = Wording(
            chat=task.chat,
            zone=self.chats.zone(task.chat),
            words=partial(self.chats.phrase, task.owners_chat or task.chat),
            survey=found,
            obstacle=obstacle,
            said=messages.get(self.db, task.chat, [*cited, *found.calls[-MOST_CALLS:]]),
            topic_names=places.topic_names(self.db, task.chat),
        )
        return wording.report(points) if task.is_report else wording.catch_up(points)


def _points(found: Sequence[Digest], ids: IdRange) -> list[Point]:
    """The points to tell about these messages. A digest may reach beyond them."""
    return [
        point
        for digest in found
        for point in digest.points
        if point.kind in TOLD_KINDS and (not point.source or ids.holds(point.source.id))
    ]


def _obstacle(problem: Exception) -> str:
    """The end of the phrase that says why something was not read."""
    match problem:
        case CapReached(kind):
            return kind if kind in ("member", "turn") else "budget"
        case SourcesChanged():
            return "changed"
        case TimeoutError():
            return "late"
    return "refused" if is_refusal(problem) else "failed"
