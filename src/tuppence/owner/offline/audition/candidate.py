"""A real model as the bot on stage sees it: watched, and paid for outside the made-up chat."""

import asyncio
import time
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TypeVar

from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.bot.attention.decider import ask_decider
from tuppence.core.chat import DAY
from tuppence.models.types import (
    Answer,
    Billed,
    ChatModel,
    Decider,
    Failure,
    Image,
    ModelError,
    Price,
    Question,
    Request,
    Result,
    Roster,
)
from tuppence.owner.offline.audition.scoring import Outcome
from tuppence.services.caps import CapReached
from tuppence.services.models import Models, Paid

T = TypeVar("T")

CHARGE = Charge(CallPurpose.DOCTOR)


@dataclass(frozen=True)
class Candidate:
    """The models on trial, and the one way to call them, whose caps bound the cost."""

    talker: ChatModel
    decider: Decider
    models: Models


class Watched:
    """Both a `ChatModel` and a `Decider`, for one situation. It notes each call in the outcome.

    A failure is kept from the bot, which would wait for the model to come back.
    """

    deadline: float = DAY  # The real call has its own.
    calls_per_day: int | None = None
    renews_cache = False

    def __init__(self, candidate: Candidate, outcome: Outcome, start: float) -> None:
        talker = candidate.talker
        self.name = talker.name
        self.account = talker.account
        self.identity = talker.identity
        self.window = talker.window
        self.cache_ttl = talker.cache_ttl
        self.sees = talker.sees
        self.failure: ModelError | CapReached | None = None
        self._candidate = candidate
        self._outcome = outcome
        self._clock_offset = start - time.monotonic()
        self._waiting_since: float | None = None
        self._one_at_a_time = asyncio.Lock()

    def clock(self) -> float:
        """The situation's time. It stands still during a call, so a slow model sees the same."""
        return self._clock_offset + (self._waiting_since or time.monotonic())

    def with_shorter_lifetimes(self) -> list[ChatModel]:
        return []

    def roster(self) -> Roster:
        return Roster(self, self, by_chat={}, decider_by_chat={})

    @property
    def max_output(self) -> int:
        return self._candidate.decider.max_output

    def price(self, at: float, prompt_tokens: int = 0) -> Price:
        return self._candidate.talker.price(time.time(), prompt_tokens)

    def image_tokens(self, image: Image) -> int:
        return self._candidate.talker.image_tokens(image)

    def output_limit(self, max_output: int) -> int:
        return self._candidate.talker.output_limit(max_output)

    async def complete(self, request: Request) -> Billed[Answer]:
        exchange = self._outcome.exchange
        answered = [at for at, step in enumerate(request.steps) if isinstance(step, Answer)]
        for step in request.steps[answered[-1] + 1 :] if answered else ():
            who = step.name if isinstance(step, Result) else "the program"
            exchange.append(f"{who} answered: {step.text}")
        candidate = self._candidate
        billed = await self._pay(candidate.models.ask(candidate.talker, request, CHARGE))
        if billed.value.text:
            exchange.append(f"the model wrote: {billed.value.text}")
        for call in billed.value.calls:
            exchange.append(f"the model called: {call.name} {call.arguments}")
        return billed

    async def decide(self, question: Question) -> Billed[float]:
        candidate = self._candidate
        billed = await self._pay(ask_decider(candidate.models, candidate.decider, question, CHARGE))
        self._outcome.exchange.append(f"the decider's chance of yes: {billed.value:.0%}")
        return billed

    async def _pay(self, call: Awaitable[Paid[T]]) -> Billed[T]:
        async with self._one_at_a_time:
            self._outcome.calls += 1
            self._waiting_since = began = time.monotonic()
            try:
                paid = await call
                return Billed(paid.value, paid.usage, paid.dollars)
            except (ModelError, CapReached) as failure:
                if isinstance(failure, ModelError) and failure.kind is Failure.EMPTY:
                    self._outcome.exchange.append(f"the model's reply was no use: {failure.said}")
                    raise
                self.failure = failure
            finally:
                waited = time.monotonic() - began
                self._outcome.seconds += waited
                self._clock_offset -= waited
                self._waiting_since = None
            return await asyncio.Future[Billed[T]]()  # The stage stops the bot.
