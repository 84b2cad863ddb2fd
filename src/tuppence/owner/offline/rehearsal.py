"""Cuts an owner's configuration down to one bot in one made-up group."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from tuppence.config.files import Config, parse, read_secrets
from tuppence.config.settings import BudgetSettings, Section
from tuppence.models.catalog import POPULAR
from tuppence.owner.offline.messenger import GROUP

S = TypeVar("S", bound=Section)

USUAL_NAME = "Mochi"
UNPACED = 6000  # sends a minute, so that no post waits
UNLIMITED = BudgetSettings(daily=1e12, per_member_hourly=1e12, replies_per_member_hourly=10**9)


def made_up(**tables: object) -> dict[str, Any]:
    """The least settings for the made-up group, with these tables in place of its own."""
    return {
        "telegram": {"chats": [GROUP.chat], "sends_per_minute": UNPACED},
        "models": {"main": {"model": POPULAR[0].model}},
        "bots": [{"name": USUAL_NAME}],
        **tables,
    }


def unconfigured(path: Path) -> Config:
    """What stands in for a missing `tuppence.toml`."""
    return Config(path, parse(made_up()), read_secrets(path.parent))


def rehearsal(config: Config, chat: int | None = None) -> Config:
    """The configuration for the made-up group. It starts no sandbox or server, and alerts nobody.

    The group takes the settings of `chat`, if that has its own.
    """
    settings = config.settings
    bot = settings.bots[0]
    own = [entry for entry in settings.chats if entry.id == chat]
    main = next((entry.model for entry in own if entry.model), bot.model or settings.models.main)
    return changed(
        config,
        telegram={"chats": [GROUP.chat], "owners": []},
        models={"main": main},
        bots=[with_keys(bot, sticker_sets=[], model=None)],
        chats=[with_keys(entry, id=GROUP.chat, bots=[], model=None) for entry in own],
        workspace={"enabled": False},
        web={"engine": "keyless"},
        archive={"retention_days": None},
        mcp=[],
    )


def changed(config: Config, **tables: object) -> Config:
    return replace(config, settings=with_keys(config.settings, **tables))


def with_keys(table: S, **keys: object) -> S:
    """A copy of a table of settings. A dict changes only its own keys of a table within."""
    for key, value in keys.items():
        if isinstance(value, dict):
            keys[key] = with_keys(getattr(table, key), **value)
    return table.model_copy(update=keys)
