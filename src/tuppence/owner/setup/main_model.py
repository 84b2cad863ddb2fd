"""`init`'s dealings with the main model: choosing it, getting its key, and trying both."""

import asyncio
import os
import time

from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.core.chat import ORDINARY_MESSAGES_A_DAY
from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable
from tuppence.models.catalog import Facts, facts_of
from tuppence.models.roster import chat_model
from tuppence.models.types import Failure, ModelError, Price, Prompt, Request, ToolSpec
from tuppence.owner.setup.asking import agrees, ask, can_ask
from tuppence.owner.setup.choices import choices, lacks_tools

KEY = "models.main"
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TRIAL = Request(
    system="You are in a chat. Its members see only what you post with the tool `send`.",
    steps=(Prompt("Say hello."),),
    max_output=300,
    tools=(ToolSpec("send", "Posts a message.", TEXT),),
    force_tool="send",
)
NO_TOOLS = "cannot call tools, so nobody would hear it; choose one that can"


class UnfitModel(OwnerError):
    """Another model must be chosen."""


class RefusedKey(OwnerError):
    """Another key must be given."""


def choose(secrets: Secrets, so_far: ModelSettings) -> str:
    """Asks for a model, until it is one whose price is known."""
    offered = {str(number): choice for number, choice in enumerate(choices(secrets), 1)}
    print(f"\nLikely cost a month, for a group with {ORDINARY_MESSAGES_A_DAY} messages a day:\n")
    for number, choice in offered.items():
        cost = f"${choice.monthly:.2f}"
        print(printable(f"  {number}  {choice.model:40} {cost:>7}  {choice.remark}").rstrip())
    default = next((number for number, choice in offered.items() if choice.is_ready), "1")
    while True:
        question = "\nThe model (a number, or any PROVIDER:NAME)"
        answer = ask(question, "choose a model with --model", default)
        if answer in offered:
            return offered[answer].model
        try:
            facts_of(KEY, so_far.model_copy(update={"model": answer}))
        except OwnerError:
            print(
                "✗ That is no number above, nor a model with a known price. "
                "For others, see `tuppence init --help`."
            )
        else:
            return answer


def working_key(secrets: Secrets, model: ModelSettings, *, was_named: bool) -> str | None:
    """A key with which the model answers, or None if it needs none.

    Raises `UnfitModel`, or another `OwnerError`. A model that the options name may use its key
    from the environment. For one from the menu, or at another address, the owner is asked first.
    """
    facts = _checked_facts(secrets, model)
    name = facts.key_variable
    at_hand = secrets.get(name)
    is_plainly_meant = was_named and (facts.may_send_key or not can_ask())
    if at_hand and os.environ.get(name) and not is_plainly_meant:
        where = "" if facts.may_send_key else f" at {model.base_url}"
        question = f"{name} is set in your environment. Use it{where}, and save it in .env?"
        at_hand = at_hand if agrees(question, default=facts.may_send_key) else None
    key = at_hand or _ask_for_key(facts)
    while True:
        try:
            _try(model, facts, key)
        except RefusedKey as refusal:
            complaint = f"{refusal}{secrets.hint(name) if key == at_hand else ''}"
            if not can_ask():
                raise OwnerError(complaint) from None
            print(f"✗ {complaint}")
            key = ask(f"Your {name} (it stays hidden)", "", secret=True)
        else:
            return key


def _checked_facts(secrets: Secrets, model: ModelSettings) -> Facts:
    try:
        facts = facts_of(KEY, model)
    except OwnerError as error:
        raise OwnerError(
            f"{error} Here the options for that are --model, --base-url and --price."
        ) from None
    if facts.successor:
        raise UnfitModel(f"{model.model} is retired; take {facts.successor} instead.")
    if lacks_tools(model.model, secrets):
        raise UnfitModel(f"{model.model} {NO_TOOLS}.")
    if facts.route.provider.vendor == "ollama":
        print(
            "! Start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or it silently cuts the chat short."
        )
    return facts


def _ask_for_key(facts: Facts) -> str | None:
    name = facts.key_variable
    if facts.needs_key:
        while not (key := ask(f"Your {name} (it stays hidden)", f"set {name}", secret=True)):
            pass
        return key
    if facts.route.provider.vendor == "ollama" or not can_ask():
        return None
    return (
        ask(f"Your {name}, if that server needs one (it stays hidden)", "", "", secret=True) or None
    )


def _try(model: ModelSettings, facts: Facts, key: str | None) -> None:
    """Makes one small call. A failure that may pass by itself is only a warning."""
    print(f"Trying {model.model} with one small call…", flush=True)
    try:
        calls_tools = asyncio.run(_calls_a_tool(model, key))
    except ModelError as error:
        said = printable(error.said).rstrip(".")
        if error.kind is Failure.BAD_KEY:
            raise RefusedKey(
                f"{model.model} refuses the key ({said}); give one that works."
            ) from None
        if error.kind not in (Failure.TRANSIENT, Failure.NO_MONEY):
            raise UnfitModel(f"{model.model} does not work ({said}); choose another.") from None
        print(f"! It did not answer ({said}). Mend that, then run `tuppence doctor`.")
        return
    if calls_tools:
        print("✓ It answers, and calls tools.")
    elif facts.price(time.time()) != Price():  # A free one is local.
        print("! It answers, but called no tool, and the bot speaks through one. Audition it.")
    else:
        raise UnfitModel(f"{model.model} {NO_TOOLS}.")


async def _calls_a_tool(model: ModelSettings, key: str | None) -> bool:
    name = model.key_variable
    keyed = model.model_copy(update={"api_key_env": name if key else None})
    chat = chat_model(KEY, keyed, Secrets({name: key or ""}))
    try:
        async with asyncio.timeout(model.deadline):
            return bool((await chat.complete(TRIAL)).value.calls)
    except TimeoutError:
        raise ModelError(Failure.TRANSIENT, "no answer before the deadline") from None
    except ModelError as error:
        if error.kind is not Failure.EMPTY:
            raise
        return False
