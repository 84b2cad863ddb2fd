"""A conversation while it is awake: it takes turns until nothing is owed."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

from tuppence.archive import debts, ledger, turns, verdicts
from tuppence.archive.conversations import Epoch, EpochEnded
from tuppence.archive.debts import Debt
from tuppence.archive.ledger import Charge, Purpose
from tuppence.archive.turns import Cause, Ending
from tuppence.bot.agent.batch import catch_up
from tuppence.bot.agent.duties import Duties, Invitation, duties, recheck_mute
from tuppence.bot.agent.epochs import Epochs
from tuppence.bot.agent.recovery import Recovery
from tuppence.bot.agent.summariser import Summariser
from tuppence.bot.agent.turn import Turn, open_calls
from tuppence.bot.media.service import Glimpse, Senses
from tuppence.bot.tools.catalog import Catalog
from tuppence.bot.tools.context import Scene
from tuppence.core.chat import Seat
from tuppence.models.types import ChatModel, ModelError
from tuppence.services.caps import CapReached
from tuppence.services.deployment import Deployment

log = logging.getLogger(__name__)

TYPING_DELAY, TYPING_INTERVAL = 0.1, 4.5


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
        self.woken, self.held_until = asyncio.Event(), 0.0
        self.recovery = Recovery(deployment, seat)

    def has_work(self) -> bool:
        return self.seat.chat in self._deployment.served and bool(self.invitation or debts.owed(self._db, self.seat))

    async def take_turn(self) -> None:
        """Every pass answers, gives up or changes something. Raises `ModelError` for an outage, to be waited out."""
        deployment, seat, faculties = self._deployment, self.seat, self._faculties
        invitation, self.invitation = self.invitation, None
        await recheck_mute(deployment, seat)
        await faculties.catalog.ready()
        await faculties.senses.ready(seat)
        if not (due := duties(deployment, seat, invitation)):
            return
        epoch = faculties.epochs.load(seat)
        typing = self._typing() if due.messages else nullcontext()  # Unasked, it may well say nothing.
        with typing, suppress(EpochEnded):  # What is still owed gets its turn in the new epoch.
            if open_calls(epoch.steps):
                await self._finish_interrupted(epoch, due)
                return
            charge, images = Charge(Purpose.VISION, seat, due.payer), not self.recovery.was_refused
            glimpse = await faculties.senses.attend(seat, due.messages.values(), epoch.cursor, charge, images)
            if glimpse.took_time:  # More may have come meanwhile, and some may have been hidden.
                due = duties(deployment, seat, due.invitation)
            if due:
                await self._converse(epoch, due, glimpse)

    async def _converse(self, epoch: Epoch, due: Duties, glimpse: Glimpse) -> None:
        deployment, db, seat, faculties = self._deployment, self._db, self.seat, self._faculties
        model, invitation = deployment.model_for(seat.chat), due.invitation
        with db.transaction():
            number = turns.begin(db, seat, deployment.clock(), due.cause, due.payer)
            epoch = faculties.epochs.ready(epoch, model, set(due.messages))
            tokens = faculties.epochs.room(epoch, model).batch
            taken = catch_up(deployment, faculties.senses, epoch, due, glimpse, number, tokens)
            about = [invitation.message] if invitation else [d.message for d in taken if d.message is not None]
            verdicts.link(db, seat.chat, about, seat.bot, number)
        try:
            ending = await self._turn(epoch, model, taken, number, invitation).run(must_answer=bool(taken))
        except CapReached as cap:
            self._end(number, due.cause, Ending.CAPPED)
            self.recovery.from_cap(cap, model, taken)
        except ModelError as error:
            self._end(number, due.cause, Ending.FAILED)
            await self.recovery.from_error(error, epoch, model, taken)
        except Exception:
            self._end(number, due.cause, Ending.FAILED)
            raise
        else:
            debts.settle(db, number)
            self._end(number, due.cause, ending)
            self.recovery.start_over()
            faculties.epochs.keep_at_hand(epoch)
            if ending is not Ending.NOT_POSTED and faculties.epochs.awaits_summary(epoch, model):
                faculties.summariser.start(seat)

    async def _finish_interrupted(self, epoch: Epoch, due: Duties) -> None:
        self.invitation = self.invitation or due.invitation
        cut_short = [debt for debt in due.debts if debt.turn is not None and debt.epoch == epoch.number]
        model, number = self._deployment.model_for(self.seat.chat), cut_short[-1].turn if cut_short else None
        await self._turn(epoch, model, cut_short, number, None).finish_interrupted(still_owed=bool(cut_short))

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

    @contextmanager
    def _typing(self) -> Iterator[None]:
        async def show() -> None:
            await asyncio.sleep(TYPING_DELAY)  # The model's request goes first.
            while True:
                await self._deployment.bots[self.seat.bot].messenger.show_typing(self.seat.place)
                await asyncio.sleep(TYPING_INTERVAL)

        showing = self._deployment.background.spawn(show())
        try:
            yield
        finally:
            showing.cancel()
