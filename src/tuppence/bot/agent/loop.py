"""The agent loop: ask the model, run the tools that it calls, and repeat until the goal is met.

Turns in a chat and background tasks both run on it, so both have the same guards.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.bot.agent.transcript import Transcript
from tuppence.bot.tools.context import Effect, Output, ToolContext
from tuppence.bot.tools.tool import answer_call
from tuppence.context.window import TokenLimits
from tuppence.core.log import log
from tuppence.models.types import (
    Answer,
    ChatModel,
    Failure,
    ModelError,
    Prompt,
    Request,
    Result,
    ToolCall,
    Usage,
)
from tuppence.services.caps import CapReached
from tuppence.services.models import Models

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


@dataclass
class AgentLoop:
    """One run of the loop."""

    models: Models
    model: ChatModel
    transcript: Transcript
    context: ToolContext
    follow_up: Callable[[Exchange], FollowUp | None]  # how to go on, or None to stop
    tokens: TokenLimits

    async def run(self, calls: int, output_tokens: int) -> None:
        """Takes at most so many model calls, and so much output. Every tool call gets a result.

        Raises `CapReached`, `ModelError`, or what the transcript raises when it is out of date.
        """
        force_tool = None
        for calls_left in reversed(range(calls)):
            answer = await self._ask(force_tool, output_tokens - self.transcript.output)
            follow_up = self.follow_up(Exchange(answer, *await self._run_calls(answer), calls_left))
            if follow_up is None:
                return
            note, force_tool = follow_up
            if note and calls_left:
                self.transcript.append(Prompt(note))
        is_task = self.context.charge.purpose is CallPurpose.TASK
        raise CapReached("turn", "task.calls" if is_task else "turn.calls")

    def _charge(self) -> Charge:
        """Who pays now. In a turn that changes as its askers are answered."""
        speaker = self.context.turn_speaker
        return speaker.charge() if speaker else self.context.charge

    async def _ask(self, force_tool: str | None, output_left: int) -> Answer:
        transcript = self.transcript
        if output_left < min(LEAST_OUTPUT, self.tokens.output):
            raise CapReached("turn", "turn.output_tokens")
        if (size := transcript.meter.size(transcript.steps)) > self.tokens.hard:
            raise ModelError(Failure.OVERFLOW, "the context has outgrown the model's window")
        request = Request(
            system=transcript.prefix.system,
            steps=tuple(transcript.steps),
            max_output=min(output_left, self.tokens.output),
            tools=transcript.prefix.tools,
            cache_key=transcript.cache_key,
            force_tool=force_tool,
        )
        try:
            paid = await self.models.ask(
                self.model,
                request,
                self._charge(),
                meter=transcript.meter,
                epoch=transcript.epoch_number,
                check=transcript.check_current,
            )
        except ModelError as error:
            if error.kind is not Failure.EMPTY:
                raise
            transcript.output += error.bill.usage.output if error.bill.usage else 0
            return Answer("")  # It is not stored: some providers refuse to have it replayed.
        transcript.output += paid.usage.output if paid.usage else request.max_output
        answer = self._without_secrets(paid.value)
        log.debug("the model wrote %r and called %s", answer.text, answer.calls)
        transcript.append_answer(answer, paid, paid.usage or Usage(size))
        return answer

    async def _run_calls(self, answer: Answer) -> tuple[list[Output], bool]:
        """Runs a response's calls and stores their results. Also tells whether it was closing.

        Actions run first, so that a post which promises one can be held back if it fails.
        """
        calls = answer.calls[:MOST_CALLS_AT_ONCE]
        tools = self.context.tools
        known = {index: tools[call.name] for index, call in enumerate(calls) if call.name in tools}
        posts = {index for index, tool in known.items() if tool.posts}
        first_step = len(self.transcript.steps)

        async def run(index: int, is_closing: bool = False) -> Output:
            if index >= len(calls):
                return TOO_MANY
            context = replace(
                self.context,
                charge=self._charge(),
                key=self.transcript.call_key(first_step + index),
                is_closing=is_closing,
                posts_after=sum(post > index for post in posts),
                is_cut_off=answer.is_cut_off and index == len(answer.calls) - 1,
            )
            return await answer_call(context, calls[index], self.tokens.batch // len(calls))

        settled = {index: await run(index) for index, tool in known.items() if tool.acts}
        done = {index for index, output in settled.items() if output.effect is Effect.DONE}
        is_closing = bool(posts) and len(posts | done) == len(calls)
        if any(output.effect is Effect.FAILED for output in settled.values()):
            settled = dict.fromkeys(posts, HELD_BACK) | settled
        outputs = []
        for index, call in enumerate(answer.calls):
            outputs.append(settled.get(index) or await run(index, is_closing))
            self.transcript.append(Result(call.id, call.name, outputs[-1].text))
        return outputs, is_closing

    def _without_secrets(self, answer: Answer) -> Answer:
        redact = self.context.redact
        calls = tuple(ToolCall(call.id, call.name, redact(call.arguments)) for call in answer.calls)
        return replace(answer, text=redact(answer.text), calls=calls, raw=redact(answer.raw))
