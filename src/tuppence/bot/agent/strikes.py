"""What has gone wrong in a conversation since its last whole turn."""

from collections import Counter

FIRST_PAUSE = 2.0
LONGEST_PAUSE = 300.0
LONGEST_EARLY_PAUSE = 60.0
EARLY = 240.0  # seconds of pauses. A try falls soon after them, so that the owner hears in time.


class Strikes:
    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.searched_at = 0  # the conversation's cursor at the last search that found something
        self.ceilings: list[int | None] = []  # the context's ceiling before each time it shrank
        self._pause = FIRST_PAUSE
        self.waited = 0.0

    @property
    def any(self) -> bool:
        return bool(self.counts)

    def clear(self) -> None:
        self.counts.clear()
        self.ceilings.clear()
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
