"""A pretend model. A script supplies its words, and it bills them as the real one would."""

import json
import re
from dataclasses import asdict
from typing import Literal, NamedTuple, Protocol, get_args

from tuppence.config.settings import ModelRoles, ModelSettings
from tuppence.core.chat import Clock
from tuppence.models.catalog import facts_of
from tuppence.models.types import (
    Answer,
    Billed,
    Image,
    Price,
    Question,
    Request,
    Roster,
    Step,
    ToolCall,
    Usage,
)

Item = Literal["re-reading", "new text", "summaries", "output", "decider"]
Bill = dict[Item, float]  # dollars

FRAMING = 4  # tokens that a chat template puts around a message
CALL_FRAMING = 12  # and around a tool call, which the model itself writes
BLOCK = 64  # tokens. Caches keep whole blocks, so the end of the last request is read afresh.
PIECE = re.compile(r"[A-Za-z]{1,7}|\d{1,3}| (?=\d)|[!-/:-@\[-`{-~]{1,3}\n?|\n")
NOT_ASCII_BYTES = 4.2  # to a token


def count(text: str) -> int:
    """Counts tokens about as DeepSeek does, where a line's number and marks are a token each."""
    other = len(text.encode(errors="replace")) - len(text.encode("ascii", "ignore"))
    return len(PIECE.findall(text)) + round(other / NOT_ASCII_BYTES)


class Script(Protocol):
    """Supplies a stand-in's words."""

    def answer(self) -> str: ...

    def summary(self) -> str: ...

    def probability(self, question: Question) -> float: ...


class Cached(NamedTuple):
    """A conversation's last request, as the provider's cache would hold it."""

    request: Request
    head: int  # tokens of the tools and the system prompt
    tokens: int
    at: float


class StandIn:
    """Both a `ChatModel` and a `Decider`. It answers every turn with one `send`, at once."""

    deadline = 60.0
    max_output = 1
    sees = False
    calls_per_day: int | None = None

    def __init__(
        self, key: str, settings: ModelSettings, clock: Clock, script: Script, bill: Bill
    ) -> None:
        facts = facts_of(key, settings)
        self.name = self.account = self.identity = f"stand-in for {settings.model}"
        self.window = facts.window
        self.cache_ttl = facts.cache_ttl
        self._facts = facts
        self._clock = clock
        self._script = script
        self._bill = bill
        self._cache: dict[str, Cached] = {}

    def price(self, at: float, prompt_tokens: int = 0) -> Price:
        return self._facts.price(at, prompt_tokens)

    def image_tokens(self, image: Image) -> int:
        return self._facts.image_tokens(image)

    def output_limit(self, max_output: int) -> int:
        return max_output

    async def decide(self, question: Question) -> Billed[float]:
        prompt = count(question.instructions + question.state) + 2 * FRAMING
        usage = self._one_off("decider", prompt, 1)
        return Billed(self._script.probability(question), usage)

    async def complete(self, request: Request) -> Billed[Answer]:
        if request.cache_key is None:
            summary = self._script.summary()
            prompt = _head(request) + _size(request.steps)
            return Billed(Answer(summary), self._one_off("summaries", prompt, count(summary)))
        arguments = json.dumps({"text": self._script.answer()}, ensure_ascii=False)
        send = ToolCall("call", "send", arguments)
        return Billed(Answer("", (send,)), self._turn(request.cache_key, request, _call(send)))

    def _one_off(self, item: Item, prompt: int, output: int) -> Usage:
        usage = Usage(fresh=prompt, cached=0, output=output)
        self._bill[item] += self.price(self._clock(), prompt).of(usage)
        return usage

    def _turn(self, key: str, request: Request, output: int) -> Usage:
        """Bills a turn. What it shares with the last request may be read from the cache."""
        now = self._clock()
        last = self._cache.get(key)
        head, seen, new = _compared(request, last)
        self._cache[key] = Cached(request, head, seen + new, now)
        is_warm = last is not None and now - last.at <= self.cache_ttl
        cached = seen - seen % BLOCK if is_warm and seen >= self._facts.min_cached else 0
        unread = seen + new - cached
        is_kept = seen + new >= self._facts.min_cached
        price = self.price(now, seen + new)
        rate = price.cache_write if is_kept else price.input
        self._bill["re-reading"] += (cached * price.cache_read + (seen - cached) * rate) / 1e6
        self._bill["new text"] += new * rate / 1e6
        self._bill["output"] += price.of(Usage(output=output))
        return Usage(0 if is_kept else unread, cached, unread if is_kept else 0, output)


def stand_ins(roles: ModelRoles, clock: Clock, script: Script) -> tuple[Roster, Bill]:
    """The models, and the bill that they add to."""
    bill: Bill = dict.fromkeys(get_args(Item), 0.0)
    main, decider, summary = (
        StandIn(f"models.{role}", getattr(roles, role) or roles.main, clock, script, bill)
        for role in ("main", "decider", "summary")
    )
    return Roster(main, decider, by_chat={}, decider_by_chat={}, summary=summary), bill


def _compared(request: Request, last: Cached | None) -> tuple[int, int, int]:
    """The tokens of a request's head, those that it shares with the last request, and the rest."""
    if not last or (last.request.system, last.request.tools) != (request.system, request.tools):
        head = _head(request)
        return head, 0, head + _size(request.steps)
    earlier = last.request.steps
    if request.steps[: len(earlier)] == earlier:
        return last.head, last.tokens, _size(request.steps[len(earlier) :])
    return last.head, last.head, _size(request.steps)


def _head(request: Request) -> int:
    return count(request.system + json.dumps([asdict(tool) for tool in request.tools])) + FRAMING


def _size(steps: tuple[Step, ...]) -> int:
    calls = (call for step in steps if isinstance(step, Answer) for call in step.calls)
    return sum(map(_call, calls)) + sum(count(step.text) + FRAMING for step in steps)


def _call(call: ToolCall) -> int:
    return count(call.name + call.arguments) + CALL_FRAMING
