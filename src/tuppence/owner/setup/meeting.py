"""Finds the owner and the group for `init`: the owner opens one link for each in Telegram."""

import asyncio
from secrets import token_hex
from typing import NamedTuple

from tuppence.bot.commands.pairing import CODE_PREFIX, GroupLink, start_code
from tuppence.config.phrases import phrase
from tuppence.config.settings import Settings
from tuppence.core.chat import Place, is_private
from tuppence.core.messenger import Event, IncomingMessage, Migrated, Outcome, Text
from tuppence.telegram.client import Telegram
from tuppence.telegram.polling import poll

DEAF = """\
! The bot cannot hear that group: privacy mode hides most messages from it, even @mentions.
  Make it an admin there. Or send /setprivacy to @BotFather, choose Disable, and add it again."""


class Paired(NamedTuple):
    owner: int
    group: int


class Meeting:
    """Prints the links, and watches the bot's messages until the owner has opened them."""

    def __init__(self, account: Telegram, token: str, settings: Settings) -> None:
        self._account = account
        self._token = token
        self._settings = settings
        self._code = CODE_PREFIX + token_hex(8)
        self._link: GroupLink | None = None  # set once the owner is known

    async def until_paired(self) -> Paired:
        """Waits until the owner and the group are known.

        The last batch is never acknowledged, so `run` gets whatever was asked right after pairing.
        """
        if owners := self._settings.telegram.owners:
            await self._invite(owners[0])
        else:
            _show_link(
                "Open this link and press Start. "
                "It makes you the bot's owner, so keep it to yourself.",
                f"https://t.me/{self._account.me.username}?start={self._code}",
            )
        paired: asyncio.Future[Paired] = asyncio.Future()

        async def handle(events: list[Event]) -> None:
            for event in events:
                if isinstance(event, IncomingMessage) and (found := await self._receive(event)):
                    paired.set_result(found)
                    await asyncio.Future()  # To return would acknowledge the batch.

        polling = asyncio.create_task(poll(self._account, handle))
        try:
            await next(asyncio.as_completed([paired, polling]))
        finally:
            polling.cancel()
        return paired.result()

    async def say_if_deaf(self, chat: int) -> None:
        """Tells a group, and the terminal, if privacy mode hides its messages from the bot."""
        if not await self._account.hears_all(chat):
            print(DEAF)
            await self._say(chat, "pair-deaf")

    async def _receive(self, incoming: IncomingMessage) -> Paired | None:
        """Takes the next step if this message comes from one of the links."""
        sender = incoming.message.sender
        chat = incoming.message.chat
        if self._link is None:
            if is_private(chat) and start_code(incoming) == self._code:
                print(f"✓ The owner is {sender.name!r}.")
                await self._invite(sender.id)
        elif self._link.is_opened_in(incoming):
            if sender.id == self._link.owner:
                print(f"✓ The group is {incoming.chat_title!r}.")
                outcome = await self._say(chat, "pair-done")
                if isinstance(outcome, Migrated):
                    chat = outcome.new
                    await self._say(chat, "pair-done")
                await self.say_if_deaf(chat)
                return Paired(sender.id, chat)
            if sender.kind == "chat":
                await self._say(self._link.owner, "pair-anonymous")
        return None

    async def _invite(self, owner: int) -> None:
        """Gives the owner the link that adds the bot to a group."""
        self._link = GroupLink.of(owner, self._token, chats_served=0)
        urls = self._link.urls(self._account.me)
        _show_link(
            "Now open this link and pick the group. The bot is sending it to you too.\n"
            "It makes the bot an admin there, so that it hears everything.",
            urls["link"],
        )
        _show_link("If you may not appoint admins in that group, use this one.", urls["plain_link"])
        await self._say(owner, "pair-link", **urls)

    async def _say(self, chat: int, key: str, **blanks: str) -> Outcome:
        text = phrase(
            self._settings.defaults.language,
            key,
            name=self._settings.bots[0].name,
            username=self._account.me.username,
            **blanks,
        )
        return await self._account.post(Place(chat), Text(text), None)


def _show_link(instruction: str, link: str) -> None:
    print(f"\n{instruction}\n\n    {link}\n", flush=True)
