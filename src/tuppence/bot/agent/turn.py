"""A turn's goal: everyone whom it took up is answered, with as few model calls as possible."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tuppence.archive.work.turns import TurnEnding
from tuppence.bot.agent.loop import Exchange, FollowUp
from tuppence.bot.agent.speaker import Speaker
from tuppence.bot.tools.context import Effect, Output
from tuppence.context import prompts
from tuppence.context.slips import is_closing_remark, is_silence
from tuppence.services.inbox import PendingReply


@dataclass
class Turn:
    speaker: Speaker
    unanswerable: Sequence[PendingReply] = ()  # what the model would not or could not answer
    _failures: list[Sequence[Output]] = field(default_factory=list)
    _left_at_nudge: int | None = None  # how many were waiting at the last nudge

    @property
    def ending(self) -> TurnEnding:
        if self.speaker.has_posted:
            return TurnEnding.ANSWERED
        if self.speaker.was_refused:
            return TurnEnding.NOT_POSTED
        return TurnEnding.FAILED if self.unanswerable else TurnEnding.SILENT

    def follow_up(self, exchange: Exchange) -> FollowUp | None:
        effects = {output.effect for output in exchange.outputs}
        if Effect.BLOCKED in effects:
            return None
        awaiting = self.speaker.awaiting()
        if exchange.answer.calls and not exchange.is_closing:  # It has results to read.
            return FollowUp(prompts.LAST_CALL if exchange.calls_left == 1 and awaiting else "")
        if Effect.FAILED in effects and (awaiting or Effect.DONE not in effects):
            # The model may read the error and try again, unless it has met the same one before.
            self._failures.append(exchange.outputs)
            is_stuck = self._failures.count(exchange.outputs) > 1
            return self._fail(awaiting) if is_stuck else FollowUp()
        if not exchange.answer.calls:
            self.speaker.inbox.settle(self._passed_over(exchange.answer.text, awaiting))
            awaiting = self.speaker.awaiting()
        return self._nudge(awaiting, exchange) if awaiting else None

    def _passed_over(self, text: str, awaiting: list[PendingReply]) -> list[PendingReply]:
        """Those that a response without any call means to leave as they are."""
        speaker = self.speaker
        if is_silence(text, speaker.asked) or (speaker.has_posted and is_closing_remark(text)):
            return awaiting
        if text:
            return []
        was_nudged = self._left_at_nudge is not None
        return [
            reply
            for reply in awaiting
            if speaker.was_only_named(reply) or (was_nudged and reply.id in speaker.spoken_to)
        ]

    def _nudge(self, awaiting: list[PendingReply], exchange: Exchange) -> FollowUp | None:
        """Asks once more, and again for as long as each time answers somebody."""
        if self._left_at_nudge is not None and len(awaiting) >= self._left_at_nudge:
            return self._fail(awaiting)
        if not exchange.calls_left:  # If it is getting on, the next turn takes the rest.
            return None if self.speaker.is_getting_on else self._fail(awaiting)
        self._left_at_nudge = len(awaiting)
        lines = self.speaker.epoch.line_index.numbers(reply.question for reply in awaiting)
        return FollowUp(prompts.nudge(lines, has_posted=self.speaker.has_posted), "send")

    def _fail(self, awaiting: list[PendingReply]) -> FollowUp | None:
        self.unanswerable = awaiting
        return None
