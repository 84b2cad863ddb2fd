"""What a tool is handed: where it runs, for whom, and on whose account."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tuppence.archive import chats, messages
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import LineWriter, Reader, find_by_words
from tuppence.core.chat import ConversationId, Media, Message
from tuppence.core.errors import ToolFailure
from tuppence.models.types import ToolSpec
from tuppence.services.deployment import Deployment

SCRIPT_IDS = 10**10
"""Added to the message ids that a script gets, so that they can stand for line numbers and are never taken for one."""


class ToolError(ToolFailure):
    """The call itself is at fault, or its tool cannot do it."""


@dataclass(frozen=True)
class Output:
    text: str  # what the model reads
    data: Any = (
        None  # what a script gets instead: plain lists, dicts, strings and numbers. None: the text
    )
    ends_turn: bool = False  # a post that went out, or one that no other try would get out
    refused: bool = False  # a post that did not go out


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[
        ["ToolContext", Mapping[str, Any]], Awaitable[Output]
    ]  # It validates its own arguments.


@dataclass(frozen=True)
class ToolContext:
    deployment: Deployment
    conversation: ConversationId
    line_index: LineIndex  # Showing a message through `writer`, or `page.number`, is what lets the model refer to it.
    tools: Mapping[str, Tool]
    charge: Charge
    asked: int | None = None  # the message that the turn answers
    unprompted_until: float | None = (
        None  # for an unprompted turn: when its reply would come too late
    )
    key: str = ""  # names this call, across restarts
    closing: bool = False  # whether a `send` here is the turn's answer, and not a "one moment"
    in_script: bool = False  # `Output.data` is wanted, and may be fuller than the text

    @property
    def reader(self) -> Reader:
        return self.deployment.reader(self.conversation)

    @property
    def slot(self) -> int:
        """A number for the chat that stays the same when its id changes."""
        return chats.state(
            self.deployment.db, self.deployment.served.current_id(self.conversation.chat)
        ).slot

    def writer(self) -> LineWriter:
        return LineWriter(self.line_index, self.reader)

    def charged_as(self, purpose: CallPurpose) -> Charge:
        return self.charge._replace(purpose=purpose)

    def message(self, line: int) -> Message:
        """The message that the model was shown under a line number, or a script under an id."""
        shown = (
            line - SCRIPT_IDS
            if line - SCRIPT_IDS in self.line_index.unnumbered
            else self.line_index.message_at(line)
        )
        if shown is None or not (
            found := messages.get(self.deployment.db, self.conversation.chat, [shown])
        ):
            raise ToolError(f"there is no line {line}")
        return found[shown]

    async def message_named(self, name: str) -> Message:
        """By its line number or, since the oldest lines have none, by some of its words, with or without `Ana:`."""
        if name.strip("#> ").isdecimal():
            return self.message(int(name.strip("#> ")))
        shown = messages.get(
            self.deployment.db, self.conversation.chat, self.line_index.shown_after(0)
        )
        if not (
            found := await asyncio.to_thread(
                find_by_words, name, list(shown.values()), self.line_index, self.reader
            )
        ):
            raise ToolError("no line has those words")
        return found

    def attachment(self, line: int) -> Media:
        if not (media := self.message(line).media):
            raise ToolError(f"line {line} has no attachment")
        return media
