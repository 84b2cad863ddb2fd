"""Takes one turn in a conversation, from finding out what is due to recording how it ended."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace

from tuppence.archive import ledger, posts, turns, verdicts
from tuppence.archive.conversations import Epoch, EpochEnded
from tuppence.archive.database import Database
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.turns import TurnCause, TurnEnding
from tuppence.bot.agent.batch import Batches
from tuppence.bot.agent.epochs import Epochs
from tuppence.bot.agent.loop import AgentLoop, LoopLimits
from tuppence.bot.agent.recovery import Recovery
from tuppence.bot.agent.speaker import Speaker, shares_of
from tuppence.bot.agent.strikes import EndedTurn, Strikes
from tuppence.bot.agent.transcript import EpochTranscript, open_calls
from tuppence.bot.agent.turn import Turn
from tuppence.bot.agent.warming import CacheWarmer
from tuppence.bot.media.service import MediaService, TurnMedia
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.bot.tools.context import ToolContext
from tuppence.bot.tools.tool import answer_call
from tuppence.config.files import Config
from tuppence.core.chat import Clock, ConversationId
from tuppence.models.types import Answer, ModelError, Result
from tuppence.services.bots import Bots
from tuppence.services.caps import CapReached
from tuppence.services.inbox import DueWork, Inbox, Invitation, PendingReply
from tuppence.services.models import Models

log = logging.getLogger(__name__)

TYPING_DELAY = 0.1  # The model's request goes first.
TYPING_INTERVAL = 4.5
INTERRUPTED = "error: interrupted by a restart; it may or may not have happened"


@dataclass(frozen=True)
class TurnTaker:
    config: Config
    db: Database
    bots: Bots
    inbox: Inbox
    models: Models
    catalog: ToolCatalog
    media: MediaService
    epochs: Epochs
    batches: Batches
    recovery: Recovery
    warmer: CacheWarmer
    clock: Clock

    async def take_turn(
        self, conversation: ConversationId, invitation: Invitation | None, strikes: Strikes
    ) -> None:
        """Answers, gives up or changes something. Raises `ModelError` for an outage to wait out."""
        await self.bots.recheck_mute(conversation)
        await self.bots.refresh_ranks(conversation)
        await self.catalog.ready()
        await self.media.ready(conversation)
        if not (due := self.inbox.due(conversation, invitation)):
            await asyncio.sleep(0)  # There may be thousands more to give up.
            return
        epoch = self.epochs.load(conversation)
        # Unasked, it may well say nothing, so it does not show that it is typing.
        typing = self._typing(conversation) if due.questions else nullcontext()
        with typing, suppress(EpochEnded):  # What is still owed gets its turn in the new epoch.
            if open_calls(epoch.steps):
                await self._close_interrupted_calls(epoch, due)
                return
            waited = not strikes.any and await self.epochs.summarise_what_leaves(epoch)
            charge = Charge(CallPurpose.VISION, conversation, shares_of(due.replies, due.questions))
            media = await self.media.attend(
                conversation, due.questions.values(), epoch.cursor, charge, images=not strikes.any
            )
            if waited or media.took_time:  # More may have come, and some may have been hidden.
                due = self.inbox.due(conversation, due.invitation)
            if due and strikes.takes_one_question:
                due = due.first_only()
            if due:
                await self._converse(epoch, due, media, strikes)

    async def _converse(
        self, epoch: Epoch, due: DueWork, media: TurnMedia, strikes: Strikes
    ) -> None:
        conversation = epoch.conversation
        model = self.models.talker(conversation.chat, conversation.bot)
        with self.db.transaction():
            asker = due.replies[0].member if due.replies else None
            number = turns.begin(self.db, conversation, self.clock(), due.cause, asker)
            epoch = self.epochs.ready(epoch, model)
            model = self.epochs.with_its_lifetime(epoch, model)
            tokens = self.epochs.limits(epoch, model)
            taken = self.batches.append(epoch, model, due, media, number, tokens.batch)
            if invitation := due.invitation:
                bot, chat, _ = conversation
                verdicts.link(self.db, chat, [invitation.message], bot, number)
        speaker = self._speaker(conversation, number, taken, due)
        turn = Turn(self._tool_context(epoch, speaker), speaker)
        transcript = EpochTranscript(
            self.db, epoch, number, model.cache_ttl, self.clock, speaker.is_still_asked
        )
        settings = self.config.settings.turn
        limits = LoopLimits(settings.calls, "turn.calls", settings.output_tokens, tokens)
        try:
            await AgentLoop(self.models, self.config.secrets, model, transcript, turn, limits).run()
        except CapReached as cap:
            turns.note_cap(self.db, number, cap.name, cap.dollars)
            self._end(conversation, number, due.cause, TurnEnding.CAPPED)
            waiting = speaker.awaiting()
            is_getting_on = cap.kind == "turn" and len(waiting) < len(taken)
            if not is_getting_on:  # Else the next turn takes the rest.
                self.recovery.from_cap(cap, EndedTurn(epoch, model, waiting, strikes))
        except ModelError as error:
            self._end(conversation, number, due.cause, TurnEnding.FAILED)
            failed = EndedTurn(epoch, model, speaker.awaiting(), strikes)
            await self.recovery.from_error(error, failed)
        except Exception:
            self._end(conversation, number, due.cause, TurnEnding.FAILED)
            raise
        else:
            self.recovery.after_whole_turn(EndedTurn(epoch, model, turn.unanswerable, strikes))
            self._end(conversation, number, due.cause, _ending(turn, speaker))
            self.epochs.put_back(epoch, model, may_summarise=not speaker.was_refused)
            self.warmer.after_use(epoch, model)

    async def _close_interrupted_calls(self, epoch: Epoch, due: DueWork) -> None:
        """Gives a result to each call that a crash left open. Only `send` is safe to run again."""
        conversation = epoch.conversation
        if due.invitation:
            self.inbox.invite(conversation, due.invitation.message)
        shown = [reply for reply in due.replies if reply.epoch == epoch.number]
        number = max((reply.turn or 0 for reply in shown), default=None)
        speaker = self._speaker(conversation, number, shown, replace(due, invitation=None))
        transcript = EpochTranscript(self.db, epoch, number, 0, self.clock)
        context = self._tool_context(epoch, speaker)
        response = next(step for step in reversed(epoch.steps) if isinstance(step, Answer))
        only_sends = all(call.name == "send" for call in response.calls)
        calls = open_calls(epoch.steps)
        for position, call in enumerate(calls, 1):
            key = transcript.call_key(len(epoch.steps))
            is_due = only_sends and speaker.awaiting()
            text = INTERRUPTED
            if call.name == "send" and (is_due or posts.exists(self.db, key)):
                again = replace(
                    context, key=key, is_closing=True, posts_after=len(calls) - position
                )
                text = (await answer_call(again, call)).text
            transcript.append(Result(call.id, call.name, text))

    def _speaker(
        self,
        conversation: ConversationId,
        turn: int | None,
        taken: Sequence[PendingReply],
        due: DueWork,
    ) -> Speaker:
        messenger = self.bots[conversation.bot].messenger
        work = replace(due, replies=taken)
        return Speaker(self.db, self.inbox, messenger, conversation, turn, work, self.clock)

    def _tool_context(self, epoch: Epoch, speaker: Speaker) -> ToolContext:
        offered = {spec.name for spec in epoch.head.tools} if epoch.head else set()
        tools = self.catalog.tools(epoch.conversation.chat)
        usable = {name: tool for name, tool in tools.items() if name in offered}
        return self.catalog.context(speaker.charge(), epoch.line_index, usable, speaker)

    def _end(
        self, conversation: ConversationId, turn: int, cause: TurnCause, ending: TurnEnding
    ) -> None:
        turns.end(self.db, turn, ending)
        dollars = ledger.spent_in_turn(self.db, turn)
        log.info("chat %s: turn %s, %s, %s, $%.6f", conversation.chat, turn, cause, ending, dollars)

    @contextmanager
    def _typing(self, conversation: ConversationId) -> Iterator[None]:
        async def show() -> None:
            await asyncio.sleep(TYPING_DELAY)
            while True:
                await self.bots[conversation.bot].messenger.show_typing(conversation.place)
                await asyncio.sleep(TYPING_INTERVAL)

        showing = asyncio.create_task(show())
        try:
            yield
        finally:
            showing.cancel()


def _ending(turn: Turn, speaker: Speaker) -> TurnEnding:
    if speaker.has_posted:
        return TurnEnding.ANSWERED
    if speaker.was_refused:
        return TurnEnding.NOT_POSTED
    return TurnEnding.FAILED if turn.unanswerable else TurnEnding.SILENT
