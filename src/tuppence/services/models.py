"""Which model answers, and the one way to call it: counted, paid for, retried and reported."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from tuppence.archive import ledger
from tuppence.archive.database import Database
from tuppence.archive.ledger import OUTAGES, CallPurpose, Charge, Position
from tuppence.context.window import ContextMeter, worst_case
from tuppence.core.chat import MINUTE, Clock
from tuppence.core.log import log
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

T = TypeVar("T")

FALLBACK_SECONDS = 15 * MINUTE  # Each change of model costs an epoch, hence the long stay.
SHORT_OUTPUT = 400  # for the last answers under a cap, when the longest possible would not fit
RETRY_PAUSES = (0.5, 1, 2)
PATIENCE = 4 * MINUTE  # A waiting answer is tried every minute, so the owner hears within five.
URGENT = (Failure.NO_MONEY, Failure.BAD_KEY)
PROBE = "These are lines from a chat. Reply with the one word: ok"
PROBE_OUTPUT = 16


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


@dataclass
class Models:
    roster: Roster
    db: Database
    chats: Chats
    caps: Caps
    budget: Budget
    alerts: Alerts | None  # A shell command shows each failure to the owner itself.
    clock: Clock
    bots: Bots | None = None  # Only a running bot has them.
    ready: asyncio.Event = field(default_factory=asyncio.Event)  # Calls wait while it is clear.
    _down_until: dict[str, float] = field(default_factory=dict)  # by account
    # By account, purpose and chat, since one chat's success says nothing of another's request.
    _failing_since: dict[tuple[str, CallPurpose, int | None], float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.ready.set()

    def reconfigure(self, roster: Roster) -> None:
        """Takes on new models or keys, and gives those that were down a fresh chance."""
        self.roster = roster
        self._down_until.clear()

    # Choosing a model

    def talker(self, chat: int | None, bot: int | None = None) -> ChatModel:
        """The model that talks in a chat now: its own, else the bot's, or the fallback."""
        name = self.bots[bot].settings.name if bot and self.bots else None
        model = self.roster.talker(chat and self.chats[chat].id, name)
        is_down = self.clock() < self._down_until.get(model.account, 0)
        return self.roster.fallback if is_down and self.roster.fallback else model

    def decider(self, chat: int) -> Decider:
        return self.roster.decider_by_chat.get(self.chats[chat].id, self.roster.decider)

    def summariser(self, chat: int) -> ChatModel:
        return self.roster.summary or self.talker(chat)

    def viewer(self, chat: int | None) -> ChatModel | None:
        """The model that looks at pictures, if any can."""
        talker = self.talker(chat)
        return self.roster.vision or (talker if talker.sees else None)

    def fall_back(self, model: ChatModel, problem: ModelError | CapReached) -> bool:
        """Lets the fallback take over if that could help. Returns whether it did."""
        fallback = self.roster.fallback
        now = self.clock()
        if isinstance(problem, CapReached):
            could_help, until = problem.kind == "calls", self.caps.next_midnight(now)
        else:
            could_help, until = problem.kind in (*OUTAGES, Failure.REJECTED), now + FALLBACK_SECONDS
        if not (could_help and fallback and model.account != fallback.account):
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
    ) -> Paid[Answer]:
        """Makes one chat request. Raises `CapReached`, `ModelError`, or whatever `check` raises.

        `meter` knows the size of what was sent before. `check` runs just before each try.
        """
        prompt = worst_case(request, meter) + _new_image_tokens(model, request, meter)
        position = Position(epoch, len(request.steps), meter.prompt) if meter else Position()

        async def send(request: Request) -> Paid[Answer]:
            def worst() -> WorstCase:
                return WorstCase(prompt, model.output_limit(request.max_output))

            return await self.pay(
                model, charge, worst, lambda: model.complete(request), position, check
            )

        try:
            return await send(request)
        except CapReached as cap:
            can_shrink = charge.purpose is CallPurpose.REPLY and request.max_output > SHORT_OUTPUT
            if not (cap.is_shared and can_shrink):
                raise
        return await send(replace(request, max_output=SHORT_OUTPUT))

    async def probe(
        self, model: ChatModel, charge: Charge, text: str = "hello", tools: Sequence[ToolSpec] = ()
    ) -> float:
        """Sends the cheapest request that holds this. Returns its cost, if the model takes it."""
        request = Request(PROBE, (Prompt(text),), PROBE_OUTPUT, tuple(tools))
        try:
            return (await self.ask(model, request, charge)).dollars
        except ModelError as error:
            if error.kind is not Failure.EMPTY:
                raise
            return model.price(self.clock()).of(error.bill.usage or Usage())

    async def pay(
        self,
        model: Metered,
        charge: Charge,
        worst: WorstCase | Callable[[], WorstCase],
        attempt: Callable[[], Awaitable[Billed[T]]],
        position: Position = Position(),  # noqa: B008
        check: Callable[[], None] = _always_wanted,
    ) -> Paid[T]:
        """Makes any paid call, and retries after a passing failure. No other layer does.

        Each try is reserved for, since each may be billed. Raises `CapReached` or `ModelError`.
        """
        await self.ready.wait()
        loop = asyncio.get_running_loop()
        # A probe asks how the provider is just now.
        pauses = [] if charge.purpose is CallPurpose.RECOVERY else list(RETRY_PAUSES)
        deadline = None
        while True:
            at_most = worst() if callable(worst) else worst  # A model may learn that it thinks.
            reserved = await self._reserve(model, charge, at_most, position, check)
            began = loop.time()
            deadline = deadline or began + model.deadline
            try:
                billed = await _within(deadline, attempt)
            except ModelError as error:
                self.budget.settle(reserved, error.kind, error.bill, loop.time() - began)
                self.note_failure(model, charge, error, reserved.at)
                if error.kind is not Failure.TRANSIENT or not pauses:
                    raise
                pause = max(pauses.pop(0), error.retry_after or 0)
                if error.bill != FREE:  # It may have been billed, so only one more is risked.
                    pauses.clear()
                if loop.time() + pause >= deadline:
                    raise
                await asyncio.sleep(pause)
            except BaseException:
                self.budget.settle(reserved, "interrupted", UNACCOUNTED, loop.time() - began)
                raise
            else:
                bill = Billed(None, billed.usage, billed.dollars)
                dollars = self.budget.settle(reserved, "ok", bill, loop.time() - began)
                self._failing_since.pop((model.account, charge.purpose, charge.chat), None)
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
            now = self.clock()
            most = model.calls_per_day
            if most and ledger.calls_to(self.db, model, self.caps.midnight(now)) >= most:
                raise CapReached("calls", f"calls_per_day of {model.name}", self.caps.day(now))

        try:
            return await self.budget.reserve(model, charge, worst, position, check_and_count)
        except CapReached as cap:
            if cap.kind == "calls" and self.alerts:
                once = f"{model.account} {cap.period}"
                self.alerts.tell(once, "alert-calls", model=model.name, calls=model.calls_per_day)
            raise

    # Telling the owners

    def note_failure(self, model: Metered, charge: Charge, error: ModelError, began: float) -> None:
        """Tells the owners of what no wait will mend, and of what lasts for some minutes."""
        is_talk = charge.purpose in (CallPurpose.REPLY, CallPurpose.UNPROMPTED)
        if is_talk and error.kind is Failure.EMPTY:  # The model may have chosen silence.
            return
        log.warning("%s call to %s failed: %s", charge.purpose, model.name, error)
        # Probes are meant to fail, and an owner sees a trial's failure directly.
        if charge.purpose not in (CallPurpose.RECOVERY, CallPurpose.TRIAL):
            since = self._failing_since.setdefault(
                (model.account, charge.purpose, charge.chat), began
            )
            if error.kind in URGENT or self.clock() + (error.retry_after or 0) - since >= PATIENCE:
                self.tell_owners(model, error)

    def tell_owners(self, model: Metered, error: ModelError, advice: str = "") -> None:
        """Tells them now, in the provider's own words, but only once a day."""
        advice = advice or (error.kind if error.kind in (*OUTAGES, Failure.FILTER) else "rejected")
        once = f"{advice} {model.account} {self.caps.day(self.clock())}"
        if self.alerts:
            self.alerts.tell(once, f"alert-{advice}", model=model.name, said=error.said)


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
