"""One turn: ask the model, run what it calls, and stop as soon as it has sent its answer."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from tuppence.archive import conversations, ledger, posts, turns
from tuppence.archive.conversations import Epoch
from tuppence.archive.turns import TurnEnding
from tuppence.bot.tools.context import Output, ToolContext
from tuppence.bot.tools.tool import POSTING, answer_call
from tuppence.context.prompts import LAST_CALL, NUDGE
from tuppence.context.window import TokenLimits
from tuppence.models.types import (
    Answer,
    ChatModel,
    Failure,
    ModelError,
    Prompt,
    Request,
    Result,
    Step,
    ToolCall,
    Usage,
)
from tuppence.services.budget import Paid
from tuppence.services.caps import CapReached

log = logging.getLogger(__name__)

MOST_CALLS_AT_ONCE = 8
LEAST_OUTPUT = 100  # With fewer tokens left than this, no answer would come out whole.


class Turn:
    def __init__(
        self, context: ToolContext, epoch: Epoch, model: ChatModel, room: TokenLimits
    ) -> None:
        self._scene, self._epoch, self._model, self._room = context, epoch, model, room
        self._deployment, self._db = context.deployment, context.deployment.db
        self._output_left = self._deployment.settings.turn.output_tokens
        self._refusals = 0

    async def run(self, *, must_answer: bool) -> TurnEnding:
        """Raises `CapReached`, `ModelError` or `EpochEnded`, and leaves no call open if it does."""
        nudges = int(must_answer)
        for calls_left in reversed(range(self._deployment.settings.turn.calls)):
            answer = await self._ask()
            if answer.calls:
                if await self._run_calls(answer.calls):
                    return TurnEnding.ANSWERED if self._has_posted() else TurnEnding.NOT_POSTED
                if calls_left == 1 and must_answer:
                    self._append(Prompt(LAST_CALL))
            elif nudges and calls_left and (answer.text or not self._has_posted()):
                nudges -= 1
                self._append(Prompt(NUDGE))
            else:
                return TurnEnding.ANSWERED if self._has_posted() else TurnEnding.SILENT
        raise CapReached("turn", "turn.calls")

    async def finish_interrupted(self, *, still_owed: bool) -> None:
        """Closes the calls that a crash left open. Only `send` is safe to run again."""
        calls = open_calls(self._epoch.steps)
        answer = next(step for step in reversed(self._epoch.steps) if isinstance(step, Answer))
        for call in calls:
            context = self._scene_for(answer.calls)
            if call.name == "send" and (still_owed or posts.exists(self._db, context.key)):
                output = await answer_call(context, call)
            else:
                output = Output("error: interrupted by a restart; it may or may not have happened")
            self._append(Result(call.id, call.name, output.text))

    async def _ask(self) -> Answer:
        epoch, meter = self._epoch, self._epoch.meter
        assert epoch.head
        if self._output_left < min(LEAST_OUTPUT, self._room.output):
            raise CapReached("turn", "turn.output_tokens")
        if meter.size(epoch.steps) > self._room.hard:
            raise ModelError(Failure.OVERFLOW, "the context has outgrown the model's window")
        max_output = min(self._output_left, self._room.output)
        request = Request(
            epoch.head.system, tuple(epoch.steps), max_output, epoch.head.tools, f"c{epoch.row_id}"
        )
        try:
            paid = await self._deployment.door.ask(
                self._model, request, self._scene.charge, meter, epoch.number
            )
        except ModelError as error:
            if error.kind is not Failure.EMPTY:
                raise
            self._output_left -= error.bill.usage.output if error.bill.usage else 0
            return Answer(
                ""
            )  # Silence. It is not stored: some providers refuse to have it replayed.
        self._output_left -= paid.usage.output if paid.usage else max_output
        answer = self._without_secrets(paid.value)
        log.debug(
            "chat %s: the model wrote %r and called %s",
            epoch.conversation.chat,
            answer.text,
            answer.calls,
        )
        with self._db.transaction():
            self._measure(paid)
            self._append(answer)
        return answer

    async def _run_calls(self, calls: Sequence[ToolCall]) -> bool:
        """Whether they end the turn: all were sends, and one went out. To try the others again could repeat it."""
        outputs = []
        for count, call in enumerate(calls):
            if count < MOST_CALLS_AT_ONCE:
                share = self._room.batch // min(len(calls), MOST_CALLS_AT_ONCE)
                outputs.append(await answer_call(self._scene_for(calls), call, share))
            else:
                outputs.append(Output(f"error: at most {MOST_CALLS_AT_ONCE} calls at once"))
            if call.name not in POSTING:
                self._epoch.meter.lookup_turn = self._epoch.meter.turns
            self._append(Result(call.id, call.name, outputs[-1].text))
        self._refusals += any(
            output.refused for output in outputs
        )  # After two, the fault is not in the post.
        return _only_speak(calls) and (
            any(output.ends_turn for output in outputs) or self._refusals > 1
        )

    def _scene_for(self, calls: Sequence[ToolCall]) -> ToolContext:
        key = f"call {self._epoch.row_id}.{self._epoch.number}.{len(self._epoch.steps)}"
        return replace(self._scene, key=key, closing=_only_speak(calls))

    def _measure(self, paid: Paid[Answer]) -> None:
        epoch, meter, now = self._epoch, self._epoch.meter, self._deployment.clock()
        usage = paid.usage or Usage(fresh=meter.size(epoch.steps))
        if not meter.steps:
            ledger.explain_miss(self._db, paid.call, f"new epoch: {epoch.reason}")
        elif usage.cached is not None and meter.missed(usage):
            ledger.explain_miss(
                self._db,
                paid.call,
                "expired" if now - meter.at > self._model.cache_ttl else "provider",
            )
        meter.record(usage, epoch.steps, len(epoch.line_index.lines), now)

    def _without_secrets(self, answer: Answer) -> Answer:
        redact = self._deployment.secrets.redact
        calls = tuple(replace(call, arguments=redact(call.arguments)) for call in answer.calls)
        return Answer(redact(answer.text), calls, redact(answer.raw))

    def _append(self, step: Step) -> None:
        conversations.append(self._db, self._epoch, self._scene.charge.turn, [step])

    def _has_posted(self) -> bool:
        return self._scene.charge.turn is not None and turns.has_posted(
            self._db, self._scene.charge.turn
        )


def open_calls(steps: Sequence[Step]) -> Sequence[ToolCall]:
    for results, step in enumerate(reversed(steps)):
        if not isinstance(step, Result):
            return step.calls[results:] if isinstance(step, Answer) else ()
    return ()


def _only_speak(calls: Sequence[ToolCall]) -> bool:
    return all(call.name in POSTING for call in calls)
