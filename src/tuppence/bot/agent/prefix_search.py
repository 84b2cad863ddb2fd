"""Finds the part of a fixed prefix that a provider refuses: a tool's schema, or the persona."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from tuppence.archive.conversations import FixedPrefix
from tuppence.bot.agent.confirming import Probe, is_always_refused, is_refused
from tuppence.core.chat import ConversationId
from tuppence.models.types import ChatModel, Failure, ToolSpec
from tuppence.services.models import Models


class RefusedParts(NamedTuple):
    tools: Sequence[str] = ()
    persona: bool = False
    is_hopeless: bool = False  # even the least prefix that a bot can work with is refused


class PrefixSearch:
    def __init__(
        self, models: Models, model: ChatModel, conversation: ConversationId, refusal: Failure
    ) -> None:
        self._models = models
        self._model = model
        self._conversation = conversation
        self._refusal = refusal

    async def run(self, prefix: FixedPrefix, plain_system: str) -> RefusedParts:
        """Raises `CapReached`, and `ModelError` for a failure of another class."""
        if await self._is_accepted(prefix.system, prefix.tools):
            return RefusedParts()
        send, *others = prefix.tools
        system = prefix.system
        if not await self._is_accepted(system, [send]):
            system = plain_system
            if not await self._is_accepted(system, [send]):
                return RefusedParts(is_hopeless=True)
        kept = await self._accepted_among(system, [send], others)
        refused = [tool.name for tool in others if tool not in kept]
        whole = self._probe(prefix.system, prefix.tools)
        if not await is_always_refused(whole, self._probe(system, [send, *kept]), self._refusal):
            return RefusedParts()
        return RefusedParts(refused, persona=system != prefix.system)

    async def _accepted_among(
        self, system: str, kept: list[ToolSpec], candidates: list[ToolSpec]
    ) -> list[ToolSpec]:
        """Halves the candidates. Earlier ones win, so this also copes with there being too many."""
        if not candidates or await self._is_accepted(system, kept + candidates):
            return candidates
        if len(candidates) == 1:
            return []
        middle = len(candidates) // 2
        first = await self._accepted_among(system, kept, candidates[:middle])
        return first + await self._accepted_among(system, kept + first, candidates[middle:])

    async def _is_accepted(self, system: str, tools: Sequence[ToolSpec]) -> bool:
        return not await is_refused(self._probe(system, tools), self._refusal)

    def _probe(self, system: str, tools: Sequence[ToolSpec]) -> Probe:
        probe = self._models.probe
        return partial(probe, self._model, self._conversation, system=system, tools=tools)
