"""A pretend model. A script supplies its words, and it bills them as the real one would."""

import json
from typing import Literal, Protocol, get_args

from tuppence.bot.agent import warming
from tuppence.config.settings import ModelRoles, ModelSettings
from tuppence.core.chat import Clock
from tuppence.models.catalog import PricedByFacts, facts_of
from tuppence.models.types import (
    Answer,
    Billed,
    Image,
    Prompt,
    Question,
    Request,
    Roster,
    ToolCall,
    Usage,
)
from tuppence.owner.offline.cache import PrefixCache, TokenCounter, count

Item = Literal["re-reading", "new text", "summaries", "output", "decider", "warming"]
Bill = dict[Item, float]  # dollars


class Script(Protocol):
    """Supplies a stand-in's words."""

    def answer(self) -> str: ...

    def summary(self) -> str: ...

    def probability(self, question: Question) -> float: ...


class StandIn(PricedByFacts):
    """Both a `ChatModel` and a `Decider`. It answers every turn with one `send`, at once."""

    deadline = 60.0
    max_output = 1
    sees = False
    calls_per_day: int | None = None

    def __init__(
        self,
        key: str,
        settings: ModelSettings,
        clock: Clock,
        script: Script,
        bill: Bill,
        cache: PrefixCache,
    ) -> None:
        facts = facts_of(key, settings)
        self.name = self.account = self.identity = f"stand-in for {settings.model}"
        self.window = facts.window
        self.cache_ttl = facts.cache_ttl
        self.renews_cache = facts.renews_cache
        self._facts = facts
        self._clock = clock
        self._script = script
        self._bill = bill
        self._cache = cache

    def image_tokens(self, image: Image) -> int:
        return self._facts.image_tokens(image)

    def output_limit(self, max_output: int) -> int:
        return max_output

    async def decide(self, question: Question) -> Billed[float]:
        request = Request(question.system_prompt, (Prompt(question.state),), self.max_output)
        return Billed(self._script.probability(question), self._call("decider", request, 1))

    async def complete(self, request: Request) -> Billed[Answer]:
        if request.cache_key is None:
            summary = Answer(self._script.summary())
            return Billed(summary, self._call("summaries", request, self._cache.written(summary)))
        if request.max_output == warming.OUTPUT:
            return Billed(Answer("…"), self._call("warming", request, request.max_output))
        arguments = json.dumps({"text": self._script.answer()}, ensure_ascii=False)
        answer = Answer("", (ToolCall("call", "send", arguments),))
        return Billed(answer, self._call(None, request, self._cache.written(answer)))

    def _call(self, item: Item | None, request: Request, output: int) -> Usage:
        """Bills a call as one item. A turn has none: it is split by the kind of token."""
        now = self._clock()
        prompt, seen, cached = self._cache.read(request, self._facts, now)
        price = self.price(now, prompt)
        if request.cache_key and self.cache_ttl and prompt >= self._facts.min_cached:
            usage = Usage(cached=cached, written=prompt - cached, output=output)
            rate = price.cache_write
        else:
            usage = Usage(fresh=prompt - cached, cached=cached, output=output)
            rate = price.input
        if item:
            self._bill[item] += price.of(usage)
        else:
            self._bill["re-reading"] += (cached * price.cache_read + (seen - cached) * rate) / 1e6
            self._bill["new text"] += (prompt - seen) * rate / 1e6
            self._bill["output"] += price.of(Usage(output=output))
        return usage


def stand_ins(
    roles: ModelRoles, clock: Clock, script: Script, counter: TokenCounter = count
) -> tuple[Roster, Bill]:
    """The models, and the bill that they add to."""
    bill: Bill = dict.fromkeys(get_args(Item), 0.0)
    cache = PrefixCache(counter)
    main, decider, summary = (
        StandIn(f"models.{role}", getattr(roles, role) or roles.main, clock, script, bill, cache)
        for role in ("main", "decider", "summary")
    )
    return Roster(main, decider, by_chat={}, decider_by_chat={}, summary=summary), bill
