"""Registers with Telegram the menus of commands that people see when they type a slash."""

import asyncio
from collections.abc import Iterator
from typing import Literal

from tuppence.bot.commands.context import Role
from tuppence.bot.commands.dispatch import Commands
from tuppence.config.files import Config
from tuppence.config.settings import Settings
from tuppence.core.chat import is_private
from tuppence.core.log import log
from tuppence.core.messenger import Unavailable
from tuppence.services.chats import Chats
from tuppence.telegram.client import Telegram

Scope = tuple[int | None, Literal["everyone", "admins"] | int]
"""A chat, or None for all, and whose menu it is there."""


async def keep_menus(config: Config, chats: Chats, commands: Commands, account: Telegram) -> None:
    """Gives members, admins and owners each their own menu, in the chat's language."""
    changed = asyncio.Event()
    config.on_change(changed.set)
    registered: dict[Scope, list[tuple[str, str]]] = {}
    while True:
        changed.clear()
        menus: dict[Scope, list[tuple[str, str]]] = {scope: [] for scope in registered}  # to clear
        for scope, role, language in _wanted(config.settings, chats):
            menus[scope] = commands.menu(role, language)
        for scope, menu in menus.items():
            try:
                if registered.get(scope) != menu:
                    await account.set_commands(menu, *scope)
                    registered[scope] = menu
            except Unavailable as error:  # An owner need not be a member of every group.
                log.info("the command menu %s was not registered: %s", scope, error)
        await changed.wait()


def _wanted(settings: Settings, chats: Chats) -> Iterator[tuple[Scope, Role, str]]:
    usual = settings.defaults.language
    yield (None, "everyone"), Role.MEMBER, usual
    yield (None, "admins"), Role.ADMIN, usual
    for chat in chats.with_owners():
        language = chats[chat].language
        if is_private(chat):
            yield (chat, "everyone"), Role.OWNER if chats.is_owners(chat) else Role.ADMIN, language
            continue
        if language != usual:
            yield (chat, "everyone"), Role.MEMBER, language
            yield (chat, "admins"), Role.ADMIN, language
        for owner in settings.telegram.owners:
            yield (chat, owner), Role.OWNER, language
