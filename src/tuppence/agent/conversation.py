"""A conversation while it is awake: it takes turns until nothing is owed."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from tuppence.agent.catching_up import catch_up
from tuppence.agent.duties import Duties, duties, recheck_mute
from tuppence.agent.epochs import Epochs
from tuppence.agent.recovery import Recovery
from tuppence.agent.summariser import Summariser
from tuppence.agent.turn import Turn, open_calls
from tuppence.archive import debts, ledger, turns, verdicts
from tuppence.archive.conversations import Epoch, EpochEnded
from tuppence.archive.debts import Debt
from tuppence.archive.ledger import Charge, Purpose
from tuppence.archive.turns import Cause, Ending
from tuppence.archive.verdicts import Reason
from tuppence.budget.caps import CapReached
from tuppence.chat import Seat
from tuppence.deployment import Deployment
from tuppence.media.senses import Senses
from tuppence.models.types import ChatModel, ModelError
from tuppence.tools.catalog import Catalog
from tuppence.tools.scene import Scene

log = logging.getLogger(__name__)

TYPING_DELAY, TYPING_INTERVAL = 0.1, 4.5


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
        self.recovery = Recovery(deployment, seat)

    def has_work(self) -> bool:
        return self.seat.chat in self._deployment.served and bool(self.invitation or debts.owed(self._db, self.seat))

    async def take_turn(self) -> None:
        """Every pass answers, gives up or changes something. Raises `ModelError` for an outage, to be waited out."""
        invitation, self.invitation = self.invitation, None
        await recheck_mute(self._deployment, self.seat)
        await self._faculties.catalog.ready()
        await self._faculties.senses.ready(self.seat)
        due = duties(self._deployment, self.seat)
        if not (invitation := self._taken_up(invitation, due)) and not due.debts:
            return
        typing = self._deployment.background.spawn(self._show_typing()) if due.messages else None
        try:
            with suppress(EpochEnded):  # What is still owed gets its turn in the new epoch.
                await self._converse(due, invitation)
        finally:
            if typing:
                typing.cancel()

    async def _converse(self, due: Duties, invitation: Invitation | None) -> None:
        deployment, db, seat, faculties = self._deployment, self._db, self.seat, self._faculties
        model, epoch = deployment.model_for(seat.chat), faculties.epochs.load(seat)
        if open_calls(epoch.steps):
            self.invitation = self.invitation or invitation
            await self._finish_interrupted(epoch, model, due)
            return
        charge, images = Charge(Purpose.VISION, seat, due.payer), not self.recovery.was_refused
        glimpse = await faculties.senses.attend(seat, due.messages.values(), epoch.cursor, charge, images)
        if glimpse.took_time:  # More may have come meanwhile, and some may have been hidden.
            due = duties(deployment, seat)
            if not (invitation := self._taken_up(invitation, due)) and not due.debts:
                return
        with db.transaction():
            cause = Cause.UNPROMPTED if invitation else Cause.ADDRESSED if due.messages else Cause.NOTE
            number = turns.begin(db, seat, deployment.clock(), cause, due.payer)
            epoch = faculties.epochs.ready(epoch, model, set(due.messages))
            tokens = faculties.epochs.room(epoch, model).batch
            taken = catch_up(deployment, faculties.senses, epoch, due, glimpse, number, tokens)
            about = [invitation.message] if invitation else [d.message for d in taken if d.message is not None]
            verdicts.link(db, seat.chat, about, seat.bot, number)
        try:
            ending = await self._turn(epoch, model, taken, number, invitation).run(must_answer=bool(taken))
        except CapReached as cap:
            self._end(number, cause, Ending.CAPPED)
            self.recovery.from_cap(cap, model, taken)
        except ModelError as error:
            self._end(number, cause, Ending.FAILED)
            await self.recovery.from_error(error, epoch, model, taken)
        except Exception:
            self._end(number, cause, Ending.FAILED)
            raise
        else:
            debts.settle(db, number)
            self._end(number, cause, ending)
            self.recovery.start_over()
            faculties.epochs.keep_at_hand(epoch)
            if ending is not Ending.NOT_POSTED and faculties.epochs.awaits_summary(epoch, model):
                faculties.summariser.start(seat)

    def _taken_up(self, invitation: Invitation | None, due: Duties) -> Invitation | None:
        """A question goes before it, and a reply that could not be posted is not paid for."""
        if not invitation:
            return None
        deployment, seat = self._deployment, self.seat
        if not due.debts and deployment.clock() < invitation.until and not deployment.hindrance(seat):
            return invitation
        for verdict in verdicts.on(self._db, seat.chat, invitation.message):
            if (verdict.bot, verdict.reason) == (seat.bot, Reason.JOINED):  # An edit may have made it a question.
                verdicts.revise(self._db, seat.chat, invitation.message, seat.bot, Reason.BUSY)
        return None

    async def _finish_interrupted(self, epoch: Epoch, model: ChatModel, due: Duties) -> None:
        cut_short = [debt for debt in due.debts if debt.turn is not None and debt.epoch == epoch.number]
        turn = self._turn(epoch, model, cut_short, cut_short[-1].turn if cut_short else None, None)
        await turn.finish_interrupted(still_owed=bool(cut_short))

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

    def _end(self, turn: int, cause: Cause, ending: Ending) -> None:
        turns.end(self._db, turn, ending)
        dollars = ledger.spent_in_turn(self._db, turn)
        log.info("chat %s: turn %s, %s, %s, $%.6f", self.seat.chat, turn, cause, ending, dollars)

    async def _show_typing(self) -> None:
        await asyncio.sleep(TYPING_DELAY)  # The model's request goes first.
        while True:
            await self._deployment.bots[self.seat.bot].messenger.show_typing(self.seat.place)
            await asyncio.sleep(TYPING_INTERVAL)
