"""The screens of `/settings`, and the cards that show a change."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from tuppence.archive.changes import Change
from tuppence.archive.database import Database
from tuppence.archive.figures import past_answers
from tuppence.archive.figures.past_answers import Traffic
from tuppence.archive.ledger import CallPurpose
from tuppence.archive.threads import SEARCHES, in_thread
from tuppence.bot.console import model_tables, typed
from tuppence.bot.console.keys import ALL, READERS, Keys, shown
from tuppence.bot.console.screens import Screen, Words, button, rows, shortened
from tuppence.config.files import Config
from tuppence.core.chat import ORDINARY_MESSAGES_A_DAY, Clock
from tuppence.core.messenger import Button
from tuppence.models.catalog import POPULAR, Facts
from tuppence.services.alerts import short_name
from tuppence.services.reports.money import money
from tuppence.services.reports.monthly import MONTH, monthly_cost

PAGE = 8  # chats
MOST_NAMED = 5
MOST_MODELS = 12
LABEL = 40  # characters
WORTH_TRYING = ("model", "persona")
CHOICES = {
    "daily": ("0.1", "0.25", "0.5", "1", "2", "5"),
    "monthly": ("2", "5", "10", "20", "50"),
    "chattiness": ("0", "0.3", "0.55", "0.8"),
    "language": ("en", "zh"),
    "timezone": ("UTC", "Asia/Shanghai", "Europe/London", "America/New_York"),
    "hours": ("08:00-23:00", "09:00-18:00", typed.ALL_DAY),
    "mentions": ("on", "off"),
    "pause": ("on", "off"),
}
TYPED = ("model", "daily", "monthly", "chattiness", "persona", "timezone", "hours", "search")


class Offer(NamedTuple):
    model: str
    facts: Facts
    monthly: float


@dataclass(frozen=True)
class Menus:
    config: Config
    db: Database
    keys: Keys
    clock: Clock

    def overview(self, scope: int, owner: int, words: Words) -> Screen:
        """Every value of a scope, with a button for each."""
        lines = [words("settings-title", scope=self.keys.name(scope, words))]
        buttons = []
        for key in self.keys.of(scope):
            own_scope = owner if key == "search" else scope
            value = shown(key, self.keys.value(key, own_scope), words, 60)
            lines.append(words("settings-line", key=words(f"key-{key}"), value=value))
            buttons.append(button(words(f"key-{key}"), "key", own_scope, key))
        if scope == ALL:
            leave = button(words("button-one"), "list", 0)
        else:
            leave = button(words("button-all"), "menu", ALL)
        return Screen("\n".join(lines), (*rows(buttons, 2), (leave,)))

    def scopes(self, page: int, owner: int, words: Words) -> Screen:
        """The chats, and the bots if there are several, to pick one from."""
        bots = self.keys.bots.ids()
        scopes = [*(bots if len(bots) > 1 else []), *self.keys.groups(), owner]
        picks = [
            button(self._label(scope, owner, words), "menu", scope)
            for scope in scopes[page * PAGE :][:PAGE]
        ]
        moves = [button(words("button-back"), *(("list", page - 1) if page else ("menu", ALL)))]
        if len(scopes) > (page + 1) * PAGE:
            moves.append(button(words("button-more"), "list", page + 1))
        return Screen(words("settings-pick"), (*rows(picks, 1), tuple(moves)))

    async def key(self, scope: int, key: str, words: Words) -> Screen:
        """One value, with the usual choices for it."""
        value = shown(key, self.keys.value(key, scope), words, 2000)
        lines = [self._heading(scope, key, words), words("settings-now", value=value), ""]
        lines.append(words(f"about-{key}"))
        if key == "model":
            offered, choices = await self._models(scope, words)
            lines += offered
        else:
            choices = self._choices(scope, key, words)
        others = [button(words("button-type"), "ask", scope, key)] if key in TYPED else []
        if key not in ("pause", "search", "mentions") and (scope != ALL or key == "monthly"):
            others.append(button(words("button-default"), "set", scope, key, "default"))
        others.append(button(words("button-back"), "menu", ALL if key == "search" else scope))
        width = {"model": 1, "search": 1, "timezone": 2}.get(key, 3)
        return Screen("\n".join(lines), (*rows(choices, width), tuple(others)))

    def which_bot(self, change: Change, words: Words) -> Screen:
        picks = (button(bot.settings.name, "for", change.id, bot.id) for bot in self.keys.bots)
        return Screen(words("set-which bot"), rows(picks, 2))

    async def proposal(
        self, change: Change, new_model: model_tables.Table | None, words: Words
    ) -> Screen:
        """A new model or persona that is not in force yet."""
        old = self.keys.value(change.key, change.scope)
        lines = self._old_and_new(
            change, old, new_model["model"] if new_model else change.typed, words
        )
        if new_model and (
            facts := await asyncio.to_thread(model_tables.facts_if_priced, new_model)
        ):
            past = await self._traffic(change.scope)
            dollars = await asyncio.to_thread(monthly_cost, facts, self.clock(), past)
            lines.append(words("settings-month", dollars=money(dollars)))
        lines.append(words("set-proposed"))
        use = button(words("button-use"), "use", change.id)
        back = button(words("button-back"), "key", change.scope, change.key)
        return Screen(
            "\n".join(lines), ((button(words("button-try"), "try", change.id), use), (back,))
        )

    def applied(self, change: Change, words: Words) -> Screen:
        new = self.keys.value(change.key, change.scope)
        lines = [*self._old_and_new(change, change.old, new, words), words("set-applied")]
        if change.scope == ALL and (own := self.keys.keeping_their_own(change.key)):
            names = [self.keys.name(scope, words) for scope in own[:MOST_NAMED]]
            names += ["…"] if own[MOST_NAMED:] else []
            lines.append(words("set-others keep", names=", ".join(names)))
        budget = self.config.settings.budget
        if change.key == "daily" and new > budget.daily:
            lines.append(words("set-under daily", dollars=money(budget.daily)))
        elif change.key == "daily" and budget.monthly is not None and new * 31 > budget.monthly:
            lines.append(words("set-under monthly", dollars=money(budget.monthly)))
        buttons = [button(words("button-undo"), "undo", change.id)]
        if change.key in WORTH_TRYING:
            buttons.append(button(words("button-compare"), "try", change.id))
        buttons.append(button(words("button-settings"), "open", change.scope, change.key))
        return Screen("\n".join(lines), rows(buttons, 3))

    def undone(self, change: Change, words: Words) -> Screen:
        value = shown(change.key, self.keys.value(change.key, change.scope), words)
        lines = self._heading(change.scope, change.key, words), words("undo-done", value=value)
        again = button(words("button-settings"), "open", change.scope, change.key)
        return Screen("\n".join(lines), ((again,),))

    async def offers(self, scope: int) -> tuple[list[Offer], Traffic]:
        """The configured and the popular models, each with a month's cost."""
        past = await self._traffic(scope)
        return await asyncio.to_thread(self._offers, scope, past), past

    def _offers(self, scope: int, past: Traffic) -> list[Offer]:
        document = self.keys.document()
        present = self.keys.present_model(scope, document)
        known = model_tables.configured(document)
        names = list(dict.fromkeys(table["model"] for table in (present, *known)))[:MOST_MODELS]
        offers = []
        for name in dict.fromkeys([*names, *(popular.model for popular in POPULAR)]):
            if facts := model_tables.facts_if_priced(model_tables.table_for(name, present, known)):
                offers.append(Offer(name, facts, monthly_cost(facts, self.clock(), past)))
        return offers

    async def _models(self, scope: int, words: Words) -> tuple[list[str], list[Button]]:
        offers, past = await self.offers(scope)
        lines = [
            words("models-past")
            if past.calls
            else words("models-usual", messages=ORDINARY_MESSAGES_A_DAY)
        ]
        buttons = []
        for model, facts, monthly in offers:
            line = words("settings-line", key=model, value=money(monthly))
            if model_tables.lacks_its_key(facts, self.config.secrets):
                line += words("models-no key", variable=facts.key_variable)
            elif model != self.keys.value("model", scope):
                buttons.append(button(model, "model", scope, short_name(model)))
            lines.append(line)
        return lines, buttons

    async def _traffic(self, scope: int) -> Traffic:
        """The last month's calls that went to the model which talks."""
        roles = self.config.settings.models
        purposes = [CallPurpose.REPLY, CallPurpose.UNPROMPTED, CallPurpose.TASK]
        purposes += [] if roles.summary else [CallPurpose.SUMMARY]
        purposes += [] if roles.decider else [CallPurpose.DECIDER]
        bot = scope if scope in self.keys.bots else None
        chat = ALL if bot else self.keys.chats.current_id(scope)
        since = self.clock() - MONTH
        add_up = partial(past_answers.traffic, chat=chat, bot=bot, since=since, purposes=purposes)
        return await in_thread(SEARCHES, self.db, add_up)

    def _choices(self, scope: int, key: str, words: Words) -> list[Button]:
        if key == "tools":
            now_on = self.keys.value(key, scope)
            marks = {tool: ("✅", "-") if tool in now_on else ("▫️", "+") for tool in typed.TOOLS}
            labels = {sign + tool: f"{mark} {tool}" for tool, (mark, sign) in marks.items()}
        elif key == "search":
            groups = self.keys.groups()[: 2 * PAGE]
            labels = {str(chat): self._label(chat, scope, words) for chat in groups}
            labels["off"] = words("value-none")
        else:
            read = READERS.get(key, typed.switch)
            labels = {text: shown(key, read(text), words) for text in CHOICES.get(key, ())}
        return [button(label, "set", scope, key, text) for text, label in labels.items()]

    def _label(self, scope: int, owner: int, words: Words) -> str:
        if scope == owner:
            return words("scope-private")
        mark = "🤖 " if scope in self.keys.bots else ""
        return mark + shortened(self.keys.name(scope, words), LABEL)

    def _heading(self, scope: int, key: str, words: Words) -> str:
        return words("settings-key", key=words(f"key-{key}"), scope=self.keys.name(scope, words))

    def _old_and_new(self, change: Change, old: object, new: object, words: Words) -> list[str]:
        key = change.key
        values = {"old": shown(key, old, words), "new": shown(key, new, words)}
        is_long = key in ("persona", "tools")
        heading = self._heading(change.scope, key, words)
        return [heading, words("set-old and new long" if is_long else "set-old and new", **values)]
