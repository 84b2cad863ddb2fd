"""What the agent loop sends to the model and adds to."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from tuppence.archive import ledger
from tuppence.archive.talk import messages
from tuppence.archive.work import conversations, endings
from tuppence.archive.work.conversations import Ending, EpochEnded, FixedPrefix
from tuppence.bot.agent.speaker import Speaker
from tuppence.bot.tools.context import Tool
from tuppence.context.tokens import estimate
from tuppence.context.window import ContextMeter
from tuppence.models.types import Answer, Prompt, Result, Step, ToolCall, Usage
from tuppence.services.models import Paid


@dataclass
class Transcript:
    """The steps of a task or a trial, which are kept in memory, and what its calls have cost."""

    prefix: FixedPrefix
    steps: list[Step]
    meter: ContextMeter
    cache_key: str
    check_current: Callable[[], None]  # raises if its text may no longer be sent
    epoch_number: int | None = None
    dollars: float = 0
    output: int = 0  # the tokens that the model has written

    @classmethod
    def opened(
        cls, system: str, tools: Iterable[Tool], opening: str, key: str, check: Callable[[], None]
    ) -> Self:
        prefix = FixedPrefix("", system, tuple(tool.spec for tool in tools))
        meter = ContextMeter().restarted(tokens_of(prefix), estimate(opening))
        return cls(prefix, [Prompt(opening)], meter, key, check)

    def append(self, step: Step) -> None:
        self.steps.append(step)

    def append_answer(self, answer: Answer, paid: Paid[Answer], usage: Usage) -> None:
        """Appends a response, and notes the size of the request that led to it."""
        self.dollars += paid.dollars
        self.check_current()
        self.meter.record(usage, self.steps, 0, 0, 0)
        self.append(answer)

    def call_key(self, position: int) -> str:
        """A name for the tool call whose result stands at this position."""
        return f"{self.cache_key}.{position}"


class EpochTranscript(Transcript):
    """An epoch as one turn's transcript. Each step is stored as it is added."""

    def __init__(self, speaker: Speaker, cache_ttl: float = 0) -> None:
        self._db = speaker.db
        self._epoch = epoch = speaker.epoch
        self._speaker = speaker
        self._cache_ttl = cache_ttl
        self._shown = set(epoch.line_index.shown_after(0))
        check = partial(conversations.check_current, self._db, epoch)
        super().__init__(
            epoch.prefix, epoch.steps, epoch.meter, epoch.cache_key, check, epoch.number
        )

    def append(self, step: Step) -> None:
        if isinstance(step, Result):
            self._check_what_was_found()
        try:
            conversations.append(self._db, self._epoch, self._speaker.turn, [step])
        except EpochEnded:
            # An answer that is written goes out, or any member could discard it by hiding a line.
            # Nothing of the epoch is stored or sent to the model again.
            if not (_only_posts(step) and self._speaker.is_still_asked()):
                raise
            self.steps.append(step)

    def append_answer(self, answer: Answer, paid: Paid[Answer], usage: Usage) -> None:
        with self._db.transaction():
            self._explain_miss(paid, usage)
            lines = len(self._epoch.line_index.lines)
            self.meter.record(usage, self.steps, lines, self._speaker.clock(), self._cache_ttl)
            self.meter.is_guess = paid.usage is None
            if not _only_posts(answer):
                self.meter.lookup_turn = self.meter.turns
            self.append(answer)

    def call_key(self, position: int) -> str:
        """It is the same after a restart."""
        return f"call {self._epoch.row_id}.{self.epoch_number}.{position}"

    def _explain_miss(self, paid: Paid[Answer], usage: Usage) -> None:
        """Notes why a call missed the cache, and what it cost to read old tokens again."""
        meter = self.meter
        if not meter.steps:
            cause = self._epoch.reason
            opening = usage.prompt * meter.start // meter.size(self.steps)
            old = 0 if self.epoch_number == 1 else opening
        elif usage.cached is not None and meter.missed(usage):
            is_late = meter.is_late(self._speaker.clock(), self._cache_ttl)
            cause, old = Ending.QUIET if is_late else Ending.PROVIDER, meter.prompt
        else:
            return
        extra = None if usage.cached is None else paid.price.of_miss(usage, old)
        ledger.explain_miss(self._db, paid.call, cause, extra)

    def _check_what_was_found(self) -> None:
        """Ends the epoch if a message was hidden after a tool found it, before it was stored."""
        found = set(self._epoch.line_index.shown_after(0)) - self._shown
        self._shown |= found
        conversation = self._epoch.conversation
        if found and not messages.all_visible(self._db, conversation.chat, found):
            self.check_current()
            endings.end_epoch(self._db, conversation, Ending.REMOVED)
            raise EpochEnded


def tokens_of(prefix: FixedPrefix) -> int:
    """An estimate of the tokens of the system prompt and the tools."""
    return estimate(prefix.system + repr(prefix.tools))


def _only_posts(step: Step) -> bool:
    if isinstance(step, Answer):
        return all(call.name == "send" for call in step.calls)
    return isinstance(step, Result) and step.name == "send"


def open_calls(steps: Sequence[Step]) -> Sequence[ToolCall]:
    """The calls of the last response that have no result yet."""
    for results, step in enumerate(reversed(steps)):
        if not isinstance(step, Result):
            return step.calls[results:] if isinstance(step, Answer) else ()
    return ()
