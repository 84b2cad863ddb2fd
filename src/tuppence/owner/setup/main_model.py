"""`init`'s dealings with the main model: choosing it, getting its key, and trying both."""

import asyncio
import os
import time
from contextlib import suppress
from typing import Any

import typer

from tuppence.bot.console import typed
from tuppence.bot.tools.send import send_tool
from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.core.chat import ORDINARY_MESSAGES_A_DAY
from tuppence.core.errors import OwnerError
from tuppence.models.catalog import POPULAR, Facts
from tuppence.models.providers import PROVIDERS
from tuppence.models.roster import chat_model
from tuppence.models.types import Failure, ModelError, Price, Prompt, Request
from tuppence.owner.setup.ollama import Ollama
from tuppence.owner.setup.template import MAIN, settings_with
from tuppence.owner.words import ask, can_ask, refusal, say, words
from tuppence.services.reports.monthly import monthly_cost

Table = dict[str, Any]

KEY = "models.main"
MOST_LOCAL_MODELS = 4
RELAY = "openai-chat"
RELAY_KEY = "RELAY_API_KEY"  # Under a vendor's name it could be taken for that vendor's.
SYSTEM = "You are in a chat. Its members see only what you post with the tool `send`."


def settle(secrets: Secrets, options: Table) -> tuple[Table, dict[str, str]]:
    """The table of a model that works, and its key by the name of the variable."""
    ollama = Ollama(secrets.get("OLLAMA_HOST") or "")
    if name := options.get("model"):
        return _with_key(secrets, ollama.table_for(name) | options, was_named=True)
    while True:
        try:
            table = ollama.table_for(_choose(secrets, ollama)) | options
            return _with_key(secrets, _completed(table), was_named=False)
        except OwnerError as error:
            if not can_ask():
                raise
            print(f"✗ {error}")


def _choose(secrets: Secrets, ollama: Ollama) -> str:
    """Offers the popular models, then those of an Ollama on this machine."""
    names = [popular.model for popular in POPULAR] + ollama.talkers[:MOST_LOCAL_MODELS]
    offered = {str(number): name for number, name in enumerate(names, 1)}
    ready = []
    say("init-menu", messages=ORDINARY_MESSAGES_A_DAY)
    for number, name in offered.items():
        facts = _facts(ollama.table_for(name))
        monthly = monthly_cost(facts, time.time())
        remark = f"{facts.key_variable} found" if secrets.get(facts.key_variable) else ""
        if remark or not monthly:
            ready.append(number)
        say("init-menu row", number=number, name=name, cost=f"${monthly:.2f}", remark=remark)
    answer = ask("ask-model", min(ready, default="1"))
    name = offered.get(answer, answer)
    if name.isdigit() or name.rstrip(":") in PROVIDERS:
        raise refusal("init-no model")
    return name if name.partition(":")[0] in PROVIDERS else f"{RELAY}:{name}"


def _completed(table: Table) -> Table:
    """Asks for a relay's address, and for a price that is not known."""
    may_be_a_relays = table["model"].startswith(RELAY) or not _is_priced(table)
    if may_be_a_relays and "base_url" not in table and (address := ask("ask-address", "")):
        table |= {"base_url": address, "api_key_env": RELAY_KEY}
    while not _is_priced(table):
        with suppress(ValueError):
            table["price"] = typed.price(ask("ask-price"))
    return table


def _with_key(secrets: Secrets, table: Table, *, was_named: bool) -> tuple[Table, dict[str, str]]:
    """Gets a key with which the model answers, if it needs one.

    A model that the options name may use its key from the environment. For one from the menu, or
    at another address, the owner is asked first.
    """
    facts = _facts(table)
    if facts.successor:
        raise refusal("init-retired", model=table["model"], successor=facts.successor)
    name = facts.key_variable
    is_relayed = "base_url" in table
    key = secrets.get(name) or ""
    if key and can_ask() and (is_relayed or (name in os.environ and not was_named)):
        question = words("ask-send key", name=name, url=facts.route.url)
        key = key if typer.confirm(question, default=not is_relayed) else ""
    if facts.route.vendor == "ollama":
        say("init-ollama")
    elif not key and not is_relayed:
        key = ask("ask-key", secret=True, name=name)
    elif not key and can_ask():
        key = ask("ask-optional key", "", secret=True, name=name)
    table.pop("api_key_env", None)
    while True:
        # Only a key that is named goes to another address than the vendor's.
        keyed = table | {"api_key_env": name} if key and is_relayed else table
        if not (complaint := asyncio.run(_try(_model(keyed), Secrets({name: key})))):
            return keyed, {name: key} if key else {}
        if not can_ask():
            raise OwnerError(complaint + secrets.hint(name))
        print(f"✗ {complaint}{secrets.hint(name)}")
        key = ask("ask-key", secret=True, name=name)


async def _try(model: ModelSettings, key: Secrets) -> str | None:
    """Makes one small call. Returns a refusal of the key, and only warns of what may pass."""
    say("init-trying", model=model.model)
    chat = chat_model(KEY, model, key)
    tools = (send_tool(None, None).spec,)
    request = Request(SYSTEM, (Prompt("Say hello."),), 300, tools, force_tool="send")
    try:
        if (await chat.complete(request)).value.calls:
            say("init-works")
            return None
    except ModelError as error:
        blanks = {"model": model.model, "said": error.said.rstrip(".")}
        if error.kind is Failure.BAD_KEY:
            return words("init-bad key", **blanks)
        if error.kind in (Failure.TRANSIENT, Failure.NO_MONEY):
            say("init-no answer", **blanks)
            return None
        if error.kind is not Failure.EMPTY:
            raise refusal("init-bad model", **blanks) from None
    if chat.price(time.time()) == Price():  # A free one is local.
        raise refusal("init-no tools", model=model.model)
    say("init-no call")
    return None


def _model(table: Table) -> ModelSettings:
    return settings_with({MAIN: table}).models.main


def _facts(table: Table) -> Facts:
    try:
        return Facts(KEY, _model(table))
    except OwnerError as error:
        raise refusal("init-model options", problem=error) from None


def _is_priced(table: Table) -> bool:
    """Raises `OwnerError` if it is wrong in another way."""
    model = _model(table)
    try:
        return bool(Facts(KEY, model))
    except OwnerError:
        return False
