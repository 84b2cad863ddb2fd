"""The record of one situation. It stands between the bot and the model, and notes what passes."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from tuppence.models.types import Answer, Failure, ModelError, Question, Request, Result
from tuppence.owner.offline.audition.situation import Situation
from tuppence.owner.offline.stand_in import Script
from tuppence.services.caps import CapReached

T = TypeVar("T")


@dataclass
class Played(Script):
    """With no faults, the situation is passed."""

    situation: Situation
    actor: Script
    faults: list[str] = field(default_factory=list)
    story: list[str] = field(default_factory=list)  # what was said, written, called and posted
    calls: list[int] = field(default_factory=list)  # of the bot's turns, for each moment
    seconds: float = 0  # spent waiting for the model
    dollars: float = 0
    failure: ModelError | CapReached | None = None  # which cut it short

    async def answer(self, request: Request) -> Answer:
        if request.tools:
            self.calls[-1] += 1
        if isinstance(last := request.steps[-1], Result):
            self.story.append(f"· {last.name} answered: {last.text}")
        answer = await self._ask(lambda: self.actor.answer(request), Answer("pass"))
        calls = "".join(f" {call.name} {call.arguments}" for call in answer.calls)
        self.story.append(f"· the model wrote: {answer.text}{calls}")
        return answer

    async def probability(self, question: Question) -> float:
        chance = await self._ask(lambda: self.actor.probability(question), 0.0)
        self.story.append(f"· the decider's chance of yes: {chance:.0%}")
        return chance

    async def _ask(self, call: Callable[[], Awaitable[T]], silence: T) -> T:
        """A failure is kept from the bot, which would wait for the model to come back."""
        began = time.monotonic()
        try:
            return silence if self.failure else await call()
        except (ModelError, CapReached) as failure:
            if isinstance(failure, ModelError) and failure.kind is Failure.EMPTY:
                self.story.append(f"· {failure}")
                raise
            self.failure = failure
            self.faults = [f"the call failed: {failure}"]
            return silence
        finally:
            self.seconds += time.monotonic() - began
