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
from tuppence.config.secrets import Secrets
from tuppence.config.settings import TOKEN_VARIABLE as TOKEN
from tuppence.config.settings import TelegramSettings
from tuppence.core.errors import OwnerError
from tuppence.owner.offline.audition.command import ask_permission, play_and_print, trials_for
from tuppence.owner.offline.audition.situation import chosen
from tuppence.owner.setup import main_model
from tuppence.owner.setup.meeting import meet
from tuppence.owner.setup.template import MAIN, Values, local_values, settings_with, text_with
from tuppence.owner.words import ask, can_ask, refusal, say, words
from tuppence.services.reports.money import money

OPENROUTER_KEY = "OPENROUTER_API_KEY"
DECIDER = "openrouter:perplexity/pplx-decider-v1.2"


def set_up(path: Path, options: Values, model_options: main_model.Table) -> None:
    """Writes a new deployment's files, and asks for whatever the options leave open.

    Raises `OwnerError`, or `Unavailable` if Telegram cannot be reached.
    """
    folder = path.parent
    _check_vacant(path)
    secrets = read_secrets(folder)
    values = local_values() | options
    token, name = asyncio.run(_token(secrets, settings_with(values).telegram))
    values.setdefault(("bots", TOKEN, "name"), name)
    values[MAIN], keys = main_model.settle(secrets, model_options)
    decider = ""
    if key := _key_for_a_decider(secrets, keys, values[MAIN]):
        keys[OPENROUTER_KEY] = key
        decider = f'\n[models.decider]\nmodel = "{DECIDER}"\n'
        say("init-decider", model=DECIDER)
    settings = settings_with(values)
    zone = ZoneInfo(settings.defaults.timezone)
    language = phrase(settings.defaults.language, "language")
    say("init-locale", language=language, zone=zone, now=datetime.now(zone))
    values["telegram", "owners"], values["telegram", "chats"] = asyncio.run(meet(token, settings))

    _check_vacant(path)
    config = Config(path, settings, Secrets(keys))
    _save_keys(folder, secrets, {TOKEN: token} | keys)
    if not (persona := folder / "persona.md").exists():
        write(persona, config.persona(None) + "\n")
    write(path, text_with(values) + decider)  # Last: until it is there, `init` can be run again.
    say("init-ready", path=path, daily=money(settings.budget.daily))
    if "model" not in model_options:  # Whoever gave options wants no questions.
        trials = trials_for(config, chosen())
        say("init-audition")
        with suppress(typer.Abort):  # The setup is complete, whatever is pressed.
            if ask_permission(trials, is_given=False):
                play_and_print(trials)
    say("init-next")


def _check_vacant(path: Path) -> None:
    if os.path.lexists(path):
        raise refusal("init-exists", path=path)
    if not os.access(path.parent, os.W_OK):
        raise refusal("init-unwritable", folder=path.parent.absolute())


async def _token(secrets: Secrets, settings: TelegramSettings) -> tuple[str, str]:
    """A token that Telegram accepts, and the name of its bot."""
    given = secrets.get(TOKEN)
    while True:
        token = given or ask("ask-token", secret=True)
        try:
            async with connected(token, settings, secrets.hint(TOKEN)) as account:
                say("init-bot", bot=account.me)
                return token, account.me.name
        except OwnerError as error:
            if given:
                raise
            say("init-bad token", cause=str(error).partition(";")[0])


def _key_for_a_decider(
    secrets: Secrets, keys: dict[str, str], main: main_model.Table
) -> str | None:
    """OpenRouter's key, if the main model is there or the owner wants a second provider."""
    if OPENROUTER_KEY in keys:
        return None if "base_url" in main else keys[OPENROUTER_KEY]  # A relay's is for it alone.
    key = secrets.get(OPENROUTER_KEY)
    return key if key and can_ask() and typer.confirm(words("ask-decider")) else None


def _save_keys(folder: Path, secrets: Secrets, keys: dict[str, str]) -> None:
    """Appends to `.env`, where the last value counts. An exported one replaces no saved one."""
    saved = read_env(folder)
    lines = env_text(folder).splitlines()
    for name, key in keys.items():
        is_typed = key != secrets.get(name)
        if is_typed or name not in saved:
            lines.append(f"{name}={shlex.quote(key)}")
        if is_typed and os.environ.get(name):
            say("init-hidden key", name=name)
    write(folder / ".env", "\n".join([*lines, ""]))
    (folder / ".env").chmod(0o600)
