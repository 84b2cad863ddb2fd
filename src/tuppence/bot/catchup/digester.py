"""The model's part in summaries, catch-ups and reports: it writes digests, and merges points."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from weakref import WeakValueDictionary

from tuppence.archive.database import Database
from tuppence.archive.erasing.redos import Redo
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.memory import digests, periods
from tuppence.archive.memory.periods import Stretch
from tuppence.archive.talk import messages
from tuppence.config.secrets import Secrets
from tuppence.context import digest
from tuppence.context.digest import DigestRequest, Point
from tuppence.core.chat import ConversationId
from tuppence.models.types import UNACCOUNTED, Answer, ChatModel, Failure, ModelError
from tuppence.services.bots import Bots
from tuppence.services.caps import CapReached
from tuppence.services.inbox import Inbox
from tuppence.services.models import Models
from tuppence.services.privacy import forgetting
from tuppence.services.privacy.forgetting import SourcesChanged

AT_ONCE = 4  # calls, while someone is waiting
MOST_HALVINGS = 12  # in one reading: enough to close in on two refused lines
SHORTEST_HALVED = 20  # messages
ANSWERS_FIRST = 5  # seconds that a call waits for a pause in the answers, if it can wait


PROBLEMS = (SourcesChanged, CapReached, ModelError)


class Job(NamedTuple):
    """For whom the model is asked."""

    conversation: ConversationId
    charge: Charge
    can_wait: bool
    check_wanted: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Digester:
    """Its calls raise one of `PROBLEMS`, or whatever the job's check raises."""

    db: Database
    bots: Bots
    inbox: Inbox
    models: Models
    secrets: Secrets
    _locks: WeakValueDictionary[int, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    def lock(self, chat: int) -> asyncio.Lock:
        """To be held from looking for unread stretches until they are read."""
        return self._locks.setdefault(chat, asyncio.Lock())

    def stretch_tokens(self, chat: int) -> int:
        return digest.read_tokens(self.models.summariser(chat).window)

    async def read(self, job: Job, stretches: Sequence[Stretch]) -> None:
        """Stores a digest of each stretch. One that is refused or changed stops no other."""
        at_once = 1 if job.can_wait else AT_ONCE
        halvings = 0
        problems: list[BaseException] = []
        while stretches and all(map(_concerns_one_stretch, problems)):
            batch = stretches[:at_once]
            work = (self._write(job, stretch) for stretch in batch)
            errors = await asyncio.gather(*work, return_exceptions=True)
            again: list[Stretch] = []
            for stretch, error in zip(batch, errors, strict=True):
                may_halve = stretch.messages >= SHORTEST_HALVED and halvings < MOST_HALVINGS
                if is_refusal(error) and may_halve:  # So one bad line costs only its neighbours.
                    halvings += 1
                    half = stretch.tokens // 2
                    again += periods.unread(self.db, stretch.place, stretch.ids, half)
                elif isinstance(error, CapReached) and not all(errors):
                    again.append(stretch)  # The cap also counted the worst case of the other calls.
                elif error:
                    problems.append(error)
            stretches = [*again, *stretches[at_once:]]
        if problems:
            raise min(problems, key=lambda error: (_concerns_one_stretch(error), is_refusal(error)))

    async def merge(
        self, job: Job, task: str, points: Sequence[Point], is_current: Callable[[], bool]
    ) -> list[Point]:
        """Boils points down to a few, with each matter in its last state."""
        window = self.models.summariser(job.conversation.chat).window
        asked = digest.for_points(task, points, self.bots.reader(job.conversation), window)
        merged, is_cut_off = await self._ask(job, asked, is_current)
        if is_cut_off or not merged:
            raise ModelError(Failure.EMPTY, "the merge is not whole")
        return merged

    async def _write(self, job: Job, stretch: Stretch) -> None:
        place, ids, count, *_ = stretch
        said = messages.newest(self.db, place, count + 1, after=ids.first - 1, before=ids.last + 1)
        if len(said) != count:
            raise SourcesChanged
        job = job._replace(charge=job.charge._replace(makes=Redo.of(*place, "digests", ids)))
        reader = self.bots.reader(job.conversation)
        window = self.models.summariser(place.chat).window
        asked = await asyncio.to_thread(digest.for_messages, said, reader, window)
        written = await self._ask(job, asked, lambda: forgetting.still_stand(self.db, said))
        with self.db.transaction():  # Another process may be erasing.
            if not forgetting.still_stand(self.db, said):
                raise SourcesChanged
            digests.add(self.db, place, ids, count, *written)

    async def _ask(
        self, job: Job, asked: DigestRequest, is_current: Callable[[], bool]
    ) -> tuple[list[Point], bool]:
        """The points of the answer, and whether it was cut off. An empty one gets another try."""

        def check() -> None:
            job.check_wanted()
            if not is_current():
                raise SourcesChanged

        if not asked.lines:
            return [], False
        for _ in range(2):
            answer = await self._answer(job, asked, check)
            if digest.is_refusal(answer):
                raise ModelError(Failure.FILTER, "the model refused to write a digest")
            if (points := asked.points_in(answer)) or digest.NOTHING.fullmatch(answer.text):
                return points, answer.is_cut_off
        raise ModelError(Failure.EMPTY, "the model wrote no digest")

    async def _answer(self, job: Job, asked: DigestRequest, check: Callable[[], None]) -> Answer:
        if job.can_wait:
            # A local server takes one request at a time, and a long one can use up a provider's
            # tokens for the minute.
            await self.inbox.until_at_rest(job.conversation, ANSWERS_FIRST)
        model = self.models.summariser(job.conversation.chat)
        request = replace(asked.request, can_wait=job.can_wait)
        try:
            paid = await self.models.ask(model, request, job.charge, check=check)
        except (CapReached, ModelError) as problem:
            if problem.kind is Failure.EMPTY:
                return Answer("")
            # The cheaper tier can be slower than the deadline allows.
            was_too_slow = job.can_wait and getattr(problem, "bill", None) == UNACCOUNTED
            if not (was_too_slow or self._falls_back(job, model, problem)):
                raise
            return await self._answer(job._replace(can_wait=False), asked, check)
        return replace(paid.value, text=self.secrets.redact(paid.value.text))

    def _falls_back(self, job: Job, model: ChatModel, problem: CapReached | ModelError) -> bool:
        """A change of model costs every chat an epoch, so a summary waits instead."""
        return (
            job.charge.purpose is CallPurpose.TASK
            and self.models.fall_back(model, problem)
            and self.models.summariser(job.conversation.chat) is not model
        )


def is_refusal(error: BaseException | None) -> bool:
    return isinstance(error, ModelError) and error.kind in (Failure.FILTER, Failure.OVERFLOW)


def _concerns_one_stretch(error: BaseException) -> bool:
    return is_refusal(error) or isinstance(error, SourcesChanged)
