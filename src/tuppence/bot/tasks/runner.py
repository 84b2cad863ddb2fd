"""Works on background tasks, each in a context of its own, and has their results posted.

A task's model cannot post, so starting it again after a restart or a change repeats nothing.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tuppence.archive import ledger, messages, pins
from tuppence.archive.database import Database, StorageError
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.tasks import Task
from tuppence.archive.turns import TurnEnding
from tuppence.bot.agent.loop import AgentLoop, Exchange, FollowUp, LoopLimits
from tuppence.bot.agent.transcript import MemoryTranscript
from tuppence.bot.catchup.catch_ups import CatchUps
from tuppence.bot.tasks.posts import TaskPosts
from tuppence.bot.tasks.queue import Tasks
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.bot.tools.context import ToolContext
from tuppence.bot.tools.posting import as_posted
from tuppence.config.files import Config
from tuppence.context import prompts
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import contain, moment, note
from tuppence.context.tokens import CUT, clip
from tuppence.context.window import ContextMeter, TokenLimits
from tuppence.core.background import Background
from tuppence.core.chat import IdRange, Message
from tuppence.core.messenger import Upload
from tuppence.models.types import ChatModel, Failure, ModelError
from tuppence.services.bots import Bots
from tuppence.services.caps import CapReached, Caps
from tuppence.services.chats import Chats
from tuppence.services.models import Models
from tuppence.services.privacy import forgetting
from tuppence.services.privacy.disruptions import Disruptions

log = logging.getLogger(__name__)

STORAGE_PAUSE = 10
WRAP_UP = note("No more tools: write the result now.")
GO_ON = note("You were cut off. Go on from exactly there, repeating nothing.")
CAUSE_TOKENS = 100


class TaskChanged(Exception):
    """The task was stopped or moved, or something that it has read was hidden."""


class TaskResult(NamedTuple):
    text: str
    ending: TurnEnding = TurnEnding.FAILED
    read: tuple[int, ...] = ()  # the ids of the messages that it may draw on
    period: IdRange | None = None  # the same for a catch-up, which keeps track of them itself


@dataclass
class WriteResult:
    """A task's goal: a response with text and no calls."""

    context: ToolContext
    meter: ContextMeter
    window: int
    text: str = field(default="", init=False)  # It may take several responses.
    _was_empty: bool = field(default=False, init=False)

    def tool_context(self) -> ToolContext:
        return self.context

    def follow_up(self, exchange: Exchange) -> FollowUp | None:
        if exchange.answer.calls:
            must_end = exchange.calls_left == 1 or self.meter.prompt > self.window * 2 // 3
            return FollowUp(WRAP_UP if must_end else "")
        self.text += exchange.answer.text
        if exchange.answer.text and exchange.answer.is_cut_off:
            if exchange.calls_left:
                return FollowUp(GO_ON)
            self.text += CUT
        self.text = as_posted(self.context, self.text)  # It may be all thinking or markup.
        if self.text:
            return None
        if self._was_empty:
            raise ModelError(Failure.EMPTY, "the model wrote no result")
        self._was_empty = True
        return FollowUp(WRAP_UP)


@dataclass(frozen=True)
class TaskRunner:
    config: Config
    db: Database
    chats: Chats
    bots: Bots
    caps: Caps
    posts: TaskPosts
    models: Models
    tasks: Tasks
    catalog: ToolCatalog
    catch_ups: CatchUps
    disruptions: Disruptions
    background: Background

    async def run(self) -> None:
        while True:
            task = await self.tasks.next_to_start()
            if task.chat in self.chats and task.bot in self.bots:
                self._start(task)
            else:  # Or it would hold one of its chat's places for good.
                with suppress(StorageError):
                    self.tasks.end(task, TurnEnding.SILENT)

    def _start(self, task: Task) -> None:
        workers = self.tasks.workers
        workers[task.turn] = self.background.spawn(self._work(task))
        workers[task.turn].add_done_callback(lambda _: workers.pop(task.turn))

    async def _work(self, task: Task) -> None:
        progress = self.background.spawn(self.posts.show_progress(task))
        try:
            result = await self._result(task)
            files = await self.posts.files_named_in(result.text, task)
            while True:
                try:
                    return self._hand_in(task, result, files)
                except StorageError as error:
                    log.warning("a task's result has to wait: %s", error)
                await asyncio.sleep(STORAGE_PAUSE)
        finally:
            progress.cancel()
            if not self.tasks.wanted(task.turn):  # Else it goes on after the restart.
                self.background.spawn(self.posts.end_progress(task))

    async def _result(self, task: Task) -> TaskResult:
        """The task's result, or words on why it has none."""
        try:
            async with asyncio.timeout(self.config.settings.task.deadline):
                return await self._solve(task.turn)
        except TimeoutError:
            return TaskResult(self.chats.phrase(task.chat, "task-late"))
        except CapReached as cap:
            cause = f"{self.chats.phrase(task.chat, cap.phrase)} ({cap.setting})"
        except ModelError as error:
            cause = clip(self.config.secrets.redact(error.said), CAUSE_TOKENS)
        except Exception as error:
            log.exception("chat %s: a task failed", task.chat)
            cause = type(error).__name__
        return TaskResult(self.chats.phrase(task.chat, "task-failed", cause=cause))

    def _hand_in(self, task: Task, result: TaskResult, files: Sequence[Upload]) -> None:
        """Ends the task and queues its result in one transaction, so that it is told only once."""
        with self.db.transaction():
            current = self.tasks.wanted(task.turn)
            self.tasks.end(task, result.ending)
            if not (current and result.text):
                return
            if not messages.all_visible(self.db, current.chat, result.read):
                result, files = TaskResult(self.chats.phrase(task.chat, "task-void")), []
            sources = IdRange(min(result.read), max(result.read)) if result.read else result.period
            self.posts.post_result(current, self.config.secrets.redact(result.text), sources, files)

    async def _solve(self, turn: int) -> TaskResult:
        """Tries until there is a result, which is empty if the task is no longer wanted."""
        while task := self.tasks.wanted(turn):
            model = self.models.talker(task.chat, task.bot)
            try:
                if task.catch_up:
                    check = partial(self._check_unchanged, task)
                    text, period = await self.catch_ups.tell(task, check)
                    return TaskResult(text, TurnEnding.ANSWERED, period=period)
                return await self._attempt(task, model)
            except TaskChanged:
                continue
            except StorageError:
                await asyncio.sleep(STORAGE_PAUSE)
            except (CapReached, ModelError) as problem:
                if not self.models.fall_back(model, problem):
                    raise
        return TaskResult("", TurnEnding.SILENT)

    async def _attempt(self, task: Task, model: ChatModel) -> TaskResult:
        context = self._context(task)
        heading = note(f"It is {moment(context.clock(), context.reader.zone)}. The task:")
        opening = f"{heading} {contain(task.goal)}"
        if lore := [entry.text for entry in pins.lore(self.db, task.chat)]:
            opening = f"{prompts.lore(lore)}\n{opening}"
        transcript = self._transcript(task, context, opening)
        goal = WriteResult(context, transcript.meter, model.window)
        limits = self._limits(task, model)
        loop = AgentLoop(self.models, self.config.secrets, model, transcript, goal, limits)
        await loop.run()
        read = tuple(context.line_index.shown_after(0))
        return TaskResult(goal.text, TurnEnding.ANSWERED, read)

    def _context(self, task: Task) -> ToolContext:
        tools = {
            name: tool for name, tool in self.catalog.tools(task.chat).items() if tool.in_tasks
        }
        payers = {task.member: 1.0}
        charge = Charge(CallPurpose.TASK, task.conversation, payers, task.turn, self.caps.per_task)
        return self.catalog.context(charge, LineIndex(), tools)

    def _transcript(self, task: Task, context: ToolContext, opening: str) -> MemoryTranscript:
        read: dict[int, Message] = {}  # as they were when the task found them

        def check() -> None:
            self._check_unchanged(task)
            new = set(context.line_index.shown_after(0)) - read.keys()
            read.update(messages.get(self.db, task.chat, new))
            changed = [message.id for message in forgetting.changed(self.db, [*read.values()])]
            for message in [*changed, *(new - read.keys())]:
                self.disruptions.charge_for_restart(task, message)
                raise TaskChanged

        system = prompts.TASK.format(name=context.reader.me.name)
        return MemoryTranscript(system, context.tools.values(), opening, f"t{task.turn}", check)

    def _check_unchanged(self, task: Task) -> None:
        if self.tasks.wanted(task.turn) != task:
            raise TaskChanged

    def _limits(self, task: Task, model: ChatModel) -> LoopLimits:
        settings = self.config.settings
        calls = settings.task.calls - ledger.calls_in_turn(self.db, task.turn, CallPurpose.TASK)
        tokens = TokenLimits.within(model.window, None, 0, settings.turn.output_tokens)
        return LoopLimits(calls, "task.calls", calls * tokens.output, tokens)
