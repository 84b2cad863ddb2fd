"""`init`'s side of Telegram: the bot meets its owner in private, then follows a link into the group."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from secrets import token_hex
from typing import NamedTuple

from tuppence.bot.commands.pairing import CODE_PREFIX, GroupLink, start_code
from tuppence.config.phrases import phrase
from tuppence.config.settings import Settings, TelegramSettings
from tuppence.core.chat import Place, is_private
from tuppence.core.messenger import Event, IncomingMessage, Migrated, Outcome, Text
from tuppence.telegram.client import Telegram
from tuppence.telegram.polling import poll


class Paired(NamedTuple):
    owner: int
    group: int


@asynccontextmanager
async def connected(token: str, settings: TelegramSettings) -> AsyncIterator[Telegram]:
    account = await Telegram.connect(token, api_url=settings.api_url, proxy=settings.proxy)
    try:
        yield account
    finally:
        await account.close()


class Meeting:
    def __init__(self, account: Telegram, token: str, settings: Settings) -> None:
        self._account, self._token, self._settings = account, token, settings
        self._code = CODE_PREFIX + token_hex(8)
        self._link: GroupLink | None = None

    async def hold(self) -> Paired:
        """The batch with the pairing is never acknowledged, so `run` gets whatever was asked right after it."""
        if owners := self._settings.telegram.owners:
            await self._invite(owners[0])
        else:
            print(
                "\nOpen this link and press Start. It makes you the bot's owner, so keep it to yourself."
            )
            print(
                f"\n    https://t.me/{self._account.me.username}?start={self._code}\n", flush=True
            )
        paired: asyncio.Future[Paired] = asyncio.Future()

        async def hear(events: list[Event]) -> None:
            for event in events:
                if isinstance(event, IncomingMessage) and (found := await self._hear(event)):
                    paired.set_result(found)
                    await asyncio.Future()  # To return would acknowledge the batch.

        polling = asyncio.create_task(poll(self._account, hear))
        try:
            await next(asyncio.as_completed([paired, polling]))
        finally:
            polling.cancel()
        return paired.result()

    async def _hear(self, incoming: IncomingMessage) -> Paired | None:
        sender, chat = incoming.message.sender, incoming.message.chat
        if self._link is None:
            if is_private(chat) and start_code(incoming) == self._code:
                print(f"✓ The owner is {sender.name!r}.")
                await self._invite(sender.id)
        elif self._link.is_opened_in(incoming):
            if sender.id == self._link.owner:
                print(f"✓ The group is {incoming.chat_title!r}.")
                if isinstance(greeting := await self._say(chat, "pair-done"), Migrated):
                    await self._say(chat := greeting.new, "pair-done")
                return Paired(sender.id, chat)
            if sender.kind == "chat":
                await self._say(self._link.owner, "pair-anonymous")
        return None

    async def _invite(self, owner: int) -> None:
        self._link = GroupLink.of(owner, self._token, chats_served=0)
        link = self._link.url(self._account.me)
        print(
            f"\nNow open this link and pick the group. The bot is sending it to you too.\n\n    {link}\n",
            flush=True,
        )
        await self._say(owner, "pair-link", link)

    async def _say(self, chat: int, key: str, link: str = "") -> Outcome:
        name, username = self._settings.bots[0].name, self._account.me.username
        text = phrase(
            self._settings.defaults.language, key, link=link, name=name, username=username
        )
        return await self._account.post(Place(chat), Text(text), None)
