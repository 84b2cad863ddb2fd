"""Logs in to Telegram as the settings say. A `hint` ends an error about the token."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tuppence.config.settings import TelegramSettings
from tuppence.core.messenger import Unavailable
from tuppence.telegram.client import Telegram

log = logging.getLogger(__name__)

LONGEST_PAUSE = 30  # seconds


@asynccontextmanager
async def connected(
    token: str, settings: TelegramSettings, hint: str = ""
) -> AsyncIterator[Telegram]:
    """An account for the length of the block. Raises `OwnerError` or `Unavailable`."""
    account = await _connect(token, settings, hint)
    try:
        yield account
    finally:
        await account.close()


async def connect_patiently(token: str, settings: TelegramSettings, hint: str) -> Telegram:
    """Keeps trying, since a server may boot before its network. The caller closes the account."""
    pause = 1
    while True:
        try:
            return await _connect(token, settings, hint)
        except Unavailable as error:
            log.warning(
                "Telegram cannot be reached (%s); check telegram.api_url or proxy. Trying again.",
                error,
            )
        await asyncio.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)


async def _connect(token: str, settings: TelegramSettings, hint: str) -> Telegram:
    return await Telegram.connect(
        token, api_url=settings.api_url, proxy=settings.proxy, token_hint=hint
    )
