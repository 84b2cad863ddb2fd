"""The commands by which members decide what the bot keeps and reads of them."""

import re
from collections.abc import Callable
from functools import partial

from tuppence.archive import pins
from tuppence.archive.database import Database
from tuppence.archive.erasing import borrowings, confirmations, hiding
from tuppence.archive.erasing.confirmations import Confirmation
from tuppence.archive.erasing.hiding import Cause
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.commands.numbered import numbered, picked
from tuppence.bot.tasks.queue import Tasks
from tuppence.core.chat import ConversationId, Message
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox
from tuppence.services.privacy import forgetting
from tuppence.services.privacy.disruptions import Disruptions
from tuppence.services.privacy.eraser import Eraser
from tuppence.services.privacy.forgetting import Loss

MOST_PINS = 10
PIN_CHARACTERS = 200
PINNING = re.compile(r"/(remember|lore)(?:@\w+)?\s+(.+)", re.IGNORECASE | re.DOTALL)


class PrivacyCommands:
    def __init__(
        self,
        db: Database,
        chats: Chats,
        bots: Bots,
        outbox: Outbox,
        tasks: Tasks,
        eraser: Eraser,
        disruptions: Disruptions,
    ) -> None:
        self._db = db
        self._chats = chats
        self._bots = bots
        self._outbox = outbox
        self._tasks = tasks
        self._eraser = eraser
        self._disruptions = disruptions

    def rules(self) -> list[CommandRule]:
        return [
            CommandRule("remember", self.remember, "named"),
            CommandRule("drop", self.drop, asks_if_admin=True),
            CommandRule("ignoreme", self.ignore_me, "named"),
            CommandRule("forgetme", self.forget_me, "named"),
        ]

    def resume(self) -> None:
        """Confirms each erasure that the last run left unfinished, once it is done."""
        for owed in confirmations.owed(self._db):
            self._eraser.when_done(partial(self._tell, owed, partial(self._post_late, owed)))

    def remember(self, context: CommandContext) -> str:
        text = context.argument
        pinned = pins.of(self._db, context.chat, context.member)
        if not text:
            key = "remember-list" if pinned else "remember-none"
            return context.words(key, pins=numbered(pinned.values()))
        if removal := re.fullmatch(r"remove\s+(\d{1,9}|all)", text.lower()):
            chosen = picked(pinned, removal[1])
            loss = Loss()
            for pin in chosen:
                loss.add(forgetting.remove_pin(self._db, context.chat, pin))
            answer = context.words("remember-removed" if chosen else "remember-no such")
            return answer + self._charge(context, loss)
        if len(text) > PIN_CHARACTERS:
            return context.words("remember-too long", most=PIN_CHARACTERS)
        if text not in pinned.values():
            if len(pinned) >= MOST_PINS:
                return context.words("remember-full", most=MOST_PINS)
            pins.add(self._db, context.chat, context.member, text)
        return context.words("remember-kept")

    def drop(self, context: CommandContext) -> str:
        if (target := context.message.reply_to) is None:
            return context.words("drop-how")
        is_own = context.parent is not None and context.parent.sender.id == context.member
        is_theirs = is_own or borrowings.is_from(self._db, context.chat, target, context.member)
        if not is_theirs and not context.by_admin:
            return context.words("drop-others")
        loss = forgetting.drop_message(self._db, context.chat, target)
        for pin in self._pins_made_by(context.parent):
            loss.add(forgetting.remove_pin(self._db, context.chat, pin))
        warning = self._charge(context, loss) if is_theirs else ""  # Moderating costs no share.
        self._tell_when_done(context, "drop-done")
        return context.words("forgetme-begun") + warning

    def ignore_me(self, context: CommandContext) -> str:
        """Hides the member. It is no toggle: one who sees no answer may send it again."""
        who = (self._db, context.chat, context.member)
        if context.argument.lower() != "off":
            loss = forgetting.ignore_member(*who, by_admin=False)
            return context.words("ignoreme-on") + self._charge(context, loss)
        hiding.stop_ignoring(*who, Cause.OWN_WISH)
        if hiding.is_ignored(*who, Cause.ADMIN):
            return context.words("ignoreme-still")
        return context.words("ignoreme-resting" if hiding.is_ignored(*who) else "ignoreme-off")

    def forget_me(self, context: CommandContext) -> str:
        """Erases up to the command itself, however late that is heard or carried out."""
        if context.argument.lower() not in ("yes", "确认"):
            return context.words("forgetme-confirm")
        asked = context.message
        self._tasks.stop(context.chat, context.member)
        loss = forgetting.forget_member(self._db, asked.chat, context.member, asked.date, asked.id)
        warning = self._charge(context, loss)
        self._tell_when_done(context, "forgetme-done")
        return context.words("forgetme-begun") + warning

    def _pins_made_by(self, message: Message | None) -> list[int]:
        if not message or not (command := PINNING.fullmatch(message.text.strip())):
            return []
        is_lore = command[1].lower() == "lore"
        return pins.saying(self._db, message.chat, message.sender.id, command[2], is_lore=is_lore)

    def _charge(self, context: CommandContext, loss: Loss) -> str:
        """Charges the member. Returns what to add to the answer."""
        is_hidden = self._disruptions.charge(context.message, loss)
        return f"\n{context.words('disrupting')}" if is_hidden else ""

    def _tell_when_done(self, context: CommandContext, key: str) -> None:
        reader = context.member if context.message.sender.kind == "person" else None
        owed = Confirmation(*context.conversation, context.message.id, reader, key)
        confirmations.add(self._db, owed)
        self._eraser.when_done(partial(self._tell, owed, context.follow_up))

    def _tell(self, owed: Confirmation, post: Callable[[str], None], is_wiped: bool) -> None:
        keys = [owed.phrase] if is_wiped else [owed.phrase, "erased-soon"]
        with self._db.transaction():
            # If a full disk undid the command, it will be carried out again.
            if confirmations.take(self._db, owed):
                post("\n".join(self._chats.phrase(owed.chat, key) for key in keys))

    def _post_late(self, owed: Confirmation, text: str) -> None:
        if owed.bot in self._bots and owed.chat in self._chats:
            conversation = ConversationId(owed.bot, owed.chat, owed.topic)
            key = f"erased {owed.chat} {owed.message}"
            self._outbox.notify(key, conversation, text, owed.message, only_for=owed.reader)
