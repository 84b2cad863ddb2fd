"""Adding a group by a link, so that nobody looks up an id. Opening the link posts `/start CODE` in the group."""

import hmac
import logging
from dataclasses import dataclass

from tuppence.config.editing import add_chat
from tuppence.config.phrases import phrase
from tuppence.core.chat import ConversationId, Sender, is_private
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import IncomingMessage
from tuppence.services.deployment import Bot, Deployment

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
        """Nothing is stored, so a link outlives a restart. Using it adds a chat, which changes the code."""
        digest = hmac.digest(token.encode(), f"{owner} {chats_served}".encode(), "sha256")
        return cls(owner, CODE_PREFIX + digest[:8].hex())

    def url(self, bot: Sender) -> str:
        return f"https://t.me/{bot.username}?startgroup={self.code}"

    def is_opened_in(self, incoming: IncomingMessage) -> bool:
        """By anyone: the whole group sees the code, so the caller must also check that the owner sent it."""
        return not is_private(incoming.message.chat) and hmac.compare_digest(
            start_code(incoming).encode(), self.code.encode()
        )


async def pair(deployment: Deployment, bot: Bot, incoming: IncomingMessage) -> bool:
    """For `/start` and `/addgroup` in any chat. True if it has been dealt with, if only by silence. Safe to repeat."""
    message, me, served = incoming.message, bot.messenger.me, deployment.served
    token = deployment.secrets.require(bot.settings.token_env, "the bot's token")

    def tell(chat: int, once: object, key: str, **blanks: object) -> None:
        language = (
            served[chat].language if chat in served else deployment.settings.defaults.language
        )
        deployment.outbox.notify(
            f"{key} {me.id} {chat} {once}",
            ConversationId(me.id, chat),
            phrase(language, key, **blanks),
        )

    for owner in deployment.settings.telegram.owners:
        link, this_message = GroupLink.of(owner, token, len(served)), f"{message.chat} {message.id}"
        if incoming.command and incoming.command.name == "addgroup" and message.sender.id == owner:
            tell(owner, this_message, "pair-link", link=link.url(me))
            return True
        if message.chat in served or not link.is_opened_in(incoming):
            continue
        if message.sender.kind == "chat":
            tell(owner, link.code, "pair-anonymous")
        elif message.sender.id == owner:
            try:
                add_chat(deployment.config.path, message.chat)
            except OwnerError as problem:
                tell(owner, this_message, "pair-failed", problem=problem)
            else:
                served.add(message.chat)
                log.info("chat %s is added to telegram.chats", message.chat)
                tell(
                    message.chat,
                    message.id,
                    "pair-done",
                    name=bot.settings.name,
                    username=me.username,
                )
    return bool(start_code(incoming))
