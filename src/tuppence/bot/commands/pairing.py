"""Adds a group by a link, so that nobody looks up an id. The link posts `/start CODE` there."""

import hmac
import logging
from dataclasses import dataclass

from tuppence.bot.tokens import token_of
from tuppence.config.editing import add_chat
from tuppence.config.files import Config
from tuppence.core.chat import ConversationId, Message, Sender, is_private
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import IncomingMessage
from tuppence.services.bots import Bot
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox

log = logging.getLogger(__name__)

CODE_PREFIX = "pair"


def start_code(incoming: IncomingMessage) -> str:
    """The pairing code that a message brings, right or wrong, or ""."""
    argument = (
        incoming.command.argument if incoming.command and incoming.command.name == "start" else ""
    )
    return argument if argument.startswith(CODE_PREFIX) else ""


@dataclass(frozen=True)
class GroupLink:
    owner: int
    code: str

    @classmethod
    def of(cls, owner: int, token: str, chats_served: int) -> "GroupLink":
        """The owner's current link.

        Nothing is stored, so it outlives a restart. Using it adds a chat, which changes the code.
        """
        digest = hmac.digest(token.encode(), f"{owner} {chats_served}".encode(), "sha256")
        return cls(owner, CODE_PREFIX + digest[:8].hex())

    def urls(self, bot: Sender) -> dict[str, str]:
        """The blanks of the phrase that offers it.

        The first makes the bot an admin with the fewest rights, so that it hears everything. Only
        those who may appoint admins can use that one.
        """
        plain = f"https://t.me/{bot.username}?startgroup={self.code}"
        return {"link": f"{plain}&admin=manage_chat", "plain_link": plain}

    def is_opened_in(self, incoming: IncomingMessage) -> bool:
        """Whether a group's message holds the code. Anyone there can copy it: check the sender."""
        is_match = hmac.compare_digest(start_code(incoming).encode(), self.code.encode())
        return is_match and not is_private(incoming.message.chat)


class Pairing:
    def __init__(self, config: Config, chats: Chats, outbox: Outbox) -> None:
        self._config = config
        self._chats = chats
        self._outbox = outbox

    async def take(self, bot: Bot, incoming: IncomingMessage) -> bool:
        """Handles `/start` or `/addgroup` in any chat. It is safe to repeat.

        Returns whether the command has been dealt with, if only by silence.
        """
        message = incoming.message
        token = token_of(self._config, bot.settings)
        asks_for_link = incoming.command is not None and incoming.command.name == "addgroup"
        for owner in self._config.settings.telegram.owners:
            link = GroupLink.of(owner, token, len(self._chats))
            if asks_for_link and message.sender.id == owner:
                urls = link.urls(bot.messenger.me)
                self._tell(bot, owner, f"{message.chat} {message.id}", "pair-link", **urls)
                return True
            if message.chat in self._chats or not link.is_opened_in(incoming):
                continue
            if message.sender.kind == "chat":
                self._tell(bot, owner, link.code, "pair-anonymous")
            elif message.sender.id == owner:
                self._add_group(bot, message)
                await self._say_if_deaf(bot, message)
        if not (asks_for_link or start_code(incoming)):  # It may have been added by hand.
            await self._say_if_deaf(bot, message)
        return bool(start_code(incoming))

    def _add_group(self, bot: Bot, message: Message) -> None:
        chat = message.chat
        try:
            add_chat(self._config.path, chat)
        except OwnerError as problem:
            once = f"{chat} {message.id}"
            self._tell(bot, message.sender.id, once, "pair-failed", problem=problem)
            return
        self._chats.add(chat)
        log.info("chat %s is added to telegram.chats", chat)
        username = bot.messenger.me.username
        self._tell(bot, chat, message.id, "pair-done", name=bot.settings.name, username=username)

    async def _say_if_deaf(self, bot: Bot, message: Message) -> None:
        if message.chat in self._chats and not await bot.messenger.hears_all(message.chat):
            self._tell(bot, message.chat, message.id, "pair-deaf")

    def _tell(self, bot: Bot, chat: int, once: object, key: str, **blanks: object) -> None:
        text = self._chats.phrase(chat, key, **blanks)
        self._outbox.notify(f"{key} {bot.id} {chat} {once}", ConversationId(bot.id, chat), text)
