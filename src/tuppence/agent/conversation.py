"""A conversation while it is awake: it takes turns until nothing is owed, and deals with what goes wrong in them."""

import asyncio
import logging
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from tuppence.agent import recovery
from tuppence.agent.catching_up import catch_up
from tuppence.agent.duties import Duties, announce, duties, recheck_mute, write_off
from tuppence.agent.epochs import Epochs
from tuppence.agent.summariser import Summariser
from tuppence.agent.turn import Turn, open_calls
from tuppence.archive import conversations, debts, hiding, ledger, turns, verdicts
from tuppence.archive.conversations import Epoch, EpochEnded
from tuppence.archive.debts import Debt
from tuppence.archive.ledger import Charge, Purpose
from tuppence.archive.turns import Cause, Ending
from tuppence.archive.verdicts import Reason
from tuppence.budget.caps import CapReached
from tuppence.chat import Seat
from tuppence.deployment import Deployment
from tuppence.media.senses import Senses
from tuppence.models.types import ChatModel, Failure, ModelError
from tuppence.tools.catalog import Catalog
from tuppence.tools.scene import Scene

log = logging.getLogger(__name__)

TYPING_DELAY, TYPING_INTERVAL = 0.1, 4.5
MOST_STRIKES = 4  # of one kind, before what is owed is given up
LEAST_CEILING = 2048
OUTAGES = (Failure.TRANSIENT, Failure.NO_MONEY, Failure.BAD_KEY)


class Invitation(NamedTuple):
    """To speak unprompted."""

    message: int
    until: float


@dataclass(frozen=True)
class Faculties:
    catalog: Catalog
    senses: Senses
    epochs: Epochs
    summariser: Summariser


class Conversation:
    def __init__(self, deployment: Deployment, faculties: Faculties, seat: Seat) -> None:
        self._deployment, self._db, self._faculties, self.seat = deployment, deployment.db, faculties, seat
        self.invitation: Invitation | None = None
        self._strikes = Counter[Failure]()

    def has_work(self) -> bool:
        return self.seat.chat in self._deployment.served and bool(self.invitation or debts.owed(self._db, self.seat))

    async def take_turn(self) -> None:
        """Every pass answers, gives up or changes something. Raises `ModelError` for an outage, to be waited out."""
        deployment, seat = self._deployment, self.seat
        invitation, self.invitation = self.invitation, None
        await recheck_mute(deployment, seat)
        due = duties(deployment, seat)
        if not due.debts and not invitation:
            return
        typing = deployment.background.spawn(self._show_typing()) if due.messages else None
        try:
            with suppress(EpochEnded):  # What is still owed gets its turn in the new epoch.
                await self._converse(due, invitation)
        finally:
            if typing:
                typing.cancel()

    async def _converse(self, due: Duties, invitation: Invitation | None) -> None:
        deployment, db, seat, faculties = self._deployment, self._db, self.seat, self._faculties
        model, epoch = deployment.model_for(seat.chat), conversations.load(db, seat)
        if open_calls(epoch.steps):
            cut_short = [debt for debt in due.debts if debt.turn is not None and debt.epoch == epoch.number]
            turn = self._turn(epoch, model, cut_short, cut_short[-1].turn if cut_short else None, None)
            await turn.finish_interrupted(still_owed=bool(cut_short))
            self.invitation = self.invitation or invitation
            return
        charge = Charge(Purpose.VISION, seat, due.debts[-1].member if due.debts else None)
        glimpse = await faculties.senses.attend(seat, due.messages.values(), epoch.cursor, charge, not self._strikes)
        due = duties(deployment, seat)  # More may have come while it waited for descriptions.
        if not due.debts and not invitation:
            return
        invitation = None if due.debts else invitation
        with db.transaction():
            cause = Cause.UNPROMPTED if invitation else Cause.ADDRESSED if due.messages else Cause.NOTE
            number = turns.begin(db, seat, deployment.clock(), cause, due.debts[-1].member if due.debts else None)
            epoch = faculties.epochs.ready(epoch, model, set(due.messages))
            tokens = faculties.epochs.room(epoch, model).batch
            taken = catch_up(deployment, faculties.senses, epoch, due, glimpse, number, tokens)
            about = [invitation.message] if invitation else [d.message for d in taken if d.message is not None]
            verdicts.link(db, seat.chat, about, seat.bot, number)
        ending = Ending.FAILED
        try:
            ending = await self._turn(epoch, model, taken, number, invitation).run(must_answer=bool(taken))
            self._strikes.clear()
        except CapReached as cap:
            if not (cap.kind == "calls" and deployment.fall_back_from(model)):
                ending = Ending.CAPPED
                announce(deployment, seat, taken, cap)
        except ModelError as error:
            await self._recover(error, epoch, model, taken)
        finally:
            self._finish(number, cause, ending)
        if ending in (Ending.ANSWERED, Ending.SILENT) and faculties.epochs.awaits_summary(epoch, model):
            faculties.summariser.start(seat)

    def _turn(
        self, epoch: Epoch, model: ChatModel, owed: list[Debt], number: int | None, invitation: Invitation | None
    ) -> Turn:
        purpose = Purpose.UNPROMPTED if invitation else Purpose.REPLY
        offered = {spec.name for spec in epoch.head.tools} if epoch.head else set()
        asked = [debt.message for debt in owed if debt.message is not None]
        scene = Scene(
            self._deployment,
            self.seat,
            epoch.page,
            {name: tool for name, tool in self._faculties.catalog.tools(self.seat.chat).items() if name in offered},
            Charge(purpose, self.seat, owed[-1].member if owed else None, number),
            asked=invitation.message if invitation else max(asked, default=None),
            unprompted_until=invitation.until if invitation else None,
        )
        return Turn(scene, epoch, model, self._faculties.epochs.room(epoch, model))

    def _finish(self, turn: int, cause: Cause, ending: Ending) -> None:
        with self._db.transaction():
            turns.end(self._db, turn, ending)
            if ending is not Ending.FAILED:
                debts.settle(self._db, turn)
        dollars = ledger.spent_in_turn(self._db, turn)
        log.info("chat %s: turn %s, %s, %s, $%.6f", self.seat.chat, turn, cause, ending, dollars)

    async def _recover(self, error: ModelError, epoch: Epoch, model: ChatModel, taken: list[Debt]) -> None:
        deployment, db, seat = self._deployment, self._db, self.seat
        if error.kind in OUTAGES:
            if deployment.fall_back_from(model):
                return
            raise error
        self._strikes[error.kind] += 1
        strikes = self._strikes[error.kind]
        if error.kind is Failure.FILTER:
            with suppress(CapReached):  # The next turn announces it.
                if not await recovery.escape_filter(deployment, epoch, model) and strikes > 1:
                    # No text is refused by itself, so it is what they ask for, or the answer to it.
                    hiding.hide(db, seat.chat, [d.message for d in taken if d.message is not None], recovery.REASON)
                    strikes = MOST_STRIKES
        else:
            if error.kind is Failure.OVERFLOW:
                epoch.meter.ceiling = max(LEAST_CEILING, min(epoch.meter.size(epoch.steps), model.window) * 3 // 4)
                conversations.append(db, epoch, None, [])
            conversations.end_epoch(db, seat, f"the provider refused the last request ({error.kind})")
        if strikes >= MOST_STRIKES:
            write_off(deployment, seat, taken, Reason.FAILED)
            self._strikes.clear()

    async def _show_typing(self) -> None:
        await asyncio.sleep(TYPING_DELAY)  # The model's request goes first.
        while True:
            await self._deployment.bots[self.seat.bot].messenger.show_typing(self.seat.place)
            await asyncio.sleep(TYPING_INTERVAL)
