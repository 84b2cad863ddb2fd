"""Keeps spending under the caps: a call reserves its worst case, then settles what it cost."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from tuppence.archive import ledger
from tuppence.archive.database import Database, StorageError
from tuppence.archive.erasing import redos
from tuppence.archive.erasing.redos import Redo
from tuppence.archive.ledger import DEPLOYMENT, NOBODYS_DOING, CallPurpose, Charge, Position
from tuppence.core.background import wait_for_event
from tuppence.core.chat import Clock
from tuppence.models.types import Billed, ChatModel, Failure, Metered, Usage
from tuppence.services.caps import CapReached, Caps
from tuppence.services.chats import Chats

# The share of a cap up to which each purpose may spend: chatter stops first, and answers last.
ALLOWANCE = {
    CallPurpose.EMBEDDING: 0.5,
    CallPurpose.DECIDER: 0.8,
    CallPurpose.WARMING: 0.8,
    CallPurpose.UNPROMPTED: 0.8,
    CallPurpose.VISION: 0.9,
    CallPurpose.TRANSCRIPTION: 0.9,
    CallPurpose.IMAGE: 0.9,
    CallPurpose.SEARCH: 0.9,
    CallPurpose.TASK: 0.9,
}
NEARLY_SPENT = 0.9  # of a cap. Beyond it, no memory is given up to fit in one more call.


class WorstCase(NamedTuple):
    """The most that a call can be billed for."""

    prompt: int = 0  # tokens
    output: int = 0
    seconds: float = 0  # of speech


class Reservation(NamedTuple):
    call: int  # its row in the ledger
    model: Metered
    charge: Charge
    worst: WorstCase
    position: Position
    at: float
    dollars: float


@dataclass
class Budget:
    _db: Database
    _chats: Chats
    _caps: Caps
    _clock: Clock
    in_flight: dict[int, Reservation] = field(default_factory=dict)  # by call
    _one_settled: asyncio.Event = field(default_factory=asyncio.Event)

    def allows(self, purpose: CallPurpose, chat: int) -> bool:
        """Whether any room is left for a purpose, so that no call is prepared in vain."""
        caps = self._caps.shared(chat, self._clock())
        return all(cap.spent < cap.dollars * ALLOWANCE.get(purpose, 1) for cap in caps)

    async def reserve(
        self,
        model: Metered,
        charge: Charge,
        worst: WorstCase,
        position: Position,
        check: Callable[[], None],
    ) -> Reservation:
        """Enters a call's worst case in the ledger, or raises `CapReached`.

        It waits while only other calls' reservations are in the way, since most of that money
        comes back. `check` runs after any wait, and may raise to call it off.
        """
        while True:
            now = self._clock()
            if charge.conversation:  # Its group may have become a supergroup meanwhile.
                charge = charge._replace(conversation=self._chats.current(charge.conversation))
            dollars = dearest(worst, model, now)
            with self._db.transaction():
                check()
                if self._has_room(charge, dollars, now):
                    day = self._caps.day(now)
                    call = ledger.reserve(self._db, now, day, model, charge, position, dollars)
                    break
            await wait_for_event(self._one_settled, 1)
        self.in_flight[call] = Reservation(call, model, charge, worst, position, now, dollars)
        return self.in_flight[call]

    def settle(self, reserved: Reservation, outcome: str, bill: Billed[None], took: float) -> float:
        """Enters what a call really cost, and returns that."""
        reserved = self.in_flight.pop(reserved.call)
        self._one_settled.set()
        self._one_settled = asyncio.Event()
        usage = bill.usage or Usage()
        price = reserved.model.price(reserved.at, usage.prompt)
        dollars = bill.dollars
        if dollars is None:
            dollars = price.of(usage, reserved.worst.seconds) if bill.usage else reserved.dollars
        with suppress(StorageError), self._db.transaction():  # The worst case then stands.
            ledger.settle(self._db, reserved.call, outcome, usage, took, dollars)
            if outcome not in NOBODYS_DOING:
                work, redone = reserved.charge.makes, dollars
                if lost := self._lost_cache(reserved):
                    work, redone = lost[0], min(price.of_miss(usage, lost[1]), dollars)
                turn = reserved.charge.turn if outcome in ("ok", Failure.EMPTY) else None
                self._book(reserved, dollars, work, redone, turn)
        return dollars

    def move_turn(self, turn: int, member: int) -> None:
        """Books all that a turn has cost, with its call in flight, to a member who spoilt it."""
        ledger.move_turn(self._db, turn, member)
        for call in self.in_flight.values():
            if call.charge.turn == turn:
                charge = call.charge._replace(payers={member: 1}, turn=None)
                self.in_flight[call.call] = call._replace(charge=charge)

    def _book(
        self, call: Reservation, dollars: float, work: Redo | None, redone: float, turn: int | None
    ) -> None:
        """Books to the payers what is left after others have paid for the `work` they caused."""
        for member, part in redos.causes(self._db, work, call.at) if work else ():
            ledger.charge_member(self._db, member, call.at, part * redone)
            dollars -= part * redone
        for member, part in call.charge.payers.items():
            ledger.charge_member(self._db, member, call.at, part * dollars, turn)

    def _lost_cache(self, call: Reservation) -> tuple[Redo, int] | None:
        """If a call opens an epoch: what the provider still had of the last, and its tokens."""
        conversation = call.charge.conversation
        if conversation and call.position.epoch and not call.position.expected:
            since = call.at - cast(ChatModel, call.model).cache_ttl
            if last := ledger.call_before(self._db, call.call, since):
                epoch, tokens = last
                return Redo.of_cache(conversation, epoch, epoch), tokens
        return None

    def _has_room(self, charge: Charge, dollars: float, now: float) -> bool:
        """False while reservations are in the way. Raises `CapReached` if waiting cannot help."""
        self._caps.check_spent(charge, now)
        if charge.purpose is CallPurpose.SUMMARY:
            dollars *= 2  # It must leave as much again, or a large one would leave no answers.
        has_room = not any(self._may_be_overspent(member, now) for member in charge.payers)
        for cap in self._caps.shared(charge.chat, now):
            excess = cap.spent + dollars - cap.dollars * ALLOWANCE.get(charge.purpose, 1)
            if dollars and excess > 0:
                calls = self.in_flight.values()
                reserved = sum(c.dollars for c in calls if cap.chat in (DEPLOYMENT, c.charge.chat))
                if excess > reserved:
                    is_roomy = cap.spent - reserved < cap.dollars * NEARLY_SPENT
                    kind, setting, period, chat, limit, _ = cap
                    raise CapReached(kind, setting, period, None, is_roomy, chat, limit)
                has_room = False
        return has_room

    def _may_be_overspent(self, member: int, now: float) -> bool:
        """Whether the member's calls in flight could use up their cap."""
        calls = self.in_flight.values()
        reserved = sum(call.dollars * call.charge.payers.get(member, 0) for call in calls)
        return reserved > 0 and reserved >= self._caps.left_for(member, now)


def dearest(worst: WorstCase, model: Metered, now: float) -> float:
    """The most dollars that a call can cost."""
    price = model.price(now, worst.prompt)
    return (
        price.of(Usage(output=worst.output), worst.seconds) + worst.prompt * price.cache_miss / 1e6
    )
