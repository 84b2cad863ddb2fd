"""`task`: starts long work in the background."""

from contextlib import suppress
from typing import Annotated

from pydantic import Field

from tuppence.archive import search
from tuppence.bot.jobs.tasks import Tasks
from tuppence.bot.tools.askers import asker_of
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext, ToolError
from tuppence.bot.tools.tool import tool
from tuppence.config.values import seconds

DESCRIPTION = (
    "Do long work in the background; it posts its result. "
    "since (8h, or a date): it reads that chat."
)


def task_tool(tasks: Tasks) -> Tool:
    @tool(DESCRIPTION, acts=True)
    async def task(
        context: ToolContext, goal: Annotated[str, Field(max_length=4000)], since: str = ""
    ) -> Output:
        asker, goal = asker_of(context, goal)
        start = _start_of(since, context) if since else None
        tasks.begin(context.conversation, asker.member, asker.question, goal, start)
        return Output("started; say so briefly", effect=Effect.DONE)

    return task


def _start_of(since: str, context: ToolContext) -> float:
    with suppress(ValueError):
        return context.clock() - seconds(since)
    try:
        return search.period(since, None, context.reader.zone)[0]
    except search.BadQuery as error:
        raise ToolError(str(error)) from None
