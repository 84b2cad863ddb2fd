"""Registers with Telegram the menu of commands that members see when they type a slash."""

import asyncio
import logging

from tuppence.bot.commands.dispatch import Commands
from tuppence.config.files import Config
from tuppence.config.settings import Language
from tuppence.core.messenger import Unavailable
from tuppence.services.chats import Chats
from tuppence.telegram.client import Telegram

log = logging.getLogger(__name__)


async def keep_menus(config: Config, chats: Chats, commands: Commands, account: Telegram) -> None:
    """Keeps each chat's command menu in that chat's language."""
    changed = asyncio.Event()
    config.on_change(changed.set)
    registered: dict[int | None, Language] = {}
    while True:
        changed.clear()
        usual = config.settings.defaults.language
        languages = {chat: chats[chat].language for chat in chats.with_owners()}
        own = {chat: one for chat, one in languages.items() if one != usual or chat in registered}
        for chat, language in ({None: usual} | own).items():
            try:
                if registered.get(chat) != language:
                    await account.set_commands(commands.menu(language), chat)
                    registered[chat] = language
            except Unavailable as error:
                log.warning("the command menu was not registered: %s", error)
        await changed.wait()
