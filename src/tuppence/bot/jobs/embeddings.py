"""Searching by meaning: embeds the archive in the background, and each query when it is asked."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Sequence
from functools import partial

from tuppence.archive.database import Database
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.searching import vectors
from tuppence.archive.searching.recall import Meaning
from tuppence.archive.searching.vectors import Unfinished, Vector
from tuppence.archive.threads import UPKEEP, in_thread
from tuppence.context.tokens import at_most
from tuppence.core.chat import DAY, HOUR, MINUTE, Clock, ConversationId
from tuppence.models.types import Embedder, ModelError, Price, Usage
from tuppence.services.alerts import Alerts
from tuppence.services.bots import Bots
from tuppence.services.budget import WorstCase
from tuppence.services.caps import CapReached
from tuppence.services.chats import Chats
from tuppence.services.models import Models
from tuppence.services.reports.money import money

log = logging.getLogger(__name__)

BATCH = 64  # texts in one call
FRAMING_TOKENS = 4  # the most that a model adds to a text
IDLE_PAUSE = 5  # seconds between looks at the archive
BUSY_PAUSE = MINUTE  # after any work, so that new messages share a call
LONGEST_PAUSE = HOUR  # after failures
QUERY_PATIENCE = 3  # seconds
QUERY_REST = MINUTE  # for which searches go by words alone after a failure
WORTH_TELLING = 0.01  # dollars


class _Changed(Exception):
    """Something in the stretch may have been hidden or erased since it was read."""


class Embeddings:
    def __init__(
        self,
        db: Database,
        chats: Chats,
        bots: Bots,
        models: Models,
        alerts: Alerts,
        clock: Clock,
    ) -> None:
        self._db = db
        self._chats = chats
        self._bots = bots
        self._models = models
        self._alerts = alerts
        self._clock = clock
        self._down_until = 0.0
        self._priced: set[Unfinished] = set()
        self._failed_at: dict[Unfinished, float] = {}

    @property
    def _model(self) -> Embedder:
        """The current embedding model. Its key may be changed while the bot runs."""
        assert self._models.roster.embedder
        return self._models.roster.embedder

    async def meaning_of(self, query: str, charge: Charge) -> Meaning | None:
        """The query's vector. None if the model is slow or down, or there is no money for it."""
        if self._clock() < self._down_until:
            return None
        try:
            async with asyncio.timeout(QUERY_PATIENCE):
                (embedding,) = await self._embed([query], charge)
        except CapReached:
            return None
        except (ModelError, TimeoutError):
            log.warning("%s does not answer, so searches go by words alone", self._model.name)
            self._down_until = self._clock() + QUERY_REST
            return None
        return Meaning(self._model.name, embedding)

    async def run(self) -> None:
        """Keeps the vectors up to date and sound for as long as the bot runs."""
        next_check = time.monotonic()
        caught_up_with = None
        after_failure = BUSY_PAUSE
        while True:
            pause = IDLE_PAUSE
            try:
                if time.monotonic() >= next_check:
                    await in_thread(UPKEEP, self._db, vectors.check)
                    next_check = time.monotonic() + DAY
                if (state := self._db.changes) != caught_up_with:
                    if await self._catch_up():
                        pause = BUSY_PAUSE
                    else:
                        caught_up_with = state
                after_failure = BUSY_PAUSE
            except Exception as error:  # Searches go on meanwhile, with the vectors that there are.
                log.warning("embedding has to wait: %s", error)
                pause = after_failure
                after_failure = min(2 * after_failure, LONGEST_PAUSE)
            await asyncio.sleep(pause)

    async def _catch_up(self) -> bool:
        """Embeds as much as the caps allow. Returns whether there was anything to do."""
        chats = [chat for chat in searched_chats(self._chats) if not self._chats.is_paused(chat)]
        find = partial(vectors.unfinished, model=self._model.name, chats=chats)
        unfinished = await in_thread(UPKEEP, self._db, find)
        await self._state_the_cost(unfinished)
        # A stretch that the provider refuses must not hold up the others.
        unfinished.sort(key=lambda where: self._failed_at.get(where, 0))
        capped = set()
        for where in unfinished:
            try:
                if where.chat not in capped:
                    await self._finish(where)
            except CapReached:
                capped.add(where.chat)
            except _Changed:
                continue
            except ModelError:
                self._failed_at[where] = self._clock()
                raise
        return bool(unfinished)

    async def _state_the_cost(self, unfinished: Sequence[Unfinished]) -> None:
        is_priced = self._priced.issuperset(unfinished)
        self._priced = set(unfinished)
        if is_priced:  # Pricing reads the whole backlog, which a cap may hold up for days.
            return
        measure = partial(vectors.backlog, model=self._model.name, stretches=unfinished)
        backlog = await in_thread(UPKEEP, self._db, measure)
        dollars = cost_of(backlog, self._model.price(self._clock()))
        if dollars >= WORTH_TELLING:
            self._alerts.tell(
                f"embedding {self._model.name} {self._clock() // (30 * DAY)}",
                "alert-embedding",
                messages=f"{backlog.messages:,}",
                model=self._model.name,
                dollars=money(dollars),
            )

    async def _finish(self, where: Unfinished) -> None:
        from tuppence.archive.searching.similarity import packed

        name = self._model.name
        stamp = vectors.stamp(self._db, where)

        def check() -> None:
            if vectors.stamp(self._db, where) != stamp:
                raise _Changed

        find = partial(vectors.missing, model=name, stretch=where.stretch)
        texts = await in_thread(UPKEEP, self._db, find)
        charge = Charge(CallPurpose.EMBEDDING, ConversationId(self._bots.first.id, where.chat))
        new: dict[str, Vector] = {}
        try:
            for start in range(0, len(texts), BATCH):
                batch = texts[start : start + BATCH]
                new.update(
                    zip(batch, map(packed, await self._embed(batch, charge, check)), strict=True)
                )
        finally:  # What has been paid for is kept.
            if new or not texts:
                await in_thread(
                    UPKEEP, self._db, partial(vectors.store, model=name, where=where, new=new)
                )

    async def _embed(
        self, texts: Sequence[str], charge: Charge, check: Callable[[], None] = lambda: None
    ) -> list[list[float]]:
        worst = WorstCase(sum(at_most(text) + FRAMING_TOKENS for text in texts))
        embed = partial(self._model.embed, texts)
        return (await self._models.pay(self._model, charge, worst, embed, check=check)).value


def searched_chats(chats: Chats) -> list[int]:
    """The chats that need vectors: those with the `history` tool."""
    return [chat for chat in chats if "history" in chats[chat].tools]


def cost_of(backlog: vectors.Backlog, price: Price) -> float:
    """About how many dollars it takes to embed a backlog."""
    calls = math.ceil(backlog.messages / BATCH)
    return calls * price.of(Usage(fresh=backlog.tokens // (calls or 1)))
