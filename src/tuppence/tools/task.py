"""`task`: long work in a context of its own. It cannot post, so running it again after a restart repeats nothing."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import resources
from typing import Annotated

from pydantic import Field

from tuppence.archive import debts, ledger, messages, search, tasks, turns
from tuppence.archive.ledger import Charge, Purpose
from tuppence.archive.tasks import Task
from tuppence.archive.turns import Cause, Ending
from tuppence.budget.caps import CapReached
from tuppence.chat import Message
from tuppence.config.values import seconds
from tuppence.context.lines import contain, moment, note
from tuppence.context.page import Page
from tuppence.context.prompts import fit
from tuppence.context.tokens import clip
from tuppence.context.window import Meter
from tuppence.deployment import Deployment
from tuppence.models.types import ModelError, Prompt, Request, Result, Step
from tuppence.tools.scene import Output, Scene, Tool, ToolError
from tuppence.tools.tool import answer_call, tool

log = logging.getLogger(__name__)

INSTRUCTIONS = resources.files("tuppence.context").joinpath("task.md").read_text("utf-8").strip()
NOT_IN_A_TASK = ("send", "draw", "task", "remind")
PER_CHAT = 3
MOST_MESSAGES, MESSAGE_TOKENS, STRETCH_TOKENS = 5000, 500, 80_000
PAGE = 500  # messages read without giving the event loop a turn
RESULT_TOKENS = 800
WRAP_UP = note("No more tools: write the result now.")


class Tasks:
    def __init__(self, deployment: Deployment, tools_of_chat: Callable[[int], Mapping[str, Tool]]) -> None:
        self._deployment, self._db, self._tools_of_chat = deployment, deployment.db, tools_of_chat
        self._workers: dict[int, asyncio.Task[None]] = {}

        @tool("Do long work in the background; a note brings the result. since (8h, or a date): it reads that chat.")
        async def task(scene: Scene, goal: Annotated[str, Field(max_length=4000)], since: str = "") -> Output:
            return self._begin(scene, goal, since)

        self.tool = task

    def resume(self) -> None:
        for task in tasks.unfinished(self._db):
            if task.chat in self._deployment.served and task.bot in self._deployment.bots:
                self._start(task)

    def running(self, chat: int) -> list[Task]:
        return tasks.unfinished(self._db, chat)

    def stop(self, chat: int, member: int | None = None) -> int:
        stopped = [task for task in self.running(chat) if member in (None, task.member)]
        for task in stopped:
            tasks.remove(self._db, task.turn)
            turns.end(self._db, task.turn, Ending.SILENT)
            if worker := self._workers.get(task.turn):
                worker.cancel()
        return len(stopped)

    def _begin(self, scene: Scene, goal: str, since: str) -> Output:
        deployment, member, now = self._deployment, scene.charge.member, self._deployment.clock()
        if member is None or scene.asked is None:  # Or a task's result could start the next, without end.
            raise ToolError("only a member who addresses you can have a task started")
        running = self.running(scene.seat.chat)
        if not any((task.member, task.goal) == (member, goal) for task in running):
            if len(running) >= PER_CHAT:
                raise ToolError(f"{PER_CHAT} tasks are running already")
            if not deployment.door.allows(Purpose.TASK, scene.seat.chat):
                raise ToolError("the budget is too low for tasks")
            start = _start_of(since, scene) if since else None
            with self._db.transaction():
                turn = turns.begin(self._db, scene.seat, now, Cause.TASK, member)
                task = Task(turn, *scene.seat, member, now, goal, start)
                tasks.add(self._db, task)
            self._start(task)
        return Output("started; say so briefly")

    def _start(self, task: Task) -> None:
        self._workers[task.turn] = self._deployment.background.spawn(self._work(task))
        self._workers[task.turn].add_done_callback(lambda _: self._workers.pop(task.turn))

    async def _work(self, task: Task) -> None:
        deployment, ending = self._deployment, Ending.FAILED
        try:
            async with asyncio.timeout(deployment.settings.task.deadline):
                result, ending = await self._solve(task), Ending.ANSWERED
        except TimeoutError:
            result = "It ran out of time."
        except (CapReached, ModelError) as error:
            result = f"It failed: {error}"
        except Exception:
            log.exception("chat %s: a task failed", task.chat)
            result = "It failed."
        heading = note("Your task has ended; tell the chat.")
        report = contain(deployment.secrets.redact(f"Task: {clip(task.goal, 60)}\n{result}"))
        with self._db.transaction():
            turns.end(self._db, task.turn, ending)
            if stored := tasks.remove(self._db, task.turn):  # Its chat may have a new id by now.
                debts.add(self._db, stored.seat, task.member, deployment.clock(), note=f"{heading} {report}")
                deployment.wake(stored.seat)

    async def _solve(self, task: Task) -> str:
        deployment, model = self._deployment, self._deployment.model_for(task.chat)
        tools = {name: tool for name, tool in self._tools_of_chat(task.chat).items() if name not in NOT_IN_A_TASK}
        charge = Charge(Purpose.TASK, task.seat, task.member, task.turn, deployment.caps.per_task)
        scene = Scene(deployment, task.seat, Page(), tools, charge)
        covered, stretch = await self._stretch(task, scene, min(STRETCH_TOKENS, model.window // 2))
        heading = note(f"It is {moment(deployment.clock(), scene.reader.zone)}. The task:")
        steps: list[Step] = [Prompt(f"{stretch}\n{heading} {contain(task.goal)}".lstrip())]
        system, specs = INSTRUCTIONS.format(name=scene.reader.me.name), tuple(tool.spec for tool in tools.values())
        meter, max_output = Meter(), min(deployment.settings.turn.output_tokens // 2, model.window // 8)
        calls = deployment.settings.task.calls - ledger.calls_in_turn(self._db, task.turn, Purpose.TASK)
        for calls_left in reversed(range(calls)):
            if not messages.all_visible(self._db, deployment.served.current_id(task.chat), scene.page.lines):
                return await self._solve(task)  # Something that it has read was hidden or erased meanwhile.
            if not calls_left or meter.prompt > model.window * 2 // 3:
                steps.append(Prompt(WRAP_UP))
            request = Request(system, tuple(steps), max_output, specs, f"t{task.turn}")
            paid = await deployment.door.ask(model, request, charge, meter)
            if not paid.value.calls:
                return covered + clip(paid.value.text, RESULT_TOKENS)
            if paid.usage:
                meter = Meter(prompt=paid.usage.prompt, steps=len(steps))
            steps.append(paid.value)
            for call in paid.value.calls:
                steps.append(Result(call.id, call.name, (await answer_call(scene, call)).text))
        raise CapReached("turn", "task.calls")

    async def _stretch(self, task: Task, scene: Scene, tokens: int) -> tuple[str, str]:
        """A sentence on what it covers, which is ours and so cannot be left out or made up, and the lines."""
        if task.since is None:
            return "", ""
        said: list[Message] = []
        while len(said) < MOST_MESSAGES and (page := self._page_before(task, task.since, said)):
            said[:0] = page
            await asyncio.sleep(0)

        def render() -> tuple[list[Message], str]:
            chosen, writer = fit(said, tokens), scene.writer()
            writer.excerpt(chosen, MESSAGE_TOKENS)
            return chosen, writer.text()

        chosen, lines = await asyncio.to_thread(render)
        if not chosen:
            return "Nothing was said in that time.\n", ""
        first, last = (moment(message.date, scene.reader.zone) for message in (chosen[0], chosen[-1]))
        rest = "; earlier ones did not fit" if len(chosen) < len(said) or len(said) >= MOST_MESSAGES else ""
        return f"It read {len(chosen)} messages, {first} to {last}{rest}. State that range.\n", lines

    def _page_before(self, task: Task, since: float, said: list[Message]) -> list[Message]:
        page = messages.newest(self._db, task.seat.place, PAGE, before=said[0].id if said else messages.HIGHEST_ID)
        return [message for message in page if message.date >= since]


def _start_of(since: str, scene: Scene) -> float:
    with suppress(ValueError):
        return scene.deployment.clock() - seconds(since)
    try:
        return search.period(since, None, scene.reader.zone)[0]
    except search.BadQuery as error:
        raise ToolError(str(error)) from None
