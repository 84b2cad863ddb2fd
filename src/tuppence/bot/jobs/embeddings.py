"""Searching by meaning: embeds the archive in the background, and each query when it is asked."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from cachetools import TTLCache

from tuppence.archive.database import UPKEEP, Database, in_thread
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.searching import vectors
from tuppence.archive.searching.vectors import Meaning, Unfinished
from tuppence.context.tokens import at_most
from tuppence.core.chat import DAY, MINUTE, Clock, ConversationId
from tuppence.core.log import log
from tuppence.models.types import Embedder, ModelError, Price, Usage
from tuppence.services.alerts import Alerts
from tuppence.services.bots import Bots
from tuppence.services.budget import WorstCase
from tuppence.services.caps import CapReached
from tuppence.services.chats import Chats
from tuppence.services.models import Models
from tuppence.services.privacy.forgetting import SourcesChanged
from tuppence.services.reports.money import money

BATCH = 64  # the most texts in one call
HARMLESS = "Hello!"
FRAMING_TOKENS = 4  # the most that a model adds to a text
QUERY_PATIENCE = 3  # seconds
QUERY_REST = MINUTE  # for which searches go by words alone after a failure
WORTH_TELLING = 0.01  # dollars


@dataclass
class Embeddings:
    db: Database
    chats: Chats
    bots: Bots
    models: Models
    alerts: Alerts
    clock: Clock
    _down_until: float = 0
    _priced: int = 0  # stretches
    _passed_over: TTLCache[Unfinished, None] = field(default_factory=lambda: TTLCache(10**5, DAY))

    @property
    def _model(self) -> Embedder:
        """The current embedding model. Its key may be changed while the bot runs."""
        assert self.models.roster.embedder
        return self.models.roster.embedder

    async def meaning_of(self, query: str, charge: Charge) -> Meaning | None:
        """The query's vector. None if the model is slow or down, or there is no money for it."""
        if self.clock() < self._down_until:
            return None
        try:
            async with asyncio.timeout(QUERY_PATIENCE):
                (embedding,) = await self._embed([query], charge)
        except CapReached:
            return None
        except (ModelError, TimeoutError):
            log.warning("%s does not answer, so searches go by words alone", self._model.name)
            self._down_until = self.clock() + QUERY_REST
            return None
        return Meaning(self._model.name, embedding)

    async def run(self) -> None:
        await vectors.FILE.keep_up(self.db, self._catch_up)

    async def _catch_up(self) -> None:
        """Embeds as much as the caps allow."""
        chats = [chat for chat in searched_chats(self.chats) if not self.chats.is_paused(chat)]
        found = await in_thread(UPKEEP, self.db, vectors.unfinished, self._model.name, chats)
        unfinished = [where for where in found if where not in self._passed_over]
        if len(unfinished) > self._priced:  # Pricing reads it all, and a cap may hold it for days.
            await self._state_the_cost(unfinished)
        self._priced = len(unfinished)
        for _, stretches in groupby(unfinished, key=lambda where: where.chat):
            with suppress(CapReached, SourcesChanged):
                for where in stretches:
                    await self._finish(where)

    async def _state_the_cost(self, unfinished: Sequence[Unfinished]) -> None:
        name = self._model.name
        backlog = await in_thread(UPKEEP, self.db, vectors.backlog, name, unfinished)
        dollars = cost_of(backlog, self._model.price(self.clock()))
        if dollars >= WORTH_TELLING:
            self.alerts.tell(
                f"embedding {name} {self.clock() // (30 * DAY)}",
                "alert-embedding",
                messages=f"{len(backlog):,}",
                model=name,
                dollars=money(dollars),
            )

    async def _finish(self, where: Unfinished) -> None:
        """Embeds a stretch. If a call fails although the model works, it sends fewer texts.

        Servers differ in how many they take. One that is refused alone waits for a day.
        """
        name = self._model.name
        charge = Charge(CallPurpose.EMBEDDING, ConversationId(self.bots.first.id, where.chat))
        missing = await in_thread(UPKEEP, self.db, vectors.missing, name, where.stretch)
        texts = list(dict.fromkeys(missing.values()))
        new: dict[str, bytes] = {}
        most = BATCH

        def check() -> None:
            if not set(vectors.texts(self.db, where.stretch).values()).issuperset(batch):
                raise SourcesChanged

        try:
            while batch := texts[:most]:
                try:
                    embeddings = await self._embed(batch, charge, check)
                    new |= zip(batch, map(vectors.packed, embeddings), strict=True)
                except ModelError:
                    await self._embed([HARMLESS], charge)
                    if len(batch) > 1:
                        most = len(batch) // 2
                        continue
                    self._passed_over[where] = None
                del texts[:most]
        finally:  # What has been paid for is kept.
            await in_thread(UPKEEP, self.db, vectors.store, name, where, new)

    async def _embed(
        self, texts: Sequence[str], charge: Charge, check: Callable[[], None] = lambda: None
    ) -> list[list[float]]:
        worst = WorstCase(sum(at_most(text) + FRAMING_TOKENS for text in texts))
        embed = partial(self._model.embed, texts)
        return (await self.models.pay(self._model, charge, worst, embed, check=check)).value


def searched_chats(chats: Chats) -> list[int]:
    """The chats that need vectors: those with the `history` tool."""
    return [chat for chat in chats if "history" in chats[chat].tools]


def cost_of(backlog: Sequence[int], price: Price) -> float:
    """About how many dollars it takes to embed texts of so many tokens each."""
    calls = len(backlog) // BATCH + 1
    return calls * price.of(Usage(fresh=round(sum(backlog) / calls)))
