"""`task`: long work in the background, from the request to the note that brings its result."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from tuppence.archive import pending, search, tasks, turns
from tuppence.archive.ledger import CallPurpose
from tuppence.archive.tasks import Task
from tuppence.archive.turns import TurnCause, TurnEnding
from tuppence.bot.jobs.task_runner import attempt, wanted
from tuppence.bot.tools.asking import asker_of
from tuppence.bot.tools.context import Output, Tool, ToolContext, ToolError
from tuppence.bot.tools.tool import tool
from tuppence.config.values import seconds
from tuppence.context.lines import contain
from tuppence.context.prompts import TASK_ENDED
from tuppence.context.tokens import clip
from tuppence.models.types import ModelError
from tuppence.services.caps import CapReached
from tuppence.services.deployment import Deployment

log = logging.getLogger(__name__)

PER_CHAT = 3


class Tasks:
    def __init__(
        self, deployment: Deployment, tools_of_chat: Callable[[int], Mapping[str, Tool]]
    ) -> None:
        self._deployment, self._db, self._tools_of_chat = deployment, deployment.db, tools_of_chat
        self._workers: dict[int, asyncio.Task[None]] = {}

        @tool(
            "Do long work in the background; a note brings the result. since (8h, or a date): it reads that chat."
        )
        async def task(
            context: ToolContext, goal: Annotated[str, Field(max_length=4000)], since: str = ""
        ) -> Output:
            return self._begin(context, goal, since)

        self.tool = task

    def resume(self) -> None:
        for task in tasks.unfinished(self._db):
            if task.chat in self._deployment.served and task.bot in self._deployment.bots:
                self._start(task)
            else:  # Or it would hold one of its chat's places for good.
                self._cancel(task)

    def running(self, chat: int) -> list[Task]:
        return tasks.unfinished(self._db, chat)

    def stop(self, chat: int, member: int | None = None) -> int:
        stopped = [task for task in self.running(chat) if member in (None, task.member)]
        for task in stopped:
            self._cancel(task)
        return len(stopped)

    def _cancel(self, task: Task) -> None:
        tasks.remove(self._db, task.turn)
        turns.end(self._db, task.turn, TurnEnding.SILENT)
        if worker := self._workers.get(task.turn):
            worker.cancel()

    def _begin(self, context: ToolContext, words: str, since: str) -> Output:
        deployment, now = self._deployment, self._deployment.clock()
        (member, *_), goal = asker_of(context, words)
        running = self.running(context.conversation.chat)
        if not any(
            (task.conversation, task.member, task.goal) == (context.conversation, member, goal)
            for task in running
        ):
            if len(running) >= PER_CHAT:
                raise ToolError(f"{PER_CHAT} tasks are running already")
            if not deployment.door.allows(CallPurpose.TASK, context.conversation.chat):
                raise ToolError("the budget is too low for tasks")
            start = _start_of(since, context) if since else None
            with self._db.transaction():
                turn = turns.begin(self._db, context.conversation, now, TurnCause.TASK, member)
                task = Task(turn, *context.conversation, member, now, goal, start)
                tasks.add(self._db, task)
            self._start(task)
        return Output("started; say so briefly")

    def _start(self, task: Task) -> None:
        self._workers[task.turn] = self._deployment.background.spawn(self._work(task))
        self._workers[task.turn].add_done_callback(lambda _: self._workers.pop(task.turn))

    async def _work(self, task: Task) -> None:
        deployment, ending = self._deployment, TurnEnding.FAILED
        try:
            async with asyncio.timeout(deployment.settings.task.deadline):
                result, ending = await self._solve(task.turn), TurnEnding.ANSWERED
        except TimeoutError:
            result = "It ran out of time."
        except (CapReached, ModelError) as error:
            result = f"It failed: {error}"
        except Exception:
            log.exception("chat %s: a task failed", task.chat)
            result = "It failed."
        if result is None:
            self._cancel(task)
            return
        report = contain(deployment.secrets.redact(f"Task: {clip(task.goal, 60)}\n{result}"))
        with self._db.transaction():
            turns.end(self._db, task.turn, ending)
            if stored := tasks.remove(self._db, task.turn):  # Its chat may have a new id by now.
                pending.add(
                    self._db,
                    stored.conversation,
                    task.member,
                    deployment.clock(),
                    note=f"{TASK_ENDED} {report}",
                )
                deployment.wake(stored.conversation)

    async def _solve(self, turn: int) -> str | None:
        """None if it is no longer wanted."""
        while task := wanted(self._deployment, turn):
            if (
                result := await attempt(self._deployment, task, self._tools_of_chat(task.chat))
            ) is not None:
                return result
        return None


def _start_of(since: str, context: ToolContext) -> float:
    with suppress(ValueError):
        return context.deployment.clock() - seconds(since)
    try:
        return search.period(since, None, context.reader.zone)[0]
    except search.BadQuery as error:
        raise ToolError(str(error)) from None
