"""What the agent loop sends to the model and adds to."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from tuppence.archive import conversations, endings, ledger, messages
from tuppence.archive.conversations import Ending, Epoch, EpochEnded, FixedPrefix
from tuppence.archive.database import Database
from tuppence.bot.tools.context import Tool
from tuppence.context.tokens import estimate
from tuppence.context.window import ContextMeter
from tuppence.core.chat import Clock
from tuppence.models.types import Answer, Prompt, Result, Step, ToolCall, Usage
from tuppence.services.models import Paid


class Transcript(Protocol):
    """A turn's is its epoch, in the archive. A task's is kept in memory."""

    prefix: FixedPrefix
    steps: list[Step]
    meter: ContextMeter
    cache_key: str
    epoch_number: int | None

    def append(self, step: Step) -> None: ...

    def append_answer(self, answer: Answer, paid: Paid[Answer]) -> None:
        """Appends a response, and notes the size of the request that led to it."""

    def call_key(self, position: int) -> str:
        """A name for the tool call whose result stands at this position, valid across restarts."""

    def check_current(self) -> None:
        """Raises if some of its text has been hidden or erased, so that it must not be sent."""


class EpochTranscript:
    """An epoch as one turn's transcript. Each step is stored as it is added."""

    def __init__(
        self,
        db: Database,
        epoch: Epoch,
        turn: int | None,
        cache_ttl: float,
        clock: Clock,
        is_still_asked: Callable[[], bool] = lambda: False,
    ) -> None:
        assert epoch.head
        self._db = db
        self._epoch = epoch
        self._turn = turn
        self._cache_ttl = cache_ttl
        self._clock = clock
        self._is_still_asked = is_still_asked
        self._shown = self._count_shown()
        self.prefix = epoch.head
        self.steps = epoch.steps
        self.meter = epoch.meter
        self.cache_key = epoch.cache_key
        self.epoch_number: int | None = epoch.number

    def append(self, step: Step) -> None:
        if isinstance(step, Result):
            self._check_what_was_found()
        try:
            conversations.append(self._db, self._epoch, self._turn, [step])
        except EpochEnded:
            # An answer that is written goes out, or any member could discard it by hiding a line.
            # Nothing of the epoch is stored or sent to the model again.
            if not (_only_posts(step) and self._is_still_asked()):
                raise
            self.steps.append(step)

    def append_answer(self, answer: Answer, paid: Paid[Answer]) -> None:
        usage = paid.usage or Usage(fresh=self.meter.size(self.steps))
        with self._db.transaction():
            if cause := self._cause_of_miss(usage):
                extra = paid.price.of_miss(usage, self._read_before(usage))
                is_known = usage.cached is not None
                ledger.explain_miss(self._db, paid.call, cause, extra if is_known else None)
            lines = len(self._epoch.line_index.lines)
            self.meter.record(usage, self.steps, lines, self._clock(), self._cache_ttl)
            self.meter.is_guess = paid.usage is None
            if any(call.name != "send" for call in answer.calls):
                self.meter.lookup_turn = self.meter.turns
            self.append(answer)

    def call_key(self, position: int) -> str:
        return f"call {self._epoch.row_id}.{self._epoch.number}.{position}"

    def check_current(self) -> None:
        conversations.check_current(self._db, self._epoch)

    def _cause_of_miss(self, usage: Usage) -> str | None:
        if not self.meter.steps:
            return self._epoch.reason
        if usage.cached is None or not self.meter.missed(usage):
            return None
        return (
            Ending.QUIET if self.meter.is_late(self._clock(), self._cache_ttl) else Ending.PROVIDER
        )

    def _read_before(self, usage: Usage) -> int:
        """The tokens of this request that are not new: the last request, or an epoch's opening."""
        if self.meter.steps:
            return self.meter.prompt
        if self._epoch.number == 1:
            return 0
        return usage.prompt * self.meter.start // self.meter.size(self.steps)

    def _check_what_was_found(self) -> None:
        """Ends the epoch if a message was hidden after a tool found it, before it was stored."""
        index = self._epoch.line_index
        lines, unnumbered = self._shown
        found = {*index.lines[lines:], *index.unnumbered[unnumbered:]}
        self._shown = self._count_shown()
        conversation = self._epoch.conversation
        if found and not messages.all_visible(self._db, conversation.chat, found):
            self.check_current()
            endings.end_epoch(self._db, conversation, Ending.REMOVED)
            raise EpochEnded

    def _count_shown(self) -> tuple[int, int]:
        index = self._epoch.line_index
        return len(index.lines), len(index.unnumbered)


class MemoryTranscript:
    """The transcript of a task or a trial. It is not stored, and it adds up what its calls cost."""

    def __init__(
        self,
        system: str,
        tools: Iterable[Tool],
        opening: str,
        cache_key: str,
        check: Callable[[], None],
    ) -> None:
        """`check` raises once the work must not go on."""
        self._check = check
        self.prefix = FixedPrefix("", system, tuple(tool.spec for tool in tools))
        self.steps: list[Step] = [Prompt(opening)]
        self.meter = ContextMeter().restarted(tokens_of(self.prefix), estimate(opening))
        self.cache_key = cache_key
        self.epoch_number: int | None = None
        self.dollars = 0.0
        self.output = 0  # tokens

    def append(self, step: Step) -> None:
        self.steps.append(step)

    def append_answer(self, answer: Answer, paid: Paid[Answer]) -> None:
        self.dollars += paid.dollars
        self.output += paid.usage.output if paid.usage else 0
        self._check()
        self.meter.record(paid.usage or Usage(self.meter.size(self.steps)), self.steps, 0, 0, 0)
        self.steps.append(answer)

    def call_key(self, position: int) -> str:
        return f"{self.cache_key}.{position}"

    def check_current(self) -> None:
        self._check()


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
