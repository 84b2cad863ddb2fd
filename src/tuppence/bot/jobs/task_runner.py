"""One attempt at a task, in a context of its own. It cannot post, so another attempt repeats nothing."""

import asyncio
from collections.abc import Mapping
from importlib import resources

from tuppence.archive import hiding, ledger, messages, tasks
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.tasks import Task
from tuppence.bot.tools.context import Tool, ToolContext
from tuppence.bot.tools.tool import POSTING, answer_call
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import contain, moment, note
from tuppence.context.prompts import fit
from tuppence.context.tokens import clip
from tuppence.context.window import ContextMeter
from tuppence.core.chat import Message
from tuppence.models.types import Prompt, Request, Result, Step
from tuppence.services.caps import CapReached
from tuppence.services.deployment import Deployment

INSTRUCTIONS = resources.files("tuppence.context").joinpath("task.md").read_text("utf-8").strip()
NOT_IN_A_TASK = (*POSTING, "task", "remind")
MOST_MESSAGES, MESSAGE_TOKENS, STRETCH_TOKENS = 5000, 500, 80_000
PAGE = 500  # messages read without giving the event loop a turn
RESULT_TOKENS = 800
WRAP_UP = note("No more tools: write the result now.")


async def attempt(deployment: Deployment, task: Task, tools: Mapping[str, Tool]) -> str | None:
    """The result, or None if the task or what it has read was changed meanwhile. Raises `CapReached`, `ModelError`."""
    model, tools = (
        deployment.model_for(task.chat),
        {n: tool for n, tool in tools.items() if n not in NOT_IN_A_TASK},
    )
    charge = Charge(
        CallPurpose.TASK, task.conversation, task.member, task.turn, deployment.caps.per_task
    )
    context = ToolContext(deployment, task.conversation, LineIndex(), tools, charge)
    covered, stretch = await _stretch(context, task.since, min(STRETCH_TOKENS, model.window // 2))
    heading = note(f"It is {moment(deployment.clock(), context.reader.zone)}. The task:")
    steps: list[Step] = [Prompt(f"{stretch}\n{heading} {contain(task.goal)}".lstrip())]
    system, specs = (
        INSTRUCTIONS.format(name=context.reader.me.name),
        tuple(tool.spec for tool in tools.values()),
    )
    meter, max_output = (
        ContextMeter(),
        min(deployment.settings.turn.output_tokens // 2, model.window // 8),
    )
    calls = deployment.settings.task.calls - ledger.calls_in_turn(
        deployment.db, task.turn, CallPurpose.TASK
    )
    for calls_left in reversed(range(calls)):
        if not _still_holds(context, task):
            return None
        if not calls_left or meter.prompt > model.window * 2 // 3:
            steps.append(Prompt(WRAP_UP))
        request = Request(system, tuple(steps), max_output, specs, f"t{task.turn}")
        paid = await deployment.door.ask(model, request, charge, meter)
        if not _still_holds(context, task):
            return None
        if not paid.value.calls:
            return covered + clip(paid.value.text, RESULT_TOKENS)
        if paid.usage:
            meter = ContextMeter(prompt=paid.usage.prompt, steps=len(steps))
        steps.append(paid.value)
        for call in paid.value.calls:
            steps.append(Result(call.id, call.name, (await answer_call(context, call)).text))
    raise CapReached("turn", "task.calls")


def wanted(deployment: Deployment, turn: int) -> Task | None:
    """The task as it is now: its chat may have a new id. None if it was erased, or its member is ignored."""
    task = tasks.get(deployment.db, turn)
    return task if task and not hiding.is_ignored(deployment.db, task.chat, task.member) else None


def _still_holds(context: ToolContext, task: Task) -> bool:
    deployment, read = context.deployment, context.line_index.shown_after(0)
    return wanted(deployment, task.turn) == task and messages.all_visible(
        deployment.db, task.chat, read
    )


async def _stretch(context: ToolContext, since: float | None, tokens: int) -> tuple[str, str]:
    """A sentence on what it covers, which is ours and so cannot be left out or made up, and the lines."""
    if since is None:
        return "", ""
    said: list[Message] = []
    while len(said) < MOST_MESSAGES and (line_index := _page_before(context, since, said)):
        said[:0] = line_index
        await asyncio.sleep(0)

    def render() -> tuple[list[Message], str]:
        chosen, writer = fit(said, tokens), context.writer()
        writer.excerpt(chosen, MESSAGE_TOKENS)
        return chosen, writer.text()

    chosen, lines = await asyncio.to_thread(render)
    if not chosen:
        return "Nothing was said in that time.\n", ""
    first, last = (moment(message.date, context.reader.zone) for message in (chosen[0], chosen[-1]))
    rest = (
        "; earlier ones did not fit"
        if len(chosen) < len(said) or len(said) >= MOST_MESSAGES
        else ""
    )
    return f"It read {len(chosen)} messages, {first} to {last}{rest}. State that range.\n", lines


def _page_before(context: ToolContext, since: float, said: list[Message]) -> list[Message]:
    before = said[0].id if said else messages.HIGHEST_ID
    return [
        m
        for m in messages.newest(
            context.deployment.db, context.conversation.place, PAGE, before=before
        )
        if m.date >= since
    ]
