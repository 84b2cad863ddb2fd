"""Turns a model's name, as an owner types it, into the table that configures it."""

import re
from collections.abc import Mapping
from typing import Any

from tuppence.bot.console import typed
from tuppence.bot.console.screens import Refusal
from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.core.errors import OwnerError
from tuppence.models.catalog import POPULAR, Facts, facts_of
from tuppence.models.providers import PROVIDERS

Table = dict[str, Any]

NAME = re.compile(r"[\w.:/@+-]{1,120}", re.ASCII)
# What a new model inherits from the old. Prices, windows and the like are each model's own.
OF_THE_OWNER = ("proxy", "deadline", "thinking")
OF_THE_ACCOUNT = ("base_url", "api_key_env", "headers", "calls_per_day")


def as_table(written: str | Mapping[str, Any]) -> Table:
    return {"model": written} if isinstance(written, str) else dict(written)


def configured(document: Mapping[str, Any]) -> list[Table]:
    """The tables of the models that talk anywhere in the configuration."""
    written = [document["models"].get(role) for role in ("main", "fallback", "summary")]
    written += [entry.get("model") for entry in (*document["bots"], *document.get("chats", []))]
    return [as_table(model) for model in written if model]


def table_for(words: str, present: Table, known: list[Table]) -> Table:
    """`words` are a name, and perhaps the prices of input and output. Raises `ValueError`."""
    name, *prices = words.split()
    if not NAME.fullmatch(name):
        raise ValueError(words)
    name = _full_name(name, present, known)
    table = next((dict(each) for each in (present, *known) if each["model"] == name), None)
    if table is None:
        is_same_account = _provider(name) == _provider(present["model"])
        inherited = OF_THE_OWNER + (OF_THE_ACCOUNT if is_same_account else ())
        table = {"model": name} | {key: present[key] for key in inherited if key in present}
        if is_same_account and present.get("price") == {"request": 0}:
            table["price"] = present["price"]
    if prices:
        per_input, per_output = map(typed.dollars, prices)
        table["price"] = {"input": per_input, "output": per_output}
    return table


def facts_if_priced(table: Table) -> Facts | None:
    try:
        return facts_of("model", ModelSettings.model_validate(table))
    except OwnerError:
        return None


def lacks_its_key(facts: Facts, secrets: Secrets) -> bool:
    return facts.needs_key and not secrets.get(facts.key_variable)


def check(table: Table, secrets: Secrets) -> None:
    """Raises `Refusal` for a model that could not work. It makes no call."""
    model = table["model"]
    if not (facts := facts_if_priced(table)):
        raise Refusal("set-no price", model=model)
    if facts.successor:
        raise Refusal("set-retired", model=model, successor=facts.successor)
    if lacks_its_key(facts, secrets):
        raise Refusal("set-no key", model=model, variable=facts.key_variable)


def _full_name(name: str, present: Table, known: list[Table]) -> str:
    """A name without a provider is that of a known model, or else one of the present provider."""
    provider = _provider(name)
    if provider in PROVIDERS and ":" in name:
        return provider + name[len(provider) :]
    names = [table["model"] for table in (present, *known)] + [each.model for each in POPULAR]
    same = (full for full in names if full.partition(":")[2].lower() == name.lower())
    return next(same, f"{_provider(present['model'])}:{name}")


def _provider(name: str) -> str:
    return name.partition(":")[0].lower()
