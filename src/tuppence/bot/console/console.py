"""Takes an owner's commands, answers and presses. Nothing else leads to a change of settings."""

import asyncio
from dataclasses import dataclass
from typing import NamedTuple

from tuppence.archive import changes, messages, posts
from tuppence.archive.changes import Change
from tuppence.archive.database import Database
from tuppence.bot.console import typed
from tuppence.bot.console.changing import Changing
from tuppence.bot.console.keys import ALL, LONGEST_PERSONA, Keys, names_of_keys, shown
from tuppence.bot.console.menus import Menus
from tuppence.bot.console.problems import PROBLEMS, explain
from tuppence.bot.console.remedies import Remedies
from tuppence.bot.console.screens import Refusal, Screen, Words, button
from tuppence.bot.console.status import status
from tuppence.bot.console.visit import ASKING, Visit
from tuppence.config.files import decode
from tuppence.config.secrets import REDACTED, without_keys
from tuppence.core.background import Background
from tuppence.core.chat import MINUTE, Clock, ConversationId, FileHandle, Media, Message
from tuppence.core.messenger import ButtonPressed, IncomingMessage, Unavailable
from tuppence.services.alerts import short_name
from tuppence.services.bots import Bot, Bots
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox

COMMANDS = ("set", "settings")
ANSWER_WAIT = 10 * MINUTE  # for which the next message is an answer without being a reply
DOWNLOAD_WAIT = 10  # seconds; polling waits for it
# A press that these refuse gets a flash on the screen, and no post.
FLASHED = ("press-stale", "press-done", "press-busy", "set-same", "more-late", "undo-overtaken")


class Question(NamedTuple):
    """The setting that a message gives the value for."""

    scope: int
    key: str


@dataclass(frozen=True)
class Console:
    db: Database
    chats: Chats
    bots: Bots
    outbox: Outbox
    keys: Keys
    menus: Menus
    changing: Changing
    remedies: Remedies
    background: Background
    clock: Clock

    def claims(self, incoming: IncomingMessage) -> bool:
        """Whether a message in a served chat is for the console. No model sees those."""
        message = incoming.message
        name = incoming.command.name if incoming.command else None
        if not self.chats.is_owners(message.sender.id) or message.sender.kind != "person":
            return False
        if message.chat != message.sender.id:
            return name in COMMANDS
        if name in (*COMMANDS, "status") or REDACTED in message.text:
            return True
        return not name and self._question_behind(message) is not None

    async def take(self, bot: Bot, incoming: IncomingMessage) -> None:
        """Deals with a message that it claims. It is safe to repeat."""
        message = incoming.message
        visit = self._visit(message.sender.id, f"command {message.chat} {message.id} 1")
        if message.chat != visit.owner:
            await self._take_in_group(bot, incoming, visit)
            return
        try:
            await self._take_in_private(incoming, visit)
        except PROBLEMS as problem:
            text = self._explain(problem, visit)
            question = self._question_behind(message) if message.reply_to else None
            if question and isinstance(problem, Refusal):
                visit.ask(*question, text)
            else:
                visit.say(text)

    async def press(self, bot: Bot, press: ButtonPressed) -> None:
        """Deals with a pressed button. It is safe to repeat."""
        flash = ""
        visit = self._visit(press.member, f"press {press.id}", press.message)
        if not self.chats.is_owners(press.member) or press.chat != press.member:
            flash = self.chats.phrase(press.chat, "press-not yours")
        elif bot != self.bots.first:
            flash = visit.words("press-stale")
        elif not posts.exists(self.db, visit.cause):
            try:
                await self._act(visit, press.data.split())
            except PROBLEMS as problem:
                text = self._explain(problem, visit)
                if isinstance(problem, Refusal) and problem.key in FLASHED:
                    flash = text
                else:
                    visit.say(text)
        self.background.spawn(bot.messenger.answer_press(press.id, flash))

    def resume(self) -> None:
        """Tells of each check or trial that a stop cut short. It calls no model."""
        for change in changes.busy(self.db):
            with self.db.transaction():
                changes.update(self.db, change, is_busy=False)
                if self.chats.is_owners(change.owner):
                    visit = self._visit(change.owner, f"interrupted {change.id} {self.clock()}")
                    again = button(visit.words("button-settings"), "open", change.scope, change.key)
                    visit.show(Screen(visit.words("set-interrupted"), ((again,),)))

    # Messages

    async def _take_in_private(self, incoming: IncomingMessage, visit: Visit) -> None:
        command = incoming.command
        if REDACTED in incoming.message.text:
            raise Refusal("set-no keys here")
        if command is None:
            if question := self._question_behind(incoming.message):
                text = await self._value(question.key, incoming.message.text, incoming)
                await self.changing.begin(visit, *question, text, at_once=False)
        elif command.name == "status":
            caps = self.keys.caps
            text = status(self.db, self.chats, caps, self.bots.first.id, self.clock(), visit.words)
            visit.show(Screen(text, ((button(visit.words("button-settings"), "open", ALL),),)))
        elif command.name == "settings":
            visit.show(self.menus.overview(ALL, visit.owner, visit.words))
        else:
            await self._set(command.argument, incoming, visit)

    async def _set(self, argument: str, incoming: IncomingMessage, visit: Visit) -> None:
        """`/set KEY VALUE`, with a chat's or a bot's name before the key for that one alone."""
        scope = ALL
        found = typed.leading(names_of_keys(), argument)
        named = typed.leading(self.keys.scopes_by_name(), argument)
        # A chat may be called "Daily News", and a persona may begin with a chat's name.
        if named and (after_name := typed.leading(names_of_keys(), named[1])):
            scope = named[0]
            found = after_name
        if not found:
            raise Refusal("set-usage")
        key, text = found
        if text := await self._value(key, text, incoming):
            await self.changing.begin(visit, scope, key, text, at_once=True)
        else:
            await self._open(visit, visit.owner if key == "search" else scope, key)

    async def _take_in_group(self, bot: Bot, incoming: IncomingMessage, visit: Visit) -> None:
        """Only chattiness is set in front of the members. The rest is shown in private."""
        message = incoming.message
        command = incoming.command
        assert command
        words = Words(self.chats[message.chat].language)
        found = typed.leading(names_of_keys(), command.argument)
        answer = words("set-how")
        if command.name == "settings":
            visit.later().show(self.menus.overview(message.chat, visit.owner, visit.words))
            answer = words("settings-in private")
        elif found and found[0] == "chattiness":
            answer = await self._set_chattiness(visit, message.chat, found[1], words)
        here = ConversationId(bot.id, *message.place)
        self.outbox.notify(visit.cause, here, answer, message.id, only_for=visit.owner)

    async def _set_chattiness(self, visit: Visit, chat: int, text: str, words: Words) -> str:
        change = changes.add(self.db, visit.cause, visit.owner, chat, "chattiness", text)
        try:
            await self.changing.editor.apply(change)
        except PROBLEMS as problem:
            if not isinstance(problem, Refusal):  # Its words may name files.
                visit.later().say(self._explain(problem, visit))
                return words("settings-in private")
            if problem.key != "set-same":
                return words("set-how")
        value = shown("chattiness", self.keys.value("chattiness", chat), words)
        return words("set-done", value=value)

    async def _value(self, key: str, text: str, incoming: IncomingMessage) -> str:
        """The typed text. A persona may instead be in a file that is sent or replied to."""
        if key == "persona" and incoming.message.media:
            return await self._text_of(incoming.message.media, incoming.handle)
        if key == "persona" and not text and incoming.parent and incoming.parent.media:
            return await self._text_of(incoming.parent.media, incoming.parent_handle)
        return text.strip()

    async def _text_of(self, media: Media, handle: FileHandle | None) -> str:
        if media.kind != "file" or not handle or media.size > 4 * LONGEST_PERSONA:
            raise Refusal("how-persona")
        try:
            async with asyncio.timeout(DOWNLOAD_WAIT):
                text = decode(await self.bots.first.messenger.download(handle.file_id)).strip()
        except (Unavailable, TimeoutError):
            raise Refusal("set-no file") from None
        except UnicodeDecodeError:
            raise Refusal("how-persona") from None
        if without_keys(self.keys.config.secrets.redact(text)) != text:
            raise Refusal("set-no keys here")
        if not text or text.startswith(("%PDF", "{\\rtf")):
            raise Refusal("how-persona")
        return text

    def _question_behind(self, message: Message) -> Question | None:
        """The question that a message replies to, or that a press has asked just before it."""
        post = message.reply_to or messages.id_before(self.db, message.chat, message.id)
        conversation = ConversationId(self.bots.first.id, message.chat)
        key, at, _ = posts.origin_of(self.db, conversation, post or 0)
        match key.split():
            case [kind, scope, setting, cause, *_] if kind == ASKING:
                is_fresh = cause == "press" and message.date - at < ANSWER_WAIT
                return Question(int(scope), setting) if message.reply_to or is_fresh else None
        return None

    # Presses

    async def _act(self, visit: Visit, data: list[str]) -> None:
        words = visit.words
        match data:
            case ["menu", scope]:
                await self._open(visit, _number(scope))
            case ["key", scope, key]:
                await self._open(visit, _number(scope), key)
            case ["open", scope, *keys] if len(keys) < 2:
                await self._open(visit.below(), _number(scope), *keys)
            case ["list", page]:
                visit.show(self.menus.scopes(abs(_number(page)), visit.owner, words))
            case ["ask", scope, key] if key in self.keys.of(_number(scope)):
                visit.ask(int(scope), key, words(f"how-{key}"))
            case ["set", scope, key, text] if key in self.keys.of(_number(scope)):
                await self.changing.begin(visit, int(scope), key, text, at_once=False)
            case ["model", scope, name] if self.keys.of(_number(scope)):
                await self._pick_model(visit, int(scope), name)
            case ["for", change, bot] if _number(bot) in self.bots:
                text = self._change(change, "proposed").typed
                await self.changing.begin(visit, int(bot), "persona", text, at_once=False)
            case ["use" | "use!" | "undo" | "undo!" | "try" as verb, change]:
                await self._go_on(visit.below() if verb.endswith("!") else visit, verb, change)
            case ["more", period, chat, alert]:
                self.remedies.top_up(visit, period, _number(chat), alert)
            case ["retry", name]:
                self.remedies.retry(visit, name)
            case _:
                raise Refusal("press-stale")

    async def _open(self, visit: Visit, scope: int, key: str | None = None) -> None:
        if key in self.keys.of(scope):
            visit.show(await self.menus.key(scope, key, visit.words))
        elif self.keys.of(scope):
            visit.show(self.menus.overview(scope, visit.owner, visit.words))
        else:
            raise Refusal("press-stale")

    async def _pick_model(self, visit: Visit, scope: int, name: str) -> None:
        offers, _ = await self.menus.offers(scope)
        if not (picked := [offer.model for offer in offers if short_name(offer.model) == name]):
            raise Refusal("press-stale")
        await self.changing.begin(visit, scope, "model", picked[0], at_once=False)

    async def _go_on(self, visit: Visit, verb: str, number: str) -> None:
        """Takes the next step with a change. With a "!" the verb leaves its post as it is."""
        if verb.startswith("use"):
            await self.changing.use(visit, self._change(number, "proposed"))
        elif verb.startswith("undo"):
            await self.changing.undo(visit, self._change(number, "applied"))
        elif (change := self._change(number, "proposed", "applied")).was_tried:
            raise Refusal("press-done")
        else:
            await self.changing.try_out(visit, change)

    def _change(self, number: str, *states: str) -> Change:
        change = changes.get(self.db, _number(number))
        if change is None or not self.keys.of(change.scope):
            raise Refusal("press-stale")
        if change.is_busy:
            raise Refusal("press-busy")
        if change.state not in states:
            raise Refusal("press-done")
        return change

    def _explain(self, problem: Exception, visit: Visit) -> str:
        return explain(problem, visit.words, self.keys.config.secrets)

    def _visit(self, owner: int, cause: str, pressed: int | None = None) -> Visit:
        return Visit(self.outbox, self.chats, self.bots, owner, cause, pressed)


def _number(text: str) -> int:
    if not text.removeprefix("-").isdecimal() or len(text) > 18:
        raise Refusal("press-stale")
    return int(text)
