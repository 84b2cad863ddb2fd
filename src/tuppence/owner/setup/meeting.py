"""Finds the owner and the group for `init`: the owner opens one link for each in Telegram."""

import asyncio
from dataclasses import dataclass
from secrets import token_hex

from tuppence.bot.accounts import connected
from tuppence.bot.commands.pairing import CODE_PREFIX, GroupLink, start_code
from tuppence.config.phrases import phrase
from tuppence.config.settings import Settings
from tuppence.core.chat import Place, is_private
from tuppence.core.messenger import Event, IncomingMessage, Migrated, Outcome, Refused, Text
from tuppence.owner.setup.template import Values
from tuppence.telegram.client import Telegram
from tuppence.telegram.polling import poll


async def meet(token: str, settings: Settings) -> Values:
    """The owner and the group, unless the options have named the chats."""
    async with connected(token, settings.telegram) as account:
        meeting = Meeting(account, token, settings)
        for chat in settings.telegram.chats:
            await meeting.say_if_deaf(chat)
        return {} if settings.telegram.chats else await meeting.until_paired()


@dataclass
class Meeting:
    """Prints the links, and watches the bot's messages until the owner has opened them."""

    account: Telegram
    token: str
    settings: Settings
    _link: GroupLink | None = None  # set once the owner is known

    async def until_paired(self) -> Values:
        """The last batch is never acknowledged, so `run` gets whatever was asked right after."""
        code = CODE_PREFIX + token_hex(8)
        if owners := self.settings.telegram.owners:
            await self._invite(owners[0])
        else:
            print(
                "\nOpen this link and press Start. It makes you the owner, so keep it to yourself."
            )
            print(f"\n    https://t.me/{self.account.me.username}?start={code}\n", flush=True)
        paired: asyncio.Future[Values] = asyncio.Future()

        async def handle(events: list[Event]) -> None:
            for event in events:
                if self._link:
                    if group := await self._group_from(self._link, event):
                        found = {"chats": [group], "owners": owners or [self._link.owner]}
                        paired.set_result({("telegram", key): found[key] for key in found})
                        await asyncio.Future()  # To return would acknowledge the batch.
                elif (
                    isinstance(event, IncomingMessage)
                    and start_code(event) == code
                    and is_private(event.message.chat)
                ):
                    print(f"✓ The owner is {event.message.sender.name!r}.")
                    await self._invite(event.message.chat)

        polling = asyncio.create_task(poll(self.account, handle))
        try:
            await next(asyncio.as_completed([paired, polling]))
        finally:
            polling.cancel()
        return paired.result()

    async def say_if_deaf(self, chat: int) -> None:
        """Tells a group, and the terminal, if privacy mode hides its messages from the bot."""
        if not await self.account.hears_all(chat):
            print(f"! The bot says in the group: {phrase('en', 'pair-deaf')}")
            await self._say(chat, "pair-deaf")

    async def _group_from(self, link: GroupLink, event: Event) -> int | None:
        """The group that the owner has just brought the bot into, once it is greeted."""
        if link.is_opened_anonymously(event):
            await self._say(link.owner, "pair-anonymous")
        if not (group := link.group_in(event)):
            return None
        chat, title = group
        while isinstance(outcome := await self._say(chat, "pair-done"), Migrated):
            chat = outcome.new
        if isinstance(outcome, Refused) and outcome.muted:
            print(f"! The bot may not post in {title!r}. Allow that, and open the link again.")
            return None
        print(f"✓ The group is {title!r}.")
        await self.say_if_deaf(chat)
        return chat

    async def _invite(self, owner: int) -> None:
        """Gives the owner the link that adds the bot to a group."""
        self._link = GroupLink.of(owner, self.token, chats_served=0)
        urls = self._link.urls(self.account.me)
        print(
            f"\nThe bot is sending you this too.\n\n{phrase('en', 'pair-link', **urls)}\n",
            flush=True,
        )
        await self._say(owner, "pair-link", **urls)

    async def _say(self, chat: int, key: str, **blanks: str) -> Outcome:
        names = {"name": self.settings.bots[0].name, "username": self.account.me.username}
        text = phrase(self.settings.defaults.language, key, **names, **blanks)
        return await self.account.post(Place(chat), Text(text), None)
