"""Logs in to Telegram as the settings say. A `hint` ends an error about the token."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tuppence.config.settings import TelegramSettings
from tuppence.core.log import log
from tuppence.core.messenger import Unavailable
from tuppence.telegram.client import Telegram

LONGEST_PAUSE = 30  # seconds


@asynccontextmanager
async def connected(
    token: str, settings: TelegramSettings, hint: str = "", *, patiently: bool = False
) -> AsyncIterator[Telegram]:
    """An account for the length of the block. Raises `OwnerError` or `Unavailable`.

    `patiently` it keeps trying, since a server may boot before its network.
    """
    pause = 1
    while True:
        try:
            account = await Telegram.connect(
                token, api_url=settings.api_url, proxy=settings.proxy, token_hint=hint
            )
            break
        except Unavailable as error:
            if not patiently:
                raise
            log.warning(
                "Telegram cannot be reached (%s); check telegram.api_url or proxy. Trying again.",
                error,
            )
        await asyncio.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)
    del settings  # They go out of date while the account lives.
    try:
        yield account
    finally:
        await account.close()
