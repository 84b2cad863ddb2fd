"""A conversation while it is awake: it takes turns until nothing is owed."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

from tuppence.archive import ledger, pending, turns, verdicts
from tuppence.archive.conversations import Epoch, EpochEnded
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.pending import PendingReply
from tuppence.archive.turns import TurnCause, TurnEnding
from tuppence.bot.agent.batch import catch_up
from tuppence.bot.agent.duties import DueWork, Invitation, duties, recheck_mute
from tuppence.bot.agent.epochs import Epochs
from tuppence.bot.agent.recovery import Recovery
from tuppence.bot.agent.summariser import Summariser
from tuppence.bot.agent.turn import Turn, open_calls
from tuppence.bot.media.service import MediaService, TurnMedia
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.bot.tools.context import ToolContext
from tuppence.core.chat import ConversationId
from tuppence.models.types import ChatModel, ModelError
from tuppence.services.caps import CapReached
from tuppence.services.deployment import Deployment

log = logging.getLogger(__name__)

TYPING_DELAY, TYPING_INTERVAL = 0.1, 4.5


@dataclass(frozen=True)
class Faculties:
    catalog: ToolCatalog
    senses: MediaService
    epochs: Epochs
    summariser: Summariser


class Conversation:
    def __init__(
        self, deployment: Deployment, faculties: Faculties, conversation: ConversationId
    ) -> None:
        self._deployment, self._db, self._faculties, self.conversation = (
            deployment,
            deployment.db,
            faculties,
            conversation,
        )
        self.invitation: Invitation | None = None
        self.woken, self.held_until = asyncio.Event(), 0.0
        self.recovery = Recovery(deployment, conversation)

    def has_work(self) -> bool:
        return self.conversation.chat in self._deployment.served and bool(
            self.invitation or pending.owed(self._db, self.conversation)
        )

    async def take_turn(self) -> None:
        """Every pass answers, gives up or changes something. Raises `ModelError` for an outage, to be waited out."""
        deployment, conversation, faculties = self._deployment, self.conversation, self._faculties
        invitation, self.invitation = self.invitation, None
        await recheck_mute(deployment, conversation)
        await faculties.catalog.ready()
        await faculties.senses.ready(conversation)
        if not (due := duties(deployment, conversation, invitation)):
            return
        epoch = faculties.epochs.load(conversation)
        typing = (
            self._typing() if due.messages else nullcontext()
        )  # Unasked, it may well say nothing.
        with typing, suppress(EpochEnded):  # What is still owed gets its turn in the new epoch.
            if open_calls(epoch.steps):
                await self._finish_interrupted(epoch, due)
                return
            charge, images = (
                Charge(CallPurpose.VISION, conversation, due.payer),
                not self.recovery.was_refused,
            )
            glimpse = await faculties.senses.attend(
                conversation, due.messages.values(), epoch.cursor, charge, images
            )
            if glimpse.took_time:  # More may have come meanwhile, and some may have been hidden.
                due = duties(deployment, conversation, due.invitation)
            if due:
                await self._converse(epoch, due, glimpse)

    async def _converse(self, epoch: Epoch, due: DueWork, glimpse: TurnMedia) -> None:
        deployment, db, conversation, faculties = (
            self._deployment,
            self._db,
            self.conversation,
            self._faculties,
        )
        model, invitation = deployment.model_for(conversation.chat), due.invitation
        with db.transaction():
            number = turns.begin(db, conversation, deployment.clock(), due.cause, due.payer)
            epoch = faculties.epochs.ready(epoch, model, set(due.messages))
            tokens = faculties.epochs.room(epoch, model).batch
            taken = catch_up(deployment, faculties.senses, epoch, due, glimpse, number, tokens)
            about = (
                [invitation.message]
                if invitation
                else [d.message for d in taken if d.message is not None]
            )
            verdicts.link(db, conversation.chat, about, conversation.bot, number)
        try:
            ending = await self._turn(epoch, model, taken, number, invitation).run(
                must_answer=bool(taken)
            )
        except CapReached as cap:
            self._end(number, due.cause, TurnEnding.CAPPED)
            self.recovery.from_cap(cap, model, taken)
        except ModelError as error:
            self._end(number, due.cause, TurnEnding.FAILED)
            await self.recovery.from_error(error, epoch, model, taken)
        except Exception:
            self._end(number, due.cause, TurnEnding.FAILED)
            raise
        else:
            pending.settle(db, number)
            self._end(number, due.cause, ending)
            self.recovery.start_over()
            faculties.epochs.keep_at_hand(epoch)
            if ending is not TurnEnding.NOT_POSTED and faculties.epochs.awaits_summary(
                epoch, model
            ):
                faculties.summariser.start(conversation)

    async def _finish_interrupted(self, epoch: Epoch, due: DueWork) -> None:
        self.invitation = self.invitation or due.invitation
        cut_short = [
            debt for debt in due.debts if debt.turn is not None and debt.epoch == epoch.number
        ]
        model, number = (
            self._deployment.model_for(self.conversation.chat),
            cut_short[-1].turn if cut_short else None,
        )
        await self._turn(epoch, model, cut_short, number, None).finish_interrupted(
            still_owed=bool(cut_short)
        )

    def _turn(
        self,
        epoch: Epoch,
        model: ChatModel,
        owed: list[PendingReply],
        number: int | None,
        invitation: Invitation | None,
    ) -> Turn:
        purpose = CallPurpose.UNPROMPTED if invitation else CallPurpose.REPLY
        offered = {spec.name for spec in epoch.head.tools} if epoch.head else set()
        asked = [debt.message for debt in owed if debt.message is not None]
        context = ToolContext(
            self._deployment,
            self.conversation,
            epoch.line_index,
            {
                name: tool
                for name, tool in self._faculties.catalog.tools(self.conversation.chat).items()
                if name in offered
            },
            Charge(purpose, self.conversation, owed[-1].member if owed else None, number),
            asked=invitation.message if invitation else max(asked, default=None),
            unprompted_until=invitation.until if invitation else None,
        )
        return Turn(context, epoch, model, self._faculties.epochs.room(epoch, model))

    def _end(self, turn: int, cause: TurnCause, ending: TurnEnding) -> None:
        turns.end(self._db, turn, ending)
        dollars = ledger.spent_in_turn(self._db, turn)
        log.info(
            "chat %s: turn %s, %s, %s, $%.6f", self.conversation.chat, turn, cause, ending, dollars
        )

    @contextmanager
    def _typing(self) -> Iterator[None]:
        async def show() -> None:
            await asyncio.sleep(TYPING_DELAY)  # The model's request goes first.
            while True:
                await self._deployment.bots[self.conversation.bot].messenger.show_typing(
                    self.conversation.place
                )
                await asyncio.sleep(TYPING_INTERVAL)

        showing = self._deployment.background.spawn(show())
        try:
            yield
        finally:
            showing.cancel()
