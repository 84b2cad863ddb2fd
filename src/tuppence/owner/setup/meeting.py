"""Finds the owner and the group for `init`: the owner opens one link for each in Telegram."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from secrets import token_hex

from tuppence.bot.accounts import connected
from tuppence.bot.commands.pairing import CODE_PREFIX, GroupLink, start_code
from tuppence.config.phrases import phrase
from tuppence.config.settings import Settings
from tuppence.core.chat import Place, is_private
from tuppence.core.messenger import Event, IncomingMessage, Migrated, Outcome, Refused, Text
from tuppence.owner.words import say
from tuppence.telegram.client import Telegram
from tuppence.telegram.polling import poll


async def meet(token: str, settings: Settings) -> tuple[list[int], list[int]]:
    """The owners and the chats. It waits only for those that the options have not named."""
    owners, chats = settings.telegram.owners, settings.telegram.chats
    async with connected(token, settings.telegram) as account:
        meeting = Meeting(account, settings)
        if not chats:
            owners = owners or [await meeting.owner()]
            chats = [await meeting.group(GroupLink.of(owners[0], token, chats_served=0))]
        for chat in chats:
            if not await account.hears_all(chat):
                say("init-deaf", notice=phrase("en", "pair-deaf"))
                await meeting.post(chat, "pair-deaf")
    return owners, chats


@dataclass
class Meeting:
    """Prints the links, and watches the bot's messages until the owner has opened them."""

    account: Telegram
    settings: Settings

    async def owner(self) -> int:
        code = CODE_PREFIX + token_hex(8)
        say("init-owner link", bot=self.account.me.username, code=code)
        return await self._wait_for(partial(self._owner_in, code))

    async def group(self, link: GroupLink) -> int:
        urls = link.urls(self.account.me)
        say("init-group link", offer=phrase("en", "pair-link", **urls))
        await self.post(link.owner, "pair-link", **urls)
        return await self._wait_for(partial(self._group_in, link))

    async def post(self, chat: int, key: str, **blanks: str) -> Outcome:
        names = {"name": self.settings.bots[0].name, "username": self.account.me.username}
        text = phrase(self.settings.defaults.language, key, **names, **blanks)
        return await self.account.post(Place(chat), Text(text), None)

    async def _owner_in(self, code: str, event: Event) -> int | None:
        match event:
            case IncomingMessage(message) if start_code(event) == code and is_private(message.chat):
                say("init-owner", name=message.sender.name)
                return message.chat
        return None

    async def _group_in(self, link: GroupLink, event: Event) -> int | None:
        """The group that the owner has just brought the bot into, once it is greeted."""
        if link.is_opened_anonymously(event):
            await self.post(link.owner, "pair-anonymous")
        if not (group := link.group_in(event)):
            return None
        chat, title = group
        while isinstance(outcome := await self.post(chat, "pair-done"), Migrated):
            chat = outcome.new
        is_muted = isinstance(outcome, Refused) and outcome.muted
        say("init-muted" if is_muted else "init-group", title=title)
        return None if is_muted else chat

    async def _wait_for(self, id_in: Callable[[Event], Awaitable[int | None]]) -> int:
        """The last batch is never acknowledged, so `run` gets whatever was asked right after."""
        found = asyncio.Future[int]()

        async def handle(events: list[Event]) -> None:
            for event in events:
                if id := await id_in(event):
                    found.set_result(id)
                    await asyncio.Future()  # To return would acknowledge the batch.

        polling = asyncio.create_task(poll(self.account, handle))
        try:
            return await next(asyncio.as_completed([found, polling]))
        finally:
            polling.cancel()
