"""Works on background tasks, each in a context of its own, and has their results posted.

A task's model cannot post, so starting it again after a restart or a change repeats nothing.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tuppence.archive import ledger
from tuppence.archive.database import Database, StorageError
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.talk import messages, pins
from tuppence.archive.work import tasks
from tuppence.archive.work.tasks import Task
from tuppence.archive.work.turns import TurnEnding
from tuppence.bot.agent.loop import AgentLoop, Exchange, FollowUp
from tuppence.bot.agent.transcript import Transcript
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
from tuppence.core.log import log
from tuppence.core.messenger import Upload
from tuppence.models.types import ChatModel, Failure, ModelError
from tuppence.services.bots import Bots
from tuppence.services.caps import CapReached, Caps
from tuppence.services.chats import Chats
from tuppence.services.models import Models
from tuppence.services.privacy import forgetting
from tuppence.services.privacy.disruptions import Disruptions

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
    text: str = ""  # It may take several responses.
    _was_empty: bool = False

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
    _workers: dict[int, asyncio.Task[None]] = field(default_factory=dict)  # by the task's turn

    async def run(self) -> None:
        """Keeps one worker on each task that the archive holds."""
        workers = self._workers
        while True:
            self.tasks.changed.clear()
            unfinished = {task.turn: task for task in tasks.unfinished(self.db)}
            for turn in workers.keys() - unfinished.keys():
                workers.pop(turn).cancel()
            for turn, task in unfinished.items():
                if turn not in workers:
                    workers[turn] = self.background.spawn(self._work(task))
                    self.background.spawn(self.posts.show_progress(task, workers[turn]))
            await self.tasks.changed.wait()

    async def _work(self, task: Task) -> None:
        result = await self._result(task)
        files = [] if task.catch_up else await self.posts.files_in(result.text, task.bot, task.chat)
        while True:
            with suppress(StorageError):  # The owners are told, and the result waits for room.
                return self._hand_in(task, result, files)
            await asyncio.sleep(STORAGE_PAUSE)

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
        while (
            (task := self.tasks.wanted(turn)) and task.chat in self.chats and task.bot in self.bots
        ):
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
        tools = {
            name: each for name, each in self.catalog.tools(task.chat).items() if each.in_tasks
        }
        payers = {task.member: 1.0}
        charge = Charge(CallPurpose.TASK, task.conversation, payers, task.turn, self.caps.per_task)
        context = self.catalog.context(charge, LineIndex(), tools)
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
        opening = self._opening(task, context)
        transcript = Transcript.opened(system, tools.values(), opening, f"t{task.turn}", check)
        goal = WriteResult(context, transcript.meter, model.window)
        settings = self.config.settings
        tokens = TokenLimits.within(model.window, None, 0, settings.turn.output_tokens)
        calls = settings.task.calls - ledger.calls_in_turn(self.db, task.turn, CallPurpose.TASK)
        loop = AgentLoop(self.models, model, transcript, context, goal.follow_up, tokens)
        await loop.run(calls, calls * tokens.output)
        return TaskResult(goal.text, TurnEnding.ANSWERED, tuple(read))

    def _opening(self, task: Task, context: ToolContext) -> str:
        heading = note(f"It is {moment(context.clock(), context.reader.zone)}. The task:")
        opening = f"{heading} {contain(task.goal)}"
        lore = [entry.text for entry in pins.lore(self.db, task.chat)]
        return f"{prompts.lore(lore)}\n{opening}" if lore else opening

    def _check_unchanged(self, task: Task) -> None:
        if self.tasks.wanted(task.turn) != task:
            raise TaskChanged
