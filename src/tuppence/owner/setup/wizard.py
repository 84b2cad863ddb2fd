"""`tuppence init`: asks a few questions, shows two links, and writes its files at the end."""

import asyncio
import os
from contextlib import suppress
from datetime import datetime
from importlib import resources
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import tomlkit
import typer

from tuppence.bot.accounts import connected
from tuppence.config.editing import add_secrets, write
from tuppence.config.files import Config, parse, read_secrets
from tuppence.config.secrets import Secrets
from tuppence.config.settings import ChatDefaults, Settings, TelegramSettings
from tuppence.core.errors import OwnerError
from tuppence.models.catalog import facts_of
from tuppence.owner.offline.audition.command import ask_permission, play_and_print, trials_for
from tuppence.owner.offline.audition.situation import built_in
from tuppence.owner.setup import machine, main_model
from tuppence.owner.setup.asking import agrees, ask, can_ask
from tuppence.owner.setup.choices import model_table
from tuppence.owner.setup.main_model import UnfitModel
from tuppence.owner.setup.meeting import Meeting, Paired
from tuppence.services.reports.money import money

TOKEN = "TELEGRAM_BOT_TOKEN"
OPENROUTER_KEY = "OPENROUTER_API_KEY"
DECIDER = "openrouter:perplexity/pplx-decider-v1.2"
LANGUAGES = {"en": "English", "zh": "Chinese (中文)"}
NEXT = """
    tuppence run       starts the bot
    tuppence doctor    checks the model and all the rest
    tuppence audition  scores the model, or compares several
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
    draft.update({"defaults": {"language": machine.language(), "timezone": machine.timezone()}})
    draft.update(flags)
    token, name = _token(secrets, draft.settings.telegram)
    draft.update({"bots": {"name": flags["bots"]["name"] or name}})
    keys = {TOKEN: token} | _settle_model(draft, secrets, flags["models.main"])
    _name_a_relays_key(draft, keys)
    keys |= _offer_a_decider(draft, secrets, keys)
    _show_locale(draft.settings.defaults)
    if paired := asyncio.run(_meet(token, draft.settings)):
        owners = draft.settings.telegram.owners or [paired.owner]
        draft.update({"telegram": {"chats": [paired.group], "owners": owners}})

    _check_vacant(path)
    add_secrets(path.parent / ".env", keys)
    if not (persona := path.parent / "persona.md").exists():
        write(persona, Config(path, draft.settings, secrets).persona(None) + "\n")
    write(path, tomlkit.dumps(draft.document))  # Last: until it is there, `init` can be run again.
    daily = money(draft.settings.budget.daily)
    print(f"✓ {path}, persona.md and .env are ready. It spends at most {daily} a day.")
    for variable, key in keys.items():
        if os.environ.get(variable, "").strip() not in ("", key):
            print(f"! {variable} is set in the environment, which hides the one in .env; unset it.")
    if not flags["models.main"]["model"]:  # Whoever gave options wants no questions.
        _offer_the_audition(Config(path, draft.settings, Secrets(keys)))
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


def _token(secrets: Secrets, settings: TelegramSettings) -> tuple[str, str]:
    """A token that Telegram accepts, and the name of its bot."""
    if not (given := secrets.get(TOKEN)) and can_ask():
        print("To make a bot, open https://t.me/BotFather and send /newbot.\n")
    while True:
        token = given or ask("The bot's token (it stays hidden)", f"set {TOKEN}", secret=True)
        try:
            return token, asyncio.run(_introduce(token, settings, secrets.hint(TOKEN)))
        except OwnerError as error:
            if given:
                raise
            print(f"✗ {str(error).partition(';')[0]}; copy all of it from @BotFather.")


async def _introduce(token: str, settings: TelegramSettings, hint: str) -> str:
    async with connected(token, settings, hint) as account:
        print(f"✓ The bot is {account.me.name}, @{account.me.username}.")
        return account.me.name


def _settle_model(draft: Draft, secrets: Secrets, flags: dict[str, Any]) -> dict[str, str]:
    """Puts a model that works into the draft. Returns its key, by the name of the variable."""
    given = {key: value for key, value in flags.items() if value is not None}
    blank = draft.settings.models.main
    while True:
        name = flags["model"] or main_model.choose(secrets, blank)
        table = model_table(name, secrets) | given
        candidate = Draft()
        candidate.update({"models.main": table})
        model = candidate.settings.models.main
        try:
            key = main_model.working_key(secrets, model, was_named=bool(flags["model"]))
        except UnfitModel as error:
            if flags["model"]:
                raise
            print(f"✗ {error}")
        else:
            draft.update({"models.main": table})
            return {model.key_variable: key} if key else {}


def _offer_a_decider(draft: Draft, secrets: Secrets, keys: dict[str, str]) -> dict[str, str]:
    """Sets one up if the main model is at OpenRouter, or if the owner wants a second provider."""
    if key := keys.get(OPENROUTER_KEY):
        is_wanted = not draft.settings.models.main.base_url  # Else the key is a relay's.
    else:
        key = secrets.get(OPENROUTER_KEY)
        question = (
            f"{OPENROUTER_KEY} is set. With it a very cheap model can judge when to join in, "
            "and OpenRouter then sees lines of the chat too. Use it?"
        )
        is_wanted = bool(key) and agrees(question, default=False)
    if not (key and is_wanted):
        return {}
    draft.update({"models.decider": {"model": DECIDER}})
    draft.document["models"]["decider"].add(tomlkit.nl())
    print(f"✓ With your OpenRouter key, {DECIDER} will judge when to join in.")
    return {OPENROUTER_KEY: key}


def _show_locale(defaults: ChatDefaults) -> None:
    now = datetime.now(ZoneInfo(defaults.timezone))
    print(
        f"✓ The language is {LANGUAGES[defaults.language]}. "
        f"The time zone is {defaults.timezone}, where it is {now:%H:%M} now.\n"
        "  If your group's are different, send the bot /settings once it runs."
    )


def _offer_the_audition(config: Config) -> None:
    trials = trials_for(config, built_in())
    print("\nAn audition takes a few minutes, and shows whether the model is good enough.")
    with suppress(typer.Abort):  # The setup is complete, whatever is pressed.
        if ask_permission(trials, is_given=False):
            play_and_print(trials)


def _name_a_relays_key(draft: Draft, keys: dict[str, str]) -> None:
    """Writes `api_key_env`, without which no key goes to another address than the vendor's."""
    model = draft.settings.models.main
    if model.key_variable in keys and not facts_of("models.main", model).may_send_key:
        draft.update({"models.main": {"api_key_env": model.key_variable}})
        print(f"✓ {model.key_variable} will be sent to the server that you named.")


async def _meet(token: str, settings: Settings) -> Paired | None:
    """Finds the owner and the group, unless the options have named the chats."""
    async with connected(token, settings.telegram) as account:
        meeting = Meeting(account, token, settings)
        if not settings.telegram.chats:
            return await meeting.until_paired()
        for chat in settings.telegram.chats:
            await meeting.say_if_deaf(chat)
        return None
