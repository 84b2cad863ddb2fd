"""`tuppence init`: asks a few questions, shows two links, and writes its files at the end."""

import asyncio
import os
import sys
from importlib import resources
from pathlib import Path
from typing import Any

import tomlkit
import typer

from tuppence.config.editing import add_secrets, write
from tuppence.config.files import Config, parse, read_secrets
from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings, Settings, TelegramSettings
from tuppence.core.errors import OwnerError
from tuppence.models.catalog import facts_of
from tuppence.owner.setup.choices import choices, model_table
from tuppence.owner.setup.meeting import Meeting, Paired, connected
from tuppence.services.reports.money import money
from tuppence.services.reports.monthly import REPLIES_A_DAY

TOKEN = "TELEGRAM_BOT_TOKEN"
OPENROUTER_KEY = "OPENROUTER_API_KEY"
DECIDER = "openrouter:perplexity/pplx-decider-v1.2"
PRIVACY = """
! Privacy mode is on, so in a group Telegram hides most messages from the bot, even @mentions.
  Before you add it: send /setprivacy to @BotFather, pick the bot and choose Disable.
  Or afterwards: make it an admin of the group."""
NEXT = """
    tuppence run       starts the bot
    tuppence doctor    checks the model and all the rest
    tuppence service   keeps it running on a server

Would you like it to draw charts, work on spreadsheets and cut videos? On Linux:

    tuppence workspace   equips a sandbox for that and turns it on (about 1 GB; no root needed)
"""

Tables = dict[str, dict[str, Any]]
"""Parts of `tuppence.toml` by heading. A value of None leaves a key as the template has it."""


def set_up(path: Path, flags: Tables) -> None:
    """Writes a new deployment's files, and asks for whatever the flags leave open.

    Raises `OwnerError`, or `Unavailable` if Telegram cannot be reached.
    """
    _check_vacant(path)
    secrets = read_secrets(path.parent)
    draft = Draft()
    draft.update(flags)
    token, name = _token(secrets, draft.settings.telegram)
    draft.update({"bots": {"name": flags["bots"]["name"] or name}})
    model = flags["models.main"]["model"] or _choose_model(secrets, draft.settings.models.main)
    given = {key: value for key, value in flags["models.main"].items() if value is not None}
    draft.update({"models.main": model_table(model, secrets) | given})
    keys = {TOKEN: token} | _key(secrets, draft.settings.models.main)
    _name_a_relays_key(draft, keys)
    is_for_a_relay = OPENROUTER_KEY in keys and draft.settings.models.main.base_url
    openrouter = keys.get(OPENROUTER_KEY) or secrets.get(OPENROUTER_KEY)
    if openrouter and not is_for_a_relay:
        keys[OPENROUTER_KEY] = openrouter
        draft.update({"models.decider": {"model": DECIDER}})
        draft.document["models"]["decider"].add(tomlkit.nl())
        print(f"✓ With your OpenRouter key, {DECIDER} will judge when to join in.")
    if not draft.settings.telegram.chats:
        owner, group = asyncio.run(_pair(token, draft.settings))
        owners = draft.settings.telegram.owners or [owner]
        draft.update({"telegram": {"chats": [group], "owners": owners}})

    _check_vacant(path)
    add_secrets(path.parent / ".env", keys)
    if not (persona := path.parent / "persona.md").exists():
        write(persona, Config(path, draft.settings, secrets).persona(None) + "\n")
    write(path, tomlkit.dumps(draft.document))  # Last: until it is there, `init` can be run again.
    daily = money(draft.settings.budget.daily)
    print(f"✓ {path}, persona.md and .env are ready. It spends at most {daily} a day.")
    print(NEXT)


class Draft:
    """The commented template, checked after each change."""

    def __init__(self) -> None:
        template = resources.files(__package__).joinpath("tuppence.toml").read_text("utf-8")
        self.document: Any = tomlkit.parse(template)

    def update(self, tables: Tables) -> None:
        for heading, values in tables.items():
            table = self._table(heading)
            for key, value in values.items():
                if isinstance(value, dict):
                    table[key] = tomlkit.inline_table()
                    table[key].update(value)
                elif value is not None:
                    table[key] = value
        self.settings = parse(self.document.unwrap(), "the options")

    def _table(self, heading: str) -> Any:
        if heading == "bots":
            return self.document["bots"][0]
        table = self.document
        for part in heading.split("."):
            table = table.setdefault(part, tomlkit.table())
        return table


def _check_vacant(path: Path) -> None:
    if os.path.lexists(path):
        raise OwnerError(
            f"{path} exists already; edit it, "
            "or say /addgroup to the bot in private to add a group."
        )
    if not os.access(path.parent, os.W_OK):
        raise OwnerError(
            f"{path.parent.absolute()} is not a folder that you may write to; "
            "make it, or choose another."
        )


def _ask(question: str, instead: str, default: str | None = None, *, secret: bool = False) -> str:
    """Asks on the terminal. Without one it raises `OwnerError`, which says what to do `instead`."""
    if not sys.stdin.isatty():
        raise OwnerError(f"There is no terminal to ask in; {instead}.")
    answer: str = typer.prompt(question, default, hide_input=secret, show_default=bool(default))
    return answer.strip()


def _token(secrets: Secrets, settings: TelegramSettings) -> tuple[str, str]:
    """A token that Telegram accepts, and the name of its bot."""
    if not (given := secrets.get(TOKEN)) and sys.stdin.isatty():
        print("To make a bot, open https://t.me/BotFather and send /newbot.\n")
    while True:
        token = given or _ask("The bot's token (it stays hidden)", f"set {TOKEN}", secret=True)
        try:
            return token, asyncio.run(_introduce(token, settings))
        except OwnerError as error:
            if given:
                raise
            print(f"✗ {str(error).partition(';')[0]}; copy all of it from @BotFather.")


async def _introduce(token: str, settings: TelegramSettings) -> str:
    async with connected(token, settings) as account:
        print(f"✓ The bot is {account.me.name}, @{account.me.username}.")
        if not account.reads_all_messages:
            print(PRIVACY)
        return account.me.name


def _choose_model(secrets: Secrets, so_far: ModelSettings) -> str:
    offered = {str(number): choice for number, choice in enumerate(choices(secrets), 1)}
    print(f"\nLikely cost a month, for {REPLIES_A_DAY} replies a day with a warm cache:\n")
    for number, choice in offered.items():
        cost = f"${choice.monthly:.2f}"
        print(f"  {number}  {choice.model:40} {cost:>6}  {choice.remark}".rstrip())
    default = next((number for number, choice in offered.items() if choice.is_ready), "1")
    while True:
        question = "\nThe model (a number, or any PROVIDER:NAME)"
        answer = _ask(question, "choose a model with --model", default)
        if answer in offered:
            return offered[answer].model
        try:
            facts_of("models.main", so_far.model_copy(update={"model": answer}))
        except OwnerError:
            print(
                "✗ That is no number above, nor a model with a known price. "
                "For others, see `tuppence init --help`."
            )
        else:
            return answer


def _key(secrets: Secrets, model: ModelSettings) -> dict[str, str]:
    """The model's key by the name of its variable, or nothing if it needs none."""
    try:
        facts = facts_of("models.main", model)
    except OwnerError as error:
        raise OwnerError(
            f"{error} Here the options for that are --model, --base-url and --price."
        ) from None
    if is_ollama := facts.route.provider.vendor == "ollama":
        print(
            "! Start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or it silently cuts the chat short."
        )
    name = facts.key_variable
    key = secrets.get(name)
    if not key and not facts.needs_key and not is_ollama and sys.stdin.isatty():
        key = _ask(f"Your {name}, if that server needs one (it stays hidden)", "", "", secret=True)
    while facts.needs_key and not key:
        key = _ask(f"Your {name} (it stays hidden)", f"set {name}", secret=True)
    return {name: key} if key else {}


def _name_a_relays_key(draft: Draft, keys: dict[str, str]) -> None:
    """Writes `api_key_env`, without which no key goes to another address than the vendor's."""
    model = draft.settings.models.main
    if model.key_variable in keys and not facts_of("models.main", model).may_send_key:
        draft.update({"models.main": {"api_key_env": model.key_variable}})
        print(f"✓ {model.key_variable} will be sent to the server that you named.")


async def _pair(token: str, settings: Settings) -> Paired:
    async with connected(token, settings.telegram) as account:
        return await Meeting(account, token, settings).hold()
