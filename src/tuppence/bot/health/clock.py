"""Checks this machine's clock against Telegram's.

Telegram shows its time in two ways: on each response, and in the dates of messages. A relay may
stamp responses by a wrong clock, and a message may be old or dated ahead, so neither is trusted
alone.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from tuppence.core.chat import DAY, HOUR, MINUTE, Clock
from tuppence.core.messenger import Event, IncomingMessage, TimeStamp

TOLERANCE = 5 * MINUTE
WILD = 10 * DAY  # A clock that is further off than this is not used.
WITNESSES = 3  # batches that must agree, for their dates alone to show a fast clock


@dataclass
class CheckedClock:
    """A `Clock` that gives the machine's time, or Telegram's if that is wildly different."""

    _machine: Clock
    _last_response: Callable[[], TimeStamp | None] = lambda: None
    _last_message: TimeStamp | None = None
    _agreed_lead: float = 0  # the last that both a response and a new message have shown
    # Of messages that were known to be new.
    _delays: deque[float] = field(default_factory=lambda: deque(maxlen=WITNESSES))

    def __call__(self) -> float:
        lead = self._lead()
        return self._machine() - (lead if abs(lead) > WILD else 0)

    def confirmed(self) -> float:
        """The latest time that Telegram's responses have shown, or 0."""
        response = self._last_response()
        if not response:
            return 0
        # A server on this very machine stamps its responses by the same wrong clock.
        return min(response.date, self._machine() - max(self.error, 0))

    def wall_time(self) -> float:
        """Telegram's time, if its responses and a message have shown the same error. Else ours."""
        lead = self._lead()
        is_agreed = abs(lead) > TOLERANCE and abs(lead - self._agreed_lead) < TOLERANCE
        return self._machine() - lead if is_agreed else self()

    @property
    def error(self) -> float:
        """By how many seconds the machine's clock is fast, or slow if negative. 0 if it is fine."""
        lead = self._lead()
        delays = self._delays
        if abs(lead) <= TOLERANCE and len(delays) == WITNESSES:
            lead = min(delays) if max(delays) - min(delays) < MINUTE else 0
        return lead if abs(lead) > TOLERANCE else 0

    def stamped(self, events: list[Event], oldest: float | None) -> list[Event]:
        """Learns from a batch, and marks messages that only our clock makes look old.

        `oldest` is the most seconds that they can have waited, if that is known.
        """
        dates = [event.last_date for event in events if isinstance(event, IncomingMessage)]
        if not dates:
            return events
        self._last_message = TimeStamp(max(dates), time.monotonic())
        if abs(self._machine() - max(dates) - self._lead()) < TOLERANCE:
            self._agreed_lead = self._lead()
        now = self()
        lead = self._lead() - (self._machine() - now)
        if oldest is not None:
            self._delays.append(max(now - max(dates), 0))
            lead = max(lead, now - oldest - max(dates))
        if lead < 1:
            return events
        return [
            replace(event, clock_lead=lead) if isinstance(event, IncomingMessage) else event
            for event in events
        ]

    def _lead(self) -> float:
        """How far the machine is ahead of Telegram's responses, unless a message says otherwise."""
        if not (response := self._last_response()):
            return 0
        machine = self._machine()
        lead = machine - response.now
        if lead > 0 and self._last_message:  # Telegram's time is at least its last message's.
            return max(0, min(lead, machine - self._last_message.now))
        return lead


def offset_in_words(seconds: float) -> str:
    """Such as "+2.0 h" for a clock that is fast. It reads the same in every language."""
    size = abs(seconds)
    unit, name = (DAY, "d") if size >= 2 * DAY else (HOUR, "h") if size >= HOUR else (MINUTE, "min")
    return f"{seconds / unit:+.1f} {name}"
