"""The steps of a change: it is asked for, perhaps tried, checked, applied, and perhaps undone."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Self

from tuppence.archive.work import changes
from tuppence.archive.work.changes import Change
from tuppence.bot.console import menus, trial, typed
from tuppence.bot.console.dialog import PROBLEMS, Dialog, Refusal, button, shortened
from tuppence.bot.console.settings import find
from tuppence.config.editing import Edits, remove_unused_personas
from tuppence.config.settings import ModelSettings
from tuppence.core.chat import Message
from tuppence.core.errors import OwnerError
from tuppence.core.log import log
from tuppence.core.messenger import Button
from tuppence.models.roster import chat_model

TRIAL = "trial"  # the subject of a question for a trial


class Changing:
    """One change. A step that raises one of `PROBLEMS` has changed nothing."""

    def __init__(self, dialog: Dialog, change: Change) -> None:
        self.dialog = dialog.about(change.scope)
        self.app = dialog.app
        self.change = change
        self.setting = find(self.dialog, change.key)
        self._is_reset = typed.means(change.typed, "default")

    @classmethod
    def asked(cls, dialog: Dialog, scope: int, key: str, text: str) -> Self:
        return cls(dialog, changes.add(dialog.app.db, dialog.cause, dialog.owner, scope, key, text))

    @classmethod
    def stored(cls, dialog: Dialog, number: int) -> Self:
        """The change that a button or a question names."""
        if not (change := changes.get(dialog.app.db, number)):
            raise Refusal("press-stale")
        if change.is_busy:
            raise Refusal("press-busy")
        return cls(dialog, change)

    async def begin(self, *, at_once: bool = False) -> None:
        """Unless `at_once`, a new model or persona waits to be tried."""
        dialog, setting = self.dialog, self.setting
        if setting.is_personal and not dialog.chat and len(dialog.bots) > 1:
            bots = [
                button(bot.settings.name, "for", self.change.id, bot.id) for bot in self.app.bots
            ]
            dialog.show([dialog.words("set-which bot")], *menus.rows(bots, 2))
        elif at_once or self._is_reset or not setting.is_worth_trying:
            await self._use()
        else:
            self._plan()
            new = shortened(setting.worded(dialog, self._value()), 300)
            dialog.show(
                [*self._old_and_new(setting.shown(dialog), new), dialog.words("set-proposed")],
                [self._button("try"), self._button("use")],
                [
                    self._button("question", "ask"),
                    dialog.button("back", "menu", dialog.scope, setting.key),
                ],
            )

    async def press(self, verb: str) -> None:
        """Does what a button under the change asks, if that is still to be done."""
        match verb, self.change.state:
            case "use", "proposed":
                await self._use()
            case "undo", "applied":
                await self._undo()
            case "question", "proposed" | "applied":
                self.dialog.ask(self.change.id, TRIAL, "try-ask")
            case "try", "proposed" | "applied" if not self.change.was_tried:
                if pasts := await trial.latest_questions(self.dialog, self.setting):
                    self.dialog.say("try-begun")
                    self._in_background(self._try(partial(trial.compare, pasts), was_tried=True))
                else:
                    self.dialog.ask(self.change.id, TRIAL, "try-nothing")
            case _:
                raise Refusal("press-done")

    def try_on(self, question: Message) -> None:
        self._in_background(self._try(partial(trial.answer, question, self.setting)))

    async def apply(self) -> None:
        """What it replaces is stored first, so a replay after a crash finishes the same edits."""
        if not self.change.edits:
            self._update(edits=self._plan())
        if self.change.state == "proposed":
            try:
                await self._store(self.change.after, "applied")
            except OwnerError:
                self._update(edits=[])
                raise

    async def _use(self) -> None:
        if self.setting.key == "model" and not self._is_reset and not self.change.edits:
            self._plan()
            self.dialog.say("set-checking")
            self._in_background(self._probe_and_apply())
        else:
            await self._apply_and_show()

    async def _probe_and_apply(self) -> None:
        if model := (await self._proposal()).model:
            await trial.probe(self.dialog, model)
        await self._apply_and_show()

    async def _apply_and_show(self) -> None:
        dialog, setting = self.dialog, self.setting
        old = setting.shown(dialog)
        await self.apply()
        own = ", ".join(dialog.about(scope).name for scope in setting.overriders(dialog))
        lines = [
            *self._old_and_new(old, setting.shown(dialog)),
            dialog.words("set-others keep" if own else "set-applied", names=shortened(own, 200)),
            *setting.caveats(dialog),
        ]
        compare = [self._button("try", "compare")] if setting.is_worth_trying else []
        dialog.show(lines, [self._button("undo"), *compare, self._settings_button])

    async def _undo(self) -> None:
        """Brings back the old values, unless something else has replaced the new ones since."""
        dialog, before = self.dialog, self.change.before
        if self.setting.stored(dialog, before) not in (self.change.after, before):
            raise Refusal("undo-overtaken")
        await self._store(before, "undone")
        done = dialog.words("undo-done", value=self.setting.shown(dialog))
        dialog.show([menus.heading(dialog, self.setting), done], [self._settings_button])

    async def _store(self, edits: Edits, state: str) -> None:
        try:
            await self.setting.store(self.dialog, edits)
        finally:
            remove_unused_personas(self.app.config, self.change.before)
        self._update(state=state)
        log.info("owner %s has %s a change of %s", self.dialog.owner, state, self.setting.key)

    def _value(self) -> Any:
        return self.setting.read(self.dialog, self.change.typed)

    def _edits(self) -> Edits:
        with suppress(ValueError):
            if not self._is_reset:
                return self.setting.edits(self.dialog, self._value())
            if self.dialog.kind not in self.setting.no_default:
                return dict.fromkeys(self.setting.places(self.dialog))
        raise Refusal(f"how-{self.setting.key}", choices=", ".join(self.setting.choices))

    def _plan(self) -> list[Any]:
        """Each place with its value before and after. Raises `Refusal` if there is no point."""
        after = self._edits()
        before = self.setting.stored(self.dialog, after)
        if before == after:
            raise Refusal("set-same")
        plan = [[place, before[place], after[place]] for place in after]
        if self.app.config.secrets.redact(str(plan)) != str(plan):  # It is about to be stored.
            raise Refusal("set-holds a key")
        return plan

    async def _proposal(self) -> trial.Proposal:
        if self.change.state != "proposed":
            return trial.Proposal()
        if self.setting.key == "persona":
            return trial.Proposal(persona=self._value())
        model = chat_model("model", ModelSettings(**self._value()), self.app.config.secrets)
        await asyncio.to_thread(model.load)  # Its provider's library may be new to us.
        return trial.Proposal(model=model)

    async def _try(
        self, run: Callable[[Dialog, trial.Proposal], Awaitable[list[str]]], was_tried: bool = False
    ) -> None:
        pieces = await run(self.dialog, await self._proposal())
        self._update(was_tried=was_tried or self.change.was_tried)
        step = self._button("use" if self.change.state == "proposed" else "undo")
        self.dialog.show(["\n\n".join(pieces)], [step, self._button("question", "ask")])

    def _in_background(self, work: Awaitable[None]) -> None:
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

    def _old_and_new(self, old: str, new: str) -> list[str]:
        key = "set-old and new long" if len(old + new) > 80 else "set-old and new"
        return [menus.heading(self.dialog, self.setting), self.dialog.words(key, old=old, new=new)]

    def _button(self, verb: str, name: str = "") -> Button:
        return self.dialog.button(name or verb, verb, self.change.id)

    @property
    def _settings_button(self) -> Button:
        return self.dialog.button("settings", "open", self.dialog.scope, self.setting.key)

    def _update(self, **values: object) -> None:
        self.change = changes.update(self.app.db, self.change, **values)
