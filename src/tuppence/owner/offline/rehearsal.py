"""Cuts an owner's configuration down to one bot in one made-up group."""

from dataclasses import replace
from pathlib import Path

from tuppence.config.files import Config, parse, read_secrets
from tuppence.config.settings import ArchiveSettings, BotSettings, ModelSettings, WorkspaceSettings
from tuppence.core.chat import Sender
from tuppence.models.catalog import POPULAR
from tuppence.owner.offline.messenger import GROUP

DEFAULT_MODEL = ModelSettings(model=POPULAR[0].model)
USUAL_NAME = "Mochi"
USUAL_CHATTINESS = BotSettings(name=USUAL_NAME).chattiness
UNPACED = 6000  # sends a minute, so that no post waits


def unconfigured(path: Path) -> Config:
    """What stands in for a missing `tuppence.toml`."""
    table = {
        "telegram": {"chats": []},
        "models": {"main": DEFAULT_MODEL},
        "bots": [{"name": USUAL_NAME}],
    }
    return Config(path, parse(table), read_secrets(path.parent))


def rehearsal(config: Config, chat: int | None = None) -> Config:
    """The configuration for the made-up group. It starts no sandbox or server, and alerts nobody.

    The group takes the settings of `chat`, if that has its own.
    """
    settings = config.settings
    own = [entry for entry in settings.chats if entry.id == chat]
    usual = settings.bots[0].model or settings.models.main
    main = next((entry.model for entry in own if entry.model), usual)
    return changed(
        config,
        telegram=settings.telegram.model_copy(update={"chats": [GROUP.chat], "owners": []}),
        models=settings.models.model_copy(update={"main": main}),
        bots=[settings.bots[0].model_copy(update={"sticker_sets": [], "model": None})],
        chats=[
            entry.model_copy(update={"id": GROUP.chat, "bots": [], "model": None}) for entry in own
        ],
        workspace=WorkspaceSettings(),
        mcp=[],
        archive=ArchiveSettings(),
    )


def changed(config: Config, **sections: object) -> Config:
    """The configuration with these sections of its settings replaced."""
    return replace(config, settings=config.settings.model_copy(update=sections))


def bot_account(config: Config) -> Sender:
    """A made-up Telegram account for the first bot."""
    return Sender(10**10, config.settings.bots[0].name, "tuppence_bot", "bot")
