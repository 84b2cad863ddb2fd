"""Reserve the worst case, make the call, enter what it cost. This is also the only retry layer."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Protocol, TypeVar

from tuppence.archive import conversations, ledger
from tuppence.archive.database import Database, StorageError
from tuppence.archive.ledger import DEPLOYMENT, CallPurpose, Charge, Position
from tuppence.context.window import ContextMeter, worst_case
from tuppence.core.chat import Clock, ConversationId
from tuppence.models.types import (
    FREE,
    UNACCOUNTED,
    Answer,
    Billed,
    ChatModel,
    Failure,
    Metered,
    ModelError,
    Prompt,
    Request,
    Usage,
)
from tuppence.services.caps import CapReached, Caps

log = logging.getLogger(__name__)
T = TypeVar("T")

SHORT_OUTPUT = 400  # for the last answers under a cap, when the longest possible would not fit
RETRY_PAUSES = (0.5, 1, 2)
MOST_DOUBTS = 2  # failures in a row that may have been billed, after which only a probe is risked
PROBE = "These are lines from a chat. Reply with the one word: ok"
PROBE_OUTPUT = 16
# The share of a cap up to which each purpose may spend: chatter stops first, then extras, and answers last.
ALLOWANCE = {
    **dict.fromkeys((CallPurpose.DECIDER, CallPurpose.UNPROMPTED), 0.8),
    **dict.fromkeys(
        (
            CallPurpose.VISION,
            CallPurpose.TRANSCRIPTION,
            CallPurpose.IMAGE,
            CallPurpose.SEARCH,
            CallPurpose.TASK,
        ),
        0.9,
    ),
}
NEEDS_THE_OWNER = (Failure.NO_MONEY, Failure.BAD_KEY, Failure.REJECTED)


class Alert(Protocol):
    def __call__(self, once: str, key: str, /, **blanks: object) -> None: ...


class WorstCase(NamedTuple):
    prompt: int = 0  # tokens
    output: int = 0
    seconds: float = 0  # of speech
    can_shrink: bool = False  # If it does not fit, a shorter answer will be asked for.


class Reservation(NamedTuple):
    chat: int | None
    dollars: float


@dataclass(frozen=True)
class Paid(Generic[T]):
    value: T
    usage: Usage | None
    dollars: float
    call: int  # its row in the ledger


class Budget:
    def __init__(self, db: Database, clock: Clock, caps: Caps, alert: Alert) -> None:
        self._db, self._clock, self._caps, self._alert = db, clock, caps, alert
        self._in_flight: dict[int, Reservation] = {}  # by call
        self._settled = asyncio.Event()
        self._doubts = Counter[str]()  # by model

    async def ask(
        self,
        model: ChatModel,
        request: Request,
        charge: Charge,
        meter: ContextMeter | None = None,
        epoch: int | None = None,
    ) -> Paid[Answer]:
        """Raises `CapReached` or `ModelError`; or `EpochEnded`, if it is given an epoch."""
        if self._doubts[model.name] >= MOST_DOUBTS and request.system != PROBE:
            await self.probe(model, charge.conversation)
        unmeasured = request.steps[meter.steps if meter else 0 :]
        images = sum(
            model.image_tokens(i)
            for step in unmeasured
            if isinstance(step, Prompt)
            for i in step.images
        )
        can_shrink = charge.purpose is CallPurpose.REPLY and request.max_output > SHORT_OUTPUT
        worst = WorstCase(
            worst_case(request, meter) + images,
            model.output_limit(request.max_output),
            0,
            can_shrink,
        )
        position = Position(epoch, len(request.steps), meter.prompt) if meter else None
        try:
            return await self.pay(model, charge, worst, lambda: model.complete(request), position)
        except CapReached as cap:
            if not (can_shrink and cap.is_shared):
                raise
        return await self.ask(
            model, replace(request, max_output=SHORT_OUTPUT), charge, meter, epoch
        )

    async def probe(
        self, model: ChatModel, conversation: ConversationId | None, text: str = "hello"
    ) -> None:
        """The cheapest request that holds the text. Raises unless the model takes it."""
        try:
            await self.ask(
                model,
                Request(PROBE, (Prompt(text),), PROBE_OUTPUT),
                Charge(CallPurpose.RECOVERY, conversation),
            )
        except ModelError as error:
            if error.kind is not Failure.EMPTY:
                raise

    async def pay(
        self,
        model: Metered,
        charge: Charge,
        worst: WorstCase,
        attempt: Callable[[], Awaitable[Billed[T]]],
        position: Position | None = None,
    ) -> Paid[T]:
        """Raises `CapReached` or `ModelError`. Each try is reserved for, since each may be billed."""
        loop, pauses, deadline = asyncio.get_running_loop(), iter(RETRY_PAUSES), None
        while True:
            call, reserved = await self._reserve(model, charge, worst, position or Position())
            deadline = deadline or loop.time() + model.deadline
            began, at = loop.time(), self._clock()
            outcome, bill = "interrupted", UNACCOUNTED
            try:
                billed = await _within(deadline, attempt)
                outcome, bill = "ok", Billed(None, billed.usage, billed.dollars)
                if charge.purpose is not CallPurpose.RECOVERY:
                    del self._doubts[model.name]
            except ModelError as error:
                outcome, bill, pause = error.kind, error.bill, next(pauses, None)
                self._report(model, charge, error)
                if error.kind is not Failure.TRANSIENT:
                    raise
                self._doubts[model.name] += bill != FREE
                if pause is None or (bill != FREE and self._doubts[model.name] >= MOST_DOUBTS):
                    raise
                if loop.time() + (pause := error.retry_after or pause) >= deadline:
                    raise
            finally:
                dollars = _cost(model, at, bill, worst.seconds, reserved)
                self._release(call)
                with suppress(StorageError):  # The worst case then stands.
                    ledger.settle(
                        self._db, call, outcome, bill.usage or Usage(), loop.time() - began, dollars
                    )
            if outcome == "ok":
                return Paid(billed.value, billed.usage, dollars, call)
            await asyncio.sleep(pause or 0)

    def allows(self, purpose: CallPurpose, chat: int) -> bool:
        """Whether there is any room left for it, to save preparing a call that would be refused."""
        caps = self._caps.shared(chat, self._clock())
        return all(cap.spent < cap.dollars * ALLOWANCE.get(purpose, 1) for cap in caps)

    async def _reserve(
        self, model: Metered, charge: Charge, worst: WorstCase, position: Position
    ) -> tuple[int, float]:
        while True:
            now, charge = self._clock(), self._caps.current(charge)
            if (
                charge.conversation and position.epoch
            ):  # While it waited, some of its text may have been hidden.
                conversations.check_current(self._db, charge.conversation, position.epoch)
            price = model.price(now, worst.prompt)
            reading = (
                Usage(written=worst.prompt)
                if price.cache_write > price.input
                else Usage(fresh=worst.prompt)
            )
            dollars = price.of(reading, worst.seconds) + worst.output * price.output / 1e6
            try:
                with self._db.transaction():
                    if self._has_room(model, charge, dollars, now):
                        day = self._caps.day(now)
                        call = ledger.reserve(
                            self._db, now, day, model.name, charge, position, dollars
                        )
                        break
            except CapReached as cap:
                is_final = (
                    charge.purpose in (CallPurpose.REPLY, CallPurpose.RECOVERY)
                    and not worst.can_shrink
                )
                if cap.kind == "calls" or (cap.is_shared and is_final):
                    self._alert(f"{cap.setting} {cap.period}", "alert-cap", cap=cap.setting)
                raise
            with suppress(TimeoutError):
                await asyncio.wait_for(self._settled.wait(), 1)
        self._in_flight[call] = Reservation(
            charge.conversation.chat if charge.conversation else None, dollars
        )
        return call, dollars

    def _has_room(self, model: Metered, charge: Charge, dollars: float, now: float) -> bool:
        """False while only others' reservations are in the way: most of those will come back."""
        self._caps.check_spent(charge, now)
        if (
            model.calls_per_day
            and ledger.calls_to(self._db, model.name, self._caps.midnight(now))
            >= model.calls_per_day
        ):
            raise CapReached("calls", f"calls_per_day of {model.name}", self._caps.day(now))
        room = True
        for cap in self._caps.shared(
            charge.conversation.chat if charge.conversation else None, now
        ):
            excess = cap.spent + dollars - cap.dollars * ALLOWANCE.get(charge.purpose, 1)
            if dollars and excess > 0:
                if excess > sum(
                    held.dollars
                    for held in self._in_flight.values()
                    if cap.chat in (DEPLOYMENT, held.chat)
                ):
                    raise CapReached(cap.kind, cap.setting, cap.period)
                room = False
        return room

    def _release(self, call: int) -> None:
        del self._in_flight[call]
        self._settled.set()
        self._settled = asyncio.Event()

    def _report(self, model: Metered, charge: Charge, error: ModelError) -> None:
        if error.kind is not Failure.EMPTY:
            log.warning("%s call to %s failed: %s", charge.purpose, model.name, error)
        if error.kind in NEEDS_THE_OWNER and charge.purpose is not CallPurpose.DOCTOR:
            once = f"{error.kind} {model.name} {self._caps.day(self._clock())}"
            self._alert(once, f"alert-{error.kind}", model=model.name)


async def _within(deadline: float, attempt: Callable[[], Awaitable[Billed[T]]]) -> Billed[T]:
    try:
        async with asyncio.timeout_at(deadline):
            return await attempt()
    except TimeoutError:
        raise ModelError(Failure.TRANSIENT, "no answer before the deadline", UNACCOUNTED) from None


def _cost(model: Metered, at: float, bill: Billed[None], seconds: float, reserved: float) -> float:
    if bill.dollars is not None:
        return bill.dollars
    return model.price(at, bill.usage.prompt).of(bill.usage, seconds) if bill.usage else reserved
