"""The model's part in one catch-up: it writes the digest of a stretch, and merges points."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tuppence.archive import digests, messages
from tuppence.archive.database import Database
from tuppence.archive.digests import Digest
from tuppence.archive.keys import LOWEST_ID
from tuppence.archive.ledger import Charge
from tuppence.archive.redos import Redo
from tuppence.bot.catchup.plan import Stretch
from tuppence.context import digest
from tuppence.context.digest import DigestRequest, Point
from tuppence.context.names import Reader
from tuppence.core.chat import IdRange, Message, Place
from tuppence.models.types import Answer, ChatModel, Failure, ModelError
from tuppence.services.caps import CapReached
from tuppence.services.models import Models

UNMERGED_TOKENS = 900  # Points that take no more are told as they are, which costs no call.


class SourcesChanged(Exception):
    """Something that was read has been hidden, edited or erased meanwhile."""


@dataclass(frozen=True)
class DigestWriter:
    """Asks the model. Raises `SourcesChanged`, `CapReached`, `ModelError`, or as `check_wanted`."""

    db: Database
    models: Models
    place: Place
    reader: Reader
    charge: Charge
    redact: Callable[[str], str]
    check_wanted: Callable[[], None]

    @property
    def model(self) -> ChatModel:
        return self.models.summariser(self.place.chat)

    async def write(self, stretch: Stretch) -> Digest:
        """Has a stretch read, and stores its digest."""
        covers = IdRange(stretch[0].id, stretch[-1].id)

        def fetch() -> list[Message]:
            limit = len(stretch) + 1
            return messages.newest(
                self.db, self.place, limit, after=covers.first - 1, before=covers.last + 1
            )

        def check() -> None:
            if len(said) != len(stretch) or _words(fetch()) != _words(said):
                raise SourcesChanged

        said = fetch()
        makes = Redo.of(*self.place, "digests", covers)
        writer = replace(self, charge=self.charge._replace(makes=makes))
        asked = await asyncio.to_thread(digest.for_messages, said, self.reader, self.model.window)
        points, is_cut_off = await writer._ask(asked, check) if asked.sources else ([], False)
        with self.db.transaction():
            check()
            return digests.add(self.db, self.place, Digest(covers, len(said), points, is_cut_off))

    async def merge(self, points: Sequence[Point], sources: Sequence[Digest]) -> Sequence[Point]:
        """Boils the points of several digests down to what one post can tell."""

        def check() -> None:
            if len(digests.still_stored(self.db, sources)) < len(sources):
                raise SourcesChanged

        is_last_round = len(sources) < 2
        while not is_last_round and _is_too_much(points):
            groups = list(_groups(points, digest.read_tokens(self.model.window)))
            merged = [point for group in groups for point in await self._merge(group, check)]
            is_last_round = len(groups) == 1 or digest.size(merged) > digest.size(points) * 2 / 3
            points = in_order(merged)
        check()
        return points

    async def _merge(self, points: Sequence[Point], check: Callable[[], None]) -> list[Point]:
        asked = digest.for_points(points, self.reader, self.model.window)
        merged, is_cut_off = await self._ask(asked, check)
        has_lost_links = all(asked.sources) and not any(point.source for point in merged)
        if is_cut_off or has_lost_links or not merged:
            raise ModelError(Failure.EMPTY, "the merged digest is not whole")
        return merged

    async def _ask(
        self, asked: DigestRequest, check: Callable[[], None]
    ) -> tuple[list[Point], bool]:
        """The points of the answer, and whether it was cut off. An empty one gets another try."""
        for _ in range(2):
            answer = await self._answer(asked, check)
            if digest.is_refusal(answer):
                raise ModelError(Failure.FILTER, "the model refused to write a digest")
            if (points := asked.points_in(answer)) or digest.says_nothing_happened(answer):
                return points, answer.is_cut_off
        raise ModelError(Failure.EMPTY, "the model wrote no digest")

    async def _answer(self, asked: DigestRequest, check: Callable[[], None]) -> Answer:
        def check_all() -> None:
            self.check_wanted()
            check()

        while True:
            model = self.model
            try:
                paid = await self.models.ask(model, asked.request, self.charge, check=check_all)
            except (CapReached, ModelError) as problem:
                if isinstance(problem, ModelError) and problem.kind is Failure.EMPTY:
                    return Answer("")
                if not self.models.fall_back(model, problem) or self.model is model:
                    raise
            else:
                return replace(paid.value, text=self.redact(paid.value.text))


def in_order(points: Sequence[Point]) -> list[Point]:
    """Sorts points by time. One that cites no message stays behind the point before it."""
    ids = []
    latest = LOWEST_ID
    for point in points:
        latest = point.source.id if point.source else latest
        ids.append(latest)
    return [points[position] for position in sorted(range(len(points)), key=ids.__getitem__)]


def _words(said: Sequence[Message]) -> list[tuple[int, str, str | None, str | None]]:
    return [(message.id, message.text, message.forwarded_from, message.quote) for message in said]


def _is_too_much(points: Sequence[Point]) -> bool:
    return len(points) > digest.MERGED_POINTS or digest.size(points) > UNMERGED_TOKENS


def _groups(points: Sequence[Point], tokens: int) -> Iterator[Sequence[Point]]:
    """Cuts points into runs of even length, each of which fits a request."""
    if len(points) > 1 and digest.size(points) > tokens:
        yield from _groups(points[: len(points) // 2], tokens)
        yield from _groups(points[len(points) // 2 :], tokens)
    else:
        yield points
