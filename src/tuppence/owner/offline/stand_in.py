"""A pretend model. A script supplies its words, and it bills them as the real one would."""

import json
from dataclasses import dataclass, field
from typing import Literal, get_args

from tuppence.config.files import Config
from tuppence.config.settings import ModelSettings
from tuppence.core.chat import DAY, Clock
from tuppence.models.bills import at_flex
from tuppence.models.catalog import Facts
from tuppence.models.types import (
    Answer,
    Billed,
    Prompt,
    Question,
    Request,
    Roster,
    ToolCall,
    Usage,
)
from tuppence.owner.offline.cache import PrefixCache, written

Item = Literal["re-reading", "new text", "summaries", "output", "decider", "warming"]
Bill = dict[Item, float]  # dollars


def calling(tool: str, /, **arguments: object) -> Answer:
    return Answer("", (ToolCall("call", tool, json.dumps(arguments, ensure_ascii=False)),))


class Script:
    """What a stand-in says. Change these fields at any time, or override the methods."""

    words = "Hello."
    summary = "They talked."
    chance = 0.0  # of joining in

    async def answer(self, request: Request) -> Answer:
        return calling("send", text=self.words) if request.tools else Answer(self.summary)

    async def probability(self, question: Question) -> float:
        return self.chance


@dataclass
class Provider:
    """What the stand-ins of one bot share."""

    clock: Clock
    script: Script = field(default_factory=Script)
    cache: PrefixCache = field(default_factory=PrefixCache)
    bill: Bill = field(default_factory=lambda: dict.fromkeys(get_args(Item), 0.0))

    def roster(self, config: Config) -> Roster:
        """A stand-in for each of the configured models that write or decide."""
        roles = config.settings.models
        chosen = roles.main, roles.decider, roles.summary
        main, decider, summary = (StandIn(model or roles.main, self) for model in chosen)
        return Roster(main, decider, by_chat={}, decider_by_chat={}, summary=summary)


class StandIn(Facts):
    """Both a `ChatModel` and a `Decider`."""

    deadline: float = DAY
    max_output = 1
    calls_per_day: int | None = None

    def __init__(self, settings: ModelSettings, provider: Provider) -> None:
        super().__init__("models", settings)
        self.sees = False
        self.provider = provider
        self.name = self.account = self.identity = f"stand-in for {settings.model}"

    def output_limit(self, max_output: int) -> int:
        return max_output

    async def decide(self, question: Question) -> Billed[float]:
        request = Request(question.system_prompt, (Prompt(question.state),), self.max_output)
        chance = await self.provider.script.probability(question)
        return Billed(chance, *self._bill("decider", request, self.max_output))

    async def complete(self, request: Request) -> Billed[Answer]:
        if not request.max_output:
            return Billed(Answer(""), *self._bill("warming", request, 0))
        answer = await self.provider.script.answer(request)
        item: Item | None = None if request.cache_key else "summaries"
        return Billed(answer, *self._bill(item, request, written(answer)))

    def _bill(self, item: Item | None, request: Request, output: int) -> tuple[Usage, float]:
        """Bills a call as one item. A turn has none: it is split by the kind of token."""
        now = self.provider.clock()
        prompt, seen, cached = self.provider.cache.read(request, self, now)
        price = self.price(now, prompt)
        is_stored = request.cache_key and self.cache_ttl and prompt >= self.min_cached
        stored = prompt - cached if is_stored else 0
        usage = Usage(prompt - cached - stored, cached, stored, output)
        is_flex = request.can_wait and self.has_flex
        dollars = at_flex(price, usage) if is_flex else price.of(usage)
        bill = self.provider.bill
        if item:
            bill[item] += dollars
        else:
            new = (prompt - seen) * (price.cache_write if is_stored else price.input) / 1e6
            answering = price.of(Usage(output=output))
            bill["new text"] += new
            bill["output"] += answering
            bill["re-reading"] += dollars - new - answering
        return usage, dollars
