"""Tells the owners why the bot has stopped, or cannot start."""

import asyncio
from contextlib import AsyncExitStack, suppress

from tuppence.config.files import Config
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Unavailable
from tuppence.services import troubles
from tuppence.services.troubles import DirectAlerts, Trouble
from tuppence.telegram.client import Telegram

PATIENCE = 20  # seconds


async def tell_why_stopped(config: Config, cause: str) -> None:
    """Tries once, through any bot whose token still works. Restarts do not repeat it."""
    if troubles.is_told(config.data, Trouble.STOPPED):
        troubles.note(config.data, Trouble.STOPPED)
        return
    # A service restarts every few seconds, so what cannot be remembered must not be sent.
    if not config.settings.telegram.owners or not troubles.can_remember(config.data):
        return
    settings = config.settings.telegram
    with suppress(TimeoutError):
        async with AsyncExitStack() as stack, asyncio.timeout(PATIENCE):
            accounts = []
            for bot in config.settings.bots:
                with suppress(OwnerError, Unavailable):
                    token = config.secrets.require(bot.token_env, "a bot's token")
                    account = await Telegram.connect(
                        token, api_url=settings.api_url, proxy=settings.proxy
                    )
                    stack.push_async_callback(account.close)
                    accounts.append(account)
            if accounts:
                alerts = DirectAlerts(config, accounts, lambda _: config.settings.defaults.language)
                await alerts.tell(Trouble.STOPPED, cause)
