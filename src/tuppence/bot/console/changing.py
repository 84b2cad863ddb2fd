"""The steps of a change: it is asked for, perhaps tried, checked, applied, and perhaps undone."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tuppence.archive import changes
from tuppence.archive.changes import Change
from tuppence.archive.database import Database
from tuppence.archive.figures.past_answers import PastAnswer
from tuppence.bot.console import typed
from tuppence.bot.console.editor import Editor
from tuppence.bot.console.keys import ALL, Keys
from tuppence.bot.console.menus import WORTH_TRYING, Menus
from tuppence.bot.console.problems import PROBLEMS, explain
from tuppence.bot.console.screens import Refusal, Screen, button
from tuppence.bot.console.trial import Trials
from tuppence.bot.console.visit import Visit
from tuppence.core.background import Background

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Changing:
    """Takes a change through its steps, and raises `PROBLEMS`. Calls go on in the background."""

    db: Database
    keys: Keys
    editor: Editor
    menus: Menus
    trials: Trials
    background: Background

    async def begin(self, visit: Visit, scope: int, key: str, text: str, *, at_once: bool) -> None:
        """Takes a typed value. Unless `at_once`, a new model or persona waits to be tried."""
        if key == "search":
            scope = visit.owner
            text = str((typed.leading(self.keys.scopes_by_name(), text) or [text])[0])
        change = changes.add(self.db, visit.cause, visit.owner, scope, key, text)
        if (scope, key) == (ALL, "persona") and len(self.keys.bots.ids()) > 1:
            visit.show(self.menus.which_bot(change, visit.words))
        elif at_once or key not in WORTH_TRYING or typed.plain(text) in typed.DEFAULT:
            await self.use(visit, change)
        else:
            await self._propose(visit, change)

    async def use(self, visit: Visit, change: Change) -> None:
        if change.state == "applied":  # It is a replay.
            visit.show(self.menus.applied(change, visit.words))
        elif change.key == "model" and await self.editor.changes_anything(change):
            visit.say(visit.words("set-checking"))
            self._in_background(visit, change, self._probe_and_apply)
        else:
            await self._apply(visit, change)

    async def undo(self, visit: Visit, change: Change) -> None:
        change = await self.editor.undo(change)
        log.info("owner %s took back a change of %s", visit.owner, change.key)
        visit.show(self.menus.undone(change, visit.words))

    async def try_out(self, visit: Visit, change: Change) -> None:
        pasts = await self.trials.questions(change)
        visit.say(visit.words("try-begun", count=len(pasts)))
        self._in_background(visit, change, partial(self._compare, pasts=pasts))

    async def _propose(self, visit: Visit, change: Change) -> None:
        if not await self.editor.changes_anything(change):
            raise Refusal("set-same")
        table: Any = None
        if change.key == "model":
            [table] = (await self.editor.edits(change)).values()
        visit.show(await self.menus.proposal(change, table, visit.words))

    async def _apply(self, visit: Visit, change: Change) -> None:
        change = await self.editor.apply(change)
        log.info("owner %s changed %s", visit.owner, change.key)
        visit.show(self.menus.applied(change, visit.words))

    async def _probe_and_apply(self, visit: Visit, change: Change) -> None:
        draft = await self.editor.preview(change)
        await self.trials.probe(self.trials.model_in(draft, change.scope), visit.owner)
        await self._apply(visit, change)

    async def _compare(self, visit: Visit, change: Change, pasts: list[PastAnswer]) -> None:
        draft = await self.editor.preview(change)
        words = visit.words
        text = await self.trials.compare(draft, pasts, visit.owner, words)
        change = changes.update(self.db, change, was_tried=True)
        verb = "use" if change.state == "proposed" else "undo"
        visit.show(Screen(text, ((button(words(f"button-{verb}"), f"{verb}!", change.id),),)))

    def _in_background(
        self, visit: Visit, change: Change, work: Callable[[Visit, Change], Awaitable[None]]
    ) -> None:
        """Runs slow work with the change marked busy, so that a restart can tell the owner."""
        visit = visit.later().below()

        async def run() -> None:
            try:
                await work(visit, change)
            except Exception as problem:
                if not isinstance(problem, PROBLEMS):
                    log.exception("a change of %s failed", change.key)
                visit.say(explain(problem, visit.words, self.keys.config.secrets))
            changes.update(self.db, change, is_busy=False)

        changes.update(self.db, change, is_busy=True)
        self.background.spawn(run())
