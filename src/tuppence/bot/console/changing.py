"""The steps of a change: it is asked for, perhaps tried, checked, applied, and perhaps undone."""

import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, Self

from tuppence.archive import changes
from tuppence.archive.changes import Change
from tuppence.bot.console import menus, trial, typed, writing
from tuppence.bot.console.dialog import PROBLEMS, Dialog, Refusal, Scope, button, shortened
from tuppence.bot.console.live import Draft
from tuppence.bot.console.setting import Edits
from tuppence.bot.console.settings import find
from tuppence.core.chat import Message
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Button

log = logging.getLogger(__name__)

TRIAL = "trial"  # the subject of a question for a trial


class Changing:
    """One change. A step that raises one of `PROBLEMS` has changed nothing."""

    def __init__(self, dialog: Dialog, change: Change) -> None:
        self.dialog = dialog
        self.app = dialog.app
        self.change = change
        self.scope, self.setting = find(Scope(dialog, change.scope), change.key)

    @classmethod
    def asked(cls, dialog: Dialog, scope: int, key: str, text: str) -> Self:
        return cls(dialog, changes.add(dialog.app.db, dialog.cause, dialog.owner, scope, key, text))

    @classmethod
    def stored(cls, dialog: Dialog, number: int, verb: str) -> Self:
        """The change that a button names, if what its verb asks is still to be done."""
        if not (change := changes.get(dialog.app.db, number)):
            raise Refusal("press-stale")
        if change.is_busy:
            raise Refusal("press-busy")
        is_done = {
            "use": change.state == "applied",
            "undo": change.state == "proposed",
            "try": change.was_tried,
        }
        if change.state == "undone" or is_done.get(verb):
            raise Refusal("press-done")
        return cls(dialog, change)

    async def begin(self, *, at_once: bool = False) -> None:
        """Unless `at_once`, a new model or persona waits to be tried."""
        dialog = self.dialog
        if self.setting.is_personal and not self.scope.chat and len(self.scope.bots) > 1:
            bots = [
                button(bot.settings.name, "for", self.change.id, bot.id) for bot in self.app.bots
            ]
            dialog.show([dialog.words("set-which bot")], *menus.rows(bots, 2))
        elif at_once or not self.setting.is_worth_trying or self._is_reset:
            await self.use()
        else:
            self._plan()
            new, remarks = await self.setting.forecast(self.scope, self.change.typed)
            lines = [*self._old_and_new(self.setting.shown(self.scope), new), *remarks]
            back = dialog.button("back", "menu", self.scope.id, self.setting.key)
            steps = [self._button("try", "try"), self._button("use", "use")]
            dialog.show(
                [*lines, dialog.words("set-proposed")],
                steps,
                [self._button("ask", "question"), back],
            )

    async def use(self) -> None:
        if self.setting.key == "model" and not self.change.edits:
            self._plan()
            self.dialog.say("set-checking")
            self._in_background(self._probe_and_apply())
        else:
            await self.apply()
            self._show_applied()

    async def apply(self) -> None:
        """What it replaces is stored first, so a replay after a crash finishes the same edits."""
        if not self.change.edits:
            self._update(edits=self._plan(), old=self.setting.shown(self.scope))
        if self.change.state == "proposed":
            before = self.change.before
            try:
                await writing.write(self.app, self.change.after)
            except OwnerError:
                writing.remove_unused_files(self.app.config, before)
                self._update(edits=[])
                raise
            self._update(state="applied")
            log.info("owner %s changed %s", self.dialog.owner, self.setting.key)

    async def undo(self) -> None:
        """Brings back the old values, unless something else has replaced the new ones since."""
        before = self.change.before
        if writing.read(self.app, before) not in (self.change.after, before):
            raise Refusal("undo-overtaken")
        await writing.write(self.app, before)
        writing.remove_unused_files(self.app.config, before)
        self._update(state="undone")
        log.info("owner %s took back a change of %s", self.dialog.owner, self.setting.key)
        done = self.dialog.words("undo-done", value=self.setting.shown(self.scope))
        self.dialog.show([menus.heading(self.scope, self.setting), done], [self.settings_button])

    async def try_on_the_past(self) -> None:
        if pasts := await trial.latest_questions(self.scope, self.setting):
            self.dialog.say("try-begun")
            self._in_background(self._try(partial(trial.compare, pasts), was_tried=True))
        else:
            await self.ask_for_a_question("try-nothing")

    async def ask_for_a_question(self, key: str = "try-ask") -> None:
        self.dialog.ask(self.change.id, TRIAL, self.dialog.words(key))

    def try_on(self, question: Message) -> None:
        self._in_background(self._try(partial(trial.answer, question, self.setting)))

    @property
    def settings_button(self) -> Button:
        return self.dialog.button("settings", "open", self.scope.id, self.setting.key)

    @property
    def _is_reset(self) -> bool:
        return typed.means(self.change.typed, "default")

    def _edits(self) -> Edits:
        with suppress(ValueError):
            if not self._is_reset:
                return self.setting.edits(self.scope, self.change.typed)
            if self.scope.kind not in self.setting.no_default:
                return dict.fromkeys(self.setting.places(self.scope))
        raise Refusal(f"how-{self.setting.key}", choices=", ".join(self.setting.choices))

    def _plan(self) -> list[Any]:
        """Each place with its value before and after. Raises `Refusal` if there is no point."""
        after = self._edits()
        before = writing.read(self.app, after)
        if before == after:
            raise Refusal("set-same")
        plan = [[place, before[place], after[place]] for place in after]
        if self.app.config.secrets.redact(str(plan)) != str(plan):  # It is about to be stored.
            raise Refusal("set-holds a key")
        return plan

    async def _draft(self) -> Draft:
        return await self.app.live.preview(partial(writing.texts, self.app.config, self._edits()))

    async def _probe_and_apply(self) -> None:
        chat = self.scope.chat
        bot = self.scope.name if self.scope.kind == "bot" else None
        model = (await self._draft()).roster.talker(chat.id if chat else None, bot)
        await trial.probe(self.dialog, model)
        await self.apply()
        self._show_applied()

    async def _try(
        self, run: Callable[[Scope, Draft], Awaitable[list[str]]], *, was_tried: bool = False
    ) -> None:
        pieces = await run(self.scope, await self._draft())
        self._update(was_tried=was_tried or self.change.was_tried)
        verb = "use" if self.change.state == "proposed" else "undo"
        self.dialog.show(
            ["\n\n".join(pieces)], [self._button(verb, f"{verb}!"), self._button("ask", "question")]
        )

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs slow work with the change marked busy, so that a restart can tell the owner."""

        async def run() -> None:
            try:
                await work
            except Exception as problem:
                if not isinstance(problem, PROBLEMS):
                    log.exception("a change of %s failed", self.setting.key)
                self.dialog.explain(problem)
            self._update(is_busy=False)

        self._update(is_busy=True)
        self.app.background.spawn(run())

    def _show_applied(self) -> None:
        scope = self.scope
        own = ", ".join(Scope(self.dialog, id).name for id in self.setting.overriders(scope))
        lines = [
            *self._old_and_new(self.change.old, self.setting.shown(scope)),
            scope.words("set-others keep" if own else "set-applied", names=shortened(own, 200)),
            *self.setting.caveats(scope),
        ]
        compare = [self._button("compare", "try")] if self.setting.is_worth_trying else []
        self.dialog.show(lines, [self._button("undo", "undo"), *compare, self.settings_button])

    def _old_and_new(self, old: object, new: str) -> list[str]:
        is_long = len(f"{old}{new}") > 80
        key = "set-old and new long" if is_long else "set-old and new"
        return [menus.heading(self.scope, self.setting), self.scope.words(key, old=old, new=new)]

    def _button(self, name: str, verb: str) -> Button:
        return self.dialog.button(name, verb, self.change.id)

    def _update(self, **values: object) -> None:
        self.change = changes.update(self.app.db, self.change, **values)
