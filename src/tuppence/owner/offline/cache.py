"""A pretend prefix cache, which tells how much of a request a provider would bill as cached."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import NamedTuple

from tuppence.context.window import CACHE_BLOCK
from tuppence.models.catalog import Facts
from tuppence.models.types import Answer, Request, Step

TokenCounter = Callable[[str], int]

FRAMING = 4  # tokens that a chat template puts around a message
CALL_FRAMING = 31  # and around a tool call's name and arguments, written or read again
PIECE = re.compile(r"[A-Za-z]{1,7}|\d{1,3}| (?=\d)|[!-/:-@\[-`{-~]{1,3}\n?|\n")
NOT_ASCII_BYTES = 4.2  # to a token


def count(text: str) -> int:
    """Counts tokens about as DeepSeek does, where a line's number and marks are a token each."""
    other = len(text.encode(errors="replace")) - len(text.encode("ascii", "ignore"))
    return len(PIECE.findall(text)) + round(other / NOT_ASCII_BYTES)


class Reading(NamedTuple):
    """A request's tokens."""

    prompt: int
    seen: int  # of those, sent before
    cached: int  # of those, found in the cache


class _Entry(NamedTuple):
    request: Request
    head: int  # tokens of the tools and the system prompt
    tokens: int
    expires: float


class PrefixCache:
    """It holds the last request of each conversation, and of each kind of one-off request."""

    def __init__(self, counter: TokenCounter = count) -> None:
        self._count = counter
        self._entries: dict[tuple[str | None, str], _Entry] = {}

    def read(self, request: Request, facts: Facts, now: float) -> Reading:
        """Looks a request up, and stores it."""
        key = request.cache_key, request.system
        last = self._entries.get(key)
        if last is None or last.request.tools != request.tools:
            head = self._head(request)
            seen = 0
            prompt = head + self.size(request.steps)
        else:
            head = last.head
            earlier = last.request.steps
            is_extension = bool(request.cache_key) and request.steps[: len(earlier)] == earlier
            seen = last.tokens if is_extension else head
            prompt = seen + self.size(request.steps[len(earlier) if is_extension else 0 :])
        self._entries[key] = _Entry(request, head, prompt, now + facts.cache_ttl)
        if last is None or now >= last.expires:
            return Reading(prompt, seen, 0)
        if facts.retention:  # It caches up to a mark, which only a conversation's requests carry.
            cached = seen if request.cache_key else 0
        else:  # It caches unasked, its own answer too, in whole blocks and never the last one.
            new = request.steps[len(last.request.steps) :][:1]
            answer = self.size([step for step in new if isinstance(step, Answer) and seen > head])
            cached = max(min(seen + answer, prompt - CACHE_BLOCK), 0) // CACHE_BLOCK * CACHE_BLOCK
        return Reading(prompt, max(seen, cached), cached if cached >= facts.min_cached else 0)

    def size(self, steps: Sequence[Step]) -> int:
        return sum(self.written(step) + FRAMING for step in steps)

    def written(self, step: Step) -> int:
        """A step's tokens, as they are billed when the model writes it."""
        calls = step.calls if isinstance(step, Answer) else ()
        in_calls = sum(self._count(f"{call.name} {call.arguments}") for call in calls)
        return self._count(step.text) + in_calls + CALL_FRAMING * len(calls)

    def _head(self, request: Request) -> int:
        tools = [{"type": "function", "function": asdict(tool)} for tool in request.tools]
        written = json.dumps(tools, ensure_ascii=False, separators=(",", ":"))
        return self._count(written) + self._count(request.system) + FRAMING
