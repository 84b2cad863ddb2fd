"""`init`'s dealings with the main model: choosing it, getting its key, and trying both."""

import asyncio
import os
import time
from contextlib import suppress
from typing import Any

from tuppence.bot.console import typed
from tuppence.bot.tools.send import send_tool
from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.core.chat import ORDINARY_MESSAGES_A_DAY
from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable
from tuppence.models.catalog import POPULAR, Facts, facts_of
from tuppence.models.providers import PROVIDERS
from tuppence.models.roster import chat_model
from tuppence.models.types import Failure, ModelError, Price, Prompt, Request
from tuppence.owner.setup.asking import agrees, ask, can_ask
from tuppence.owner.setup.ollama import NO_TOOLS, Ollama
from tuppence.owner.setup.template import MAIN, settings_with
from tuppence.services.reports.monthly import monthly_cost

Table = dict[str, Any]

KEY = "models.main"
MOST_LOCAL_MODELS = 4
RELAY = "openai-chat"
RELAY_KEY = "RELAY_API_KEY"  # Under a vendor's name it could be taken for that vendor's.


def settle(secrets: Secrets, options: Table) -> tuple[Table, dict[str, str]]:
    """The table of a model that works, and its key by the name of the variable."""
    ollama = Ollama(secrets)
    while True:
        try:
            name = options.get("model")
            table = (
                ollama.table_for(name) if name else _choose(secrets, ollama, options)
            ) | options
            return table, _working_key(secrets, table, was_named=bool(name))
        except OwnerError as error:
            if "model" in options or not can_ask():
                raise
            print(f"✗ {error}")


def _choose(secrets: Secrets, ollama: Ollama, options: Table) -> Table:
    """Offers the popular models, then those of an Ollama on this machine."""
    names = [popular.model for popular in POPULAR] + ollama.talkers()[:MOST_LOCAL_MODELS]
    offered = {str(number): name for number, name in enumerate(names, 1)}
    ready = []
    print(f"\nLikely cost a month, for a group with {ORDINARY_MESSAGES_A_DAY} messages a day:\n")
    for number, name in offered.items():
        facts = _facts(ollama.table_for(name))
        monthly = monthly_cost(facts, time.time())
        remark = f"{facts.key_variable} found" if secrets.get(facts.key_variable) else ""
        if remark or not monthly:
            ready.append(number)
        print(printable(f"  {number}  {name:40} {f'${monthly:.2f}':>7}  {remark}"))
    question = "\nThe model (a number, or any PROVIDER:NAME, or its name at a relay)"
    answer = ask(question, "choose a model with --model", min(ready, default="1"))
    name = offered.get(answer, answer)
    if name.isdigit() or name.rstrip(":") in PROVIDERS:
        raise OwnerError("That is neither a number above nor a model's whole name.")
    if name.partition(":")[0] not in PROVIDERS:
        name = f"{RELAY}:{name}"
    table = ollama.table_for(name) | options
    if "base_url" not in table and (name.startswith(RELAY) or not _is_priced(table)):
        question = "Its address, such as https://relay.example.org/v1 (Enter for the vendor's own)"
        if address := ask(question, default=""):
            table |= {"base_url": address, "api_key_env": RELAY_KEY}
    while not _is_priced(table):
        question = "Its price in dollars per million tokens in and out, such as 0.3 1.2 (0 if free)"
        with suppress(ValueError):
            table["price"] = typed.price(ask(question))
    return table


def _is_priced(table: Table) -> bool:
    """Raises `OwnerError` if it is wrong in another way."""
    model = _model(table)
    try:
        return bool(facts_of(KEY, model))
    except OwnerError:
        return False


def _model(table: Table) -> ModelSettings:
    return settings_with({MAIN: table}).models.main


def _facts(table: Table) -> Facts:
    try:
        return facts_of(KEY, _model(table))
    except OwnerError as error:
        raise OwnerError(f"{error} The options are --model, --base-url and --price.") from None


def _working_key(secrets: Secrets, table: Table, *, was_named: bool) -> dict[str, str]:
    """A key with which the model answers, if it needs one. Names a relay's key in the table.

    A model that the options name may use its key from the environment. For one from the menu, or
    at another address, the owner is asked first.
    """
    facts = _facts(table)
    if facts.successor:
        raise OwnerError(f"{table['model']} is retired; take {facts.successor} instead.")
    is_ollama = facts.route.provider.vendor == "ollama"
    if is_ollama:
        print(
            "! Start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or it silently cuts the chat short."
        )
    name = facts.key_variable
    server = table.get("base_url")
    at_hand = secrets.get(name)
    if at_hand and can_ask() and (server or (name in os.environ and not was_named)):
        question = f"{name} is set in your environment. Send it to {facts.route.url}, and save it?"
        at_hand = at_hand if agrees(question, default=not server) else None
    key = at_hand or ""
    question = (
        f"Your {name} (it stays hidden{'; Enter if that server needs no key' * bool(server)})"
    )
    if not (key or is_ollama) and (can_ask() or not server):
        key = ask(question, f"set {name}", "" if server else None, secret=True)
    while True:
        table.pop("api_key_env", None)
        if key and server:  # Only a key that is named goes to another address than the vendor's.
            table["api_key_env"] = name
        if not (refusal := asyncio.run(_try(_model(table), Secrets({name: key})))):
            return {name: key} if key else {}
        complaint = refusal + (secrets.hint(name) if key == at_hand else "")
        if not can_ask():
            raise OwnerError(complaint)
        print(f"✗ {complaint}")
        key = ask(question, secret=True)


async def _try(model: ModelSettings, key: Secrets) -> str | None:
    """Makes one small call. Returns a refusal of the key, and only warns of what may pass."""
    print(f"Trying {model.model} with one small call…", flush=True)
    chat = chat_model(KEY, model, key)
    system = "You are in a chat. Its members see only what you post with the tool `send`."
    tools = (send_tool(None, None).spec,)
    try:
        answer = await chat.complete(
            Request(system, (Prompt("Say hello."),), 300, tools, force_tool="send")
        )
        if answer.value.calls:
            print("✓ It answers, and calls tools.")
            return None
    except ModelError as error:
        said = printable(error.said).rstrip(".")
        if error.kind is Failure.BAD_KEY:
            return f"{model.model} refuses the key ({said}); give one that works."
        if error.kind in (Failure.TRANSIENT, Failure.NO_MONEY):
            print(f"! It did not answer ({said}). Mend that, then run `tuppence doctor`.")
            return None
        if error.kind is not Failure.EMPTY:
            raise OwnerError(f"{model.model} does not work ({said}); choose another.") from None
    if chat.price(time.time()) == Price():  # A free one is local.
        raise OwnerError(f"{model.model} {NO_TOOLS}")
    print("! It answers, but called no tool, and the bot speaks through one. Audition it.")
    return None
