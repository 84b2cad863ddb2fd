"""`tuppence init`: asks a few questions, shows two links, and writes its files at the end."""

import asyncio
import os
import shlex
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import typer

from tuppence.bot.accounts import connected
from tuppence.config.editing import write
from tuppence.config.files import Config, env_text, read_env, read_secrets
from tuppence.config.phrases import phrase
from tuppence.config.secrets import QUOTES, Secrets
from tuppence.config.settings import TOKEN_VARIABLE as TOKEN
from tuppence.config.settings import TelegramSettings
from tuppence.core.errors import OwnerError
from tuppence.owner.offline.audition.command import ask_permission, play_and_print, trials_for
from tuppence.owner.offline.audition.situation import chosen
from tuppence.owner.setup import main_model
from tuppence.owner.setup.asking import agrees, ask, can_ask
from tuppence.owner.setup.meeting import meet
from tuppence.owner.setup.template import MAIN, Values, local_values, settings_with, text_with
from tuppence.services.reports.money import money

OPENROUTER_KEY = "OPENROUTER_API_KEY"
DECIDER = "openrouter:perplexity/pplx-decider-v1.2"
NEXT = """
    tuppence run        starts the bot
    tuppence doctor     checks the model and all the rest
    tuppence audition   scores the model, or compares several
    tuppence service    keeps it running on a server
    tuppence workspace  lets it draw charts, work on spreadsheets and cut videos (Linux, 1 GB)
"""


def set_up(path: Path, options: Values, model_options: main_model.Table) -> None:
    """Writes a new deployment's files, and asks for whatever the options leave open.

    Raises `OwnerError`, or `Unavailable` if Telegram cannot be reached.
    """
    _check_vacant(path)
    secrets = read_secrets(path.parent)
    values = local_values() | options
    token, name = asyncio.run(_token(secrets, settings_with(values).telegram))
    values.setdefault(("bots", TOKEN, "name"), name)
    values[MAIN], keys = main_model.settle(secrets, model_options)
    decider = _offer_a_decider(secrets, keys, values[MAIN])
    settings = settings_with(values)
    defaults = settings.defaults
    print(
        f"✓ The language is {phrase(defaults.language, 'language')}. The time zone is "
        f"{defaults.timezone}, where it is {datetime.now(ZoneInfo(defaults.timezone)):%H:%M} now.\n"
        "  If your group's are different, send the bot /settings once it runs."
    )
    values |= asyncio.run(meet(token, settings))

    _check_vacant(path)
    config = Config(path, settings_with(values), Secrets(keys))
    _save_keys(path.parent, {TOKEN: token} | keys)
    if not (persona := path.parent / "persona.md").exists():
        write(persona, config.persona(None) + "\n")
    write(path, text_with(values) + decider)  # Last: until it is there, `init` can be run again.
    daily = money(settings.budget.daily)
    print(f"✓ {path}, persona.md and .env are ready. It spends at most {daily} a day.")
    if "model" not in model_options:  # Whoever gave options wants no questions.
        trials = trials_for(config, chosen())
        print("\nAn audition takes a few minutes, and shows whether the model is good enough.")
        with suppress(typer.Abort):  # The setup is complete, whatever is pressed.
            if ask_permission(trials, is_given=False):
                play_and_print(trials)
    print(NEXT)


def _check_vacant(path: Path) -> None:
    if os.path.lexists(path):
        raise OwnerError(f"{path} exists already; edit it, or send the bot /addgroup in private.")
    if not os.access(path.parent, os.W_OK):
        raise OwnerError(f"You may not write to {path.parent.absolute()}; choose another folder.")


async def _token(secrets: Secrets, settings: TelegramSettings) -> tuple[str, str]:
    """A token that Telegram accepts, and the name of its bot."""
    if not (given := secrets.get(TOKEN)) and can_ask():
        print("To make a bot, open https://t.me/BotFather and send /newbot.\n")
    while True:
        token = given or ask("The bot's token (it stays hidden)", f"set {TOKEN}", secret=True)
        try:
            async with connected(token, settings, secrets.hint(TOKEN)) as account:
                print(f"✓ The bot is {account.me.name}, @{account.me.username}.")
                return token, account.me.name
        except OwnerError as error:
            if given:
                raise
            print(f"✗ {str(error).partition(';')[0]}; copy all of it from @BotFather.")


def _offer_a_decider(secrets: Secrets, keys: dict[str, str], main: main_model.Table) -> str:
    """Its table, if the main model is at OpenRouter or the owner wants a second provider."""
    question = (
        f"{OPENROUTER_KEY} is set. With it a very cheap model can judge when to join in, "
        "and OpenRouter then sees lines of the chat too. Use it?"
    )
    if OPENROUTER_KEY in keys:
        if "base_url" in main:  # The key is a relay's.
            return ""
    elif (key := secrets.get(OPENROUTER_KEY)) and agrees(question, default=False):
        keys[OPENROUTER_KEY] = key
    else:
        return ""
    print(f"✓ With your OpenRouter key, {DECIDER} will judge when to join in.")
    return f'\n[models.decider]\nmodel = "{DECIDER}"\n'


def _save_keys(folder: Path, keys: dict[str, str]) -> None:
    """Appends to `.env`, where the last value counts. An exported one replaces no saved one."""
    saved = read_env(folder)
    lines = env_text(folder).splitlines()
    for name, key in keys.items():
        exported = os.environ.get(name, "").strip(QUOTES)
        if name not in saved or key not in (saved[name], exported):
            lines.append(f"{name}={shlex.quote(key)}")
        if exported not in ("", key):
            print(f"! {name} is set in the environment, which hides the one in .env; unset it.")
    write(folder / ".env", "\n".join([*lines, ""]))
    (folder / ".env").chmod(0o600)
