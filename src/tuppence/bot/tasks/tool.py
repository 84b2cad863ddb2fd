"""`task`: starts long work in the background."""

from typing import Annotated

from pydantic import Field

from tuppence.bot.tasks.queue import Tasks
from tuppence.bot.tools.askers import asker_of
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext
from tuppence.bot.tools.tool import tool

DESCRIPTION = "Do long work in the background; it posts its result."


def task_tool(tasks: Tasks) -> Tool:
    @tool(DESCRIPTION, acts=True)
    async def task(context: ToolContext, goal: Annotated[str, Field(max_length=4000)]) -> Output:
        asker, goal = asker_of(context, goal)
        tasks.begin(context.conversation, asker.member, asker.question, goal)
        return Output("started; say so briefly", effect=Effect.DONE)

    return task
