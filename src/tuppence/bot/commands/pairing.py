"""Adds a group by a link, so that nobody looks up an id.

The link adds the bot to the group and posts `/start CODE` there. Either is enough, since an iPhone
leaves out the code, and a bot that is in the group already is not added.
"""

import hmac
import time
from dataclasses import dataclass
from typing import NamedTuple, Self

from tuppence.bot.console.live import LiveSettings
from tuppence.core.chat import ConversationId, Sender, is_private
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Command, Event, IncomingMessage, PostingRightChanged
from tuppence.services.bots import Bot
from tuppence.services.outbox import Outbox

CODE_PREFIX = "pair"


def start_code(event: Event) -> str:
    """The pairing code that a message brings, right or wrong, or ""."""
    match event:
        case IncomingMessage(command=Command("start", _, code)) if code.startswith(CODE_PREFIX):
            return code
    return ""


class GroupLink(NamedTuple):
    owner: int
    code: str

    @classmethod
    def of(cls, owner: int, token: str, chats_served: int) -> Self:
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

    def group_in(self, event: Event) -> tuple[int, str] | None:
        """The id and title of the group that the owner has just brought the bot into, if any."""
        match event:
            case PostingRightChanged(added_by=self.owner):
                return event.chat, event.chat_title
            # Anyone in the group can copy the code, so the sender counts too.
            case IncomingMessage(message) if start_code(event) == self.code:
                if message.sender.id == self.owner and not is_private(message.chat):
                    return message.chat, event.chat_title
        return None

    def is_opened_anonymously(self, event: Event) -> bool:
        is_anonymous = isinstance(event, IncomingMessage) and event.message.sender.kind == "chat"
        return is_anonymous and start_code(event) == self.code


@dataclass(frozen=True)
class Pairing:
    live: LiveSettings
    outbox: Outbox

    async def take(self, bot: Bot, event: IncomingMessage | PostingRightChanged) -> bool:
        """Handles `/start`, `/addgroup` or the bot's arrival, in any chat. It is safe to repeat.

        Returns whether a command has been dealt with, if only by silence.
        """
        config = self.live.config
        chats = self.live.chats
        for owner in config.settings.telegram.owners:
            link = GroupLink.of(owner, config.token(bot.settings), len(chats))
            match event:
                case IncomingMessage(message, command=Command("addgroup")) if (
                    message.sender.id == owner
                ):
                    self._tell(
                        bot,
                        owner,
                        f"{message.chat} {message.id}",
                        "pair-link",
                        **link.urls(bot.messenger.me),
                    )
                    return True
            if link.is_opened_anonymously(event):
                self._tell(bot, owner, link.code, "pair-anonymous")
            elif (group := link.group_in(event)) and chats.current_id(group[0]) not in chats:
                await self._add(bot, link, group[0])
        match event:
            case IncomingMessage(message, command=Command("start")) if not start_code(event):
                await self._say_if_deaf(bot, message.chat, message.id)  # It was added by hand.
        return bool(start_code(event))

    async def _add(self, bot: Bot, link: GroupLink, chat: int) -> None:
        try:
            listed = self.live.config.document()["telegram"]["chats"]
            await self.live.change({("telegram", "chats"): [*listed, chat]})
        except OwnerError as problem:
            self._tell(bot, link.owner, f"{chat} {problem}", "pair-failed", problem=problem)
        else:
            names = {"name": bot.settings.name, "username": bot.messenger.me.username}
            self._tell(bot, chat, time.time(), "pair-done", **names)
            await self._say_if_deaf(bot, chat, time.time())

    async def _say_if_deaf(self, bot: Bot, chat: int, once: object) -> None:
        if chat in self.live.chats and not await bot.messenger.hears_all(chat):
            self._tell(bot, chat, once, "pair-deaf")

    def _tell(self, bot: Bot, chat: int, once: object, key: str, **blanks: object) -> None:
        text = self.live.chats.phrase(chat, key, **blanks)
        self.outbox.notify(f"{key} {bot.id} {chat} {once}", ConversationId(bot.id, chat), text)
