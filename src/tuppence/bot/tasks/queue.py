"""The list of background tasks, with the `task` tool that starts one and the command `/stop`."""

import asyncio
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from tuppence.archive.database import Database
from tuppence.archive.erasing import hiding
from tuppence.archive.ledger import CallPurpose
from tuppence.archive.work import tasks, turns
from tuppence.archive.work.tasks import CatchUp, Task
from tuppence.archive.work.turns import TurnCause, TurnEnding
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext
from tuppence.bot.tools.tool import tool
from tuppence.core.chat import Clock, ConversationId
from tuppence.core.errors import ToolFailure
from tuppence.services.budget import Budget

PER_CHAT = 3
CATCH_UPS_PER_MEMBER = 3  # They take none of the chat's places: many may ask at once.


@dataclass
class Tasks:
    """A task is a row in the archive, so it survives a restart. `TaskRunner` does the work."""

    db: Database
    budget: Budget
    clock: Clock
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    def tool(self) -> Tool:
        @tool("Do long work in the background; it posts its result.", acts=True)
        async def task(
            context: ToolContext, goal: Annotated[str, Field(max_length=4000)]
        ) -> Output:
            asker, goal = context.asker_of(goal)
            self.begin(context.conversation, asker.member, asker.question, goal)
            return Output("started; say so briefly", effect=Effect.DONE)

        return task

    def rule(self) -> CommandRule:
        def stop(context: CommandContext) -> str:
            stopped = self.stop(context.chat, None if context.by_admin else context.member)
            return context.words("stop-done" if stopped else "stop-none", count=stopped)

        return CommandRule("stop", stop, asks_if_admin=True, is_rare=True)

    def begin(
        self,
        conversation: ConversationId,
        member: int,
        request: int | None,
        goal: str,
        catch_up: CatchUp | None = None,
    ) -> None:
        """Starts a task, unless the very same one is running. Raises `ToolFailure`."""
        running = [
            task
            for task in self.running(conversation.chat)
            if bool(task.catch_up) == bool(catch_up)
        ]
        wanted = (conversation, member, goal)
        if any((task.conversation, task.member, task.goal) == wanted for task in running):
            return
        if catch_up:
            if sum(task.member == member for task in running) >= CATCH_UPS_PER_MEMBER:
                raise ToolFailure("they are still waiting for others")
        elif len(running) >= PER_CHAT:
            raise ToolFailure(f"{PER_CHAT} tasks are running already")
        elif not self.budget.allows(CallPurpose.TASK, conversation.chat):
            raise ToolFailure("the budget is too low for tasks")
        now = self.clock()
        with self.db.transaction():
            turn = turns.begin(self.db, conversation, now, TurnCause.TASK, member)
            tasks.add(self.db, Task(turn, *conversation, member, now, goal, request, catch_up))
        self.changed.set()

    def running(self, chat: int) -> list[Task]:
        return tasks.unfinished(self.db, chat)

    def wanted(self, turn: int) -> Task | None:
        """The task as it is now. None if it was stopped or erased, or its member is ignored."""
        for task in tasks.unfinished(self.db):
            if task.turn == turn and not hiding.is_ignored(self.db, task.chat, task.member):
                return task
        return None

    def stop(self, chat: int, member: int | None = None) -> int:
        """Stops a member's tasks in a chat, or everyone's. Returns how many there were."""
        stopped = [task for task in self.running(chat) if member in (None, task.member)]
        for task in stopped:
            self.end(task, TurnEnding.SILENT)
        return len(stopped)

    def end(self, task: Task, ending: TurnEnding) -> None:
        with self.db.transaction():
            turns.end(self.db, task.turn, ending)
            tasks.remove(self.db, task.turn)
        self.changed.set()
