"""Takes an owner's commands, answers and presses. Nothing else leads to a change of settings."""

import asyncio
import re
from dataclasses import dataclass, field
from typing import Any

from tuppence.archive.talk import messages
from tuppence.archive.work import changes, posts
from tuppence.bot.console import menus, remedies, typed
from tuppence.bot.console.changing import TRIAL, Changing
from tuppence.bot.console.dialog import (
    ALL,
    ASKING,
    PROBLEMS,
    Controls,
    Dialog,
    Refusal,
    scopes_by_name,
)
from tuppence.bot.console.settings import SETTINGS, keys_by_name
from tuppence.config.files import decode
from tuppence.config.secrets import REDACTED, without_keys
from tuppence.core.chat import MINUTE, ConversationId, Message
from tuppence.core.messenger import ButtonPressed, Command, IncomingMessage, Unavailable
from tuppence.services.bots import Bot

COMMANDS = ("set", "settings")
ANSWER_WAIT = 10 * MINUTE  # for which the next message is an answer without being a reply
DOWNLOAD_WAIT = 10  # seconds; polling waits for it
IN_PLACE = ("menu", "list", "set", "for")  # The answer to these buttons replaces their post.
# A press that these refuse gets a flash on the screen, and no post.
FLASHED = ("press-", "set-same", "set-not", "more-late", "undo-overtaken")


@dataclass(frozen=True)
class Console:
    app: Controls
    _retrying: set[str] = field(default_factory=set)

    def claims(self, incoming: IncomingMessage) -> bool:
        """Whether a message in a served chat is for the console. No model sees those."""
        message = incoming.message
        name = incoming.command and incoming.command.name
        if not self.app.chats.is_owners(message.sender.id) or message.sender.kind != "person":
            return False
        if message.chat != message.sender.id:
            return name in COMMANDS
        if name in (*COMMANDS, "status") or REDACTED in message.text:
            return True
        return not name and self._question_behind(message) is not None

    async def take(self, bot: Bot, incoming: IncomingMessage) -> None:
        """Deals with a message that it claims. It is safe to repeat."""
        message = incoming.message
        dialog = Dialog(self.app, message.sender.id, f"command {message.chat} {message.id} 1")
        if incoming.command and message.chat != dialog.owner:
            answer = await self._take_in_group(dialog, message.chat, incoming.command)
            here = ConversationId(bot.id, *message.place)
            self.app.outbox.notify(
                f"{dialog.cause} here", here, answer, message.id, only_for=dialog.owner
            )
            return
        try:
            await self._take_in_private(dialog, incoming)
        except PROBLEMS as problem:
            question = message.reply_to and self._question_behind(message)
            if question and isinstance(problem, Refusal) and problem.key.startswith("how-"):
                dialog.ask(*question, problem.key, **problem.blanks)
            else:
                dialog.explain(problem)

    async def press(self, bot: Bot, press: ButtonPressed) -> None:
        """Deals with a pressed button. It is safe to repeat."""
        flash = ""
        pressed = press.message if press.data.startswith(IN_PLACE) else None
        dialog = Dialog(self.app, press.member, f"press {press.id}", pressed)
        try:
            if not self.app.chats.is_owners(press.member) or press.chat != press.member:
                raise Refusal("press-not yours")
            if bot != self.app.bots.first:
                raise Refusal("press-stale")
            if not posts.exists(self.app.db, dialog.cause):
                await self._act(dialog, press.data.split())
        except PROBLEMS as problem:
            if isinstance(problem, Refusal) and problem.key.startswith(FLASHED):
                flash = self.app.chats.phrase(press.chat, problem.key, **problem.blanks)
            else:
                dialog.explain(problem)
        self.app.background.spawn(bot.messenger.answer_press(press.id, flash))

    def resume(self) -> None:
        """Tells of each check or trial that a stop cut short. It calls no model."""
        for change in changes.busy(self.app.db):
            dialog = Dialog(self.app, change.owner, f"interrupted {change.id} {self.app.clock()}")
            with self.app.db.transaction():
                changes.update(self.app.db, change, is_busy=False)
                if self.app.chats.is_owners(change.owner):
                    again = dialog.button("settings", "open", change.scope, change.key)
                    dialog.show([dialog.words("set-interrupted")], [again])

    # Messages

    async def _take_in_private(self, dialog: Dialog, incoming: IncomingMessage) -> None:
        message = incoming.message
        if REDACTED in message.text:
            raise Refusal("set-no keys here")
        match incoming.command or self._question_behind(message):
            case Command("status"):
                menus.status(dialog)
            case Command("settings"):
                await menus.settings(dialog)
            case Command(argument=argument):
                await self._set(dialog, argument, incoming)
            case (change, subject) if subject == TRIAL:
                Changing.stored(dialog, change).try_on(message)
            case (scope, key):
                text = await self._value(key, message.text, incoming)
                await Changing.asked(dialog, scope, key, text).begin()

    async def _set(self, dialog: Dialog, argument: str, incoming: IncomingMessage) -> None:
        """`/set KEY VALUE`, with a chat's or a bot's name before the key for that one alone."""
        keys = keys_by_name()
        scope, rest = typed.leading(scopes_by_name(self.app), argument) or (ALL, "")
        # A chat may be called "Daily News", and a persona may begin with a chat's name.
        if not typed.leading(keys, rest):
            scope, rest = ALL, argument
        if not (found := typed.leading(keys, rest)):
            labels = (dialog.words(f"key-{key}").lower() for key in SETTINGS)
            raise Refusal("set-usage", keys=", ".join(labels))
        key, text = found
        if text := await self._value(key, text, incoming):
            await Changing.asked(dialog, scope, key, text).begin(at_once=True)
        else:
            await menus.settings(dialog.about(scope), key)

    async def _take_in_group(self, dialog: Dialog, chat: int, command: Command) -> str:
        """Only chattiness is set in front of the members. The rest is shown in private."""
        key, text = typed.leading(keys_by_name(), command.argument) or ("", "")
        answer = "set-how"
        if command.name == "settings":
            await menus.settings(dialog.about(chat))
            answer = "settings-in private"
        elif key == "chattiness":
            try:
                await Changing.asked(dialog, chat, key, text).apply()
                answer = "set-done"
            except Refusal as refusal:
                answer = "set-done" if refusal.key == "set-same" else "set-how"
            except PROBLEMS as problem:  # Its words may name files.
                dialog.explain(problem)
                answer = "settings-in private"
        value = SETTINGS["chattiness"].shown(dialog.about(chat))
        return self.app.chats.phrase(chat, answer, value=value)

    async def _value(self, key: str, text: str, incoming: IncomingMessage) -> str:
        """The typed text. A persona may instead be in a file that is sent with it."""
        media, handle = incoming.message.media, incoming.handle
        if key != "persona" or not media:
            return text.strip()
        if media.kind != "file" or not handle or media.size > 4 * typed.LONGEST_PERSONA:
            raise Refusal("how-persona")
        try:
            async with asyncio.timeout(DOWNLOAD_WAIT):
                text = decode(await self.app.bots.first.messenger.download(handle.file_id)).strip()
        except (Unavailable, TimeoutError):
            raise Refusal("set-no file") from None
        except UnicodeDecodeError:
            text = ""
        if without_keys(self.app.config.secrets.redact(text)) != text:
            raise Refusal("set-no keys here")
        if not text or text.startswith(("%PDF", "{\\rtf")):
            raise Refusal("how-persona")
        return text

    def _question_behind(self, message: Message) -> tuple[int, str] | None:
        """The question that a message replies to, or that a press has asked just before it."""
        post = message.reply_to or messages.last_id(self.app.db, message.chat, before=message.id)
        conversation = ConversationId(self.app.bots.first.id, message.chat)
        key, at, _ = posts.origin_of(self.app.db, conversation, post)
        match key.split():
            case [kind, number, subject, cause, *_] if kind == ASKING:
                is_fresh = cause == "press" and message.date - at < ANSWER_WAIT
                return (int(number), subject) if message.reply_to or is_fresh else None
        return None

    # Presses

    async def _act(self, dialog: Dialog, words: list[str]) -> None:
        data: list[Any] = [
            int(word) if re.fullmatch(r"-?\d{1,18}", word) else word for word in words
        ]
        match data:
            case ["menu" | "open", int(scope), *key] if len(key) < 2:
                await menus.settings(dialog.about(scope), *key)
            case ["list", int(page)]:
                menus.scopes(dialog, page)
            case ["show", int(chat), "lore" | "reminders" as subject]:
                menus.listing(dialog.about(chat), subject)
            case ["ask", int(scope), key] if key in SETTINGS and SETTINGS[key].is_typed:
                dialog.ask(scope, key, f"how-{key}")
            case ["set", int(scope), key, _]:
                await Changing.asked(dialog, scope, key, words[-1]).begin()
            case ["for", int(number), int(bot)]:
                change = Changing.stored(dialog, number).change
                await Changing.asked(dialog, bot, change.key, change.typed).begin()
            case [("use" | "undo" | "try" | "question") as verb, int(number)]:
                await Changing.stored(dialog, number).press(verb)
            case ["more", period, int(chat), _]:
                remedies.top_up(dialog, period, chat, words[-1])
            case ["retry", _]:
                remedies.retry(dialog, words[-1], self._retrying)
            case _:
                raise Refusal("press-stale")
