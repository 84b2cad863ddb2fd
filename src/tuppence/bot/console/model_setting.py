"""The setting `model`: from a name, as an owner types it, to the table that configures it."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from tuppence.archive.database import SEARCHES, in_thread
from tuppence.archive.figures import past_answers
from tuppence.archive.figures.past_answers import Traffic
from tuppence.archive.ledger import CallPurpose
from tuppence.archive.work import changes
from tuppence.bot.console import typed
from tuppence.bot.console.dialog import ALL, Dialog, Refusal
from tuppence.bot.console.setting import Setting
from tuppence.config.editing import Address, value_at
from tuppence.config.secrets import is_a_relays_key
from tuppence.config.settings import BotSettings, ModelSettings
from tuppence.core.chat import ORDINARY_MESSAGES_A_DAY
from tuppence.core.errors import OwnerError
from tuppence.core.texts import short_hash
from tuppence.models.catalog import POPULAR, Facts
from tuppence.models.providers import PROVIDERS
from tuppence.services.reports.money import money
from tuppence.services.reports.monthly import MONTH, monthly_cost

Table = dict[str, Any]

MAIN = ("models", "main")
MOST_KNOWN = 12  # in the menu
# What a new model inherits from the old. Prices, windows and the like are each model's own.
OF_THE_OWNER = ("proxy", "deadline", "thinking")
OF_THE_ACCOUNT = ("base_url", "api_key_env", "headers", "calls_per_day")


class ModelSetting(Setting):
    """Its value is a model's table."""

    def value(self, dialog: Dialog, bot: BotSettings) -> Any:
        own = dialog.scope != ALL and super().value(dialog, bot)
        return vars(own or dialog.app.config.settings.models.main)

    def worded(self, dialog: Dialog, value: Any) -> str:
        return str(value["model"])

    def places(self, dialog: Dialog) -> list[Address]:
        return [MAIN] if dialog.scope == ALL else super().places(dialog)

    def overriders(self, dialog: Dialog) -> list[int]:
        bots = [bot.id for bot in dialog.app.bots if bot.settings.model and dialog.scope == ALL]
        return super().overriders(dialog) + bots

    def read(self, dialog: Dialog, text: str) -> Any:
        """Raises `Refusal` for a model that could not work. It makes no call."""
        known = KnownModels(dialog, self.places(dialog))
        table = known.table_for(text)
        facts = _facts(table)
        if obstacle := known.obstacle(table, facts):
            blanks = {"variable": facts.key_variable, "successor": facts.successor}
            raise Refusal(f"set-{obstacle}", model=table["model"], **blanks)
        return table

    async def offer(self, dialog: Dialog, lines: list[str]) -> dict[str, str]:
        """The configured and the popular models, each with a month's cost."""
        known = KnownModels(dialog, self.places(dialog))
        past = await _traffic(dialog)
        basis = "models-past" if past.calls else "models-usual"
        lines.append(dialog.words(basis, messages=ORDINARY_MESSAGES_A_DAY))
        labels = {}
        for name in known.names:
            with suppress(Refusal):
                table = known.table_for(name)
                facts = _facts(table)
                dollars = await asyncio.to_thread(monthly_cost, facts, dialog.app.clock(), past)
                lines.append(dialog.words("settings-line", key=name, value=money(dollars)))
                if obstacle := known.obstacle(table, facts):
                    lines[-1] += dialog.words(f"models-{obstacle}", variable=facts.key_variable)
                elif table != known.present:
                    labels[short_hash(name)] = name
        return labels


class KnownModels:
    """The models that tuppence.toml has now, as they are written there."""

    def __init__(self, dialog: Dialog, places: list[Address]) -> None:
        self._app = dialog.app
        document = dialog.app.config.document()
        places += [("bots", dialog.bots[0].token_env, "model"), MAIN]
        roles = document["models"]
        written = (
            *(value_at(document, place) for place in places),
            roles.get("fallback"),
            roles.get("summary"),
            *(entry.get("model") for entry in document["bots"] + document.get("chats", [])),
        )
        self._talkers = [{"model": one} if isinstance(one, str) else one for one in written if one]
        self.present = self._talkers[0]
        own = list(dict.fromkeys(table["model"] for table in self._talkers))
        self.names: Iterable[str] = dict.fromkeys(
            own[:MOST_KNOWN] + [popular.model for popular in POPULAR]
        )

    def table_for(self, words: str) -> Table:
        """`words` are a name, and perhaps the prices of input and output. Raises `ValueError`."""
        name, *prices = words.split()
        if not re.fullmatch(r"[\w.:/@+-]{1,120}", name, re.ASCII):
            raise ValueError(words)
        name = self._full_name(name)
        present = self.present
        table = next((dict(each) for each in self._talkers if each["model"] == name), None)
        if table is None:
            is_same_account = _provider(name) == _provider(present["model"])
            inherited = OF_THE_OWNER + (OF_THE_ACCOUNT if is_same_account else ())
            table = {"model": name} | {key: present[key] for key in inherited if key in present}
            if is_same_account and present.get("price") == {"request": 0}:
                table["price"] = present["price"]
        if prices:
            table["price"] = typed.price(" ".join(prices))
        return table

    def obstacle(self, table: Table, facts: Facts) -> str | None:
        """Why the model cannot be used, as the end of a phrase's key."""
        if facts.successor:
            return "retired"
        if facts.needs_key and not self._app.config.secrets.get(facts.key_variable):
            return "no key"
        models = self._app.config.settings.all_models.values()
        is_a_relays = is_a_relays_key(
            facts.key_variable, models, changes.former_models(self._app.db)
        )
        return "relays key" if is_a_relays and "base_url" not in table else None

    def _full_name(self, name: str) -> str:
        """A name without a provider is that of a known model, or one of the present provider."""
        provider = _provider(name)
        if provider in PROVIDERS and ":" in name:
            return provider + name[len(provider) :]
        for full in self.names:
            if name.lower() in (full.partition(":")[2].lower(), short_hash(full)):
                return full
        return f"{_provider(self.present['model'])}:{name}"


def _provider(name: str) -> str:
    return name.partition(":")[0].lower()


def _facts(table: Table) -> Facts:
    try:
        return Facts("model", ModelSettings(**table))
    except OwnerError:
        raise Refusal("set-no price", model=table["model"]) from None


async def _traffic(dialog: Dialog) -> Traffic:
    """The last month's calls that went to the model which talks."""
    roles = dialog.app.config.settings.models
    purposes = [CallPurpose.REPLY, CallPurpose.UNPROMPTED, CallPurpose.TASK]
    purposes += [] if roles.summary else [CallPurpose.SUMMARY]
    purposes += [] if roles.decider else [CallPurpose.DECIDER]
    chat, bot = (dialog.scope, None) if dialog.chat else (ALL, dialog.scope)
    since = dialog.app.clock() - MONTH
    add_up = partial(past_answers.traffic, chat=chat, bot=bot, since=since, purposes=purposes)
    return await in_thread(SEARCHES, dialog.app.db, add_up)
