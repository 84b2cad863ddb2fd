"""Which commands there are, who may give them, and carrying each out exactly once."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

from cachetools import TTLCache

from tuppence.archive import verdicts
from tuppence.archive.database import StorageError
from tuppence.archive.verdicts import AttentionReason, AttentionVerdict
from tuppence.bot.agent.agent import Agent
from tuppence.bot.commands import members, moderation
from tuppence.bot.commands.context import CommandContext
from tuppence.bot.commands.pairing import pair
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.config.phrases import phrase
from tuppence.config.settings import Language
from tuppence.core.chat import HOUR, ConversationId, Message, is_private
from tuppence.core.messenger import Command, IncomingMessage
from tuppence.services.deployment import Bot, Deployment
from tuppence.services.pacing import RateLimit

log = logging.getLogger(__name__)

PAIRING = ("start", "addgroup")  # in any chat, and not in the menu
ADMIN_MEMORY, ADMIN_WAIT = 30, 3  # seconds


class Rule(NamedTuple):
    carry_out: Callable[[CommandContext], str]
    who: Literal["anyone", "named", "admins", "owners"] = (
        "anyone"  # "named": all anonymous admins share one id
    )
    only_answers: bool = False  # so it is skipped when it is old, or its answer would not be posted


def _help(context: CommandContext) -> str:
    menu = Commands.menu(context.deployment.served[context.conversation.chat].language)
    return "\n".join(
        [context.words("help"), *(f"/{name} {description}" for name, description in menu)]
    )


RULES = {
    "status": Rule(members.status, only_answers=True),
    "why": Rule(members.why, only_answers=True),
    "remember": Rule(members.remember, "named"),
    "ignoreme": Rule(members.ignore_me, "named"),
    "forgetme": Rule(members.forget_me, "named"),
    "stop": Rule(members.stop),
    "help": Rule(_help, only_answers=True),
    "pause": Rule(moderation.pause, "admins"),
    "resume": Rule(moderation.resume, "admins"),
    "ignore": Rule(moderation.ignore, "admins"),
    "drop": Rule(moderation.drop, "admins"),
    "compact": Rule(moderation.compact, "owners"),
    "reset": Rule(moderation.reset, "owners"),
    "set": Rule(moderation.set_chattiness, "owners"),
    "start": Rule(_help, only_answers=True),
    "addgroup": Rule(_help, "owners", only_answers=True),  # `pair` has dealt with an owner's.
}


class Commands:
    def __init__(self, deployment: Deployment, agent: Agent, catalog: ToolCatalog) -> None:
        self._deployment, self._db = deployment, deployment.db
        self._erasing = asyncio.Lock()
        self._order = partial(CommandContext, deployment, agent, catalog, self._erasing)
        share = max(
            1, deployment.settings.telegram.sends_per_minute // 2
        )  # The rest is kept for real answers.
        self._answers: dict[int, RateLimit] = defaultdict(lambda: RateLimit(share, 60))
        self._admins = TTLCache[tuple[int, int], bool](1000, ADMIN_MEMORY, deployment.clock)

    @staticmethod
    def menu(language: Language) -> list[tuple[str, str]]:
        return [(name, phrase(language, f"menu-{name}")) for name in RULES if name not in PAIRING]

    def is_ours(self, incoming: IncomingMessage) -> bool:
        """In a served chat. Such a message is stored hidden and goes to `run`."""
        command, bots = incoming.command, self._deployment.bots_in(incoming.message.chat)
        return (
            command is not None
            and command.name in RULES
            and any(_is_for(bot, command) for bot in bots)
        )

    async def run(self, bot: Bot, incoming: IncomingMessage) -> None:
        """Before the batch is acknowledged: for our commands in served chats, and for any command elsewhere."""
        deployment, message, command = self._deployment, incoming.message, incoming.command
        await asyncio.sleep(0)  # A batch may hold a hundred.
        if not command or message.edited or message.sender.kind == "bot" or self._is_done(message):
            return
        if (
            command.name in PAIRING
            and _is_for(bot, command)
            and await pair(deployment, bot, incoming)
        ):
            return
        if message.chat not in deployment.served or not self.is_ours(incoming):
            return
        bot = next(
            each for each in (bot, *deployment.bots_in(message.chat)) if _is_for(each, command)
        )
        conversation, rule = ConversationId(bot.id, *message.place), RULES[command.name]
        by_admin = (rule.who == "admins" or command.name == "stop") and await self._is_admin(
            bot, message
        )
        argument = deployment.secrets.redact(command.argument)
        context = self._order(
            conversation,
            message,
            incoming.parent,
            argument,
            by_admin,
            partial(self._answer, conversation, message, 2),
        )
        try:
            self._once(context, rule)
        except StorageError:
            raise  # The batch will be offered again.
        except Exception:
            log.exception(
                "chat %s: /%s failed", message.chat, command.name
            )  # Or the chat would be stuck on it.

    def _once(self, context: CommandContext, rule: Rule) -> None:
        """The effect, the answer and the mark of being done are stored together or not at all."""
        message, now = context.message, self._deployment.clock()
        with self._db.transaction():
            if self._is_done(message):  # Another of our bots got there while this one waited.
                return
            verdicts.put(
                self._db,
                AttentionVerdict(
                    message.chat, message.id, context.conversation.bot, now, AttentionReason.COMMAND
                ),
            )
            if rule.only_answers and (
                now - message.date > HOUR or self._answers[message.chat].opens_at() > now
            ):
                return
            allowed = {
                "anyone": True,
                "named": message.sender.id != message.chat or is_private(message.chat),
                "admins": context.by_admin,
                "owners": self._is_owner(message),
            }[rule.who]
            self._answer(
                context.conversation,
                message,
                1,
                rule.carry_out(context) if allowed else context.words(f"only-{rule.who}"),
            )

    def _answer(
        self, conversation: ConversationId, message: Message, number: int, text: str
    ) -> None:
        window, now = self._answers[conversation.chat], self._deployment.clock()
        if window.opens_at() <= now:
            window.record(now)
            self._deployment.outbox.notify(
                f"command {conversation.chat} {message.id} {number}", conversation, text, message.id
            )

    def _is_done(self, message: Message) -> bool:
        return any(
            verdict.reason is AttentionReason.COMMAND
            for verdict in verdicts.on(self._db, message.chat, message.id)
        )

    def _is_owner(self, message: Message) -> bool:
        return (
            message.sender.kind == "person"
            and message.sender.id in self._deployment.settings.telegram.owners
        )

    async def _is_admin(self, bot: Bot, message: Message) -> bool:
        """Polling waits for this, hence the short patience and the memory."""
        chat, sender = message.chat, message.sender
        if sender.id == chat or self._is_owner(
            message
        ):  # An anonymous admin, or a private chat's own user.
            return True
        if (is_admin := self._admins.get((chat, sender.id))) is None:
            is_admin = False
            with suppress(TimeoutError):
                async with asyncio.timeout(ADMIN_WAIT):
                    is_admin = sender.kind == "person" and await bot.messenger.is_admin(
                        chat, sender.id
                    )
            self._admins[chat, sender.id] = is_admin
        return is_admin


def _is_for(bot: Bot, command: Command) -> bool:
    return command.bot in (None, (bot.messenger.me.username or "").lower())
