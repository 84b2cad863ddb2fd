"""A model that only pretends: a script supplies its words, and it bills them as the real one would."""

import json
import math
import re
from dataclasses import asdict
from typing import Literal, NamedTuple, Protocol

from tuppence.chat import Clock
from tuppence.config.settings import ModelRoles
from tuppence.models.catalog import Facts, facts_of
from tuppence.models.types import Answer, Billed, Image, Price, Question, Request, Roster, Step, ToolCall, Usage

Item = Literal["re-reading", "new text", "summaries", "output", "decider"]
Bill = dict[Item, float]  # dollars
Role = Literal["main", "decider", "summary"]
ROLES: tuple[Role, ...] = ("main", "decider", "summary")

FRAMING = 4  # tokens that a chat template puts around a message
CALL_FRAMING = 12  # and around a tool call, which the model itself writes
BLOCK = 64  # tokens. Caches keep whole blocks, so the end of the last request is read afresh.
PIECE = re.compile(r"[A-Za-z]{1,7}|\d{1,3}| (?=\d)|[!-/:-@\[-`{-~]{1,3}\n?|\n")
NOT_ASCII_BYTES = 4.2  # to a token


def count(text: str) -> int:
    """About DeepSeek's count. The bytes alone would miss that a chat line's number and marks are a token each."""
    other = len(text.encode(errors="replace")) - len(text.encode("ascii", "ignore"))
    return len(PIECE.findall(text)) + round(other / NOT_ASCII_BYTES)


class Script(Protocol):
    def answer(self) -> str: ...

    def summary(self) -> str: ...

    def probability(self, question: Question) -> float: ...


class Use(NamedTuple):
    """One call, in tokens."""

    role: Role
    at: float
    new: int
    output: int
    seen: int = 0  # which the last request held too
    idle: float = math.inf  # seconds since that one

    def billed(self, facts: Facts) -> tuple[Usage, Bill]:
        """What was seen is read from the cache, if it was long and recent enough."""
        role, at, new, output, seen, idle = self
        price = facts.price(at, seen + new)
        if role != "main":
            usage = Usage(fresh=new, cached=0, output=output)
            return usage, {"decider" if role == "decider" else "summaries": price.of(usage)}
        cached = seen - seen % BLOCK if idle <= facts.cache_ttl and seen >= facts.min_cached else 0
        is_kept, unread = seen + new >= facts.min_cached, seen + new - cached
        rate = price.cache_write if is_kept else price.input
        return Usage(0 if is_kept else unread, cached, unread if is_kept else 0, output), {
            "re-reading": (cached * price.cache_read + (seen - cached) * rate) / 1e6,
            "new text": new * rate / 1e6,
            "output": price.of(Usage(output=output)),
        }


class StandIn:
    """Both a `ChatModel` and a `Decider`. It answers every turn with one `send`, at once."""

    deadline, max_output, sees = 60.0, 1, False
    calls_per_day: int | None = None

    def __init__(self, facts: Facts, clock: Clock, script: Script, uses: list[Use]) -> None:
        self.name = self.identity = f"stand-in for {facts.route.model}"
        self.window, self.cache_ttl = facts.window, facts.cache_ttl
        self._facts, self._clock, self._script, self._uses = facts, clock, script, uses
        self._last: dict[str, tuple[Request, Use]] = {}  # by cache key

    def price(self, at: float, prompt_tokens: int = 0) -> Price:
        return self._facts.price(at, prompt_tokens)

    def image_tokens(self, image: Image) -> int:
        return self._facts.image_tokens(image)

    def output_limit(self, max_output: int) -> int:
        return max_output

    async def decide(self, question: Question) -> Billed[float]:
        use = Use("decider", self._clock(), count(question.instructions + question.state) + 2 * FRAMING, 1)
        return Billed(self._script.probability(question), self._bill(use))

    async def complete(self, request: Request) -> Billed[Answer]:
        if request.cache_key is None:
            summary = self._script.summary()
            use = Use("summary", self._clock(), _head(request) + _size(request.steps), count(summary))
            return Billed(Answer(summary), self._bill(use))
        send = ToolCall("call", "send", json.dumps({"text": self._script.answer()}, ensure_ascii=False))
        now, (last, before) = self._clock(), self._last.get(request.cache_key, (None, None))
        if not (last and before) or (last.system, last.tools) != (request.system, request.tools):
            use = Use("main", now, _head(request) + _size(request.steps), _call(send))
        elif request.steps[: len(last.steps)] == last.steps:
            new = _size(request.steps[len(last.steps) :])
            use = Use("main", now, new, _call(send), before.seen + before.new, now - before.at)
        else:
            use = Use("main", now, _size(request.steps), _call(send), _head(request), now - before.at)
        self._last[request.cache_key] = request, use
        return Billed(Answer("", (send,)), self._bill(use))

    def _bill(self, use: Use) -> Usage:
        self._uses.append(use)
        return use.billed(self._facts)[0]


def facts_by_role(roles: ModelRoles) -> dict[Role, Facts]:
    return {role: facts_of(f"models.{role}", getattr(roles, role) or roles.main) for role in ROLES}


def stand_ins(roles: ModelRoles, clock: Clock, script: Script) -> tuple[Roster, list[Use]]:
    """The models, and the list that they add their calls to."""
    uses: list[Use] = []
    main, decider, summary = (StandIn(facts, clock, script, uses) for facts in facts_by_role(roles).values())
    return Roster(main, decider, by_chat={}, decider_by_chat={}, summary=summary), uses


def _head(request: Request) -> int:
    return count(request.system + json.dumps([asdict(tool) for tool in request.tools])) + FRAMING


def _size(steps: tuple[Step, ...]) -> int:
    calls = (call for step in steps if isinstance(step, Answer) for call in step.calls)
    return sum(map(_call, calls)) + sum(count(step.text) + FRAMING for step in steps)


def _call(call: ToolCall) -> int:
    return count(call.name + call.arguments) + CALL_FRAMING
