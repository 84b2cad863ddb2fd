"""Checks who may give a command, and carries each out exactly once."""

import asyncio
import re
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tuppence.archive.database import Database, StorageError
from tuppence.archive.erasing import hiding
from tuppence.archive.talk import messages
from tuppence.archive.work import posts, results, verdicts
from tuppence.archive.work.verdicts import AttentionReason, AttentionVerdict
from tuppence.bot.commands.context import CommandContext, CommandRule, Role
from tuppence.bot.commands.guidance import GUESSED, Guidance
from tuppence.bot.commands.pairing import Pairing
from tuppence.bot.console.console import Console
from tuppence.config.phrases import phrase
from tuppence.config.settings import Language
from tuppence.context.lines import body, note
from tuppence.context.names import plain_name
from tuppence.core.chat import HOUR, Clock, ConversationId, Message, Sender, is_private
from tuppence.core.messenger import (
    ButtonPressed,
    Command,
    IncomingMessage,
    Keyboard,
    PostingRightChanged,
    is_whisper,
)
from tuppence.services.bots import Bot, Bots
from tuppence.services.chats import Chats
from tuppence.services.inbox import Inbox
from tuppence.services.outbox import Outbox

PAIRING = ("start", "addgroup")  # These work in any chat, served or not.
MOST_WAITING = 20  # answers to one member. Further commands are carried out unanswered.
PRESSED = re.compile(r"/(\w+) (\d{1,9}) (.*)")  # a command, its topic and its argument
WHISPER = "{name} asks you in private. Only they will see your answer; tell nobody else of it:"


@dataclass
class Commands:
    db: Database
    chats: Chats
    bots: Bots
    inbox: Inbox
    outbox: Outbox
    pairing: Pairing
    console: Console
    rules: Sequence[CommandRule]
    clock: Clock

    def __post_init__(self) -> None:
        self.guidance = Guidance(self.chats, self.bots, self.outbox.background, self.clock)
        helping = partial(CommandRule, carry_out=self._help, only_answers=True, asks_if_admin=True)
        own_rules = [
            # An owner's use of these three never gets this far, so the rules only refuse others.
            helping("settings", who="owners"),
            helping("set", who="owners"),
            helping("addgroup", who="owners", in_menu=False),
            helping("help"),
            helping("start", in_menu=False),
        ]
        self._rules = {rule.name: rule for rule in (*self.rules, *own_rules)}

    def menu(self, role: Role, language: Language) -> list[tuple[str, str]]:
        """The name and the description of each command in a role's menu."""
        names = (rule.name for rule in self._rules.values() if rule.is_offered_to(role))
        return [(name, phrase(language, f"menu-{name}")) for name in names]

    def is_ours(self, incoming: IncomingMessage) -> bool:
        """Whether a message in a served chat is a command of ours. No model sees those."""
        is_for_console = is_private(incoming.message.chat) and self.console.claims(incoming)
        return is_for_console or bool(self._called(incoming))

    async def run(
        self, bot: Bot, incoming: IncomingMessage | ButtonPressed | PostingRightChanged
    ) -> None:
        """Carries out a command, whisper, press or pairing, before its batch is acknowledged."""
        try:
            await asyncio.sleep(0)  # A batch may hold a hundred.
            if isinstance(incoming, ButtonPressed):
                await self._press(bot, incoming)
            elif isinstance(incoming, PostingRightChanged):
                await self.pairing.take(bot, incoming)
            elif incoming.message.sender.kind != "bot" and self._counts(incoming):
                await self._run(bot, incoming)
        except StorageError:
            raise  # The batch will be offered again.
        except Exception as error:  # Or the chat would be stuck on it.
            self.outbox.background.failed("a command", error)
            if isinstance(incoming, IncomingMessage):
                with suppress(Exception):  # The same fault may be in the way of any answer.
                    sorry = self.chats.phrase(incoming.message.chat, "unanswered-failed")
                    self._answer(bot, incoming.message, 1, sorry)

    def _counts(self, incoming: IncomingMessage) -> bool:
        """An edit counts only for a command that follows them, and then only its last form does."""
        message = incoming.message
        rule = self._rules.get(incoming.command.name) if incoming.command else None
        if not (rule and rule.follows_edits):
            return not message.edited
        stored = messages.as_stored(self.db, message.chat, message.id)
        return not stored or stored.text == message.text

    def _called(self, incoming: IncomingMessage) -> list[Bot]:
        """The chat's bots that know the message's command, and that it may be meant for."""
        command = incoming.command
        bots = self.bots.in_chat(incoming.message.chat)
        return [bot for bot in bots if command and _is_for(bot, command, self._rules)]

    async def _run(self, bot: Bot, incoming: IncomingMessage) -> None:
        message, command = incoming.message, incoming.command
        is_served = self.bots.serves(bot, message.chat)
        if is_served and self._is_done(message):
            return
        if command and _is_for(bot, command, PAIRING) and await self.pairing.take(bot, incoming):
            return
        is_stranger = is_private(message.chat) and message.chat not in self.chats
        if is_stranger and not self._is_old(incoming):
            self.guidance.tell_stranger(bot, message)
        if not is_served:
            return
        if self.is_ours(incoming) and self.console.claims(incoming):
            await self.console.take(bot, incoming)
            self._mark_done(bot, message)
        elif command and (called := self._called(incoming)):
            await self._carry_out(bot if bot in called else called[0], incoming, command)
        elif is_whisper(message.id):
            self._pass_to_model(bot, message)
        elif command and _is_for(bot, command, GUESSED) and not self._is_old(incoming):
            hint = self.guidance.hint(ConversationId(bot.id, *message.place), command.name)
            self._answer(bot, message, 1, hint)

    async def _carry_out(self, bot: Bot, incoming: IncomingMessage, command: Command) -> None:
        """The effect, the answer and the mark of being done are stored together or not at all."""
        message = incoming.message
        rule = self._rules[command.name]
        context = await self._context(bot, incoming, rule, command.argument)
        # All anonymous admins share the chat's own id.
        is_named = context.member != context.chat or is_private(context.chat)
        is_allowed = is_named if rule.who == "named" else context.role >= rule.role
        with self.db.transaction():
            if self._is_done(message):  # Another of our bots got there while this one waited.
                return
            self._mark_done(bot, message)
            if rule.only_answers and self._is_old(incoming):
                return
            text = rule.carry_out(context) if is_allowed else context.words(f"only-{rule.who}")
            is_menu = is_allowed and not command.argument
            buttons = rule.buttons(context) if rule.buttons and is_menu else ()
            self._answer(bot, message, 1, text, buttons)

    async def _press(self, bot: Bot, press: ButtonPressed) -> None:
        """A button gives a command. The answer replaces its post, unless that is a report."""
        given = PRESSED.fullmatch(press.data)
        rule = given and self._rules.get(given[1])
        if not (given and rule and rule.buttons and self.bots.serves(bot, press.chat)):
            await self.console.press(bot, press)
            return
        topic = int(given[2])
        sender = Sender(press.member, "")
        message = Message(press.chat, topic, press.message, int(self.clock()), sender, "")
        incoming = IncomingMessage(message, is_in_forum=bool(topic))
        context = await self._context(bot, incoming, rule, given[3])
        key = f"{posts.COMMAND}press {press.id}"
        if context.by_admin and not posts.exists(self.db, key):
            text, buttons = rule.carry_out(context), rule.buttons(context)
            pressed = posts.origin_of(self.db, context.conversation, press.message)
            old = None if results.is_key(pressed.key) or not text else press.message
            self.outbox.notify(key, context.conversation, text, buttons=buttons, replaces=old)
        flash = "" if context.by_admin else context.words("only-admins")
        self.outbox.background.spawn(bot.messenger.answer_press(press.id, flash))

    async def _context(
        self, bot: Bot, incoming: IncomingMessage, rule: CommandRule, argument: str
    ) -> CommandContext:
        message = incoming.message
        needs_rank = rule.who == "admins" or rule.asks_if_admin
        return CommandContext(
            conversation=ConversationId(bot.id, *message.place),
            message=message,
            parent=incoming.parent,
            argument=argument,
            language=self.chats[message.chat].language,
            by_admin=needs_rank and await self.bots.ranks.is_admin(message, bot.messenger),
            follow_up=partial(self._answer, bot, message, 2),
            file=incoming.handle or incoming.parent_handle,
            is_in_forum=incoming.is_in_forum,
            by_owner=self.bots.ranks.is_owner(message),
        )

    def _pass_to_model(self, bot: Bot, message: Message) -> None:
        """Has a whisper answered. It comes as a note, since the archive is for all to search."""
        member = message.sender.id
        words = f"{note(WHISPER.format(name=plain_name(message.sender.name)))} {body(message)}"
        with self.db.transaction():
            self._mark_done(bot, message)
            if not hiding.is_ignored(self.db, message.chat, member):
                conversation = ConversationId(bot.id, *message.place)
                self.inbox.add_reminder(conversation, member, message.id, words)

    def _help(self, context: CommandContext) -> str:
        return self.guidance.help(context, self._rules.values())

    def _answer(
        self, bot: Bot, message: Message, number: int, text: str, buttons: Keyboard = ()
    ) -> None:
        """Only the asker sees it, unless it has buttons: such a post could not be renewed."""
        asker = message.sender.id if message.sender.kind == "person" else None
        if posts.waiting_for(self.db, message.chat, asker) < MOST_WAITING:
            key = f"{posts.COMMAND}{message.chat} {message.id} {message.edited} {number}"
            conversation = ConversationId(bot.id, *message.place)
            reader = None if buttons else asker
            self.outbox.notify(
                key, conversation, text, message.id, only_for=reader, buttons=buttons
            )

    def _mark_done(self, bot: Bot, message: Message) -> None:
        reason = AttentionReason.COMMAND
        done = AttentionVerdict(message.chat, message.id, bot.id, self.clock(), reason)
        verdicts.put(self.db, done)

    def _is_old(self, incoming: IncomingMessage) -> bool:
        return self.clock() - incoming.clock_lead - incoming.message.date > HOUR

    def _is_done(self, message: Message) -> bool:
        found = verdicts.on(self.db, message.chat, message.id)
        return not message.edited and any(one.reason is AttentionReason.COMMAND for one in found)


def _is_for(bot: Bot, command: Command, names: Container[str]) -> bool:
    username = (bot.messenger.me.username or "").lower()
    return command.name in names and command.bot in (None, username)
