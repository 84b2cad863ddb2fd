"""The agent loop: ask the model, run the tools that it calls, and repeat until the goal is met.

Turns in a chat and background tasks both run on it, so both have the same guards.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from tuppence.bot.agent.transcript import Transcript
from tuppence.bot.tools.context import Effect, Output, ToolContext
from tuppence.bot.tools.tool import answer_call
from tuppence.config.secrets import Secrets
from tuppence.context.window import TokenLimits
from tuppence.models.types import (
    Answer,
    ChatModel,
    Failure,
    ModelError,
    Prompt,
    Request,
    Result,
    ToolCall,
)
from tuppence.services.caps import CapReached
from tuppence.services.models import Models

log = logging.getLogger(__name__)

MOST_CALLS_AT_ONCE = 8
LEAST_OUTPUT = 100  # With fewer tokens left than this, no answer would come out whole.
TOO_MANY = Output(f"error: at most {MOST_CALLS_AT_ONCE} calls at once", effect=Effect.FAILED)
HELD_BACK = Output("not posted, since another call failed", effect=Effect.FAILED)


class Exchange(NamedTuple):
    """One response of the model, and what came of its tool calls."""

    answer: Answer
    outputs: Sequence[Output]
    is_closing: bool  # it posted, and called nothing whose result it has to read
    calls_left: int


class FollowUp(NamedTuple):
    """The model is to be asked again."""

    note: str = ""
    force_tool: str | None = None


class Goal(Protocol):
    """What a run of the loop is for."""

    def tool_context(self) -> ToolContext:
        """What tools work with now, including who pays for the next call."""

    def follow_up(self, exchange: Exchange) -> FollowUp | None:
        """How to go on after an exchange, or None to stop."""


@dataclass(frozen=True)
class LoopLimits:
    calls: int
    calls_setting: str  # where the owner would raise `calls`
    output_tokens: int  # for all calls together
    tokens: TokenLimits


@dataclass
class AgentLoop:
    """One run of the loop."""

    models: Models
    secrets: Secrets
    model: ChatModel
    transcript: Transcript
    goal: Goal
    limits: LoopLimits
    _output_used: int = 0

    async def run(self) -> Answer:
        """Returns the model's last response. It leaves no tool call without a result.

        Raises `CapReached`, `ModelError`, or what the transcript raises when it is out of date.
        """
        force_tool = None
        for calls_left in reversed(range(self.limits.calls)):
            answer = await self._ask(force_tool)
            outputs, is_closing = await self._run_calls(answer)
            follow_up = self.goal.follow_up(Exchange(answer, outputs, is_closing, calls_left))
            if follow_up is None:
                return answer
            if follow_up.note and calls_left:
                self.transcript.append(Prompt(follow_up.note))
            force_tool = follow_up.force_tool
        raise CapReached("turn", self.limits.calls_setting)

    async def _ask(self, force_tool: str | None) -> Answer:
        transcript = self.transcript
        request = self._request(force_tool)
        try:
            paid = await self.models.ask(
                self.model,
                request,
                self.goal.tool_context().charge,
                meter=transcript.meter,
                epoch=transcript.epoch_number,
                check=transcript.check_current,
            )
        except ModelError as error:
            if error.kind is not Failure.EMPTY:
                raise
            self._output_used += error.bill.usage.output if error.bill.usage else 0
            return Answer("")  # It is not stored: some providers refuse to have it replayed.
        self._output_used += paid.usage.output if paid.usage else request.max_output
        answer = self._without_secrets(paid.value)
        log.debug("the model wrote %r and called %s", answer.text, answer.calls)
        transcript.append_answer(answer, paid)
        return answer

    def _request(self, force_tool: str | None) -> Request:
        transcript = self.transcript
        tokens = self.limits.tokens
        output_left = self.limits.output_tokens - self._output_used
        if output_left < min(LEAST_OUTPUT, tokens.output):
            raise CapReached("turn", "turn.output_tokens")
        if transcript.meter.size(transcript.steps) > tokens.hard:
            raise ModelError(Failure.OVERFLOW, "the context has outgrown the model's window")
        return Request(
            system=transcript.prefix.system,
            steps=tuple(transcript.steps),
            max_output=min(output_left, tokens.output),
            tools=transcript.prefix.tools,
            cache_key=transcript.cache_key,
            force_tool=force_tool,
        )

    async def _run_calls(self, answer: Answer) -> tuple[list[Output], bool]:
        """Runs a response's calls and stores their results. Also tells whether it was closing.

        Actions run first, so that a post which promises one can be held back if it fails.
        """
        calls = answer.calls[:MOST_CALLS_AT_ONCE]
        tools = self.goal.tool_context().tools
        known = {index: tools[call.name] for index, call in enumerate(calls) if call.name in tools}
        posts = [index for index, tool in known.items() if tool.posts]
        first_step = len(self.transcript.steps)

        async def run(index: int, is_closing: bool = False) -> Output:
            context = replace(
                self.goal.tool_context(),
                key=self.transcript.call_key(first_step + index),
                is_closing=is_closing,
                posts_after=sum(post > index for post in posts),
                is_cut_off=answer.is_cut_off and index == len(answer.calls) - 1,
            )
            return await answer_call(context, calls[index], self.limits.tokens.batch // len(calls))

        actions = {index: await run(index) for index, tool in known.items() if tool.acts}
        effects = [output.effect for output in actions.values()]
        done = {index for index, output in actions.items() if output.effect is Effect.DONE}
        is_closing = bool(posts) and len({*posts, *done}) == len(calls)
        outputs = []
        for index, call in enumerate(answer.calls):
            if index >= len(calls):
                output = TOO_MANY
            elif index in posts and index not in actions and Effect.FAILED in effects:
                output = HELD_BACK
            else:
                output = actions.get(index) or await run(index, is_closing)
            self.transcript.append(Result(call.id, call.name, output.text))
            outputs.append(output)
        return outputs, is_closing

    def _without_secrets(self, answer: Answer) -> Answer:
        redact = self.secrets.redact
        calls = tuple(ToolCall(call.id, call.name, redact(call.arguments)) for call in answer.calls)
        return replace(answer, text=redact(answer.text), calls=calls, raw=redact(answer.raw))
