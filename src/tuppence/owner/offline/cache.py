"""A pretend prefix cache, which tells how much of a request a provider would bill as cached."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict

from tuppence.context.window import CACHE_BLOCK
from tuppence.models.catalog import Facts
from tuppence.models.types import Answer, Request, Step

FRAMING = 4  # tokens that a chat template puts around a message
CALL_FRAMING = 31  # and around a tool call's name and arguments, written or read again
PIECE = re.compile(r"[A-Za-z]{1,7}|\d{1,3}| (?=\d)|[!-/:-@\[-`{-~]{1,3}\n?|\n")
NOT_ASCII_BYTES = 4.2  # to a token


def count(text: str) -> int:
    """Counts tokens about as DeepSeek does, where a line's number and marks are a token each."""
    other = len(text.encode(errors="replace")) - len(text.encode("ascii", "ignore"))
    return len(PIECE.findall(text)) + round(other / NOT_ASCII_BYTES)


def written(step: Step) -> int:
    """A step's tokens, as they are billed when the model writes it."""
    calls = step.calls if isinstance(step, Answer) else ()
    in_calls = (count(f"{call.name} {call.arguments}") + CALL_FRAMING for call in calls)
    return count(step.text) + sum(in_calls)


def _size(steps: Iterable[Step]) -> int:
    return sum(written(step) + FRAMING for step in steps)


def _head(request: Request) -> int:
    """The tokens of the tools and the system prompt."""
    tools = [{"type": "function", "function": asdict(tool)} for tool in request.tools]
    schemas = json.dumps(tools, ensure_ascii=False, separators=(",", ":"))
    return count(schemas + request.system) + FRAMING


class PrefixCache:
    """It holds the last request of each conversation, and of each kind of one-off request."""

    def __init__(self) -> None:
        # With each request: its head's tokens, all its tokens, and when it expires.
        self._last: dict[object, tuple[Request, int, int, float]] = {}

    def read(self, request: Request, facts: Facts, now: float) -> tuple[int, int, int]:
        """Looks a request up, and stores it.

        Returns its tokens, those of them that were sent before, and those found in the cache.
        """
        key = request.cache_key, request.system
        last, head, tokens, expires = self._last.get(key, (None, 0, 0, 0))
        new = request.steps
        if not last or last.tools != request.tools:
            head, seen = _head(request), 0
        elif request.cache_key and new[: len(last.steps)] == last.steps:
            seen, new = tokens, new[len(last.steps) :]
        else:
            seen = head
        prompt = (seen or head) + _size(new)
        self._last[key] = request, head, prompt, now + facts.cache_ttl
        if facts.retention:  # It caches up to a mark, which only a conversation's requests carry.
            cached = seen if request.cache_key else 0
        else:  # It caches unasked, its own answer too, in whole blocks and never the last one.
            answer = _size(step for step in new[:1] if isinstance(step, Answer))
            cached = min(seen + answer, prompt - CACHE_BLOCK) // CACHE_BLOCK * CACHE_BLOCK
        if now >= expires or cached < facts.min_cached:
            cached = 0
        return prompt, max(seen, cached), cached
