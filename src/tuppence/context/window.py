"""Measures a context, limits its size, and works out when a new epoch is cheaper than the old."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tuppence.context.tokens import at_most, estimate
from tuppence.models.types import Answer, Price, Request, Step, Usage

BATCH_TOKENS = 12_000
SUMMARY_TOKENS = 400  # what a digest is expected to take, with its part of a merge
EPOCHS_A_SUMMARY = 2  # One reaches up to the present, so it usually serves the next epoch too.
# Without a cache an epoch is free to start, but it should still hold some examples of `send`.
LEAST_SPAN = 2_000
TURNS_AFTER_A_LOOKUP = 5
LEAST_SAVING = 300  # tokens, for which an epoch whose cache has expired is given up
CACHE_BLOCK = 128  # A hit may leave out a request's last block, and is rounded down to whole ones.
STEP_FRAMING = 16  # the most that a chat template puts around a message
TOOL_FRAMING = 600  # and that a provider adds to explain tool calls


class Cut(NamedTuple):
    """How an epoch is made smaller than usual, because a request failed."""

    ceiling: int | None = None  # tokens
    lacks_outside_tools: bool = False


@dataclass
class ContextMeter:
    """A conversation's measurements. The last two outlive an epoch."""

    start: int = 0  # tokens that the epoch began with
    fixed: int = 0  # those of them that the next epoch will find in the cache
    prompt: int = 0  # tokens of the last accepted request, as reported
    is_guess: bool = False  # the provider reported nothing, so `prompt` is our estimate
    steps: int = 0  # that request's steps
    lines: int = 0  # and its chat lines
    at: float = 0  # and when it was made
    pictures: int = 0  # tokens of those that were attached since
    turns: int = 0
    lookup_turn: int | None = None
    lifetime: float | None = None  # chosen for its cache, where the provider offers a choice
    ceiling: int | None = None  # of an epoch that was cut
    cut_until: float = 0  # when such an epoch ends
    outlasts: bool = False  # the last request after the cache's lifetime still found it
    hit_rate: float = 1  # of the requests that came in time

    def restarted(self, fixed: int, opening: int) -> "ContextMeter":
        """The meter for a new epoch."""
        return ContextMeter(fixed + opening, fixed, outlasts=self.outlasts, hit_rate=self.hit_rate)

    def size(self, steps: Sequence[Step]) -> int:
        """Tokens of a request with these steps: as last reported, plus a guess at the rest."""
        measured = self.prompt if self.steps else self.start
        since = self.steps or 1
        return measured + self.pictures + sum(estimate(_text(step)) + 4 for step in steps[since:])

    def missed(self, usage: Usage) -> bool:
        """Whether the cache failed to hold the previous request."""
        return (usage.cached or 0) <= self.prompt - 2 * CACHE_BLOCK

    def is_late(self, now: float, lifetime: float) -> bool:
        """Whether the cache's lifetime has passed since the last request."""
        return self.steps > 0 and now - self.at > lifetime

    def has_expired(self, now: float, lifetime: float) -> bool:
        """Whether the cache is gone. Some providers keep it for longer than they promise."""
        return self.is_late(now, lifetime) and not self.outlasts

    def reread_price(self, price: Price) -> float:
        """The price of tokens that were sent before, with the misses that this cache has had."""
        return self.hit_rate * price.cache_read + (1 - self.hit_rate) * price.cache_miss

    def record_renewal(self, usage: Usage, at: float) -> None:
        """Takes in a repeat of the last request. A miss is dear, so it counts for much."""
        self.at = max(self.at, at)
        if self.missed(usage):
            self.hit_rate /= 2

    def record(
        self, usage: Usage, steps: Sequence[Step], lines: int, at: float, lifetime: float
    ) -> None:
        """Takes in what the provider reported of an accepted request."""
        if self.is_late(at, lifetime):
            self.outlasts = not self.missed(usage)
        elif self.steps:
            hit = (usage.cached or 0) / self.prompt if self.missed(usage) else 1
            self.hit_rate += (hit - self.hit_rate) / 20
        else:
            self.start = usage.prompt * self.start // self.size(steps)
        self.prompt = usage.prompt
        self.steps = len(steps)
        self.lines = lines
        self.at = at
        self.pictures = 0


@dataclass(frozen=True)
class TokenLimits:
    """How a model's window is shared out."""

    output: int  # for one call
    hard: int  # no request may be larger
    soft: int  # an epoch ends here whatever it costs, which leaves space for a turn
    keep: int  # for the messages that an epoch starts with
    batch: int  # for one turn's new messages, and for one tool result

    @classmethod
    def within(
        cls, window: int, ceiling: int | None, keep_tokens: int, output_tokens: int
    ) -> "TokenLimits":
        # Some servers count the output against the window.
        output = min(output_tokens // 2, min(window, ceiling or window) // 4)
        hard = min(window - output, ceiling or window)
        batch = min(BATCH_TOKENS, hard // 6)
        return cls(output, hard, hard - 2 * batch, min(keep_tokens, hard // 3), batch)


def cheapest_span(meter: ContextMeter, size: int, price: Price, summary_price: Price) -> float:
    """How many tokens an epoch should grow by, for the lowest cost of a turn.

    With g tokens added a turn, r to re-read a token and R to start an epoch, a turn costs
    r·span/2 + R·g/span.
    """
    reread = meter.reread_price(price)
    if reread <= 0:
        return math.inf
    # The words that a summary reads are left out: each is read once, however long epochs are.
    summary = SUMMARY_TOKENS * (summary_price.input + summary_price.output) / EPOCHS_A_SUMMARY
    restart = max(meter.start - meter.fixed, 0) * max(price.cache_miss - reread, 0) + summary
    growth = max(size - meter.start, 0) / max(meter.turns, 1)
    return max(LEAST_SPAN, math.sqrt(2 * growth * restart / reread))


def has_outgrown(meter: ContextMeter, size: int, span: float) -> bool:
    """Whether the epoch is past its span, with no recent lookup to follow up."""
    following_up = (
        meter.lookup_turn is not None and meter.turns - meter.lookup_turn < TURNS_AFTER_A_LOOKUP
    )
    return meter.turns > 0 and size - meter.start >= span and not following_up


def worst_case(request: Request, meter: ContextMeter | None = None) -> int:
    """The most text tokens that a request can be billed for.

    That is what was reported of it before, and a token for each byte that is new.
    """
    if meter and meter.steps and not meter.is_guess:
        known = meter.prompt
        steps = request.steps[meter.steps :]
    else:
        tools = at_most(repr(request.tools)) + TOOL_FRAMING if request.tools else 0
        known = at_most(request.system) + STEP_FRAMING + tools
        steps = request.steps
    return known + sum(
        at_most(_text(step) + getattr(step, "raw", "")) + STEP_FRAMING for step in steps
    )


def _text(step: Step) -> str:
    if isinstance(step, Answer):
        return step.text + "".join(call.name + call.arguments for call in step.calls)
    return step.text
