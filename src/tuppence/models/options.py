"""Finds out, by trying, which optional parts of a request a server takes.

When a request is refused, plainer ones are tried at once. That is free, since a refusal costs
nothing. If one of them is accepted, what it left out was the cause, whatever the refusal said.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from tuppence.models.types import FREE, Failure, ModelError

log = logging.getLogger(__name__)

Thinking = Literal["off", "low", "medium", "high"]  # what an owner may ask for
# None sends no switch, which leaves it to the server.
ThinkingLevel = Literal["off", "minimal", "low", "medium", "high"] | None

BAD_REQUEST = (400, 422)
SERVER_ERRORS = (500, 501)  # llama.cpp and many relays refuse a parameter with one of these.


class Option(StrEnum):
    THINKING = "the lowest thinking level"
    TOOL_CHOICE = "tool_choice"
    LOGPROBS = "logprobs"


@dataclass(frozen=True)
class Options:
    """The parts of a request that it can go without."""

    thinking: ThinkingLevel
    force_tool: str | None = None
    logprobs: bool = False


class Negotiation:
    """What one model has been found to take. It is forgotten at a restart."""

    def __init__(self, model: str, thinking_levels: Sequence[ThinkingLevel]) -> None:
        """`thinking_levels` are in the order in which to try them."""
        self._model = model
        self._levels = list(thinking_levels)
        self._refused: set[Option] = set()
        self._suspected: set[Option] = set()

    @property
    def thinking(self) -> ThinkingLevel:
        return self._levels[0]

    def usual(self, force_tool: str | None, logprobs: bool) -> Options:
        """The options that are wanted, less those that are known to be refused."""
        return Options(
            self.thinking,
            None if Option.TOOL_CHOICE in self._refused else force_tool,
            logprobs and Option.LOGPROBS not in self._refused,
        )

    def plainer(self, usual: Options, refusal: ModelError) -> list[Options]:
        """What to try after this refusal, in order."""
        if not may_be_about_options(refusal):
            return []
        levels = [usual.thinking]
        if refusal.kind is Failure.REJECTED and refusal.status in BAD_REQUEST:
            levels = self._levels
        return [Options(level) for level in levels if Options(level) != usual]

    def note_accepted(self, options: Options) -> None:
        """The usual options worked, so an earlier refusal was not about them."""
        self._suspected.discard(Option.THINKING)
        if options.force_tool:
            self._suspected.discard(Option.TOOL_CHOICE)
        if options.logprobs:
            self._suspected.discard(Option.LOGPROBS)

    def note_refused(self, usual: Options, refusal: ModelError, accepted: Options) -> None:
        """The usual options were refused, and plainer ones were accepted right after."""
        if accepted.thinking != usual.thinking:
            option = Option.THINKING
        else:
            option = Option.TOOL_CHOICE if usual.force_tool else Option.LOGPROBS
        # A server error may be chance, and more thinking costs money: those must happen twice.
        is_certain = refusal.kind is Failure.REJECTED and option is not Option.THINKING
        if not is_certain and option not in self._suspected:
            self._suspected.add(option)
            return
        self._suspected.discard(option)
        self._refused.add(option)
        if accepted.thinking in self._levels:
            self._levels = self._levels[self._levels.index(accepted.thinking) :]
        log.info("%s does not take %s; it is left out (%s)", self._model, option, refusal.said)


def may_be_about_options(error: ModelError) -> bool:
    """Whether a failure cost nothing and has no other known cause."""
    if error.bill != FREE:
        return False
    is_unexplained = error.status in BAD_REQUEST + SERVER_ERRORS and error.kind is Failure.TRANSIENT
    return is_unexplained or error.kind is Failure.REJECTED
