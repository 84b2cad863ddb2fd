"""Takes turns in each conversation that is awake. An idle one holds no memory."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from tuppence.archive import ledger
from tuppence.archive.database import Database, StorageError
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.work import posts, turns
from tuppence.archive.work.conversations import Epoch, EpochEnded
from tuppence.archive.work.turns import TurnEnding
from tuppence.bot.agent.batch import Batches
from tuppence.bot.agent.epochs import Epochs
from tuppence.bot.agent.loop import AgentLoop
from tuppence.bot.agent.recovery import EndedTurn, Ladder, Recovery
from tuppence.bot.agent.speaker import Speaker, shares_of
from tuppence.bot.agent.transcript import EpochTranscript, open_calls
from tuppence.bot.agent.turn import Turn
from tuppence.bot.agent.warming import CacheWarmer
from tuppence.bot.media.service import MediaService, TurnMedia
from tuppence.bot.setups import Setups
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.bot.tools.context import ToolContext
from tuppence.bot.tools.tool import answer_call
from tuppence.config.files import Config
from tuppence.core.background import Background, wait_for_event
from tuppence.core.chat import Clock, ConversationId
from tuppence.core.log import log
from tuppence.models.types import Answer, ChatModel, ModelError, Result
from tuppence.services.bots import Bots
from tuppence.services.caps import CapReached
from tuppence.services.inbox import DueWork, Inbox
from tuppence.services.models import Models
from tuppence.services.outbox import Outbox
from tuppence.services.privacy import forgetting

LONGEST_HOLD = 15  # seconds
TURNS_AT_ONCE = 200
TYPING_DELAY = 0.1  # The model's request goes first.
TYPING_INTERVAL = 4.5
INTERRUPTED = "error: interrupted by a restart; it may or may not have happened"


@dataclass(frozen=True)
class Agent:
    config: Config
    db: Database
    bots: Bots
    setups: Setups
    inbox: Inbox
    outbox: Outbox
    models: Models
    catalog: ToolCatalog
    media: MediaService
    epochs: Epochs
    batches: Batches
    recovery: Recovery
    warmer: CacheWarmer
    background: Background
    clock: Clock
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(TURNS_AT_ONCE))

    async def run(self) -> None:
        while True:
            self.background.spawn(self._serve(await self.inbox.newly_awake.get()))

    async def _serve(self, conversation: ConversationId) -> None:
        """Takes turns until nothing is owed."""
        state = self.inbox.awake[conversation]
        ladder = Ladder()
        now = asyncio.get_running_loop().time
        try:
            while self.inbox.has_work(conversation):
                try:
                    latest = now() + LONGEST_HOLD
                    while (wait := min(state.held_until, latest) - now()) > 0.001:
                        await asyncio.sleep(wait)
                    await self.outbox.drain(conversation)  # What a restart held up goes first.
                    async with self._slots:
                        await self._take_turn(conversation, ladder)
                except (ModelError, StorageError) as error:
                    log.warning("chat %s: the answer has to wait: %s", conversation.chat, error)
                    await _pause(
                        ladder.next_pause(getattr(error, "retry_after", None)), state.woken
                    )
                except Exception as fault:
                    log.exception("chat %s: a turn failed", conversation.chat)
                    with suppress(Exception):  # The same fault may be in its way.
                        self.recovery.from_fault(conversation, fault, ladder)
                    await _pause(ladder.next_pause(), state.woken)
        finally:
            self.inbox.rest(conversation)

    async def _take_turn(self, conversation: ConversationId, ladder: Ladder) -> None:
        """Answers, gives up or climbs a rung. Raises `ModelError` for an outage to wait out."""
        await self.bots.refresh(conversation)
        await self.setups.ready(self.bots[conversation.bot], conversation.place)
        await self.catalog.ready()
        await self.media.stickers.ready()
        if not (due := self.inbox.due(conversation)):
            await asyncio.sleep(0)  # There may be thousands more to give up.
            return
        # Unasked, it may well say nothing, so it does not show that it is typing.
        typing = self._typing(conversation) if due.questions else nullcontext()
        with typing, suppress(EpochEnded):  # What is still owed gets its turn in the new epoch.
            await self.recovery.check_provider(conversation, ladder)
            epoch = self.epochs.load(conversation)
            if open_calls(epoch.steps):
                await self._close_interrupted_calls(epoch, due)
                return
            charge = Charge(CallPurpose.VISION, conversation, shares_of(due.replies, due.questions))
            media = await self.media.attend(
                conversation, due.questions.values(), epoch.cursor, charge, images=not ladder.rung
            )
            if ladder.error or media.took_time:  # More may have come, or have been hidden.
                due = self.inbox.due(conversation)
            if due:
                due = due.first_only() if ladder.takes_one_question else due
                await self._converse(epoch, due, media, ladder)

    async def _converse(self, epoch: Epoch, due: DueWork, media: TurnMedia, ladder: Ladder) -> None:
        conversation = epoch.conversation
        passages = await self.batches.briefing.look_up(epoch, due)
        if passages and not forgetting.still_stand(self.db, list(due.questions.values())):
            return
        with self.db.transaction():
            asker = due.replies[0].member if due.replies else None
            number = turns.begin(self.db, conversation, self.clock(), due.cause, asker)
            epoch, model = self.epochs.ready(epoch, ladder.cut)
            tokens = self.epochs.limits(epoch, model).batch
            due = self.batches.append(epoch, model, due, media, passages, number, tokens)
        try:
            ending = await self._run_loop(epoch, model, number, due, ladder)
        except Exception:
            turns.end(self.db, number, TurnEnding.FAILED)
            raise
        finally:
            # A refused request leaves the invitation for the next rung.
            if due.invitation and (not ladder.error or turns.has_posted(self.db, number)):
                self.inbox.use_up(conversation, due.invitation)
        turns.end(self.db, number, ending)
        dollars = ledger.spent_in_turn(self.db, number)
        log.info(
            "chat %s: turn %s, %s, %s, $%.6f", conversation.chat, number, due.cause, ending, dollars
        )

    async def _run_loop(
        self, epoch: Epoch, model: ChatModel, number: int, due: DueWork, ladder: Ladder
    ) -> TurnEnding:
        ended = partial(EndedTurn, epoch, model, questions=due.questions, ladder=ladder)
        speaker, context = self._speaker(epoch, model, number, due)
        turn = Turn(speaker)
        transcript = EpochTranscript(speaker, model.cache_ttl)
        settings = self.config.settings.turn
        tokens = self.epochs.limits(epoch, model)
        loop = AgentLoop(self.models, model, transcript, context, turn.follow_up, tokens)
        try:
            try:
                await loop.run(settings.calls, settings.output_tokens)
            except ModelError as error:
                await self.recovery.from_error(error, ended(speaker.awaiting()))
                return TurnEnding.FAILED
        except CapReached as cap:  # The search for a refused text may meet one too.
            turns.note_cap(self.db, number, cap.name, cap.dollars)
            if cap.kind != "turn" or not speaker.is_getting_on:  # Else the next takes the rest.
                self.recovery.from_cap(cap, ended(speaker.awaiting()))
            return TurnEnding.CAPPED
        self.recovery.after_whole_turn(ended(turn.unanswerable))
        self.epochs.put_back(epoch, model, may_summarise=not speaker.was_refused)
        self.warmer.after_turn(epoch, model)
        return turn.ending

    async def _close_interrupted_calls(self, epoch: Epoch, due: DueWork) -> None:
        """Gives a result to each call that a crash left open. Only `send` is safe to run again."""
        shown = [reply for reply in due.replies if reply.epoch == epoch.number]
        number = max((reply.turn or 0 for reply in shown), default=None)
        model = self.models.talker(epoch.conversation.chat, epoch.conversation.bot)
        speaker, context = self._speaker(epoch, model, number, DueWork(shown, due.questions))
        transcript = EpochTranscript(speaker)
        response = next(step for step in reversed(epoch.steps) if isinstance(step, Answer))
        only_sends = all(call.name == "send" for call in response.calls)
        calls = open_calls(epoch.steps)
        for position, call in enumerate(calls, 1):
            key = transcript.call_key(len(epoch.steps))
            is_due = only_sends and speaker.awaiting()
            text = INTERRUPTED
            if call.name == "send" and (is_due or posts.exists(self.db, key)):
                later = len(calls) - position
                again = replace(context, key=key, is_closing=True, posts_after=later)
                text = (await answer_call(again, call)).text
            transcript.append(Result(call.id, call.name, text))

    def _speaker(
        self, epoch: Epoch, model: ChatModel, turn: int | None, work: DueWork
    ) -> tuple[Speaker, ToolContext]:
        """What the turn speaks through, and what its tools work with."""
        conversation = epoch.conversation
        messenger = self.bots[conversation.bot].messenger
        speaker = Speaker(self.db, self.inbox, messenger, epoch, turn, work, self.clock)
        tools = self.catalog.tools(conversation.chat)
        usable = {spec.name: tools[spec.name] for spec in epoch.prefix.tools if spec.name in tools}
        context = self.catalog.context(speaker.charge(), epoch.line_index, usable, speaker)
        return speaker, replace(context, reader=self.bots.reader(conversation, model))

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


async def _pause(seconds: float, woken: asyncio.Event) -> None:
    """Waits. A new question cuts the wait short, so that the end of an outage shows at once."""
    woken.clear()
    await asyncio.sleep(1)
    await wait_for_event(woken, seconds - 1)
