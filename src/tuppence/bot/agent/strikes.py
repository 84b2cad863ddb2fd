"""What has gone wrong in a conversation since its last whole turn."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tuppence.archive.conversations import Epoch
from tuppence.context.window import Ceiling
from tuppence.models.types import ChatModel
from tuppence.services.inbox import PendingReply

FIRST_PAUSE = 2.0
LONGEST_PAUSE = 300.0
LONGEST_EARLY_PAUSE = 60.0
EARLY = 240.0  # seconds of pauses. A try falls soon after them, so that the owner hears in time.


@dataclass
class Shrinking:
    """How the context has been made smaller."""

    before: Ceiling | None = None  # what to go back to
    is_guess: bool = False  # The provider did not say that size was the cause.
    is_for_a_cap: bool = False
    is_smallest: bool = False


class Strikes:
    def __init__(self) -> None:
        self.searched_at = 0  # the conversation's cursor at the last search that found something
        self.clear()

    @property
    def any(self) -> bool:
        return bool(self.counts)

    def clear(self) -> None:
        self.counts = Counter[str]()
        self.shrinking = Shrinking()
        self.takes_one_question = False  # at a time, to learn whose answer is refused
        self._pause = FIRST_PAUSE
        self.waited = 0.0

    def next_pause(self, asked_for: float | None = None) -> float:
        """How long to wait now. `asked_for` is what the provider said, if anything."""
        longest = LONGEST_EARLY_PAUSE if self.waited < EARLY else LONGEST_PAUSE
        usual = min(self._pause, longest)
        self._pause = 2 * usual
        pause = max(usual, min(asked_for or 0, LONGEST_PAUSE))
        self.waited += pause
        return pause


class EndedTurn(NamedTuple):
    """A turn that is over, well or badly, as recovery sees it."""

    epoch: Epoch
    model: ChatModel
    unanswered: Sequence[PendingReply]
    strikes: Strikes
