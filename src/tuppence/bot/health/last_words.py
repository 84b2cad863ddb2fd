"""Tells the owners why the bot has stopped, or cannot start."""

import asyncio
import json
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from tuppence.bot.accounts import connected
from tuppence.bot.health.troubles import Marker, Trouble, tell_owners
from tuppence.config import editing
from tuppence.config.files import Config, parse, read_secrets
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Unavailable

PATIENCE = 20  # seconds
CONTACT = "owners.json"  # in the data folder


def remember_owners(config: Config) -> None:
    """Keeps the few settings by which the owners are reached, in case tuppence.toml breaks."""
    settings = config.settings
    telegram = settings.telegram.model_dump(include={"chats", "owners", "api_url", "proxy"})
    for key in ("api_url", "proxy"):
        address = telegram[key] or ""
        if "@" in address or config.secrets.redact(address) != address:
            return  # It holds a password, which must not be stored.
    contact = {
        "telegram": telegram,
        "bots": [{"name": bot.name, "token_env": bot.token_env} for bot in settings.bots],
        "defaults": {"language": settings.defaults.language},
        "models": {"main": {"model": settings.models.main.model}},  # No settings are without one.
    }
    with suppress(OSError, OwnerError):
        editing.write(config.data / CONTACT, json.dumps(contact))


async def tell_of_broken_settings(path: Path, cause: str) -> None:
    """Tells the owners whom the last run had, if there was one."""
    with suppress(OSError, ValueError, OwnerError):
        contact = json.loads((path.parent / "data" / CONTACT).read_bytes())
        config = Config(path.absolute(), parse(contact), read_secrets(path.parent))
        await tell_why_stopped(config, cause)


async def tell_why_stopped(config: Config, cause: str) -> None:
    """Tries once, through any bot whose token still works. Restarts do not repeat it."""
    marker = Marker(config.data, Trouble.STOPPED)
    # A service restarts every few seconds, so what cannot be remembered must not be sent.
    can_tell = config.settings.telegram.owners and marker.store()
    if can_tell and (marker.is_known or await _tell(config, cause)):
        marker.renew()


async def _tell(config: Config, cause: str) -> bool:
    settings = config.settings
    with suppress(TimeoutError):
        async with AsyncExitStack() as stack, asyncio.timeout(PATIENCE):
            accounts = []
            for bot in settings.bots:
                with suppress(OwnerError, Unavailable):
                    login = connected(config.token(bot), settings.telegram)
                    accounts.append(await stack.enter_async_context(login))
            return bool(accounts) and await tell_owners(
                config, accounts, lambda _: settings.defaults.language, Trouble.STOPPED, cause
            )
    return False
