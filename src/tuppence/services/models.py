"""Which model answers, and the one way to call it: counted, paid for, retried and reported."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from tuppence.archive import ledger
from tuppence.archive.database import Database
from tuppence.archive.ledger import OUTAGES, CallPurpose, Charge, Position
from tuppence.context.window import ContextMeter, worst_case
from tuppence.core.chat import MINUTE, Clock, ConversationId
from tuppence.models.types import (
    FREE,
    UNACCOUNTED,
    Answer,
    Billed,
    ChatModel,
    Decider,
    Failure,
    Metered,
    ModelError,
    Price,
    Prompt,
    Request,
    Roster,
    ToolSpec,
    Usage,
)
from tuppence.services.alerts import Alerts
from tuppence.services.bots import Bots
from tuppence.services.budget import Budget, Reservation, WorstCase
from tuppence.services.caps import CapReached, Caps
from tuppence.services.chats import Chats
from tuppence.services.outages import Outages

log = logging.getLogger(__name__)
T = TypeVar("T")

FALLBACK_SECONDS = 15 * MINUTE  # Each change of model costs an epoch, hence the long stay.
SHORT_OUTPUT = 400  # for the last answers under a cap, when the longest possible would not fit
RETRY_PAUSES = (0.5, 1, 2)
MOST_BILLED_FAILURES = 2  # in a row, that may have been billed. After them only a probe is risked.
PROBE = "These are lines from a chat. Reply with the one word: ok"
PROBE_OUTPUT = 16
GREETING = "hello"


@dataclass(frozen=True)
class Paid(Generic[T]):
    """A call's result, with its bill."""

    value: T
    usage: Usage | None
    dollars: float
    call: int  # its row in the ledger
    price: Price


def _always_wanted() -> None:
    pass


class Models:
    def __init__(
        self,
        roster: Roster,
        db: Database,
        chats: Chats,
        caps: Caps,
        budget: Budget,
        alerts: Alerts,
        clock: Clock,
        bots: Bots | None = None,
    ) -> None:
        """Only a running bot has `bots`."""
        self.roster = roster
        self._bots = bots
        self._db = db
        self._chats = chats
        self._caps = caps
        self._budget = budget
        self._alerts = alerts
        self._clock = clock
        self.outages = Outages(alerts, caps, clock)
        self._down_until: dict[str, float] = {}  # by account, as is the next
        self._billed_failures = Counter[str]()
        self.ready = asyncio.Event()  # Calls wait while it is clear.
        self.ready.set()

    def reconfigure(self, roster: Roster) -> None:
        """Takes on new models or keys, and gives those that were down a fresh chance."""
        self.roster = roster
        self._down_until.clear()

    # Choosing a model

    def talker(self, chat: int | None, bot: int | None = None) -> ChatModel:
        """The model that talks in a chat now: its own, else the bot's, or the fallback."""
        name = self._bots[bot].settings.name if bot and self._bots else None
        model = self.roster.talker(chat and self._chats[chat].id, name)
        is_down = self._clock() < self._down_until.get(model.account, 0)
        return self.roster.fallback if is_down and self.roster.fallback else model

    def decider(self, chat: int) -> Decider:
        return self.roster.decider_by_chat.get(self._chats[chat].id, self.roster.decider)

    def summariser(self, chat: int) -> ChatModel:
        return self.roster.summary or self.talker(chat)

    def viewer(self, chat: int | None) -> ChatModel | None:
        """The model that looks at pictures, if any can."""
        talker = self.talker(chat)
        return self.roster.vision or (talker if talker.sees else None)

    def fall_back(self, model: ChatModel, problem: ModelError | CapReached) -> bool:
        """Lets the fallback take over if that could help. Returns whether it did."""
        fallback = self.roster.fallback
        if fallback is None or model.account == fallback.account:
            return False
        until = self._clock() + FALLBACK_SECONDS
        if isinstance(problem, CapReached):
            if problem.kind != "calls":
                return False
            until = self._caps.next_midnight(self._clock())
        elif problem.kind not in (*OUTAGES, Failure.REJECTED):
            return False
        log.warning("%s takes over from %s", fallback.name, model.name)
        self._down_until[model.account] = until
        return True

    # Calling one

    async def ask(
        self,
        model: ChatModel,
        request: Request,
        charge: Charge,
        *,
        meter: ContextMeter | None = None,
        epoch: int | None = None,
        check: Callable[[], None] = _always_wanted,
        pauses: Sequence[float] = RETRY_PAUSES,
    ) -> Paid[Answer]:
        """Makes one chat request. Raises `CapReached`, `ModelError`, or whatever `check` raises.

        `meter` knows the size of what was sent before. `check` runs just before each try.
        """
        if (
            self._billed_failures[model.account] >= MOST_BILLED_FAILURES
            and charge.purpose != CallPurpose.RECOVERY
        ):
            try:
                await self.probe(model, charge.conversation)
            except ModelError as error:
                self.outages.failed(model, charge, error, self._clock())
                raise
        prompt = worst_case(request, meter) + _new_image_tokens(model, request, meter)
        position = Position(epoch, len(request.steps), meter.prompt) if meter else Position()

        async def send(request: Request) -> Paid[Answer]:
            def worst() -> WorstCase:
                return WorstCase(prompt, model.output_limit(request.max_output))

            return await self.pay(
                model, charge, worst, lambda: model.complete(request), position, check, pauses
            )

        try:
            return await send(request)
        except CapReached as cap:
            can_shrink = charge.purpose is CallPurpose.REPLY and request.max_output > SHORT_OUTPUT
            if not (cap.is_shared and can_shrink):
                raise
        return await send(replace(request, max_output=SHORT_OUTPUT))

    async def probe(
        self,
        model: ChatModel,
        conversation: ConversationId | None,
        text: str = GREETING,
        *,
        system: str = PROBE,
        tools: Sequence[ToolSpec] = (),
    ) -> None:
        """Sends the cheapest request that holds these things. Raises unless the model takes it."""
        request = Request(system, (Prompt(text),), PROBE_OUTPUT, tuple(tools))
        # Words count as refused only after several tries. For the bare greeting one is enough.
        pauses = () if (text, system) == (GREETING, PROBE) else RETRY_PAUSES
        try:
            await self.ask(
                model, request, Charge(CallPurpose.RECOVERY, conversation), pauses=pauses
            )
        except ModelError as error:
            if error.kind is not Failure.EMPTY:
                raise

    async def pay(
        self,
        model: Metered,
        charge: Charge,
        worst: WorstCase | Callable[[], WorstCase],
        attempt: Callable[[], Awaitable[Billed[T]]],
        position: Position = Position(),  # noqa: B008
        check: Callable[[], None] = _always_wanted,
        pauses: Sequence[float] = RETRY_PAUSES,
    ) -> Paid[T]:
        """Makes any paid call, and retries after a passing failure. No other layer does.

        Each try is reserved for, since each may be billed. Raises `CapReached` or `ModelError`.
        """
        await self.ready.wait()
        loop = asyncio.get_running_loop()
        pauses_left = iter(pauses)
        deadline = None
        while True:
            at_most = worst() if callable(worst) else worst  # A model may learn that it thinks.
            reserved = await self._reserve(model, charge, at_most, position, check)
            began = loop.time()
            deadline = deadline or began + model.deadline
            try:
                billed = await _within(deadline, attempt)
            except ModelError as error:
                self._budget.settle(reserved, error.kind, error.bill, loop.time() - began)
                self._note_failure(model, charge, error, reserved.at)
                pause = self._pause_before_retry(model, error, next(pauses_left, None))
                if pause is None or loop.time() + pause >= deadline:
                    raise
                await asyncio.sleep(pause)
            except BaseException:
                self._budget.settle(reserved, "interrupted", UNACCOUNTED, loop.time() - began)
                raise
            else:
                bill = Billed(None, billed.usage, billed.dollars)
                dollars = self._budget.settle(reserved, "ok", bill, loop.time() - began)
                if charge.purpose is not CallPurpose.RECOVERY:
                    del self._billed_failures[model.account]
                self.outages.succeeded(model, charge)
                price = model.price(reserved.at, billed.usage.prompt if billed.usage else 0)
                return Paid(billed.value, billed.usage, dollars, reserved.call, price)

    async def _reserve(
        self,
        model: Metered,
        charge: Charge,
        worst: WorstCase,
        position: Position,
        check: Callable[[], None],
    ) -> Reservation:
        """Reserves a call's cost, and one of the model's calls for the day."""

        def check_and_count() -> None:
            check()
            now = self._clock()
            most = model.calls_per_day
            if most and ledger.calls_to(self._db, model, self._caps.midnight(now)) >= most:
                raise CapReached("calls", f"calls_per_day of {model.name}", self._caps.day(now))

        try:
            return await self._budget.reserve(model, charge, worst, position, check_and_count)
        except CapReached as cap:
            if cap.kind == "calls":
                once = f"{model.account} {cap.period}"
                self._alerts.tell(once, "alert-calls", model=model.name, calls=model.calls_per_day)
            raise

    def _pause_before_retry(
        self, model: Metered, error: ModelError, usual: float | None
    ) -> float | None:
        """How long to wait before the next try, or None if there should be none."""
        if error.kind is not Failure.TRANSIENT or usual is None:
            return None
        if error.bill != FREE and self._billed_failures[model.account] >= MOST_BILLED_FAILURES:
            return None
        return error.retry_after or usual

    def _note_failure(
        self, model: Metered, charge: Charge, error: ModelError, began: float
    ) -> None:
        if error.kind is Failure.TRANSIENT and error.bill != FREE:
            self._billed_failures[model.account] += 1
        if error.kind is not Failure.EMPTY:
            log.warning("%s call to %s failed: %s", charge.purpose, model.name, error)
        if charge.purpose is not CallPurpose.TRIAL:  # The owner is told of that directly.
            self.outages.failed(model, charge, error, began)


def _new_image_tokens(model: ChatModel, request: Request, meter: ContextMeter | None) -> int:
    unmeasured = request.steps[meter.steps if meter else 0 :]
    images = [image for step in unmeasured if isinstance(step, Prompt) for image in step.images]
    return sum(model.image_tokens(image) for image in images)


async def _within(deadline: float, attempt: Callable[[], Awaitable[Billed[T]]]) -> Billed[T]:
    try:
        async with asyncio.timeout_at(deadline):
            return await attempt()
    except TimeoutError:
        raise ModelError(Failure.TRANSIENT, "no answer before the deadline", UNACCOUNTED) from None
