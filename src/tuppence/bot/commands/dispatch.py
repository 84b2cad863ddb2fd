"""Checks who may give a command, and carries each out exactly once."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from cachetools import TTLCache

from tuppence.archive import verdicts
from tuppence.archive.database import Database, StorageError
from tuppence.archive.verdicts import AttentionReason, AttentionVerdict
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.commands.pairing import Pairing
from tuppence.bot.console.console import Console
from tuppence.config.files import Config
from tuppence.config.phrases import phrase
from tuppence.config.settings import Language
from tuppence.core.chat import HOUR, MINUTE, Clock, ConversationId, Message, is_private
from tuppence.core.messenger import ButtonPressed, Command, IncomingMessage
from tuppence.services.bots import Bot, Bots
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox
from tuppence.services.pacing import RateLimit

log = logging.getLogger(__name__)

PAIRING = ("start", "addgroup")  # These work in any chat, served or not.
KEPT_FOR_OTHERS = 3  # answers to commands, in a minute
ADMIN_MEMORY = 30  # seconds, like the next
ADMIN_WAIT = 3


class Commands:
    def __init__(
        self,
        config: Config,
        db: Database,
        chats: Chats,
        bots: Bots,
        outbox: Outbox,
        pairing: Pairing,
        console: Console,
        rules: Sequence[CommandRule],
        clock: Clock,
    ) -> None:
        self._config = config
        self._db = db
        self._chats = chats
        self._bots = bots
        self._outbox = outbox
        self._pairing = pairing
        self._console = console
        self._clock = clock
        own_rules = [
            # An owner's use of these three never gets this far, so the rules only refuse others.
            CommandRule("settings", self._help, "owners", only_answers=True),
            CommandRule("set", self._help, "owners", only_answers=True),
            CommandRule("addgroup", self._help, "owners", only_answers=True, in_menu=False),
            CommandRule("help", self._help, only_answers=True),
            CommandRule("start", self._help, only_answers=True, in_menu=False),
        ]
        self._rules = {rule.name: rule for rule in (*rules, *own_rules)}
        self._answers = TTLCache[tuple[int, int | None], RateLimit](10_000, MINUTE, clock)
        self._admins = TTLCache[tuple[int, int], bool](1000, ADMIN_MEMORY, clock)

    def menu(self, language: Language) -> list[tuple[str, str]]:
        """The name and the description of each command."""
        names = (rule.name for rule in self._rules.values() if rule.in_menu)
        return [(name, phrase(language, f"menu-{name}")) for name in names]

    def is_ours(self, incoming: IncomingMessage) -> bool:
        """Whether a message in a served chat is a command of ours. No model sees those."""
        command = incoming.command
        if is_private(incoming.message.chat) and self._console.claims(incoming):
            return True
        if command is None or command.name not in self._rules:
            return False
        return any(_is_for(bot, command) for bot in self._bots.in_chat(incoming.message.chat))

    async def run(self, bot: Bot, incoming: IncomingMessage | ButtonPressed) -> None:
        """Carries out a command or a press, before its batch is acknowledged."""
        try:
            if isinstance(incoming, ButtonPressed):
                await self._console.press(bot, incoming)
            else:
                await self._run(bot, incoming)
        except StorageError:
            raise  # The batch will be offered again.
        except Exception:  # Or the chat would be stuck on it.
            log.exception("a command failed")

    async def _run(self, bot: Bot, incoming: IncomingMessage) -> None:
        message = incoming.message
        command = incoming.command
        await asyncio.sleep(0)  # A batch may hold a hundred.
        if message.edited or message.sender.kind == "bot":
            return
        is_served = message.chat in self._chats and bot in self._bots.in_chat(message.chat)
        if is_served and self._is_done(message):
            return
        is_pairing = command and command.name in PAIRING and _is_for(bot, command)
        if is_pairing and await self._pairing.take(bot, incoming):
            return
        if not is_served or not self.is_ours(incoming):
            return
        if self._console.claims(incoming):
            await self._console.take(bot, incoming)
            self._mark_done(bot.id, message)
            return
        assert command
        candidates = (bot, *self._bots.in_chat(message.chat))
        bot = next(candidate for candidate in candidates if _is_for(candidate, command))
        rule = self._rules[command.name]
        conversation = ConversationId(bot.id, *message.place)
        needs_rank = rule.who == "admins" or rule.asks_if_admin
        context = CommandContext(
            conversation=conversation,
            message=message,
            parent=incoming.parent,
            argument=command.argument,
            language=self._chats[message.chat].language,
            by_admin=needs_rank and await self._is_admin(bot, message),
            follow_up=partial(self._answer, conversation, message, 2),
        )
        self._carry_out_once(context, rule)

    def _carry_out_once(self, context: CommandContext, rule: CommandRule) -> None:
        """The effect, the answer and the mark of being done are stored together or not at all."""
        message = context.message
        now = self._clock()
        with self._db.transaction():
            if self._is_done(message):  # Another of our bots got there while this one waited.
                return
            self._mark_done(context.conversation.bot, message)
            is_pointless = now - message.date > HOUR or not self._may_answer(message)
            if rule.only_answers and is_pointless:
                return
            if self._is_allowed(context, rule):
                answer = rule.carry_out(context)
            else:
                answer = context.words(f"only-{rule.who}")
            self._answer(context.conversation, message, 1, answer)

    def _is_allowed(self, context: CommandContext, rule: CommandRule) -> bool:
        match rule.who:
            case "anyone":
                return True
            case "named":  # All anonymous admins share the chat's own id.
                return context.member != context.chat or is_private(context.chat)
            case "admins":
                return context.by_admin
            case "owners":
                return self._is_owner(context.message)

    def _help(self, context: CommandContext) -> str:
        lines = (f"/{name} {description}" for name, description in self.menu(context.language))
        return "\n".join([context.words("help"), *lines])

    def _answer(
        self, conversation: ConversationId, message: Message, number: int, text: str
    ) -> None:
        if self._may_answer(message):
            for limit in self._limits(message):
                limit.record(self._clock())
            key = f"command {conversation.chat} {message.id} {number}"
            asker = message.sender.id if message.sender.kind == "person" else None
            self._outbox.notify(key, conversation, text, message.id, only_for=asker)

    def _may_answer(self, message: Message) -> bool:
        return all(limit.opens_at() <= self._clock() for limit in self._limits(message))

    def _limits(self, message: Message) -> list[RateLimit]:
        """Commands may take half of a chat's posts, and one member's only most of that half."""
        half = self._config.settings.telegram.sends_per_minute // 2
        counts: dict[tuple[int, int | None], int] = {(message.chat, None): half}
        if not is_private(message.chat):
            counts[message.chat, message.sender.id] = half - KEPT_FOR_OTHERS
        for key, count in counts.items():  # Storing it again keeps it for another minute.
            self._answers[key] = self._answers.get(key) or RateLimit(max(1, count), MINUTE)
        return [self._answers[key] for key in counts]

    def _mark_done(self, bot: int, message: Message) -> None:
        now = self._clock()
        done = AttentionVerdict(message.chat, message.id, bot, now, AttentionReason.COMMAND)
        verdicts.put(self._db, done)

    def _is_done(self, message: Message) -> bool:
        found = verdicts.on(self._db, message.chat, message.id)
        return any(verdict.reason is AttentionReason.COMMAND for verdict in found)

    def _is_owner(self, message: Message) -> bool:
        owners = self._config.settings.telegram.owners
        return message.sender.kind == "person" and message.sender.id in owners

    async def _is_admin(self, bot: Bot, message: Message) -> bool:
        """Asks Telegram. Polling waits for this, hence the short patience and the memory."""
        chat = message.chat
        sender = message.sender
        # The chat's own id is that of an anonymous admin, or of a private chat's user.
        if sender.id == chat or self._is_owner(message):
            return True
        if sender.kind != "person":
            return False
        if (is_admin := self._admins.get((chat, sender.id))) is None:
            is_admin = False
            with suppress(TimeoutError):
                async with asyncio.timeout(ADMIN_WAIT):
                    is_admin = await bot.messenger.is_admin(chat, sender.id)
            self._admins[chat, sender.id] = is_admin
        return is_admin


def _is_for(bot: Bot, command: Command) -> bool:
    return command.bot in (None, (bot.messenger.me.username or "").lower())
