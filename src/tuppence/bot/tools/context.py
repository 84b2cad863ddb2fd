"""What a tool is, what it is handed, and what it gives back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Any

from tuppence.archive.chat_archive import ChatArchive
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.bot.agent.speaker import Speaker
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import LineWriter
from tuppence.context.names import Reader
from tuppence.core.chat import Clock, ConversationId, Media, Message
from tuppence.core.errors import ToolFailure
from tuppence.models.types import ToolSpec
from tuppence.services.inbox import PendingReply

SCRIPT_IDS = 10**10
"""Added to the message ids that a script gets, so that none is ever taken for a line number."""


class Effect(Enum):
    """What a call's outcome means for the turn."""

    INFORMS = auto()  # the model has to read the result
    DONE = auto()  # it did what was asked, and there is nothing to read
    FAILED = auto()  # another try may work
    BLOCKED = auto()  # nothing can be posted in this turn


@dataclass(frozen=True)
class Output:
    text: str  # what the model reads
    data: Any = None  # what a script gets instead: lists, dicts, strings, numbers. None: the text
    effect: Effect = Effect.INFORMS


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[["ToolContext", Mapping[str, Any]], Awaitable[Output]]
    posts: bool = False  # it speaks in the chat, and so can end a turn
    acts: bool = False  # it starts something for the asker, which a post may then confirm
    returns_outside_text: bool = False  # from beyond the chat, and not to be trusted
    in_scripts: bool = True
    needs_epoch: bool = False  # only the end of an epoch takes back what it has shown
    script_result: str = ""  # the shape of what a script gets, if that is not plain text

    @property
    def in_tasks(self) -> bool:
        """Whether a task may use it. A task has no asker, and must be safe to run again."""
        return not (self.posts or self.acts or self.needs_epoch)


@dataclass(frozen=True)
class ToolContext:
    """All that a tool may touch. Everything in it is bound to one chat."""

    conversation: ConversationId
    archive: ChatArchive
    reader: Reader
    line_index: LineIndex  # Giving a message a number here is what lets the model refer to it.
    tools: Mapping[str, Tool]
    charge: Charge
    clock: Clock
    redact: Callable[[str], str]
    turn_speaker: Speaker | None = None  # A task has none.
    key: str = ""  # names this call, across restarts
    is_closing: bool = False  # whether a post here is an answer, and not a "one moment"
    posts_after: int = 0  # further posting calls in the same response
    is_cut_off: bool = False  # the model ran out of tokens while writing this call
    in_script: bool = False  # `Output.data` is wanted, and may be fuller than the text
    follows_outside_text: bool = False  # the calling script has been handed some

    @property
    def speaker(self) -> Speaker:
        if self.turn_speaker is None:
            raise ToolFailure("a task cannot do that")
        return self.turn_speaker

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(self.clock(), self.reader.zone)

    @property
    def askers(self) -> list[PendingReply]:
        """The questions of this turn, oldest first."""
        if not (found := self.speaker.askers):
            raise ToolFailure("only a member who addresses you can ask for that")
        return found

    def asker_of(self, words: str) -> tuple[PendingReply, str]:
        """The question that a call serves, and the call's words. A turn may serve many members.

        Only when there is a doubt must the words begin with a line number, which is taken off them.
        An argument for it would be paid for in every request.
        """
        by_line = {str(self.line_index.number(each.question or 0)): each for each in self.askers}
        line, _, rest = words.partition(": ")
        if line in by_line:
            return by_line[line], rest
        if len({asker.member for asker in self.askers}) > 1:
            forms = " or ".join(f'"{number}: "' for number in by_line)
            raise ToolFailure(f"not done: whose is it? Start the words with their line: {forms}")
        return self.askers[-1], words

    def writer(self) -> LineWriter:
        return LineWriter(self.line_index, self.reader)

    def charged_as(self, purpose: CallPurpose) -> Charge:
        return self.charge._replace(purpose=purpose)

    def message(self, line: int) -> Message:
        """The message that the model was shown under a line number, or a script under an id."""
        shown = self.line_index.message_at(line)
        if line - SCRIPT_IDS in self.line_index.unnumbered:
            shown = line - SCRIPT_IDS
        if shown is None or not (found := self.archive.get([shown])):
            raise ToolFailure(f"there is no line {line}")
        return found[shown]

    def attachment(self, line: int) -> Media:
        message = self.message(line)
        if message.id < self.archive.earliest:
            raise ToolFailure(f"line {line} is from before an asker joined, and hidden from them")
        if not message.media:
            raise ToolFailure(f"line {line} has no attachment")
        return message.media
