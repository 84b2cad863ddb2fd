"""The commands by which members decide what the bot keeps and reads of them."""

import re
from functools import partial

from tuppence.archive import borrowings, hiding, pins, verdicts
from tuppence.archive.database import Database
from tuppence.archive.hiding import Cause
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.jobs.tasks import Tasks
from tuppence.services import forgetting
from tuppence.services.disruptions import Disruptions
from tuppence.services.eraser import Eraser
from tuppence.services.forgetting import Loss

MOST_PINS = 10
PIN_CHARACTERS = 200


class PrivacyCommands:
    def __init__(
        self, db: Database, tasks: Tasks, eraser: Eraser, disruptions: Disruptions
    ) -> None:
        self._db = db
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

    def remember(self, context: CommandContext) -> str:
        text = context.argument
        pinned = pins.of(self._db, context.chat, context.member)
        if not text:
            numbered = (f"{number}. {words}" for number, words in enumerate(pinned.values(), 1))
            key = "remember-list" if pinned else "remember-none"
            return context.words(key, pins="\n".join(numbered))
        if removal := re.fullmatch(r"remove\s+(\d{1,9}|all)", text.lower()):
            chosen = [pin for n, pin in enumerate(pinned, 1) if removal[1] in (str(n), "all")]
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
        if (parent := context.parent) and parent.text.lower().startswith("/remember"):
            for pin, words in pins.of(self._db, context.chat, parent.sender.id).items():
                if parent.text.split(maxsplit=1)[1:] == [words]:
                    loss.add(forgetting.remove_pin(self._db, context.chat, pin))
        warning = self._charge(context, loss) if is_theirs else ""  # Moderating costs no share.
        self._eraser.when_done(partial(self._tell, context, "drop-done"))
        return context.words("forgetme-begun") + warning

    def ignore_me(self, context: CommandContext) -> str:
        """This is no toggle: whoever repeats it for want of an answer must stay hidden."""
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
        self._eraser.when_done(partial(self._tell, context, "forgetme-done"))
        return context.words("forgetme-begun") + warning

    def _charge(self, context: CommandContext, loss: Loss) -> str:
        """Charges the member. Returns what to add to the answer."""
        is_hidden = self._disruptions.charge(context.message, loss)
        return f"\n{context.words('disrupting')}" if is_hidden else ""

    def _tell(self, context: CommandContext, key: str, is_wiped: bool) -> None:
        # If a full disk undid the command, it will be carried out again.
        if verdicts.on(self._db, context.chat, context.message.id):
            later = "" if is_wiped else f"\n{context.words('erased-soon')}"
            context.follow_up(context.words(key) + later)
